# The suites in C and in Python.

.PHONY: test conformance architectures fixtures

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
