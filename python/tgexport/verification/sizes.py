"""The sizes to compare at, and inputs that have them."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..errors import OUT_OF_MEMORY, Error
from ..example import NO_AXIS, Axis, Example

Sizes = dict[str, int]  # by dimension

MOST_BYTES = 256 << 20  # of the inputs, and of the memory that the package needs for them
NEIGHBOURS = 256  # that are tried in place of a size that a guard refuses


def _evaluate(expression: str | int, sizes: Sizes) -> Any:
    """The manifest, which this export has just made, has Python's arithmetic."""
    return eval(str(expression), vars(math) | {"math": math, "pow": pow}, dict(sizes))


class Space:
    """The dimensions of a package, and what is known of them."""

    def __init__(
        self, manifest: dict[str, Any], example: Example, limited_to: Callable[[int], Any]
    ) -> None:
        """The last gives the entry point, with a cap on its memory."""
        self._example, self._limited_to = example, limited_to
        self._guards, self._branches = manifest["guards"], manifest["branches"]
        shapes = {slot["name"]: slot["shape"] for slot in manifest["inputs"]}
        self._forms = {(i, a): shapes[example.names[i]][a] for i, a in example.axes()}
        self._dims = [dim for dim in manifest["dims"] if dim["traced"] is not None]
        self._traced = {dim["name"]: dim["traced"] for dim in self._dims}
        for dim in self._dims:
            if dim["source"] in example.names:
                self._forms[example.names.index(dim["source"]), NO_AXIS] = dim["name"]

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
        return all(size >= 0 or axis[1] == NO_AXIS for axis, size in self.axes_at(sizes).items())

    def _is_affordable(self, sizes: Sizes) -> bool:
        axes, leaves = self.axes_at(sizes), self._example.leaves
        counts = [
            math.prod(axes[i, a] for a in range(leaves[i].ndim)) * leaves[i].element_size()
            for i in {i for i, _ in self._example.axes()}
        ]
        if sum(counts) > MOST_BYTES:
            return False
        try:
            self.example_at(sizes).on_cpu().copied().pass_to(self._limited_to(MOST_BYTES))
        except Error as error:
            return error.status != OUT_OF_MEMORY
        return True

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
        """As traced; each dimension at 1, at its bounds and at an odd size; all of them at 1; and
        sizes for each side of each branch."""
        found = [self._traced] + [sizes for dim in self._dims for sizes in self._along(dim)]
        ones = self._traced | {dim["name"]: 1 for dim in self._dims}
        found += [ones] if self._dims and self._is_accepted(ones) else []
        sides = [branch[side] for branch in self._branches for side in ("true_at", "false_at")]
        for sizes in filter(None, sides):
            if sizes not in found and self._is_accepted(sizes) and self._is_affordable(sizes):
                found.append(sizes)
        return [sizes for index, sizes in enumerate(found) if sizes not in found[:index]]

    def example_at(self, sizes: Sizes) -> Example:
        return self._example.with_sizes(self.axes_at(sizes))
