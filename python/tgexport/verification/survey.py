"""What one eager call shows of a model: its dtypes, and the tables that its inputs index."""

from collections.abc import Callable
from typing import Any

import torch

from ..trees import leaves_of

# Ops that hand their first argument's values on.
_MOVES = {
    *("view", "unsqueeze", "squeeze", "expand", "slice", "select", "_to_copy", "clone"),
    *("transpose", "permute", "t", "_unsafe_view", "alias", "detach"),
}
_TABLES = {"embedding", "_embedding_bag", "_embedding_bag_forward_only"}


def _lookup(name: str, args: Any) -> tuple[Any, int] | None:
    """The indices, and the size of what they are into."""
    if name in _TABLES or name == "index" and len(args[1]) == 1:
        return leaves_of(args[1])[0], args[0].shape[0]
    if name in ("index_select", "gather", "scatter_"):  # one_hot scatters
        return args[2], (args[0].shape or [1])[args[1]]
    return None


class Survey:
    def __init__(self, leaves: list[Any]) -> None:
        self.dtypes: set[torch.dtype] = set()
        self.limits: list[int | None] = [None] * len(leaves)
        self._sources = {
            id(leaf): (index, leaf) for index, leaf in enumerate(leaves) if torch.is_tensor(leaf)
        }

    def __call__(self, run: Callable[..., Any], op: Any, args: Any, kwargs: Any) -> Any:
        result, name = run(*args, **kwargs), op.overloadpacket.__name__
        self.dtypes |= {x.dtype for x in leaves_of([args, result]) if torch.is_tensor(x)}
        if name in _MOVES and id(args[0]) in self._sources:
            self._sources[id(result)] = self._sources[id(args[0])][0], result
        elif (found := _lookup(name, args)) and id(found[0]) in self._sources:
            index = self._sources[id(found[0])][0]
            self.limits[index] = min(self.limits[index] or found[1], found[1])
        return result
