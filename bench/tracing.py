"""Times tgexport's tracer beside torch.export, and then the packages of both, in turns."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tgexport
import torch
import torchvision
import transformers
from tgexport.example import Example, Subject
from tgexport.tracing import traces_of
from tgexport.tracing.axes import specs_of

TRACES, ROUNDS, CALLS = 5, 15, 10
SIZE = torch.export.Dim.DYNAMIC


class Encoder(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.AutoModel.from_pretrained(
            "sentence-transformers/all-MiniLM-L6-v2"
        )

    def forward(self, tokens: torch.Tensor, mask: torch.Tensor) -> Any:
        return self.model(input_ids=tokens, attention_mask=mask).last_hidden_state


def in_turns(rounds: int, *functions: Callable[[], Any]) -> list[float]:
    """The median seconds of each, after a round that is not counted."""

    def seconds(function: Callable[[], Any]) -> float:
        time.sleep(0.1)  # until the other's threads stop spinning
        start = time.perf_counter()
        function()
        return time.perf_counter() - start

    times = [[*map(seconds, functions)] for _ in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*times[1:], strict=True)]


def race(name: str, model: torch.nn.Module, args: tuple[Any, ...], shapes: Any) -> None:
    def trace() -> Any:
        example = Example.of(model, args, None)
        return traces_of([Subject(model, example, specs_of(shapes, example))], [], Path.cwd())

    def program() -> Any:
        return torch.export.export(model, args, dynamic_shapes=shapes)

    ours, theirs = in_turns(TRACES, trace, program)
    print(f"{name}: traced in {ours:.3f} s against {theirs:.3f} s, or {ours / theirs:.2f} of it")
    own = tgexport.export(model, args, dynamic_shapes=shapes, verify=False)
    archived = tgexport.export(program(), verify=False)
    ours, theirs = in_turns(
        ROUNDS,
        lambda: [own(*args) for _ in range(CALLS)],
        lambda: [archived(*args) for _ in range(CALLS)],
    )
    print(f"  a call takes {ours / CALLS * 1e3:.2f} ms against {theirs / CALLS * 1e3:.2f} ms")


if __name__ == "__main__":
    images, tokens = torch.randn(2, 3, 224, 224), torch.randint(999, (2, 64))
    race(
        "ResNet-50", torchvision.models.resnet50().eval(), (images,), [{0: SIZE, 2: SIZE, 3: SIZE}]
    )
    race("MiniLM", Encoder().eval(), (tokens, torch.ones_like(tokens)), [{0: SIZE, 1: SIZE}] * 2)
