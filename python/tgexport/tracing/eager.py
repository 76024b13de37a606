"""Runs the real model, and leaves it as it was."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ..example import Example
from .flow.heap import Snapshot


@contextlib.contextmanager
def unchanged(model: Any, written: list[torch.Tensor]) -> Iterator[None]:
    """Parameters are too large to copy, but for those that it is known to write to."""
    snapshot = Snapshot(model)
    own = [x for x in snapshot.tensors if type(x) is torch.Tensor] + written
    own = [x for x in own if x.layout == torch.strided and 0 not in x.stride()]
    saved = [(x, x.detach(), x.detach().clone()) for x in own if not x.is_inference()]
    try:
        yield
    finally:
        snapshot.restore()
        with torch.no_grad():
            for x, place, contents in saved:
                x.data = place
                x.data.copy_(contents)


class _Watching(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.dtypes: list[torch.dtype] = []

    def __torch_function__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if str(op).startswith("image.write_file"):
            return None
        result = op(*args, **(kwargs or {}))
        if str(op).startswith("image.decode"):
            self.dtypes.append(result.dtype)
        return result


def decoded_dtypes(model: Any, example: Example) -> list[torch.dtype]:
    """Of the images that the model decodes before it ends or fails. It writes no file."""
    watching = _Watching()
    with unchanged(model, []), torch.no_grad(), watching, contextlib.suppress(Exception):
        example.copied().pass_to(model)
    return watching.dtypes
