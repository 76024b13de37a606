"""torch.export's `dynamic_shapes`, as SPECs."""

from typing import Any

import torch
from torch.export import Dim
from torch.export.dynamic_shapes import _DerivedDim, _DimHint

from ..errors import BAD_ARGUMENT, error_for
from ..example import Example
from ..trees import Tree


def _range_of(dim: Any) -> str:
    low, high = dim.min or "", dim.max if isinstance(dim.max, int) else ""
    return f":{low}..{high}" if low or high != "" else ""


def _spec_of(target: str, dim: Any) -> str:
    if isinstance(dim, _DimHint) and dim.type == Dim.DYNAMIC.type:
        return target + _range_of(dim)
    if isinstance(dim, _DimHint) and dim.type == Dim.AUTO.type:
        return f"{target}=auto"
    if not isinstance(dim, Dim):
        return f"{target}=static"
    if not isinstance(dim, _DerivedDim):
        return f"{target}={dim.__name__}{_range_of(dim)}"
    low = dim.min if dim.root.min else ""
    high = dim.max if isinstance(dim.root.max, int) else ""
    return f"{target}={dim.__name__.replace(' ', '')}" + (f":{low}..{high}" * bool(low or high))


def _shapes_by_leaf(tree: Tree, shapes: Any) -> list[Any]:
    """`shapes` is nested as `tree` is, but may end early in None."""
    if shapes is None or not tree.kind:
        return [shapes for _ in tree.paths("")]
    if isinstance(shapes, dict):
        shapes = [shapes[key] for key in tree.keys or ()]
    return [s for pair in zip(tree.children, shapes, strict=True) for s in _shapes_by_leaf(*pair)]


def specs_of(dynamic_shapes: Any, example: Example) -> list[str]:
    """torch.export's `dynamic_shapes`, as SPECs with the same names and ranges."""
    arguments = Tree("arguments", tuple(example.parameters), tuple(example.trees))
    try:
        if isinstance(dynamic_shapes, torch.export.ShapesCollection):
            shapes = [dynamic_shapes[x] if torch.is_tensor(x) else None for x in example.leaves]
        else:
            shapes = _shapes_by_leaf(arguments, _by_parameter(dynamic_shapes, example))
        leaves = zip(example.names, example.leaves, shapes, strict=True)
        return [spec for each in leaves for spec in _specs_for(*each)]
    except (KeyError, TypeError, ValueError) as problem:
        names = ", ".join(example.parameters)
        text = f"error: dynamic_shapes does not fit the arguments ({names}): {problem}"
        raise error_for(BAD_ARGUMENT, text) from None


def _specs_for(name: str, leaf: Any, shape: Any) -> list[str]:
    if shape is None:
        return []
    if not torch.is_tensor(leaf):
        return [_spec_of(name, shape)]
    dims = shape.items() if isinstance(shape, dict) else enumerate(shape)
    return [_spec_of(f"{name}.dim{axis + leaf.ndim * (axis < 0)}", dim) for axis, dim in dims]


def _by_parameter(shapes: Any, example: Example) -> Any:
    """PyTorch has one entry for all of *args, whose items are named args_0 and so on here."""
    if shapes is None:
        return None
    parameters, groups = example.parameters, example.groups
    if not isinstance(shapes, dict):
        shapes = dict(zip(parameters if len(shapes) > len(groups) else groups, shapes, strict=True))
    spread = dict.fromkeys(parameters)
    for name, shape in shapes.items():
        if name in spread:
            spread[name] = shape
        elif name in groups:
            spread |= {f"{name}_{i}": item for i, item in enumerate(shape or ())}
        elif isinstance(shape, dict) and set(shape) <= set(spread):  # **kwargs
            spread |= shape
        else:
            raise ValueError(f"there is no argument {name}")
    return spread
