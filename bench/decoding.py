"""Times the chat recipe beside transformers, forks conversations, and times a padded batch.

usage: decoding.py CHAT.so
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import chat
import numpy as np
import tgexport
import torch
import transformers

ROUNDS, WRITTEN, FORKS, SHARED_PROMPT = 5, 32, 100, 1000
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
TEXT = (Path(__file__).parents[1] / "docs/architecture.md").read_text(encoding="utf-8")


def seconds(function: Callable[[], Any]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def written(step: Any, tokens: Any, count: int) -> list[int]:
    """Greedily."""
    new: list[int] = []
    while len(new) < count:
        new.append(int(step(torch.tensor(new[-1:]) if new else tokens).argmax()))
    return new


def rates(step: Any, reset: Callable[[], None], prompt: torch.Tensor) -> tuple[float, float]:
    reset()
    time.sleep(0.3)  # until the other side's threads stop spinning
    reading = seconds(lambda: step(prompt))
    return len(prompt) / reading, WRITTEN / seconds(lambda: written(step, prompt[:1], WRITTEN))


def race(package: tgexport.Package, model: Any, tokens: torch.Tensor) -> None:
    sides = [(package, package.reset), (model, lambda: setattr(model, "cache", None))]
    for depth in (256, 1536):
        rounds = [[rates(*side, tokens[:depth]) for side in sides] for _ in range(ROUNDS)]
        (read, wrote), (their_read, their_wrote) = np.median(rounds, 0)
        print(f"{depth} tokens: reads {read:.0f} a second against {their_read:.0f},", end=" ")
        print(f"and then writes {wrote:.1f} against {their_wrote:.1f}")


def private_megabytes() -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("RssAnon")) * 1024 / 1e6


def fork_many(package: tgexport.Package, tokens: torch.Tensor) -> None:
    """The forks take turns. Each is then held against its conversation from the start."""
    prompt, openings = tokens[:SHARED_PROMPT], tokens[SHARED_PROMPT:].split(4)[:FORKS]
    package.reset()
    package(prompt)
    before, start = private_megabytes(), time.perf_counter()
    forks = [package.fork() for _ in openings]
    each = (time.perf_counter() - start) / FORKS
    answers = [written(fork, opening, 1) for fork, opening in zip(forks, openings, strict=True)]
    for _ in range(7):
        for fork, answer in zip(forks, answers, strict=True):
            answer += written(fork, torch.tensor(answer[-1:]), 1)
    print(f"a fork takes {1e3 * each:.1f} ms and {(private_megabytes() - before) / FORKS:.1f} MB")
    for opening, answer in zip(openings, answers, strict=True):
        package.reset()
        package(prompt)
        if written(package, opening, len(answer)) != answer:
            sys.exit("a fork gives other tokens than it does alone")
    print(
        f"{FORKS} forks give the tokens that they give alone: {len({*map(tuple, answers)})} texts"
    )


def call_each(package: tgexport.Package, calls: list[Any]) -> None:
    for call in calls:
        package(*call)


def time_padding() -> None:
    encoder = transformers.AutoModel.from_pretrained(ENCODER).eval()

    def states(ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return encoder(ids, attention_mask=mask).last_hidden_state

    def embed(ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return (states(ids, mask) * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)

    lengths = [256] + [12] * 15
    ids = torch.randint(1000, 20000, (len(lengths), max(lengths)))
    mask = (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).long()
    alone = [(ids[i : i + 1, :n], mask[i : i + 1, :n]) for i, n in enumerate(lengths)]
    for model in (embed, states):
        package = tgexport.export(
            model, (ids[:2, :20], mask[:2, :20]), dynamic=["dim0", "dim1"], verify=False
        )
        sides = [[(ids, mask)], alone, [(ids, mask * 0 + 1)]]
        rounds = [
            [1e3 * seconds(partial(call_each, package, calls)) for calls in sides] for _ in range(9)
        ]
        padded, singly, full = np.median(rounds, 0)
        print(f"{model.__name__}: {padded:.1f} ms padded, {singly:.1f} singly, {full:.1f} if full")


def main() -> None:
    package, tokenizer = (
        tgexport.load(sys.argv[1]),
        transformers.AutoTokenizer.from_pretrained(chat.NAME),
    )
    tokens = torch.tensor(tokenizer(TEXT).input_ids)
    time_padding()
    race(package, chat.Chat().eval(), tokens)
    fork_many(package, tokens)


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    with torch.no_grad():
        main()
