"""Arguments and results, as leaves and the containers around them."""

import copy
import dataclasses
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from torch.utils import _pytree as pytree

_PLAIN = (tuple, list, dict, OrderedDict, defaultdict)
Parts = tuple[str, list[Any] | None, list[Any], Callable[[list[Any]], Any]]


def _with_items(like: Any, keys: list[Any], values: list[Any]) -> Any:
    own = copy.copy(like)
    for key, value in zip(keys, values, strict=True):
        own[key] = value
    return own


def _with_fields(like: Any, keys: list[Any], values: list[Any]) -> Any:
    own = copy.copy(like)
    for key, value in zip(keys, values, strict=True):
        object.__setattr__(own, key, value)  # it may be frozen
    return own


def _parts_of(value: Any) -> Parts | None:
    """The name that a manifest has for its type, its keys, its items, and how to make another."""
    kind = type(value)
    name = f"{kind.__module__}.{kind.__qualname__}"
    if isinstance(value, tuple) and hasattr(kind, "__match_args__"):
        return (
            "collections.namedtuple",
            [*kind.__match_args__],
            [*value],
            getattr(kind, "_make", kind),
        )
    if isinstance(value, tuple | list):
        return f"builtins.{'list' if isinstance(value, list) else 'tuple'}", None, [*value], kind
    if kind not in _PLAIN and kind in pytree.SUPPORTED_NODES:
        paths, spec = pytree.tree_flatten_with_path(value, is_leaf=lambda part: part is not value)
        keys = [getattr(path[0], "key", getattr(path[0], "name", None)) for path, _ in paths]
        return name, None if None in keys else keys, [part for _, part in paths], spec.unflatten
    if isinstance(value, Mapping):
        keys = [*value]
        return name, keys, [value[key] for key in keys], lambda new: _with_items(value, keys, new)
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(value)]
        items = [getattr(value, name) for name in names]
        return "collections.namedtuple", names, items, lambda new: _with_fields(value, names, new)
    return None


@dataclass(frozen=True)
class Tree:
    kind: str | None = None  # None for a leaf
    keys: tuple[Any, ...] | None = None
    children: tuple["Tree", ...] = ()
    make: Any = dataclasses.field(default=None, compare=False)

    @classmethod
    def of(cls, value: Any, leaves: list[Any]) -> "Tree":
        """Appends to `leaves`."""
        if not (parts := _parts_of(value)):
            leaves.append(value)
            return cls()
        kind, keys, items, make = parts
        children = tuple(cls.of(item, leaves) for item in items)
        return cls(kind, None if keys is None else tuple(keys), children, make)

    def filled(self, leaves: Iterator[Any]) -> Any:
        return self.make([c.filled(leaves) for c in self.children]) if self.kind else next(leaves)

    def paths(self, path: str, fallback: str = "") -> Iterator[str]:
        """Such as "past.0.key". `fallback` begins a path that has no word."""
        if not self.kind:
            yield path or fallback
        for position, child in enumerate(self.children):
            key = self.keys[position] if self.keys else position
            before = path if path or isinstance(key, str) else fallback
            key = key if isinstance(key, str | int) else position
            yield from child.paths(f"{before}.{key}" if before else str(key), fallback)

    def described(self, leaves: Iterator[dict[str, Any]]) -> dict[str, Any]:
        """As a manifest's signature has it."""
        if not self.kind:
            return next(leaves)
        items = [child.described(leaves) for child in self.children]
        for item, key in zip(items, self.keys or (), strict=False):
            item["key"] = key if isinstance(key, str | int | float | None) else str(key)
        return {"type": self.kind, "items": items}


def leaves_of(value: Any) -> list[Any]:
    leaves: list[Any] = []
    Tree.of(value, leaves)
    return leaves
