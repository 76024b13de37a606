# make              builds build/tgexport, libtgrt and libtgexport
# make test         runs the cmocka suite; SANITIZE=1 does so under ASan and UBSan
# make demo         exports the small example model and calls it from C
# make examples     does the same with pretrained models, which it downloads
# make bench        races ONNX Runtime, OpenVINO and AOTInductor; RACE takes bench/race.py's options
# make bench-images times resizing and decoding beside PyTorch, and bench-calls a call from Python
# make conformance  installs PyTorch and compares with it; `make architectures` does so on whole models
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
TRACER_LIBS := -ldw -ljansson -lxxhash -lm
TOOL_LIBS := -ltcc -ldw -lpng -ljpeg $(LOADER_LIBS) -lm -pthread

ISAS := generic avx2 avx512
ISA_FLAGS_avx2 := -mavx2 -mfma -mf16c
ISA_FLAGS_avx512 := -mavx512f -mfma

objects = $(patsubst %.c,$(1)/%.o,$(2))
KERNELS := $(wildcard runtime/kernels/*.c)
RUNTIME := $(filter-out runtime/abi.c,$(wildcard runtime/*.c))
ENGINES := $(wildcard runtime/engines/*.c)
CODECS := $(wildcard runtime/codecs/*.c)
LOADER := $(wildcard runtime/loader/*.c)
FRONT := $(wildcard support/*.c symshape/*.c export/*.c export/*/*.c)
TOOL := $(FRONT) $(filter-out aot/main.c,$(wildcard codegen/*.c aot/*.c))
TRACER := $(filter-out support/zip.c export/pt2/% export/verify/%,$(FRONT))
runtime_objects = $(call objects,$(1),$(RUNTIME) $(ENGINES)) $(foreach isa,$(ISAS),$(call objects,$(1)/$(isa),$(KERNELS)))

# What goes into models is built once, with its own flags and never with a sanitizer.
SHIPPED := build/shipped
SHIPPED_OBJECTS := $(call runtime_objects,$(SHIPPED))
TOOL_OBJECTS := $(call objects,$(BUILD)/objects,$(TOOL) $(LOADER) $(CODECS)) \
                $(if $(SANITIZE),$(call runtime_objects,$(BUILD)/objects),$(SHIPPED_OBJECTS))

.PHONY: all test conformance architectures fixtures demo examples peers bench bench-calls bench-images lint lint-python format clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(addprefix $(BUILD)/,tgexport libtgrt.a libtgrt.so libtgexport.a libtgexport.so)

# $(1) is a folder of objects, and $(2) their flags.
define compile_rule
$(1)/%.o: %.c Makefile
	@mkdir -p $$(@D)
	$$(COMPILE) $(2) $$(LAST_FLAGS) -c $$< -o $$@
endef
define compile_rules
$(eval $(call compile_rule,$(1),$(2)))
$(foreach isa,$(ISAS),$(eval $(call compile_rule,$(1)/$(isa),$(2) -DTG_ISA=$(isa) $(ISA_FLAGS_$(isa)))))
endef
$(call compile_rules,$(SHIPPED),-O2)
$(call compile_rules,$(BUILD)/objects,$$(CFLAGS) $(SANITIZERS))

$(call objects,$(SHIPPED),$(ENGINES)) $(call objects,$(BUILD)/objects,$(ENGINES)) \
$(ENGINES:%.c=build/tidy/%.done): private LANGUAGE += -mavx512f -mavx512bf16 -mamx-tile -mamx-bf16

$(ISAS:%=$(SHIPPED)/%/runtime/kernels/typed.o): private LAST_FLAGS := -O3

$(SHIPPED)/runtime.o: $(SHIPPED_OBJECTS) $(SHIPPED)/runtime/abi.o
	$(LD) -r $^ -o $@
	$(OBJCOPY) --localize-hidden $@

# libtcc leaves a text relocation for a call to a hidden function of another object.
$(call objects,$(SHIPPED),$(CODECS)): private COMPILE += -fvisibility=default
$(SHIPPED)/codecs.a:  $(call objects,$(SHIPPED),$(CODECS))
	rm -f $@
	$(AR) rcsD $@ $^

PYTHON_FILES := $(sort $(wildcard python/tgexport/*.py python/tgexport/*/*.py))
EMBEDDED := -DTG_SHIPPED='"$(SHIPPED)"' -DTG_PYTHON_FILES='"$(PYTHON_FILES:python/%=%)"'
$(BUILD)/objects/aot/embedded.o: private LANGUAGE += $(EMBEDDED)
$(BUILD)/objects/aot/embedded.o: $(SHIPPED)/runtime.o $(SHIPPED)/codecs.a runtime/tgabi.h runtime/program.h runtime/scalar.h $(PYTHON_FILES)

