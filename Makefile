# make              builds build/tgexport, libtgrt and libtgexport
# make install      puts them under PREFIX (/usr/local), within DESTDIR; `make uninstall` removes them
# make test         runs the cmocka suite; SANITIZE=1 does so under ASan and UBSan
# make aarch64      builds for that machine, and runs the suite under qemu
# make demo         exports the small example model and calls it from C
# make examples     does the same with pretrained models, which it downloads
# make recipes      runs a chat, a translation and a transcript from C, and compares them with transformers
# make bench        races eager PyTorch (bench-ops), other runtimes (bench-models, bench-int8) and llama.cpp
#                   (bench-llama); OPS, RACE, INT8 and LLAMA take the options of their scripts in bench/
# make bench-images times resizing and decoding beside PyTorch; see also bench-calls, -decoding,
#                   -mathematics and -tracing
# make conformance  installs PyTorch and compares with it; `make architectures` does so on whole models
# make stress       calls one model from eight threads under ThreadSanitizer
# make fuzz         runs each fuzzer for FUZZ_SECONDS (600); `make fuzz-text` runs one
# make lint         clang-format and clang-tidy; `make format` applies the first
# make compilers    compiles everything with the newest gcc and clang that can be installed
#
# WERROR=1 makes warnings errors. CI sets it, and so should you while you change the code.

BUILD := $(if $(SANITIZE),build/sanitize,build)
VERSION := $(shell sed -n 's/.*TG_VERSION "\(.*\)"/\1/p' support/version.h)
CFLAGS ?= $(if $(SANITIZE),-O1 -g1,-O2 -g)
WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wno-missing-field-initializers \
            $(if $(WERROR),-Werror)
CHECKS := -DTG_SANITIZED -fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all
SANITIZERS := $(if $(SANITIZE),$(CHECKS))
LINK = $(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS)
LOADER_LIBS := -lz -ldl
TRACER_LIBS := -ldw -ljansson -lxxhash -lm
TOOL_LIBS := -ltcc -larchive -ljansson -ldw -lpng -ljpeg -lxxhash $(LOADER_LIBS) -lm -pthread

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY:

LIBRARIES := libtgrt libtgexport
all: $(addprefix $(BUILD)/,tgexport tgexport.1 $(LIBRARIES:=.a) $(LIBRARIES:=.so))

# What goes into models is built once, with its own flags and never with a sanitizer.
SHIPPED := build/shipped
include runtime/runtime.mk
$(call compile_rules,$(BUILD)/objects,$$(CFLAGS) $(SANITIZERS))

LOADER := $(wildcard runtime/loader/*.c)
FRONT := $(call files_in,support symshape export,%.c)
TOOL := $(FRONT) $(filter-out aot/main.c,$(call files_in,codegen aot,%.c))
TRACER := $(filter-out support/zip.c export/import/pt2/% export/verify/%,$(FRONT))
TOOL_OBJECTS := $(call objects,$(BUILD)/objects,$(TOOL) $(LOADER) $(CODECS)) \
                $(call runtime_objects,$(if $(SANITIZE),$(BUILD)/objects,$(SHIPPED)))

PYTHON_FILES := $(call files_in,python,%.py)
REPORT_FILES := $(wildcard share/report/*)
RUNTIME_FILES := $(filter-out runtime/loader/% runtime/tgrt.h,$(call files_in,runtime tables,%.c %.h %.mk))
EMBEDDED := -DTG_SHIPPED='"$(SHIPPED)"' -DTG_PYTHON_FILES='"$(PYTHON_FILES:python/%=%)"' \
            -DTG_RUNTIME_FILES='"$(RUNTIME_FILES)"' -DTG_REPORT_FILES='"$(notdir $(REPORT_FILES))"'
$(BUILD)/objects/aot/embedded.o: private LANGUAGE += $(EMBEDDED)
$(BUILD)/objects/aot/embedded.o: $(addprefix $(SHIPPED)/,runtime.o extras.a codecs.a libtgrt.so.0) \
                                 $(PYTHON_FILES) $(REPORT_FILES) $(RUNTIME_FILES)

$(BUILD)/tgexport: $(BUILD)/objects/aot/main.o $(TOOL_OBJECTS)
	$(LINK) $^ $(TOOL_LIBS) -o $@

$(BUILD)/stripped/tgexport: $(BUILD)/tgexport
	@mkdir -p $(@D)
	$(OBJCOPY) --strip-debug $< $@

# Each library is one object, so that a program that links it statically sees only the public names.
$(BUILD)/objects/libtgrt.o: $(call objects,$(BUILD)/objects,$(LOADER))
$(BUILD)/objects/libtgexport.o: $(call objects,$(BUILD)/objects,$(TRACER))
$(LIBRARIES:%=$(BUILD)/objects/%.o):
	$(CC) -r -nostdlib -Wl,--build-id=none $^ -o $@
	$(OBJCOPY) --localize-hidden $@

$(BUILD)/%.a: $(BUILD)/objects/%.o
	rm -f $@
	$(AR) rcsD $@ $^

# Later versions only add, so the soname never changes.
$(BUILD)/%.so.0: $(BUILD)/objects/%.o
	$(LINK) -shared -Wl,-soname,$(@F) $^ $(if $(filter libtgrt,$*),$(LOADER_LIBS),$(TRACER_LIBS)) -o $@

# For Python, which the tool carries and which can load no sanitizer.
$(SHIPPED)/libtgrt.so.0: $(call objects,$(SHIPPED),$(LOADER))
	$(CC) -shared -s -Wl,-soname,$(@F) $^ $(LOADER_LIBS) -o $@

$(LIBRARIES:%=$(BUILD)/%.so): %: %.0
	ln -sf $(<F) $@

# Its functions are the last frames of the stacks that it records, so each must keep its own.
$(BUILD)/objects/export/import/c/tracer.o: private LANGUAGE += -fno-optimize-sibling-calls

clean:
	rm -rf build

include make/examples.mk make/fuzz.mk make/install.mk make/style.mk make/tests.mk
-include $(shell find build -name '*.d' 2>/dev/null)
