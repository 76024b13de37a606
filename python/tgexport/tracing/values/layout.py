"""Where a traced tensor's elements would lie in PyTorch. It is worked out only if it matters: if
the model asks, or writes to what `reshape` or `contiguous` may or may not have copied."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import torch
from torch.utils import _pytree as pytree

from ..core.run import Untraced, current
from .numbers import Number, hint_of, literal

aten = torch.ops.aten
_RESHAPES = {
    *(aten.view, aten.view_as, aten.reshape, aten.reshape_as, aten._unsafe_view),
    *(aten.flatten, aten.unflatten, aten.ravel),
}
_PRIMES = [1009, 1013, 1019, 1021, 1031, 1033, 1039, 1049, 1051, 1061, 1063, 1069]


@dataclass
class Recipe:
    """The call that gave a tensor. In its place a tensor may have the order of its axes, as a list;
    the tensors that it is one of, as a tuple; or None, for row-major order."""

    op: Any
    args: Any
    kwargs: Any
    position: int  # among the results
    is_view: bool

    @property
    def tensors(self) -> list[Any]:
        return [x for x in pytree.tree_leaves((self.args, self.kwargs)) if torch.is_tensor(x)]


def _unknown() -> NoReturn:
    fix = "call clone(memory_format=torch.contiguous_format) first"
    current().refuse("it is not known how this tensor lies in memory", fix)


def _dense(sizes: Any, order: Any) -> tuple[Any, ...]:
    strides, stride = [1] * len(sizes), 1
    for axis in reversed(order):
        strides[axis], stride = stride, stride * sizes[axis]
    return tuple(strides)


def _order_by(strides: Any) -> list[int]:
    return sorted(range(len(strides)), key=lambda axis: -strides[axis] or -float("inf"))


def _on_meta(recipe: Recipe, like: Callable[[Any], torch.Tensor]) -> Any:
    """The strides of the result. None if PyTorch cannot tell without data."""

    def likely(x: Any) -> Any:
        if torch.is_tensor(x):
            return like(x)
        return torch.device("meta") if isinstance(x, torch.device) else hint_of(x)

    args, kwargs = pytree.tree_map(likely, (recipe.args, recipe.kwargs))
    try:
        return pytree.tree_leaves(recipe.op(*args, **kwargs))[recipe.position].stride()
    except (RuntimeError, IndexError, ValueError):
        return None


def _meta_like(x: Any, strides: Any) -> torch.Tensor:
    return torch.empty_strided([*map(hint_of, x.shape)], strides, dtype=x.dtype, device="meta")


def _likely(x: Any) -> torch.Tensor:
    return _meta_like(x, x.likely_strides if hasattr(x, "recipe") else x.stride())


def _likely_strides(x: Any) -> Any:
    recipe, sizes = x.recipe, [*map(hint_of, x.shape)]
    if isinstance(recipe, tuple):
        orders = [_order_by(_likely(side).stride()) for side in recipe]
        return _dense(sizes, orders[0]) if orders.count(orders[0]) == len(orders) else _unknown()
    if not isinstance(recipe, Recipe):
        return _dense(sizes, recipe or range(x.ndim))
    if (strides := _on_meta(recipe, _likely)) is not None:
        return strides
    if not all(_likely(operand).is_contiguous() for operand in recipe.tensors):
        _unknown()
    return _dense(sizes, range(x.ndim))


def order_of(x: Any) -> list[int]:
    """Its axes, from the outermost in memory. PyTorch's own rules give that, at likely sizes."""
    waiting, sources = [x], {}
    while waiting:
        tensor = waiting.pop()
        is_open = hasattr(tensor, "recipe") and not hasattr(tensor, "likely_strides")
        if is_open and id(tensor) not in sources:
            sources[id(tensor)], recipe = tensor, tensor.recipe
            waiting += recipe if isinstance(recipe, tuple) else getattr(recipe, "tensors", [])
    with Untraced():
        for tensor in sorted(sources.values(), key=lambda tensor: tensor.serial):
            tensor.likely_strides = _likely_strides(tensor)
        return _order_by(_likely(x).stride())


