# Formatting, static analysis and the warnings of other compilers.

.PHONY: lint lint-python format compilers compiled

C_FILES := $(filter-out tests/compatibility/1/%,$(call files_in,$(filter-out build,$(wildcard *)),%.c %.h))
# At the default depth, the analyser alone would take half of CI's time.
DEPTH := -Xclang -analyzer-config -Xclang max-nodes=50000
TIDY = clang-tidy --quiet $< -- $(DEPTH) $(LANGUAGE) $(EMBEDDED) -Iexport/import/c -I$(EXAMPLES)

$(ENGINES:%.c=build/tidy/%.done): private LANGUAGE += $(ENGINE_FLAGS)
build/tidy/runtime/kernels/products/dots/sdot.done: private LANGUAGE += --target=aarch64-linux-gnu $(ENGINE_FLAGS)
build/tidy/runtime/instance/machines/aarch64.done: private LANGUAGE += --target=aarch64-linux-gnu

# A kernel is checked once for each instruction set.
build/tidy/%.done: %.c $(filter %.h,$(C_FILES)) .clang-tidy
	@mkdir -p $(@D)
	$(if $(filter $<,$(KERNELS) $(TRANSFORMS) $(FACTORS)),$(foreach isa,$(ISAS),$(TIDY) -DTG_ISA=$(isa) $(ISA_FLAGS_$(isa)) &&) true,$(TIDY))
	@touch $@
build/tidy/examples/drawings/main.done: | $(EXAMPLES)/drawings.so

# The header of that example is made by its own build.
lint: $(patsubst %.c,build/tidy/%.done,$(filter-out examples/cmake/%,$(filter %.c,$(C_FILES))))
	clang-format --dry-run --Werror $(C_FILES) $(wildcard examples/*/*.cpp)

lint-python:
	python=$$(tools/python-env) && $$python -m ruff check && $$python -m ruff format --check && \
	$$python -m mypy

format:
	clang-format -i $(C_FILES)

compiled: $(BUILD)/objects/aot/main.o $(TOOL_OBJECTS)

compilers:
	for name in gcc clang; do \
	    cc=$$(tools/newest-compiler $$name) && $$cc --version | head -1 && \
	    $(MAKE) CC="$$cc" CFLAGS=-O2 WERROR=1 OBJCOPY=objcopy BUILD=build/$$name SHIPPED=build/$$name/shipped \
	        compiled || exit; \
	done
