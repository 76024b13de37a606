"""The sizes to compare at, and inputs that have them."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ..example import Axis, Example

Sizes = dict[str, int]  # by dimension

LARGEST_TENSOR_BYTES = 256 << 20
ALL_TENSORS_BYTES = 8 << 30  # which bounds the time too
NEIGHBOURS = 256  # that are tried in place of a size that a guard refuses


def _evaluate(expression: str | int, sizes: Sizes) -> Any:
    """The manifest, which this export has just made, has Python's arithmetic."""
    return eval(str(expression), vars(math) | {"math": math, "pow": pow}, dict(sizes))


class Space:
    """The dimensions of a package, and what is known of them."""

    def __init__(self, manifest: dict[str, Any], example: Example, program: Any) -> None:
        self._example, self._guards = example, manifest["guards"]
        shapes = {slot["name"]: slot["shape"] for slot in manifest["inputs"]}
        self._forms = {(i, a): shapes[example.names[i]][a] for i, a in example.axes()}
        self._dims = [dim for dim in manifest["dims"] if ".shape[" in dim["source"]]
        self._traced = {d["name"]: d["traced"] for d in manifest["dims"] if d["traced"] is not None}
        values = pytree.tree_leaves([node.meta.get("val") for node in program.graph.nodes])
        self._tensors = [value for value in values if torch.is_tensor(value)]
        inputs = set(program.graph_signature.user_inputs)
        self._inputs = [n.meta["val"] for n in program.graph.nodes if n.name in inputs]
        self._inputs = [value for value in self._inputs if torch.is_tensor(value)]

    def axes_at(self, sizes: Sizes) -> dict[Axis, int]:
        return {axis: _evaluate(form, sizes) for axis, form in self._forms.items()}

    def _is_accepted(self, sizes: Sizes) -> bool:
        for guard in self._guards:
            try:
                if not _evaluate(guard["condition"], sizes):
                    return False
            except NameError:  # a size from data
                continue
            except ArithmeticError:
                return False
        return min(self.axes_at(sizes).values(), default=0) >= 0

    def _is_affordable(self, sizes: Sizes) -> bool:
        traced = [size for tensor in self._inputs for size in tensor.shape]
        symbols = {
            size.node.expr: value
            for size, value in zip(traced, self.axes_at(sizes).values(), strict=True)
            if isinstance(size, torch.SymInt)
        }
        counts: list[Any] = [(t.numel(), t.element_size()) for t in self._tensors]
        known = [(n.node.expr.xreplace(symbols), k) for n, k in counts if type(n) is not int]
        sizes_in_bytes = [int(n) * k for n, k in known if isinstance(n, int) or n.is_number]
        return (
            max(sizes_in_bytes, default=0) <= LARGEST_TENSOR_BYTES
            and sum(sizes_in_bytes) <= ALL_TENSORS_BYTES
        )

    def _first(self, name: str, values: Iterable[int]) -> Iterator[Sizes]:
        """The first that is accepted, alone or with the dimensions that were traced equal to it."""
        twins = [other for other, size in self._traced.items() if size == self._traced[name]]
        for value in values:
            for names in ([name], twins):
                if self._is_accepted(sizes := self._traced | dict.fromkeys(names, value)):
                    yield sizes
                    return

    def _along(self, dim: dict[str, Any]) -> Iterator[Sizes]:
        name, traced, low, high = dim["name"], dim["traced"], dim["min"] or 0, dim["max"]
        yield from self._first(name, [1])
        yield from self._first(name, range(low, low + NEIGHBOURS))
        odd = traced + 1 | 1
        yield from self._first(
            name, [*range(odd + 2, odd + NEIGHBOURS, 2), *range(odd, 1, -2), *range(odd, odd + 64)]
        )
        while high and high > traced and not self._is_affordable(self._traced | {name: high}):
            high //= 2
        if high and high > traced:
            yield from self._first(name, range(high, max(high - NEIGHBOURS, traced), -1))

    def trials(self) -> list[Sizes]:
        """As traced; each dimension at 1, at its bounds and at an odd size; all of them at 1."""
        found = [self._traced] + [sizes for dim in self._dims for sizes in self._along(dim)]
        ones = self._traced | {dim["name"]: 1 for dim in self._dims}
        found += [ones] if self._dims and self._is_accepted(ones) else []
        return [sizes for index, sizes in enumerate(found) if sizes not in found[:index]]

    def example_at(self, sizes: Sizes) -> Example:
        return self._example.with_sizes(self.axes_at(sizes))
