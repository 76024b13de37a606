"""A list that a loop of the trace appends to."""

from typing import Any, NoReturn

import torch

from ..core.run import current
from ..source.syntax import Mark
from .numbers import as_tensor, literal
from .sequences import Sequence

_STAND_IN = torch.zeros(0)  # so that PyTorch takes it for a list of tensors


def _is_number(item: Any) -> bool:
    return isinstance(item, int | float) and not isinstance(item, bool)


def dtype_of(item: Any) -> torch.dtype | None:
    """None for what such a list cannot hold."""
    if _is_number(item):
        return torch.int64 if isinstance(item, int) else torch.float64
    return item.dtype if torch.is_tensor(item) else None


class Collected(Sequence, list[Any]):
    """Its tensors or numbers are held as one tensor. If they have one shape, that is their stack.
    Otherwise they differ along `axis`, and it is their concatenation."""

    def __init__(self, mark: Mark, like: Any, axis: int | None) -> None:
        list.__init__(self, [_STAND_IN])
        self.mark, self.axis, self.length = mark, axis, 0
        self.has_numbers = not torch.is_tensor(like)
        sizes = [0, *getattr(like, "shape", ())] if axis is None else [*like.shape]
        sizes[axis or 0] = 0
        device = getattr(like, "device", None)
        self.rows = torch.ops.aten.empty.memory_format(sizes, dtype=dtype_of(like), device=device)

    def fail(self, *_: Any, **__: Any) -> NoReturn:
        reason = "its list has items of several kinds, or is not just joined or indexed"
        current().give_up(self.mark, reason)

    def append(self, x: Any) -> None:
        axis, rows = self.axis, self.rows
        if self.has_numbers != _is_number(x) or dtype_of(x) != rows.dtype:
            self.fail()
        x = as_tensor(x, rows.dtype) if self.has_numbers else x
        if x.ndim + (axis is None) != rows.ndim:
            self.fail()
        run = current()
        self.rows = torch.cat([rows, x[None] if axis is None else x], axis or 0)
        run.aliases.link(self.rows.root, run.weights.twin(x).root, self.fail)
        self.length += 1

    def extend(self, items: Any) -> None:
        for x in items:
            self.append(x)

    def __iadd__(self, items: Any) -> Any:  # type: ignore[misc]
        self.extend(items)
        return self

    def item(self, index: Any) -> Any:  # type: ignore[override]
        row = self.rows[index] if self.axis is None else self.fail()
        return row.item() if self.has_numbers else row

    def _expect_some(self) -> None:
        current().check(f"{literal(self.length)} > 0", "the list must not be empty")

    def as_tensor(self) -> Any:
        return self.rows if self.has_numbers else None

    def summed(self) -> Any:
        self._expect_some()  # or the sum would be of another kind
        if self.axis is not None or not self.has_numbers and self.rows.dtype == torch.bool:
            self.fail()
        total = self.rows.sum(0, dtype=self.rows.dtype)
        return total.item() if self.has_numbers else total

    def stacked(self, dim: int = 0) -> Any:
        self._expect_some()
        return self.rows.movedim(0, dim).clone() if self.axis is None else self.fail()

    def concatenated(self, dim: int = 0) -> Any:
        dim %= self.rows.ndim - (self.axis is None)
        if self.axis is None:
            return self.stacked(dim).flatten(dim, dim + 1)
        self._expect_some()
        return self.rows.clone() if dim == self.axis else self.fail()

    pop = insert = remove = clear = sort = reverse = index = count = copy = fail
    __add__ = __radd__ = __mul__ = __setitem__ = __delitem__ = __contains__ = __eq__ = fail
    __reversed__: Any = Sequence.reversed
    __hash__ = None  # type: ignore[assignment]
