"""Other values for an example's inputs. Equal rows, zeros and padding would hide a mistake."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch.fx import Node

from ..example import Example

# Ops that hand their first argument's values on.
_MOVES = {
    *("view", "reshape", "flatten", "unsqueeze", "squeeze", "expand", "slice", "select", "to"),
    *("_to_copy", "contiguous", "clone", "transpose", "permute", "t", "_unsafe_view", "alias"),
}
_TABLES = {"embedding", "embedding_bag", "_embedding_bag", "_embedding_bag_forward_only"}


def _table_sizes(node: Node) -> Iterator[Any]:
    """Of the tables that the node's values are looked up in."""
    for user in node.users:
        name = getattr(getattr(user.target, "overloadpacket", None), "__name__", "")
        arguments: Any = user.args
        if name in _MOVES and arguments[0] is node:
            yield from _table_sizes(user)
        elif name in _TABLES and arguments[1] is node or name == "index" and arguments[1] == [node]:
            yield arguments[0].meta["val"].shape[0]
        elif name in ("index_select", "gather") and arguments[2] is node:
            yield (arguments[0].meta["val"].shape or [1])[arguments[1]]
        elif name == "one_hot":
            yield user.meta["val"].shape[-1]


class Variations:
    def __init__(self, program: Any) -> None:
        nodes = [node for node in program.graph.nodes if node.op == "placeholder"]
        specs = program.graph_signature.input_specs
        given = [n for n, spec in zip(nodes, specs, strict=True) if spec.kind.name == "USER_INPUT"]
        self._limits = [
            min((size for size in _table_sizes(node) if type(size) is int), default=None)
            for node in given
        ]
        self._generator = torch.Generator().manual_seed(0)

    def _reals(self, leaf: Any) -> Any:
        """Signs and ranges are kept."""
        if not torch.is_tensor(leaf) or not leaf.is_floating_point():
            return leaf
        shares = 1 - torch.rand(leaf.shape, generator=self._generator).to(leaf.device) / 2
        return (leaf * shares if leaf.any() else shares).to(leaf.dtype)

    def _integers(self, leaf: Any, limit: int | None) -> Any:
        """An index takes any row of its table. Others keep to their range, widened to hold 0 and 1.
        Those that differ throughout or are in order, as positions and offsets are, stay."""
        if not torch.is_tensor(leaf) or leaf.is_floating_point() or not leaf.numel():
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
