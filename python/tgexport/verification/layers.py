"""Finds the first layer in which a package departs from its model."""

import collections
import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ..example import Example, Subject
from ..package import Package
from ..tracing import Trace
from ..tracing.eager import unchanged
from .agreement import as_array, difference
from .chance import SameDraws
from .intercepting import Intercepting

USUAL_SHARE = 0.9  # rounding is not looked into here, so an element's tolerance goes by most others


@contextlib.contextmanager
def _returning_layers(model: torch.nn.Module) -> Iterator[None]:
    """Meanwhile the model returns what went into and came out of each layer, in order."""
    seen: dict[str, Any] = {}
    calls: collections.Counter[str] = collections.Counter()

    def note(what: str, value: Any) -> None:
        calls[what] += 1
        tensors = [x.clone() for x in pytree.tree_leaves(value) if torch.is_tensor(x)]
        seen[what + (f", in its call {calls[what]}" if calls[what] > 1 else "")] = tensors

    def finish(*_: Any) -> dict[str, Any]:
        result = dict(seen)
        seen.clear()
        calls.clear()
        return result

    with contextlib.ExitStack() as hooks:
        for path, layer in list(model.named_modules())[1:]:
            name = f"{path} ({type(layer).__name__})"
            before = layer.register_forward_pre_hook(
                lambda _, x, n=name: note(f"the input of {n}", x)
            )
            hooks.enter_context(before)
            hooks.enter_context(layer.register_forward_hook(lambda _, __, y, n=name: note(n, y)))
        hooks.enter_context(model.register_forward_hook(finish))
        yield


def first_difference(
    trace: Trace,
    example: Example,
    rebuilt: Callable[[Subject], Package],
    tolerance: float,
) -> str:
    model, ours, theirs = trace.model, {}, {}
    if any(model.children()):
        with _returning_layers(model), torch.no_grad():
            ours = example.copied().pass_to(rebuilt(replace(trace.subject, function=model)))
            with (
                unchanged(model, trace.recording.written if trace.recording else []),
                Intercepting(SameDraws()),
            ):
                theirs = example.copied().pass_to(model)
    for own, other in zip([*ours, None], [*theirs, None], strict=False):
        if own != other:
            layer = (other or own or "").removeprefix("the input of ")
            return f"{layer}, which only {'the model' if other else 'the package'} runs there"
        pairs = zip(ours.get(own, ()), theirs.get(own, ()), strict=False)
        if any(difference(mine, as_array(right), tolerance, USUAL_SHARE) for mine, right in pairs):
            return str(own)
    after = f", after {[*theirs][-1]}" if theirs else ""
    return f"the model's own code{after}"