$(BUILD)/tgexport: $(BUILD)/objects/aot/main.o $(TOOL_OBJECTS)
	$(LINK) $^ $(TOOL_LIBS) -o $@

$(BUILD)/stripped/tgexport: $(BUILD)/tgexport
	@mkdir -p $(@D)
	$(OBJCOPY) --strip-debug $< $@

$(BUILD)/libtgrt.a: $(call objects,$(BUILD)/objects,$(LOADER))
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/libtgrt.so: $(call objects,$(BUILD)/objects,$(LOADER))
	$(LINK) -shared $^ $(LOADER_LIBS) -o $@

# One object, so that a program that links it statically sees only the public names.
$(BUILD)/objects/tracer.o: $(call objects,$(BUILD)/objects,$(TRACER))
	$(LD) -r $^ -o $@
	$(OBJCOPY) --localize-hidden $@

$(BUILD)/libtgexport.a: $(BUILD)/objects/tracer.o
	$(AR) rcs $@ $^

$(BUILD)/libtgexport.so: $(BUILD)/objects/tracer.o
	$(LINK) -shared $^ $(TRACER_LIBS) -o $@

# Its functions are the last frames of the stacks that it records, so each must keep its own.
$(BUILD)/objects/export/tracer/tracer.o: private LANGUAGE += -fno-optimize-sibling-calls

# ---- Tests ----

TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/test_*.c))
$(eval $(call compile_rule,$(BUILD)/objects/wide,$$(CFLAGS) -DTG_ISA=wide -DTG_WIDE -Wno-psabi))
$(eval $(call compile_rule,$(BUILD)/objects/modelled,$$(CFLAGS) $(SANITIZERS) -include tests/engine_models.h -Wno-psabi))
$(BUILD)/tests/test_kernels $(BUILD)/tests/test_layers: $(call objects,$(BUILD)/objects/wide,$(KERNELS))
$(BUILD)/tests/test_layers: $(call objects,$(BUILD)/objects/modelled,$(ENGINES))

$(BUILD)/objects/tests/custom_ops.o: private LANGUAGE += -Iruntime
$(BUILD)/tests/test_custom: $(BUILD)/objects/tests/custom_ops.o

$(BUILD)/tests/%:  $(BUILD)/objects/tests/%.o $(BUILD)/objects/tests/harness.o $(TOOL_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) $^ -lcmocka $(TOOL_LIBS) -o $@

test: $(TESTS) $(BUILD)/tgexport $(BUILD)/examples/tracer
	@failed=0; for test in $(TESTS); do echo $$test; TG_BUILD=$(BUILD) $$test || failed=1; done; exit $$failed

conformance: all
	python=$$(tools/python-env) && TGEXPORT=$(BUILD)/tgexport $$python -m pytest -q -n auto $(PYTEST)

architectures: PYTEST += tests/architectures
architectures: conformance

# Remakes the archives that are checked in.
fixtures:
	python=$$(tools/python-env) && $$python tests/conformance/record.py && \
	$$python tests/conformance/pictures.py && $$python examples/drawings/train.py && \
	$$python tools/tidy_pt2.py tests/fixtures/*.pt2 tests/fixtures/*/*.pt2  examples/drawings/drawings.pt2

# ---- Examples ----

EXAMPLES := $(BUILD)/examples

$(EXAMPLES)/drawings.so: examples/drawings/drawings.pt2 $(BUILD)/tgexport
	@mkdir -p $(@D)
	$(BUILD)/tgexport $< --dynamic dim0=batch --dynamic dim1=height --dynamic dim2=width -o $@

$(EXAMPLES)/drawings: examples/drawings/main.c $(EXAMPLES)/drawings.so
	$(LINK) $(WARNINGS) -I$(@D) $< -L$(@D) -l:drawings.so -Wl,-rpath,'$$ORIGIN' -o $@

demo: $(EXAMPLES)/drawings
	@echo
	@$<

$(EXAMPLES)/tracer: examples/tracer/main.c $(BUILD)/libtgexport.a
	@mkdir -p $(@D)
	$(LINK) $(WARNINGS) -g -Iexport/tracer $^ $(TRACER_LIBS) -o $@

