"""What a loop hands from round to round, and a model from call to call.

Each leaf is taken to stay as it is, until it is seen to change. It then becomes a variable, and
each of its sizes does so in turn. The tracer runs again until nothing more changes.
"""

from dataclasses import dataclass, field
from typing import Any

import torch

from ..core.run import current
from ..values.numbers import literal
from .forms import kind_of_leaf
from .ways import leaf_for


@dataclass
class Carried:
    first: Any
    varies: bool = False
    open_axes: set[int] = field(default_factory=set)

    @property
    def is_tensor(self) -> bool:
        return isinstance(self.first, torch.Tensor)

    @property
    def dtype(self) -> torch.dtype:
        if self.is_tensor:
            return self.first.dtype  # type: ignore[no-any-return]
        return torch.int64 if kind_of_leaf(self.first) is int else torch.float64

    def widen(self, before: Any, after: Any) -> bool:
        """`before` is what stood for it. True if that has not been general enough."""
        if before is after or leaf_for(before).text == leaf_for(after).text:
            return False
        known = self.varies, len(self.open_axes)
        self.varies = True
        for axis in range(before.ndim if self.is_tensor else 0):
            if axis not in self.open_axes and not _are_equal(before.shape[axis], after.shape[axis]):
                self.open_axes.add(axis)
        return known != (self.varies, len(self.open_axes))


def _are_equal(a: Any, b: Any) -> bool:
    texts = leaf_for(a).text, leaf_for(b).text
    return texts[0] == texts[1] or current().proves(f"{literal(a)} == {literal(b)}")
