"""Between a Python call and a package's flat tensors, by the manifest's `signature`."""

import collections
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import numpy as np

from .errors import GuardError

Tree = dict[str, Any]
Restorer = Callable[[list[Any]], Any]


class Record(dict[str, Any]):
    """Stands for a class that may not be installed, such as a Hugging Face model's output."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def __missing__(self, position: Any) -> Any:
        if not isinstance(position, int | slice):
            raise KeyError(position)
        return tuple(self.values())[position]


def _named_tuple(fields: tuple[str, ...], values: Sequence[Any]) -> Any:
    if fields not in _tuple_types:
        kind = cast(Any, collections.namedtuple)("Result", fields, rename=True)
        kind.__reduce__ = lambda self: (_named_tuple, (fields, tuple(self)))
        _tuple_types[fields] = kind
    return _tuple_types[fields](*values)


_tuple_types: dict[tuple[str, ...], type] = {}


def _container(tree: Tree) -> Callable[[list[Any]], Any]:
    kind, keys = tree["type"], tuple(item.get("key") for item in tree["items"])
    if kind in ("builtins.dict", "collections.defaultdict"):
        return lambda values: dict(zip(keys, values, strict=True))
    if kind == "collections.OrderedDict":
        return lambda values: collections.OrderedDict(zip(keys, values, strict=True))
    if not keys or None in keys:
        return list if kind == "builtins.list" else tuple
    if kind == "collections.namedtuple":
        return lambda values: _named_tuple(keys, values)
    return lambda values: Record(zip(keys, values, strict=True))


def restorer(tree: Tree) -> Restorer:
    if "constant" in tree:
        return lambda _: tree["constant"]
    if tree.get("is_number"):
        return lambda outputs: outputs[tree["output"]].item()
    if "output" in tree:
        return operator.itemgetter(tree["output"])
    container, parts = _container(tree), [restorer(item) for item in tree["items"]]
    return lambda outputs: container([part(outputs) for part in parts])


def _is_constant(value: Any, constant: Any) -> bool:
    """1, 1.0 and True differ: each would have given the model other dtypes."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and constant in ("NaN", "Infinity", "-Infinity"):
        constant = float(constant)
    return type(value) is type(constant) and repr(value) == repr(constant)


def _gather(tree: Tree, value: Any, path: str, leaves: list[Any]) -> None:
    if "input" in tree:
        leaves.append(value)
    elif "constant" not in tree:
        for item, key, part in _parts(tree["items"], value, path):
            _gather(item, part, f"{path}.{key}", leaves)
    elif not _is_constant(value, tree["constant"]):
        raise GuardError(
            f"{path} is {value!r}, but tracing made it the constant {tree['constant']!r}"
        )


def _parts(items: list[Tree], value: Any, path: str) -> list[tuple[Tree, Any, Any]]:
    keys = [item.get("key", position) for position, item in enumerate(items)]
    if isinstance(value, Mapping) and set(value) == set(keys):
        parts = [value[key] for key in keys]
    elif isinstance(value, tuple | list) and len(value) == len(keys):
        parts = list(value)
    elif keys and all(isinstance(key, str) and key in dir(value) for key in keys):
        parts = [getattr(value, key) for key in keys]
    else:
        raise TypeError(f"{path} must have just the items {keys}, as it had when it was traced")
    return list(zip(items, keys, parts, strict=True))


class Signature:
    def __init__(self, manifest: dict[str, Any]) -> None:
        tree = manifest["signature"] or _plain_signature(manifest)
        self._arguments, self._positional = tree["arguments"], tree["positional"]
        self._names = [item.get("key", f"input{i}") for i, item in enumerate(self._arguments)]
        self._optional = {item["key"] for item in self._arguments if item.get("is_default")}
        is_flat = all("input" in item for item in self._arguments)
        # So many positional arguments, and no others, are the leaves as they stand.
        self.flat_count = (
            self._positional if is_flat and self._positional == len(self._names) else -1
        )
        self.restore = restorer(tree["result"])

    def leaves_of(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return args if len(args) == self.flat_count and not kwargs else self.flatten(args, kwargs)

    def flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        defaults = {name: None for name in self._names[len(args) :] if name in self._optional}
        if len(args) > self._positional or {*kwargs, *defaults} != {*self._names[len(args) :]}:
            names = [*self._names]
            if self._positional < len(names):
                names.insert(self._positional, "*")
            given = [f"{len(args)} positional argument{'s' * (len(args) != 1)}", *kwargs]
            raise TypeError(f"the model takes ({', '.join(names)}), not {', '.join(given)}")
        values = dict(zip(self._names, args, strict=False)) | kwargs
        leaves: list[Any] = []
        for name, tree in zip(self._names, self._arguments, strict=True):
            if name in values:
                _gather(tree, values[name], name, leaves)
        return leaves


def _plain_signature(manifest: dict[str, Any]) -> Tree:
    """Of a model that did not come from Python."""
    inputs = [{"input": i, "key": slot["name"]} for i, slot in enumerate(manifest["inputs"])]
    outputs = [{"output": i} for i in range(len(manifest["outputs"]))]
    result = outputs[0] if len(outputs) == 1 else {"type": "builtins.tuple", "items": outputs}
    return {"arguments": inputs, "positional": len(inputs), "result": result}