$(EXAMPLES)/%.pt2: examples/pretrained/trace.py
	@mkdir -p $(@D)
	python=$$(tools/python-env) && $$python $< $* $(@D)

$(EXAMPLES)/compare: examples/pretrained/compare.c $(BUILD)/libtgrt.a
	@mkdir -p $(@D)
	$(LINK) $(WARNINGS) -Iruntime $^ $(LOADER_LIBS) -lm -o $@

$(EXAMPLES)/photos.pt2: examples/photos/make.py examples/photos/model.py
	@mkdir -p $(@D)
	python=$$(tools/python-env) && $$python $< trace $(@D)

$(EXAMPLES)/photos.so: $(EXAMPLES)/photos.pt2 $(BUILD)/tgexport
	$(BUILD)/tgexport $< -o $@

$(EXAMPLES)/classify: examples/photos/classify.c $(EXAMPLES)/photos.so
	$(LINK) $(WARNINGS) -Iruntime $< -L$(@D) -l:photos.so -Wl,-rpath,'$$ORIGIN' -o $@

$(EXAMPLES)/text.pt2: examples/text/make.py
	@mkdir -p $(@D)
	python=$$(tools/python-env) && $$python $< trace $(@D)

$(EXAMPLES)/text.so: $(EXAMPLES)/text.pt2 $(BUILD)/tgexport
	$(BUILD)/tgexport $< -o $@

$(EXAMPLES)/generate: examples/text/generate.c examples/text/tokens.c $(EXAMPLES)/text.so
	$(LINK) $(WARNINGS) -Iruntime $(filter %.c,$^) -L$(@D) -l:text.so -Wl,-rpath,'$$ORIGIN' -o $@

examples: $(BUILD)/tgexport $(EXAMPLES)/generate $(EXAMPLES)/classify $(EXAMPLES)/compare $(EXAMPLES)/resnet18.pt2 $(EXAMPLES)/minilm.pt2
	$< $(EXAMPLES)/resnet18.pt2 --dynamic dim0=batch -o $(EXAMPLES)/resnet18.so
	$(EXAMPLES)/compare $(EXAMPLES)/resnet18.so $(EXAMPLES)/resnet18.calls float32 1
	$< $(EXAMPLES)/minilm.pt2 --dynamic dim0=batch --dynamic dim1=length -o $(EXAMPLES)/minilm.tgx
	$(EXAMPLES)/compare $(EXAMPLES)/minilm.tgx $(EXAMPLES)/minilm.calls int64 2
	python=$$(tools/python-env) && $$python examples/photos/make.py compare $(EXAMPLES)
	python=$$(tools/python-env) && $$python examples/text/make.py compare $(EXAMPLES)

peers:
	python=$$(tools/python-env) && $$python -m pip install -q onnx onnxruntime openvino matplotlib

bench-calls: all peers
	python=$$(tools/python-env) && PYTHONPATH=python $$python bench/calls.py

bench: all peers
	python=$$(tools/python-env) && \
	TGEXPORT=$(BUILD)/tgexport PYTHONPATH=tests/conformance $$python bench/race.py $(RACE)

bench-images: all
	python=$$(tools/python-env) && TGEXPORT=$(BUILD)/tgexport PYTHONPATH=tests/conformance:examples/photos \
	$$python bench/images.py $(THREADS)

# ---- Style ----

C_FILES := $(filter-out build/%,$(wildcard */*.[ch] */*/*.[ch]))
TIDY = clang-tidy --quiet $< -- $(LANGUAGE) $(EMBEDDED) -Iruntime -Iexport/tracer -I$(EXAMPLES)

# A kernel is checked once for each instruction set.
build/tidy/%.done: %.c $(filter %.h,$(C_FILES)) .clang-tidy
	@mkdir -p $(@D)
	$(if $(filter $<,$(KERNELS)),$(foreach isa,$(ISAS),$(TIDY) -DTG_ISA=$(isa) $(ISA_FLAGS_$(isa)) &&) true,$(TIDY))
	@touch $@
build/tidy/examples/drawings/main.done: | $(EXAMPLES)/drawings.so

lint: $(patsubst %.c,build/tidy/%.done,$(filter %.c,$(C_FILES)))
	clang-format --dry-run --Werror $(C_FILES)

lint-python:
	python=$$(tools/python-env) && $$python -m ruff check && $$python -m ruff format --check && \
	$$python -m mypy

format:
	clang-format -i $(C_FILES)

clean:
	rm -rf build

-include $(shell find $(SHIPPED) $(BUILD)/objects -name '*.d' 2>/dev/null)
