# The suites in C and in Python.

export TG_VERIFY_GRAPHS := 1

TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/*/test_*.c))

.PHONY: test $(TESTS:=.run) aarch64 stress conformance architectures fixtures

$(eval $(call compile_rule,$(BUILD)/objects/wide,$$(CFLAGS) -DTG_ISA=wide -DTG_WIDE -Wno-psabi))
$(eval $(call compile_rule,$(BUILD)/objects/modelled,$$(CFLAGS) $(SANITIZERS) -DTG_WIDE -include tests/harness/engine_models.h -Wno-psabi))
MODELLED := $(BUILD)/objects/modelled/runtime/kernels/products
$(addprefix $(BUILD)/tests/runtime/test_,functions integers kernels layers): $(call kernel_objects,$(BUILD)/objects/wide)
$(BUILD)/tests/runtime/test_layers: $(addprefix $(MODELLED)/engines/,amx.o avx512_bf16.o)
$(BUILD)/tests/runtime/test_integers: $(addprefix $(MODELLED)/dots/,amx.o avx2.o avx512.o avx_vnni.o avx512_vnni.o sdot.o)

$(BUILD)/tests/runtime/test_codecs $(BUILD)/tests/runtime/test_faults: $(BUILD)/objects/tests/harness/failing.o
$(BUILD)/tests/runtime/test_damage: $(call objects,$(BUILD)/objects,tests/fuzz/targets.c $(TEXT))

$(BUILD)/objects/tests/harness/custom_ops.o: private LANGUAGE += -Iruntime
$(BUILD)/tests/aot/test_custom: $(BUILD)/objects/tests/harness/custom_ops.o

$(BUILD)/tests/%:  $(BUILD)/objects/tests/%.o $(BUILD)/objects/tests/harness/harness.o $(TOOL_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) $^ -lcmocka $(TOOL_LIBS) -o $@

# They may run side by side, so each keeps its output unless it fails.
$(TESTS:=.run): %.run: % $(BUILD)/tgexport $(BUILD)/examples/tracer
	@TG_BUILD=$(BUILD) $< >$<.log 2>&1 || { cat $<.log; exit 1; }
	@echo "$<: $$(grep PASSED $<.log)"

test: $(TESTS:=.run)

aarch64:
	tools/test-aarch64

# Only the plain kernels are instrumented, since each set takes as long to compile.
RACES := build/races
STRESS_CALLS ?= 100000
$(call compile_rules,$(RACES),-O1 -g1 -DTG_SANITIZED -fsanitize=thread)
UNRACED := $(filter $(SHIPPED)/avx%,$(call runtime_objects,$(SHIPPED)))
RACED := $(filter-out $(RACES)/avx%,$(call runtime_objects,$(RACES))) $(call objects,$(RACES),$(ABI))

$(RACES)/stress: $(RACES)/tests/stress/main.o $(RACED) $(UNRACED) tests/stress/model.tg $(BUILD)/tgexport
	$(BUILD)/tgexport tests/stress/model.tg --emit-source $(RACES)/model >/dev/null
	$(CC) -O1 -g -fwrapv -fsanitize=thread -Wa,-I$(RACES)/model $(RACES)/model/model.c $(RACES)/model/data.s \
	    $(filter %.o,$^) -lm -pthread -o $@

# ThreadSanitizer cannot start under the address randomisation of some kernels.
stress: $(RACES)/stress
	fixed=$$(setarch -R true 2>/dev/null && echo setarch -R); \
	TG_ISA=generic $$fixed $< 8 $(STRESS_CALLS) && TG_ISA=generic $$fixed $< 1 $(STRESS_CALLS)

# TARGET=aarch64-linux-gnu runs the comparisons under qemu.
conformance: all
	python=$$(tools/python-env) && TGEXPORT=$(BUILD)/tgexport TG_TARGET=$(TARGET) $$python -m pytest -q -n auto $(PYTEST)

architectures: PYTEST += tests/architectures
architectures: conformance

# Remakes the archives that are checked in.
fixtures:
	python=$$(tools/python-env) && $$python tests/conformance/record.py && \
	$$python tests/conformance/pictures.py && $$python examples/drawings/train.py && \
	$$python tools/tidy_pt2.py tests/fixtures/*.pt2 tests/fixtures/*/*.pt2  examples/drawings/drawings.pt2
