# make              builds build/tgexport and libtgrt
# make test         runs the cmocka suite; SANITIZE=1 does so under ASan and UBSan
# make demo         exports the small example model and calls it from C
# make conformance  installs PyTorch and compares with it
# make lint         clang-format and clang-tidy; `make format` applies the first

BUILD := $(if $(SANITIZE),build/sanitize,build)
CFLAGS ?= -O2 -g
OBJCOPY ?= objcopy
WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wno-missing-field-initializers -Werror
LANGUAGE := -std=c11 -D_GNU_SOURCE -I. -ffp-contract=off -fno-math-errno
SANITIZERS := $(if $(SANITIZE),-fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all)
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) -fPIC -fvisibility=hidden -MMD -MP
LINK = $(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS)
LOADER_LIBS := -larchive -ljansson -lxxhash -ldl
TOOL_LIBS := -ltcc $(LOADER_LIBS) -lm -pthread

ISAS := generic avx2 avx512
ISA_FLAGS_avx2 := -mavx2 -mfma
ISA_FLAGS_avx512 := -mavx512f -mfma

objects = $(patsubst %.c,$(1)/%.o,$(2))
KERNELS := $(wildcard runtime/kernels/*.c)
RUNTIME := $(filter-out runtime/abi.c,$(wildcard runtime/*.c))
LOADER := $(wildcard runtime/loader/*.c)
TOOL := $(filter-out aot/main.c,$(wildcard support/*.c symshape/*.c export/*.c export/*/*.c codegen/*.c aot/*.c))
runtime_objects = $(call objects,$(1),$(RUNTIME)) $(foreach isa,$(ISAS),$(call objects,$(1)/$(isa),$(KERNELS)))

# What goes into models is built once, with its own flags and never with a sanitizer.
SHIPPED := build/shipped
SHIPPED_OBJECTS := $(call runtime_objects,$(SHIPPED))
TOOL_OBJECTS := $(call objects,$(BUILD)/objects,$(TOOL) $(LOADER)) \
                $(if $(SANITIZE),$(call runtime_objects,$(BUILD)/objects),$(SHIPPED_OBJECTS))

.PHONY: all test demo conformance lint format clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/tgexport $(BUILD)/libtgrt.a $(BUILD)/libtgrt.so

# $(1) is a folder of objects, and $(2) their flags.
define compile_rule
$(1)/%.o: %.c Makefile
	@mkdir -p $$(@D)
	$$(COMPILE) $(2) -c $$< -o $$@
endef
define compile_rules
$(eval $(call compile_rule,$(1),$(2)))
$(foreach isa,$(ISAS),$(eval $(call compile_rule,$(1)/$(isa),$(2) -DTG_ISA=$(isa) $(ISA_FLAGS_$(isa)))))
endef
$(call compile_rules,$(SHIPPED),-O2)
$(call compile_rules,$(BUILD)/objects,$$(CFLAGS) $(SANITIZERS))

$(SHIPPED)/runtime.o: $(SHIPPED_OBJECTS) $(SHIPPED)/runtime/abi.o
	$(LD) -r $^ -o $@
	$(OBJCOPY) --localize-hidden $@

EMBEDDED := -DTG_RUNTIME_OBJECT='"$(SHIPPED)/runtime.o"'
$(BUILD)/objects/aot/embedded.o: private LANGUAGE += $(EMBEDDED)
$(BUILD)/objects/aot/embedded.o: $(SHIPPED)/runtime.o runtime/tgabi.h runtime/program.h runtime/scalar.h

$(BUILD)/tgexport: $(BUILD)/objects/aot/main.o $(TOOL_OBJECTS)
	$(LINK) $^ $(TOOL_LIBS) -o $@

$(BUILD)/libtgrt.a: $(call objects,$(BUILD)/objects,$(LOADER))
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/libtgrt.so: $(call objects,$(BUILD)/objects,$(LOADER))
	$(LINK) -shared $^ $(LOADER_LIBS) -o $@

clean:
	rm -rf build

-include $(shell find $(SHIPPED) $(BUILD)/objects -name '*.d' 2>/dev/null)
