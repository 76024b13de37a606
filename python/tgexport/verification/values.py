"""Other values for an example's inputs. Equal rows, zeros and padding would hide a mistake."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch

from ..example import Example


def _is_whole(x: torch.Tensor) -> bool:
    return not x.is_floating_point() and not x.is_complex()


class Variations:
    def __init__(self, limits: list[int | None]) -> None:
        """For each leaf that is an index, the size of what it is into."""
        self._limits = limits
        self._generator = torch.Generator().manual_seed(0)

    def _reals(self, leaf: Any) -> Any:
        """Signs and ranges are kept."""
        if not torch.is_tensor(leaf) or _is_whole(leaf):
            return leaf
        shares = 1 - torch.rand(leaf.shape, generator=self._generator).to(leaf.device) / 2
        return (leaf * shares if leaf.any() else shares).to(leaf.dtype)

    def _integers(self, leaf: Any, limit: int | None) -> Any:
        """An index takes any row of its table. Others keep to their range, widened to hold 0 and 1.
        Those that differ throughout or are in order, as positions and offsets are, stay."""
        if not torch.is_tensor(leaf) or not _is_whole(leaf) or not leaf.numel():
            return leaf
        values = leaf.flatten().long()
        low, high, distinct = min(int(values.min()), 0), max(int(values.max()), 1), values.unique()
        is_ordered = len(distinct) == len(values) or bool((values.diff() >= 0).all())
        if limit:
            largest = 1 if leaf.dtype == torch.bool else torch.iinfo(leaf.dtype).max
            low, high = 0, min(limit - 1, largest)
        elif len(distinct) > 1 and (is_ordered or leaf.dtype == torch.uint8 and leaf.ndim == 1):
            return leaf  # the second may be a file
        elif leaf.dtype == torch.uint8 and len(distinct) == 1:
            high = 255
        end = min(high, 2**62) + 1
        drawn = torch.randint(low, end, leaf.shape, generator=self._generator).to(leaf)
        if leaf.ndim and not limit:  # or a mask might leave nothing of a row
            drawn[..., 0] = leaf[..., 0]
        return drawn

    def of(self, example: Example) -> Iterator[Example]:
        """From the boldest, which the model may not take, to the example as it is."""
        reals = [self._reals(leaf) for leaf in example.leaves]
        both = [self._integers(*pair) for pair in zip(reals, self._limits, strict=True)]
        choices = [both, reals, example.leaves]
        for leaves, plainer in zip(choices, [*choices[1:], None], strict=True):
            if plainer is None or any(a is not b for a, b in zip(leaves, plainer, strict=True)):
                yield replace(example, leaves=leaves)
