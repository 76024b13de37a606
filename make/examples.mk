# The examples and the benchmarks.

.PHONY: demo examples recipes peers bench bench-calls bench-decoding bench-images bench-int8 bench-llama
.PHONY: bench-mathematics bench-models bench-ops bench-tracing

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
	$(LINK) $(WARNINGS) -g -Iexport/import/c $^ $(TRACER_LIBS) -o $@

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

RECIPES := $(addprefix $(EXAMPLES)/,chat embed translate transcribe)

$(RECIPES:=.so): $(EXAMPLES)/%.so: examples/language/%.py $(BUILD)/tgexport
	@mkdir -p $(@D)
	python=$$(tools/python-env) && $(BUILD)/tgexport $< --python $$python -o $@

$(RECIPES): $(EXAMPLES)/%: examples/language/%.c examples/language/stream.c $(EXAMPLES)/%.so
	$(LINK) $(WARNINGS) -Iruntime $(filter %.c,$^) -L$(@D) -l:$*.so -Wl,-rpath,'$$ORIGIN' -o $@

recipes: $(RECIPES)
	python=$$(tools/python-env) && $$python -m pip install -q sentence-transformers && for program in $^; do \
	    PYTHONPATH=python $$python examples/language/compare.py $$program || exit; \
	done

examples: $(BUILD)/tgexport $(EXAMPLES)/classify $(EXAMPLES)/compare $(EXAMPLES)/resnet18.pt2 $(EXAMPLES)/minilm.pt2
	$< $(EXAMPLES)/resnet18.pt2 --dynamic dim0=batch -o $(EXAMPLES)/resnet18.so
	$(EXAMPLES)/compare $(EXAMPLES)/resnet18.so $(EXAMPLES)/resnet18.calls float32 1
	$< $(EXAMPLES)/minilm.pt2 --dynamic dim0=batch --dynamic dim1=length -o $(EXAMPLES)/minilm.tgx
	$(EXAMPLES)/compare $(EXAMPLES)/minilm.tgx $(EXAMPLES)/minilm.calls int64 2
	python=$$(tools/python-env) && $$python examples/photos/make.py compare $(EXAMPLES)

peers:
	python=$$(tools/python-env) && $$python -m pip install -q onnx onnxruntime openvino nncf gguf matplotlib scikit-image && \
	$$python -m pip install -q --no-deps ncnn pnnx

bench-calls: all peers
	python=$$(tools/python-env) && PYTHONPATH=python $$python bench/calls.py

bench-decoding: all $(EXAMPLES)/chat.so
	python=$$(tools/python-env) && PYTHONPATH=python:examples/language $$python bench/decoding.py $(EXAMPLES)/chat.so

bench-mathematics: all
	python=$$(tools/python-env) && PYTHONPATH=python $$python bench/mathematics.py

bench-tracing: all
	python=$$(tools/python-env) && PYTHONPATH=python $$python bench/tracing.py

bench:
	$(MAKE) bench-ops
	$(MAKE) bench-models
	$(MAKE) bench-int8
	$(MAKE) bench-llama

bench-ops: all
	python=$$(tools/python-env) && \
	TGEXPORT=$(BUILD)/tgexport PYTHONPATH=python:tests/conformance $$python bench/ops.py $(OPS)

bench-models: all peers
	python=$$(tools/python-env) && \
	TGEXPORT=$(BUILD)/tgexport PYTHONPATH=python:tests/conformance $$python bench/race.py $(RACE)

bench-int8: all peers
	python=$$(tools/python-env) && \
	TGEXPORT=$(BUILD)/tgexport PYTHONPATH=python:tests/conformance $$python bench/int8.py $(INT8)

# llama.cpp is built for this CPU, which takes some minutes.
bench-llama: all peers
	python=$$(tools/python-env) && CMAKE_ARGS="-DGGML_NATIVE=ON -DLLAVA_BUILD=OFF" \
	$$python -m pip install -q llama-cpp-python && TGEXPORT=$(BUILD)/tgexport \
	PYTHONPATH=python:tests/conformance:examples/language $$python bench/llama.py $(LLAMA)

bench-images: all
	python=$$(tools/python-env) && TGEXPORT=$(BUILD)/tgexport PYTHONPATH=python:tests/conformance:examples/photos \
	$$python bench/images.py $(THREADS)
