"""Makes a model's result one that PyTorch can save."""

import collections
import dataclasses
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ..errors import UnsupportedError

LEAVES = (torch.Tensor, torch.SymInt, torch.SymFloat, torch.SymBool, int, float, str, type(None))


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


def checked(result: Any) -> Any:
    for path, leaf in pytree.tree_leaves_with_path(result):
        if not isinstance(leaf, LEAVES):
            kind = type(leaf).__name__
            hint = "; a Hugging Face model needs use_cache=False" if "Cache" in kind else ""
            raise UnsupportedError(
                f"error: the model's result{pytree.keystr(path)} is a {kind}\n"
                f"  fix: return tensors and numbers, in tuples, lists, dicts or dataclasses{hint}"
            )
    return result
