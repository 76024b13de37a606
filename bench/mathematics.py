"""Times tokenizers, Fourier transforms, complex numbers and linear algebra beside their peers."""

import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tgexport
import torch
import transformers
from torch import fft, linalg

ROUNDS, SECONDS = 7, 0.05
TOKENIZERS = [
    "google-bert/bert-base-cased",
    "distilbert/distilgpt2",
    "google-t5/t5-small",
    "FacebookAI/xlm-roberta-base",
]
TEXT = (Path(__file__).parents[1] / "docs/architecture.md").read_text(encoding="utf-8")


def regular(count: int, size: int) -> torch.Tensor:
    a = torch.randn(count, size, size)
    return a @ a.mT + size * torch.eye(size)


def waves(*shape: int) -> torch.Tensor:
    return torch.randn(shape, dtype=torch.complex64)


def rotary(x: torch.Tensor, turns: torch.Tensor) -> torch.Tensor:
    return torch.view_as_real(torch.view_as_complex(x.unflatten(-1, (-1, 2))) * turns).flatten(-2)


def cases() -> dict[str, tuple[Any, ...]]:
    randn, window = torch.randn, torch.hann_window(400)
    stft = partial(torch.stft, n_fft=400, hop_length=160, window=window, return_complex=True)
    return {
        "rfft, 256 × 1,024": (fft.rfft, randn(256, 1024)),
        "rfft, 256 × 1,009 (a prime)": (fft.rfft, randn(256, 1009)),
        "rfft, one of 65,536": (fft.rfft, randn(65536)),
        "fft, 64 × 1,000": (fft.fft, waves(64, 1000)),
        "rfft2, 32 × 64 × 64": (fft.rfft2, randn(32, 64, 64)),
        "stft of 30 seconds": (stft, randn(480000)),
        "istft of 30 seconds": (
            partial(torch.istft, n_fft=400, hop_length=160, window=window),
            waves(201, 3001),
        ),
        "complex rotary embedding": (rotary, randn(8, 512, 128), waves(512, 64)),
        "complex matmul, 256": (torch.matmul, waves(256, 256), waves(256, 256)),
        "solve, 4,096 of 4 × 4": (linalg.solve, regular(4096, 4), randn(4096, 4, 1)),
        "solve, 256 of 16 × 16": (linalg.solve, regular(256, 16), randn(256, 16, 4)),
        "solve, one of 256 × 256": (linalg.solve, regular(1, 256), randn(1, 256, 8)),
        "inv, 4,096 of 3 × 3": (linalg.inv, regular(4096, 3)),
        "cholesky, 256 of 16 × 16": (linalg.cholesky, regular(256, 16)),
        "eigvalsh, 1,024 of 3 × 3": (linalg.eigvalsh, regular(1024, 3)),
        "pinv, 1,024 of 3 × 3": (linalg.pinv, regular(1024, 3)),
        "svdvals, one of 128 × 128": (linalg.svdvals, regular(1, 128)),
        "lgamma, 100,000": (torch.lgamma, 10 * torch.rand(100000)),
        "digamma, 100,000": (torch.digamma, 10 * torch.rand(100000)),
    }


def seconds(function: Callable[[], Any]) -> float:
    time.sleep(SECONDS)  # until the other side's threads stop spinning
    function()
    start, count = time.perf_counter(), 0
    while not count or time.perf_counter() - start < SECONDS:
        function()
        count += 1
    return (time.perf_counter() - start) / count


def race(name: str, ours: Callable[[], Any], theirs: Callable[[], Any]) -> None:
    own, other = np.median([[seconds(ours), seconds(theirs)] for _ in range(ROUNDS)], 0)
    print(f"| {name} | {own * 1e3:.3g} | {other * 1e3:.3g} | {other / own:.2f} |", flush=True)


def main() -> None:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    print("| Work | tgexport | Peer | Speed-up |\n|---|---|---|---|")
    for name, (function, *args) in cases().items():
        package = tgexport.export(function, tuple(args))
        race(name, partial(package, *(x.numpy() for x in args)), partial(function, *args))
    for name in TOKENIZERS:
        theirs = transformers.AutoTokenizer.from_pretrained(name)
        example = torch.tensor([*b"An example."], dtype=torch.uint8)
        package = tgexport.export(tgexport.Tokenizer(theirs).encode, (example,), dynamic="dim0")
        for text in (TEXT[:80], TEXT[:10000]):
            race(
                f"{name.split('/')[1]}, {len(text):,} characters",
                partial(package, text.encode()),
                partial(theirs.backend_tokenizer.encode, text),
            )


if __name__ == "__main__":
    main()
