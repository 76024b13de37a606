"""Which axes of an example the SPECs want dynamic. It is the compiler that judges them."""

import re
from typing import Any

import sympy
import torch
from torch.export import Dim
from torch.export.dynamic_shapes import _DerivedDim, _DimHint
from torch.utils import _pytree as pytree

from ..errors import BAD_ARGUMENT, error_for
from ..example import Axis, Example

SPEC = re.compile(r"(?:(?P<input>[^=:]+)\.)?dim(?P<axis>\d+)(?:=(?P<form>[^:]*))?(?::.*)?")
# As in export/trace/dynamic.c, a SPEC ends at a comma, or at a space before another axis.
_FIRST_SPEC = re.compile(
    r"(.*?(?<![^.\s])dim\d.*?)(?:\s*,[\s,]*|(?<![=*+(\s-])\s+(?=(?:\w[^\s,]*\.)?dim\d)|$)",
    re.IGNORECASE | re.DOTALL,
)
_NEEDLESS_SPACE = re.compile(r"(?<![\w\s])\s+|\s+(?![\w\s])")
_OWN_WORD = re.compile(r"(?<![^.])dim(?=\d+(?:[=:]|$))|(?<==)(?:auto|static)(?=:|$)", re.IGNORECASE)


def tidied(texts: list[str]) -> list[str]:
    """One SPEC in each, with no needless spaces, and its own words in lower case."""
    specs = [spec for text in texts for spec in _FIRST_SPEC.split(text.lstrip(", \t\n")) if spec]
    return [_OWN_WORD.sub(lambda word: word[0].lower(), _NEEDLESS_SPACE.sub("", s)) for s in specs]


def dynamic_axes(specs: list[str], example: Example) -> dict[Axis, str]:
    """With the SPEC of each: the last that names its input, or else the last of all."""
    matches = sorted(filter(None, map(SPEC.fullmatch, specs)), key=lambda m: bool(m["input"]))
    governing = {
        (index, axis): match
        for match in matches
        for index, axis in example.axes()
        if int(match["axis"]) == axis and match["input"] in (None, example.names[index])
    }
    return {axis: match[0] for axis, match in governing.items() if match["form"] != "static"}


def _linear_form(spec: str) -> tuple[str, int, int]:
    """The name, the factor and the offset of the SPEC's dimension. It is named after itself."""
    match = SPEC.fullmatch(spec)
    text = match and match["form"] or ""
    name = re.search(r"[A-Za-z_]\w*", text)
    if (
        not name
        or name[0] == "auto"
        or not re.fullmatch(r"[\d\s*+()-]*", text.replace(name[0], ""))
    ):
        return spec, 1, 0
    try:
        factor, offset = sympy.Poly(text.replace(name[0], "n")).all_coeffs()
    except (ValueError, sympy.BasePolynomialError):  # the compiler will say what is wrong
        return spec, 1, 0
    return name[0], max(int(factor), 1), int(offset)


def traceable_sizes(axes: dict[Axis, str], example: Example) -> dict[Axis, int]:
    """PyTorch freezes a size of 0 or 1, so its dimension grows. Sizes that differed still do."""
    forms = {axis: _linear_form(spec) for axis, spec in axes.items()}
    dims: dict[tuple[str, int], list[Axis]] = {}
    for axis, (name, factor, offset) in forms.items():
        dims.setdefault((name, (example.size(axis) - offset) // factor), []).append(axis)
    sizes: dict[Axis, int] = {}
    taken = set(dims)
    for (name, value), own in dims.items():
        if all(example.size(axis) > 1 for axis in own):
            continue
        while (name, value) in taken or any(forms[a][1] * value + forms[a][2] < 2 for a in own):
            value += 1
        taken.add((name, value))
        sizes |= {axis: forms[axis][1] * value + forms[axis][2] for axis in own}
    return sizes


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


def _shapes_by_leaf(value: Any, shapes: Any) -> list[Any]:
    """`shapes` is nested as `value` is, but may end early in None."""
    count = len(pytree.tree_leaves(value))
    if shapes is None or pytree.tree_is_leaf(value):
        return [shapes] * count
    parts, structure = pytree.tree_flatten(value, is_leaf=lambda part: part is not value)
    if isinstance(shapes, dict):
        shapes = [shapes[key] for key in structure.context]
    return [s for pair in zip(parts, shapes, strict=True) for s in _shapes_by_leaf(*pair)]


def specs_of(dynamic_shapes: Any, example: Example) -> list[str]:
    """torch.export's `dynamic_shapes`, as SPECs with the same names and ranges."""
    args, kwargs = example.arguments()
    values = dict(zip(example.parameters, [*args, *kwargs.values()], strict=True))
    try:
        if isinstance(dynamic_shapes, torch.export.ShapesCollection):
            shapes = [dynamic_shapes[x] if torch.is_tensor(x) else None for x in example.leaves]
        else:
            shapes = _shapes_by_leaf(values, _by_parameter(dynamic_shapes, example))
        return [
            _spec_of(f"{name}.dim{axis % leaf.ndim if axis < 0 else axis}", dim)
            for name, leaf, shape in zip(example.names, example.leaves, shapes, strict=True)
            for axis, dim in _dims_in(shape, leaf)
        ]
    except (KeyError, TypeError, ValueError) as problem:
        text = f"error: dynamic_shapes does not fit the arguments ({', '.join(values)}): {problem}"
        raise error_for(BAD_ARGUMENT, text) from None


def _dims_in(shape: Any, leaf: Any) -> Any:
    if shape is not None and not torch.is_tensor(leaf):
        raise ValueError("only a tensor's axes can be dynamic: pass a number as a tensor")
    return shape.items() if isinstance(shape, dict) else enumerate(shape or ())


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
