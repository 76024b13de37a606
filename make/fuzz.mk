# libFuzzer on the parsers. tests/fuzz/targets.c has them; what one finds goes to build/fuzz/found.

FUZZERS := exif expression manifest npy pt2 safetensors spec text tokenizer
FUZZ_SECONDS ?= 600
FUZZ := build/fuzz
FUZZED := $(FRONT) $(call files_in,codegen tests/fuzz,%.c) aot/commands/inspect.c $(LOADER) \
          aot/calibration/report.c runtime/codecs/exif.c $(TEXT)

.PHONY: fuzz $(FUZZERS:%=fuzz-%)

$(FUZZ)/%: private CC := clang
$(FUZZ)/%: private WARNINGS :=
$(eval $(call compile_rule,$(FUZZ)/objects,-O1 -g $(CHECKS) -fsanitize=fuzzer-no-link))

$(call objects,$(FUZZ)/objects,support/arena.c support/map.c export/derive/registry.c $(TEXT)): \
    private LAST_FLAGS := -fno-sanitize-coverage=trace-cmp

$(FUZZ)/fuzzer: $(call objects,$(FUZZ)/objects,$(FUZZED)) $(call runtime_objects,$(SHIPPED))
	$(CC) $(CHECKS) -fsanitize=fuzzer $^ $(TOOL_LIBS) -o $@

$(FUZZ)/seeds: tests/fuzz/seeds.py tests/fuzz/tokenizer_seeds.py $(BUILD)/tgexport
	rm -rf $@
	python3 $< $(BUILD)/tgexport $@
	python=$$(tools/python-env) && PYTHONPATH=python $$python $(word 2,$^) $@/tokenizer

$(FUZZERS:%=fuzz-%): fuzz-%: $(FUZZ)/fuzzer $(FUZZ)/seeds
	@mkdir -p $(FUZZ)/corpus/$* $(FUZZ)/found
	TG_FUZZ=$* ASAN_OPTIONS=malloc_context_size=8 $< -max_total_time=$(FUZZ_SECONDS) -timeout=30 -entropic=0 -rss_limit_mb=4096 \
	    -artifact_prefix=$(FUZZ)/found/$*- $(FUZZ)/corpus/$* $(FUZZ)/seeds/$* >$(FUZZ)/$*.log 2>&1 || \
	    { tail -n 60 $(FUZZ)/$*.log; exit 1; }
	@echo "$*: $$(tail -n 1 $(FUZZ)/$*.log)"

fuzz: $(FUZZERS:%=fuzz-%)
