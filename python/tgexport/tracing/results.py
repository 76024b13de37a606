"""Makes a model's result one that PyTorch can save."""

import collections
import dataclasses
from typing import Any

from torch.utils import _pytree as pytree


def _has_fields(value: Any) -> bool:
    kind = type(value)
    if dataclasses.is_dataclass(kind):
        return kind not in pytree.SUPPORTED_NODES
    return isinstance(value, tuple) and hasattr(kind, "__match_args__")


def _saveable_type(fields: tuple[str, ...]) -> Any:
    if fields not in _types:
        _types[fields] = collections.namedtuple("Result", fields, rename=True)
        name = f"tgexport.Result.{'.'.join(fields)}"
        pytree._register_namedtuple(_types[fields], serialized_type_name=name)
    return _types[fields]


_types: dict[tuple[str, ...], Any] = {}


def saveable(result: Any) -> Any:
    """With a registered named tuple for each that is not, as topk's is, and for each dataclass."""

    def convert(value: Any) -> Any:
        if not _has_fields(value):
            return value
        is_tuple = isinstance(value, tuple)
        fields = value.__match_args__ if is_tuple else [f.name for f in dataclasses.fields(value)]
        return _saveable_type(tuple(fields))(*(saveable(getattr(value, name)) for name in fields))

    return pytree.tree_map(convert, result, is_leaf=_has_fields)
