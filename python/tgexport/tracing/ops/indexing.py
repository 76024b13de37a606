"""`x[...]` and `torch.tensor([...])`, in which PyTorch's C++ would fix symbolic numbers."""

import functools
from collections.abc import Iterator
from typing import Any

import torch

from ..values import numbers
from ..values.numbers import Number
from ..values.sequences import Sequence
from ..values.tensors import is_symbolic

aten = torch.ops.aten


def _items_in(data: Any) -> Iterator[Any]:
    for item in data if isinstance(data, list | tuple) else [data]:
        yield from _items_in(item) if isinstance(item, list | tuple) else [item]


def _dtype_for(data: Any) -> torch.dtype:
    def own(item: Any) -> torch.dtype:
        if torch.is_tensor(item):
            return item.dtype  # type: ignore[no-any-return]
        kinds = {float: torch.get_default_dtype(), bool: torch.bool}
        return next((dtype for kind, dtype in kinds.items() if isinstance(item, kind)), torch.int64)

    return functools.reduce(torch.promote_types, map(own, _items_in(data)))


def tensor_of(data: Any, dtype: Any = None, device: Any = None, **_: Any) -> Any:
    if isinstance(data, Sequence) and (whole := data.as_tensor()) is not None:
        default = torch.get_default_dtype() if whole.is_floating_point() else whole.dtype
        return tensor_of(whole, dtype or default, device)
    data = [*data] if isinstance(data, Sequence) else data
    dtype = dtype or _dtype_for(data)
    if isinstance(data, list | tuple):
        return torch.stack([tensor_of(item, dtype, device) for item in data])
    if torch.is_tensor(data):
        return data.to(device or data.device, dtype, copy=True)
    return aten.scalar_tensor.default(data, dtype=dtype, device=device and torch.device(device))


def as_tensor(data: Any, dtype: Any = None, device: Any = None, **_: Any) -> Any:
    if torch.is_tensor(data):
        return data.to(device or data.device, dtype or data.dtype)
    return tensor_of(data, dtype, device)


def _own_part(part: Any) -> Any:
    if isinstance(part, slice):
        ends = part.start, part.stop, part.step
        return slice(*(end.item() if torch.is_tensor(end) else end for end in ends))
    if torch.is_tensor(part):
        return (
            part.item() if not part.ndim and part.dtype not in (torch.bool, torch.uint8) else part
        )
    return tensor_of(part) if isinstance(part, list | Sequence) and is_symbolic(part) else part


def _is_usual(part: Any) -> bool:
    if torch.is_tensor(part):
        return bool(part.ndim)
    return part is None or part is ... or isinstance(part, int | slice) and type(part) is not bool


def _axes_taken_by(part: Any) -> int:
    if torch.is_tensor(part) and part.dtype in (torch.bool, torch.uint8):
        return int(part.ndim)
    return part is not None and part is not ...


def _viewed(x: Any, parts: tuple[Any, ...]) -> tuple[Any, list[Any]]:
    """After the parts that are no tensors; and the tensors, with None for each other axis."""
    spare, axis = x.ndim - sum(map(_axes_taken_by, parts)), 0
    indices: list[Any] = []
    if spare < 0:
        raise IndexError(f"too many indices for tensor of dimension {x.ndim}")
    for part in parts:
        if isinstance(part, int):
            x = aten.select.int(x, axis, part)
            continue
        if isinstance(part, slice) and not (part.start is part.stop is part.step is None):
            step = 1 if part.step is None else part.step
            x = aten.slice.Tensor(x, axis, part.start, part.stop, step)
        elif part is None:
            x = aten.unsqueeze.default(x, axis)
        count = spare if part is ... else _axes_taken_by(part) or 1
        indices += [part] if torch.is_tensor(part) else [None] * count
        axis += count
    while indices and indices[-1] is None:
        indices.pop()
    return x, indices


def _is_more_than_a_position(part: Any) -> bool:
    return isinstance(part, slice | list | tuple) or torch.is_tensor(part) and part.ndim > 0


def _parts_of(index: Any) -> tuple[Any, ...]:
    is_like_tuple = type(index) is list and any(map(_is_more_than_a_position, index))
    return tuple(map(_own_part, index if isinstance(index, tuple) or is_like_tuple else [index]))


def get_item(x: Any, index: Any) -> Any:
    parts = _parts_of(index)
    if not all(map(_is_usual, parts)):
        parts = tuple(torch.tensor(p) if type(p) is list and p else p for p in parts)
    if not all(map(_is_usual, parts)):
        return torch.Tensor.__getitem__(x, parts)
    view, indices = _viewed(x, parts)
    if indices:
        return aten.index.Tensor(view, indices)
    return aten.alias.default(x) if view is x else view


def set_item(x: Any, index: Any, value: Any) -> None:
    parts = _parts_of(index)
    if isinstance(value, Number):
        value = numbers.as_tensor(value, x.dtype)
    if not all(map(_is_usual, parts)):
        torch.Tensor.__setitem__(x, parts, value)
        return
    view, indices = _viewed(x, parts)
    value = value if torch.is_tensor(value) else torch.tensor(value, dtype=x.dtype, device=x.device)
    rank = 0 if indices else view.ndim
    while value.ndim > rank and type(value.shape[0]) is int and value.shape[0] == 1:
        value = value[0]
    if indices:
        aten.index_put_.default(view, indices, value)
    else:
        view.copy_(value)
