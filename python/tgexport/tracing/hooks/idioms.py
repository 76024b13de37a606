"""What rewritten code calls in the place of Python's own functions, so that they follow symbolic
numbers. With plain values, each does what it always does."""

import functools
import inspect
import math
import operator
import types
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ..core.run import Run
from ..flow.forks import fork
from ..flow.loops import collect, loop
from ..source.syntax import Mark
from ..values import numbers, texts
from ..values.collected import Collected
from ..values.keys import Keyed, key_in
from ..values.numbers import Number
from ..values.sequences import Range, Sequence, of_range
from ..values.tensors import Traced, is_symbolic

__all__ = ["Mark", "begin_text", "callee", "collect", "fork", "keyed", "loop", "percent", "text"]
begin_text, text = texts.begin, texts.finish
_LAZY = Sequence, Range


def _number(value: Any) -> Any:
    return value.item() if isinstance(value, torch.Tensor) else value


def _int(value: Any, *base: Any) -> Any:
    value = _number(value)
    return math.trunc(value) if isinstance(value, Number) else int(value, *base)


def _len(value: Any) -> Any:
    return value.__len__() if isinstance(value, Traced | Sequence) else len(value)


def _extreme(choose: Any) -> Callable[..., Any]:
    def function(*args: Any, **kwargs: Any) -> Any:
        values = args[0] if len(args) == 1 and type(args[0]) in (list, tuple, torch.Size) else args
        if not kwargs and len(values) > 1 and all(map(numbers.is_number, values)):
            return numbers.extreme(choose, *values)
        return choose(*args, **kwargs)

    return function


def _as_sequence(value: Any) -> Sequence | None:
    value = value.unbind() if isinstance(value, Traced) and value.ndim else value
    return value if isinstance(value, Sequence) else None


def _enumerate(items: Any, start: Any = 0) -> Any:
    if (own := _as_sequence(items)) is None:
        return enumerate(items, start)
    return Sequence(own.length, lambda i: (start + i, own.item(i)))


def _zip(*columns: Any, strict: bool = False) -> Any:
    own: list[Any] = [*map(_as_sequence, columns)]
    if any(column is None for column in own):
        return zip(*columns, strict=strict)
    if strict and any(column.length != own[0].length for column in own):
        raise ValueError("zip() has arguments of different lengths")
    length = numbers.extreme(min, own[0].length, *(column.length for column in own))
    return Sequence(length, lambda i: tuple(column.item(i) for column in own))


def _reversed(items: Any) -> Any:
    return items.reversed() if isinstance(items, Sequence) else reversed(items)


def _sum(items: Any, start: Any = 0) -> Any:
    return start + items.summed() if type(items) is Collected else sum(items, start)


def _listed(kind: type) -> Callable[[Any], Any]:
    return lambda items: items.standing_for(kind) if type(items) in _LAZY else kind(items)


def _of_numbers(function: Any, own: Callable[..., Any]) -> Callable[..., Any]:
    def either(*values: Any) -> Any:
        values = tuple(map(_number, values))
        return (own if any(isinstance(value, Number) for value in values) else function)(*values)

    return either


def _legacy_tensor(dtype: torch.dtype, original: Any) -> Callable[..., Any]:
    def function(*args: Any) -> Any:
        return torch.tensor(args[0], dtype=dtype) if type(args[0]) is list else original(*args)

    return function


_OWN: dict[Any, Callable[..., Any]] = {
    int: _int,
    float: lambda value: numbers.to_float(_number(value)),
    operator.index: _number,
    type: lambda value: value.__class__ if isinstance(value, Number) else type(value),
    len: _len,
    range: lambda *limits: of_range(*map(_number, limits)),
    min: _extreme(min),
    max: _extreme(max),
    enumerate: _enumerate,
    zip: _zip,
    reversed: _reversed,
    sum: _sum,
    list: _listed(list),
    tuple: _listed(tuple),
    np.prod: math.prod,
    np.round: lambda value: numbers.to_float(round(value)) if isinstance(value, float) else value,
    **{kind: _int for kind in (np.int32, np.int64)},
    np.float64: numbers.to_float,
    torch.Tensor: _legacy_tensor(torch.float32, torch.Tensor),
    torch.FloatTensor: _legacy_tensor(torch.float32, torch.FloatTensor),
    torch.LongTensor: _legacy_tensor(torch.int64, torch.LongTensor),
    **{f: functools.partial(texts.made_by, f) for f in (str, repr, format)},
    print: lambda *values, **options: print(*(texts.made_by(str, v) for v in values), **options),
    **{
        getattr(math, name): _of_numbers(getattr(math, name), own)
        for name, own in numbers.FUNCTIONS.items()
    },
    **{f: _of_numbers(f, f) for f in (math.floor, math.ceil, math.trunc)},
}
_BY_ID = {id(function): own for function, own in _OWN.items()}
_CACHED = type(functools.cache(int))


def _where_symbolic(function: Any, own: Callable[..., Any]) -> Callable[..., Any]:
    def either(*args: Any, **kwargs: Any) -> Any:
        return (own if is_symbolic([*args, *kwargs.values()]) else function)(*args, **kwargs)

    return either


def callee(function: Any) -> Any:
    if not Run.current:
        return function
    if own := _BY_ID.get(id(function)):
        return _where_symbolic(function, own)
    if function is map:
        return lambda first, *columns: map(callee(first), *columns)
    if type(function) is _CACHED:
        return _where_symbolic(function, function.__wrapped__)
    if type(function) is types.MethodType and type(function.__func__) is _CACHED:
        uncached = types.MethodType(inspect.unwrap(function.__func__), function.__self__)
        return _where_symbolic(function, uncached)
    if type(function) is types.BuiltinMethodType:
        owner, name = function.__self__, function.__name__
        if isinstance(owner, dict) and name in ("get", "pop", "setdefault"):
            return lambda key, *rest: function(key_in(owner, key), *rest)
        if type(owner) is torch.Size and name == "numel":
            return lambda: math.prod(owner)
        if type(owner) is str and name == "format":
            return functools.partial(texts.made_by, function)
    return function


def percent(template: str, values: Any) -> Any:
    if not is_symbolic(values) or not isinstance(values, tuple | Number):
        return template % values
    return texts.made_by(operator.mod, template.replace("%d", "%s").replace("%i", "%s"), values)


def keyed(items: Any) -> Any:
    has_keys = isinstance(items, dict | set | frozenset | range)
    return Keyed(items) if has_keys and Run.current else items