def _is_surely(a: Any, b: Any) -> bool:
    return current().proves(f"{literal(a)} == {literal(b)}")


def _strides_as(x: Any, shape: Any, is_equal: Callable[[Any, Any], bool]) -> tuple[Any, ...] | None:
    """Each run of axes that are adjacent in memory must end where an axis of the shape does."""
    own = [pair for pair in zip(x.shape, strides_of(x), strict=True) if not is_equal(pair[0], 1)]
    strides, axis, count, taken, first = [1] * len(shape), len(shape), 1, 1, None
    for position, (size, stride) in reversed([*enumerate(own)]):
        first, count = stride if first is None else first, count * size
        if position and is_equal(own[position - 1][1], count * first):
            continue
        while axis and (not position or not is_equal(taken, count) or is_equal(shape[axis - 1], 1)):
            axis -= 1
            strides[axis], taken = taken * first, taken * shape[axis]
        if position and not is_equal(taken, count):
            return None
        count, taken, first = 1, 1, None
    return tuple(strides)


def _reshaped(x: Any, shape: Any) -> tuple[Any, ...] | None:
    """The strides that show `x` in that shape. Some sizes may allow what others do not."""
    strides = _strides_as(x, shape, _is_surely)
    if strides is None and x.numel() == 0:
        return _dense(shape, range(len(shape)))
    return _strides_as(x, shape, operator.eq) if strides is None else strides


def _viewed(recipe: Recipe, shape: Any) -> tuple[Any, ...]:
    """Each stride of a view is a multiple of one of its operand's, as primes can show."""
    is_one_of_several = isinstance(recipe.args[0], list)
    base = recipe.tensors[recipe.position if is_one_of_several else 0]
    if recipe.op.overloadpacket in _RESHAPES:
        return _reshaped(base, shape) or _dense(shape, range(len(shape)))
    if recipe.op is aten.slice.Tensor and any(isinstance(step, Number) for step in recipe.args[4:]):
        _unknown()
    with Untraced():
        trial = _on_meta(recipe, lambda y: _meta_like(y, _PRIMES[: y.ndim]))
    if trial is None:
        _unknown()
    pairs = [*zip(_PRIMES, strides_of(base), strict=False)]

    def stride_of(size: Any, tried: int) -> Any:
        for prime, stride in pairs:
            if tried % prime == 0:
                return tried // prime * stride
        return 1 if type(size) is int and size == 1 else _unknown()

    return tuple(map(stride_of, shape, trial))


def strides_of(x: Any) -> tuple[Any, ...]:
    if not hasattr(x, "recipe"):
        with Untraced():
            return tuple(x.stride())
    if isinstance(x.recipe, Recipe) and x.recipe.is_view:
        return _viewed(x.recipe, x.shape)
    return _dense(x.shape, order_of(x))


def is_contiguous(x: Any, memory_format: Any = torch.contiguous_format) -> bool:
    order = [*range(x.ndim)]
    if memory_format in (torch.channels_last, torch.channels_last_3d):
        if x.ndim != (4 if memory_format == torch.channels_last else 5):
            return False
        order = [0, *order[2:], 1]
    pairs = zip(x.shape, strides_of(x), _dense(x.shape, order), strict=True)
    fits = [
        f"({literal(own)} == {literal(dense)} or {literal(size)} == 1)"
        for size, own, dense in pairs
    ]
    return current().ask(f"{' and '.join(fits) or 1} or {literal(x.numel())} == 0")


def is_viewed_by(op: Any, x: Any, kwargs: Any, shape: Any) -> bool:
    """For an op that copies only where it must."""
    if op is aten.contiguous.default:
        return is_contiguous(x, kwargs.get("memory_format", torch.contiguous_format))
    return op.overloadpacket not in _RESHAPES or _reshaped(x, shape) is not None
