"""One engine of the race with llama.cpp. usage: llama_engines.py FILE THREADS"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import tgexport
from turns import serve

PROMPT, DEEP, WRITTEN, JUDGED, CAPACITY = 256, 1536, 32, 256, 2048
Feed = Callable[[np.ndarray, int], np.ndarray]  # tokens and the first one's position -> scores


def ours(file: Path, threads: int) -> Feed:
    package = tgexport.load(file, threads=threads)

    def feed(tokens: np.ndarray, position: int) -> np.ndarray:
        if not position:
            package.reset()
        return package(tokens)

    return feed


def llama_cpp(file: Path, threads: int) -> Feed:
    import llama_cpp as api
    from llama_cpp._logger import set_verbose

    set_verbose(False)
    api.llama_backend_init()
    model = api.llama_model_load_from_file(bytes(file), api.llama_model_default_params())
    settings = api.llama_context_default_params()
    settings.n_ctx, settings.n_threads, settings.n_threads_batch = CAPACITY, threads, threads
    context = api.llama_init_from_model(model, settings)
    vocabulary = api.llama_vocab_n_tokens(api.llama_model_get_vocab(model))

    def feed(tokens: np.ndarray, position: int) -> np.ndarray:
        if not position:
            api.llama_memory_clear(api.llama_get_memory(context), False)
        array = (api.llama_token * len(tokens))(*tokens.tolist())
        assert api.llama_decode(context, api.llama_batch_get_one(array, len(tokens))) == 0
        return np.ctypeslib.as_array(api.llama_get_logits_ith(context, -1), (vocabulary,)).copy()

    return feed


def log_softmax(scores: np.ndarray) -> np.ndarray:
    return scores - np.logaddexp.reduce(scores.astype(float), -1, keepdims=True)


def rates(feed: Feed, tokens: np.ndarray) -> dict[str, float]:
    figures = {}
    for depth in (PROMPT, DEEP):
        start = time.perf_counter()
        feed(tokens[:depth], 0)
        middle = time.perf_counter()
        for position in range(depth, depth + WRITTEN):
            feed(tokens[position : position + 1], position)
        figures[f"reads {depth}"] = depth / (middle - start)
        figures[f"writes after {depth}"] = WRITTEN / (time.perf_counter() - middle)
    return figures


def main(file: Path, threads: int) -> None:
    judge = np.load(file.parent / "judge.npz")
    tokens, exact = judge["tokens"], log_softmax(judge["expected"])
    feed = (ours if file.suffix == ".so" else llama_cpp)(file, threads)
    near = log_softmax(np.stack([feed(tokens[i : i + 1], i) for i in range(JUDGED)]))
    divergence = float((np.exp(exact) * (exact - near)).sum(-1).mean())
    serve({"error": divergence, "MB": file.stat().st_size / 1e6}, partial(rates, feed, tokens))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
