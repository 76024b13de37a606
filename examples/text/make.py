"""Traces pretrained DistilGPT2 with a key-value cache, or compares the C program with transformers.

usage: make.py trace|compare FOLDER
"""

import re
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.integrations.executorch import TorchExportableModuleWithStaticCache

NAME, CACHE_LENGTH, NEW_TOKENS, ROUNDS = "distilbert/distilgpt2", 256, 64, 3
PROMPTS = [
    "My favourite part of the trip was the night when we",
    "In 1969, 600 million people watched as  Apollo's crew\nlanded; they'd",
    "Café",
]


class Step(torch.nn.Module):
    """Takes the prompt, or one token, with its positions. The cache is the model's state."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.cached = TorchExportableModuleWithStaticCache(model, 1, CACHE_LENGTH)

    def forward(self, tokens: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
        return self.cached(input_ids=tokens, cache_position=positions)[0, -1]


def vocabulary(tokenizer: Any) -> bytes:
    """Each token as its length and its bytes. GPT-2 spells unprintable bytes as letters."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    byte_of = {chr(byte): byte for byte in printable} | {
        chr(256 + index): byte for index, byte in enumerate(others)
    }
    tokens = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    return b"".join(bytes([len(token), *(byte_of[c] for c in token)]) for token in tokens)


def save(model: Any, tokenizer: Any, folder: Path) -> None:
    model.generation_config = transformers.GenerationConfig(
        use_cache=True,
        cache_implementation="static",
        cache_config={"batch_size": 1, "max_cache_len": CACHE_LENGTH},
    )
    count = torch.export.Dim("count", min=1, max=CACHE_LENGTH)
    example = torch.zeros(1, 5, dtype=torch.long), torch.arange(5)
    program = torch.export.export(Step(model), example, dynamic_shapes=({1: count}, {0: count}))
    torch.export.save(program, folder / "text.pt2")
    (folder / "vocabulary").write_bytes(vocabulary(tokenizer))


def compare(model: Any, tokenizer: Any, folder: Path) -> None:
    """Both sides have all the CPUs, and the time counts from the prompt to the last token."""
    for prompt in PROMPTS:
        given, ours, theirs = tokenizer(prompt, return_tensors="pt"), [], []
        for _ in range(ROUNDS):
            start = time.perf_counter()
            tokens = model.generate(**given, max_new_tokens=NEW_TOKENS, do_sample=False)[0].tolist()
            theirs.append((len(tokens) - given.input_ids.numel()) / (time.perf_counter() - start))
            time.sleep(0.2)  # until PyTorch's threads have stopped spinning
            command = [f"{folder}/generate", f"{folder}/vocabulary", prompt, str(NEW_TOKENS)]
            report = subprocess.run(command, capture_output=True, check=True).stderr.decode()
            *listed, rate = re.findall(r"[\d.]+", report)
            if list(map(int, listed)) != tokens:
                sys.exit(f"transformers gives {tokens}, and the program:\n{report}")
            ours.append(float(rate))
        own, other = statistics.median(ours), statistics.median(theirs)
        print(f"the same tokens, {own:.0f} against {other:.0f} a second: {own / other:.2f}x")


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    {"trace": save, "compare": compare}[sys.argv[1]](
        transformers.AutoModelForCausalLM.from_pretrained(NAME).eval(),
        transformers.AutoTokenizer.from_pretrained(NAME),
        Path(sys.argv[2]),
    )
