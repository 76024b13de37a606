"""Numbers that depend on sizes or on data. Each way from one to a plain value is heard here."""

import math
import numbers
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ...errors import GUARD_FAILED
from ..core.lessons import Lesson
from ..core.run import current
from ..core.script import Line
from . import texts
from .nodes import Node

FEW = 8  # values, of which each can be given a branch


def literal(value: Any) -> str:
    if isinstance(value, Number):
        current().expect_live(value.text.partition(".")[0], value.maker)
        return value.text
    if isinstance(value, numbers.Integral | np.bool_):
        text = str(int(value))
    else:
        text = "math.nan" if math.isnan(value) else repr(float(value))
    return f"({text})" if text[0] == "-" else text


def described(description: Any, text: str) -> Any:
    """The number that the deriver has described, and that `text` is a formula of."""
    if type(description) is int:
        return description
    run, (key, _, hint) = current(), description.partition(" ")
    known = run.numbers.get(key)
    if known is None or known.text.partition(".")[0] not in run.live:
        known = run.numbers[key] = Int(text, int(hint)) if hint else Real(text, 1.0)
    return known


def computed(formula: str) -> Any:
    run = current()
    name = run.fresh("n")
    may_refuse = any(sign in formula for sign in "/%") or "**" in formula
    line = Line(f"{name} = {formula}", [name], run.origin(), "call" if may_refuse else "formula")
    return described(run.add(line)[0]["number"], name)


def as_tensor(value: Any, dtype: torch.dtype = torch.float64) -> torch.Tensor:
    return torch.ops.aten.scalar_tensor.default(value, dtype=dtype)  # type: ignore[no-any-return]


def by_op(op: Callable[..., Any], *values: Any) -> Any:
    """For what formulas cannot say. The result counts as data."""
    dtype = torch.int64 if op is torch.gcd else torch.float64
    return op(*(as_tensor(value, dtype) for value in values)).item()


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.integer | np.floating | np.bool_)


def is_from_data(number: "Number") -> bool:
    return bool(current().request("bounds " + literal(number))["is_from_data"])


def hint_of(value: Any) -> Any:
    """A value to try PyTorch's own rules at."""
    return value.likely if isinstance(value, Number) else value


def _likely(text: str) -> Any:
    """Among the sizes that can lead here."""
    hint = current().request("bounds " + text)["hint"]
    return float.fromhex(hint) if isinstance(hint, str) else hint


def _values_within_reach(text: str) -> int:
    """Counts up to one more than FEW."""
    run = current()
    trial, count = run.begin_trial(), 1
    while count <= FEW:
        same = f"{text} == {literal(_likely(text))}"
        answer = run.request("ask " + same)
        if answer is True or not answer["has_other"]:
            break
        run.send(Line(f"if not ({same})", []), 1)
        count += 1
    run.undo(trial)
    return count


def _plain_from_data(number: "Number", low: int, high: int, may_branch: bool) -> Any:
    run = current()
    if may_branch and high - low < FEW:
        return next(value for value in range(low, high + 1) if value == high or number == value)
    for explorer in run.explorers[::-1]:
        if explorer.mark and explorer.mark.kind == "loop":  # it may be that loop's counter
            run.give_up(explorer.mark, f"Python needs a plain number at {run.origin().frames[-1]}")
    text = "Python needs a plain number here, and this one comes from data"
    fix = "compute with it in tensors, or limit it to a few values with torch._check"
    if reason := run.lessons.unrolled_loops().get(run.origin().site):
        text, fix = f"this loop's count comes from data, but {reason}", "change that in the loop"
    run.refuse(text, fix, GUARD_FAILED)


def plain(number: "Number") -> Any:
    """For Python itself, which takes no formula: by a branch for each value, or else by a guard."""
    run, text = current(), literal(number)
    bounds = run.request("bounds " + text)
    if bounds["min"] == bounds["max"]:
        return bounds["min"]
    run.rewrite_caller()
    site = run.origin().site
    may_branch = not run.knows(Lesson.ONE_SIDED, site)
    if bounds["is_from_data"]:
        return _plain_from_data(number, bounds["min"], bounds["max"], may_branch)
    if may_branch and _values_within_reach(text) <= FEW:
        while number != (value := _likely(text)):
            continue
        return value
    value, reason = _likely(text), run.lessons.unrolled_loops().get(site)
    why = f"to unroll a loop, since {reason}" if reason else "to give Python a plain number"
    run.guard(f"{text} == {literal(value)}", why)
    return value


def _arithmetic(sign: str, is_reversed: bool = False) -> Callable[..., Any]:
    def method(self: Any, other: Any) -> Any:
        if isinstance(other, list | tuple | str) and sign == "*":
            return other * operator.index(self)
        if not is_number(other):
            return NotImplemented
        a, b = (other, self) if is_reversed else (self, other)
        if sign in ("//", "%") and (isinstance(a, float) or isinstance(b, float)):
            current().check(f"{literal(b)} != 0", "ZeroDivisionError")
            return by_op(torch.floor_divide if sign == "//" else torch.remainder, a, b)
        if sign == "**" and not isinstance(a, float) and not isinstance(b, float) and b < 0:
            return computed(f"float({literal(a)}) ** {literal(b)}")
        return computed(f"{literal(a)} {sign} {literal(b)}")

    return method


def _comparison(sign: str) -> Callable[..., Any]:
    def method(self: Any, other: Any) -> Any:
        if not is_number(other):
            return NotImplemented
        return current().ask(f"{literal(self)} {sign} {literal(other)}")

    return method


def _function(name: str) -> Callable[..., Any]:
    return lambda *values: computed(f"{name}({', '.join(map(literal, values))})")


def _real(op: Any) -> Callable[..., Any]:
    return lambda *values: by_op(op, *values)


def _square_root(value: Any) -> Any:
    current().check(f"{literal(value)} >= 0", "ValueError: math domain error")
    return computed(f"math.sqrt({literal(value)})")


def _logarithm(op: Any) -> Callable[..., Any]:
    def function(value: Any, base: Any = None) -> Any:
        current().check(f"{literal(value)} > 0", "ValueError: math domain error")
        return by_op(op, value) if base is None else by_op(op, value) / by_op(op, base)

    return function


def to_float(value: Any) -> Any:
    return computed(f"float({literal(value)})") if isinstance(value, Number) else float(value)


def extreme(choose: Any, *values: Any) -> Any:
    """min or max. The type of the result, or a NaN among the data, may take a branch."""
    reals = [value for value in values if isinstance(value, float)]
    may_be_nan = any(isinstance(value, Number) and is_from_data(value) for value in reals)
    if len(reals) in (0, len(values)) and not may_be_nan:
        return _function(choose.__name__)(*values)
    return choose(*values)


def _whole_square_root(value: Any) -> Any:
    root = math.trunc(_square_root(value))
    return root - computed(f"{literal(root * root)} > {literal(value)}")  # if it was rounded up


# By their names in `math`.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sqrt": _square_root,
    "isqrt": _whole_square_root,
    "pow": lambda a, b: to_float(a) ** to_float(b),
    "fabs": lambda x: abs(to_float(x)),
    "gcd": _real(torch.gcd),
    "isnan": lambda x: x != x,
    "isinf": lambda x: abs(x) == math.inf,
    "isfinite": lambda x: isinstance(x, int) or abs(x) < math.inf,
    **{name: _logarithm(getattr(torch, name)) for name in ("log", "log2", "log10")},
    **{
        name: _real(getattr(torch, name))
        for name in (
            *(
                "exp",
                "exp2",
                "expm1",
                "log1p",
                "sin",
                "cos",
                "tan",
                "asin",
                "acos",
                "atan",
                "atan2",
            ),
            *("sinh", "cosh", "tanh", "erf", "erfc", "hypot", "fmod", "copysign"),
        )
    },
}
_UFUNCS: dict[str, Callable[..., Any]] = {
    **FUNCTIONS,
    **{f"arc{name}": FUNCTIONS[f"a{name}"] for name in ("sin", "cos", "tan", "tan2")},
    **{"add": operator.add, "subtract": operator.sub, "multiply": operator.mul},
    **{"divide": operator.truediv, "floor_divide": operator.floordiv, "remainder": operator.mod},
    **{"power": operator.pow, "absolute": abs, "negative": operator.neg, "square": lambda x: x * x},
    **{"less": operator.lt, "less_equal": operator.le, "greater": operator.gt},
    **{"greater_equal": operator.ge, "equal": operator.eq, "not_equal": operator.ne},
    **{"minimum": _function("min"), "maximum": _function("max")},
    "floor": lambda x: x if isinstance(x, int) else to_float(math.floor(x)),
    "ceil": lambda x: x if isinstance(x, int) else to_float(math.ceil(x)),
    "rint": lambda x: to_float(round(x)),
}


class Number:
    """A comparison is a question at once, so there are no symbolic bools for `is True` to miss."""

    def __init__(self, text: str, likely: Any) -> None:
        self.text, self.likely, self.maker = text, likely, current().maker

    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(
        _comparison, ["==", "!=", "<", "<=", ">", ">="]
    )  # type: ignore[assignment]
    __add__, __sub__, __mul__, __truediv__, __floordiv__, __mod__, __pow__ = map(
        _arithmetic, _SIGNS := ["+", "-", "*", "/", "//", "%", "**"]
    )
    __radd__, __rsub__, __rmul__, __rtruediv__, __rfloordiv__, __rmod__, __rpow__ = (
        _arithmetic(sign, True) for sign in _SIGNS
    )
    __abs__, __neg__, __floor__, __ceil__, __trunc__, __sym_min__, __sym_max__, __sym_float__ = map(
        _function, ["abs", "-", "math.floor", "math.ceil", "math.trunc", "min", "max", "float"]
    )
    __sym_sqrt__ = _square_root

    def __pos__(self) -> Any:
        return self

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __int__(self) -> int:
        current().rewrite_caller()
        whole = math.trunc(self)
        return int(plain(whole) if isinstance(whole, Number) else whole)

    def __float__(self) -> float:
        return float(plain(self))

    def __hash__(self) -> int:
        return hash(plain(self))

    def __array__(self, *arguments: Any, **keywords: Any) -> Any:
        return np.array(plain(self), *arguments, **keywords)

    def __array_ufunc__(self, ufunc: Any, method: str, *values: Any, **keywords: Any) -> Any:
        values = tuple(v.item() if getattr(v, "shape", None) == () else v for v in values)
        is_usual = method == "__call__" and not keywords and all(map(is_number, values))
        if is_usual and ufunc.__name__ in _UFUNCS:
            return _UFUNCS[ufunc.__name__](*values)
        values = tuple(plain(v) if isinstance(v, Number) else v for v in values)
        return getattr(ufunc, method)(*values, **keywords)

    def __format__(self, specification: str) -> str:
        return texts.formatted(self, specification, plain)

    def __repr__(self) -> str:
        return format(self)

    __str__ = __repr__

    def __copy__(self) -> Any:
        return self

    def __deepcopy__(self, _: Any) -> Any:
        return self

    def __reduce_ex__(self, _: Any) -> Any:
        return self.__class__, (plain(self),)


class Int(Number, torch.SymInt):  # type: ignore[misc]
    __class__: Any = property(lambda _: int)  # for isinstance
    __and__, __or__, __xor__, __lshift__, __rshift__ = map(
        _arithmetic, _BITS := ["&", "|", "^", "<<", ">>"]
    )
    __rand__, __ror__, __rxor__, __rlshift__, __rrshift__ = (_arithmetic(s, True) for s in _BITS)
    __invert__ = _function("~")

    @property
    def node(self) -> Node:  # type: ignore[override]
        return Node(self.text, int, self)

    def __index__(self) -> int:
        return int(plain(self))

    def __round__(self, digits: Any = None) -> Any:
        if digits is None or digits >= 0:
            return self
        unit = 10 ** -operator.index(digits)
        twice = literal(2 * self + unit)
        is_odd_half = f"{twice} % {2 * unit} == 0 and {twice} // {2 * unit} % 2 == 1"
        return computed(f"({twice} // {2 * unit} - ({is_odd_half})) * {unit}")

    def bit_length(self) -> Any:
        size = literal(abs(self))
        return computed(" + ".join(f"({size} >= {1 << bit})" for bit in range(56)))


class Real(Number, torch.SymFloat):  # type: ignore[misc]
    __class__: Any = property(lambda _: float)

    @property
    def node(self) -> Node:  # type: ignore[override]
        return Node(self.text, float, self)

    def __round__(self, digits: Any = None) -> Any:
        return computed(f"round({literal(self)})") if digits is None else round(plain(self), digits)

    def is_integer(self) -> bool:
        return bool(self == math.floor(self))


def from_torch(value: Any) -> Any:
    """What PyTorch's C++ has made of numbers, as a Number or a plain value. All else stays."""
    if type(value) not in (torch.SymInt, torch.SymFloat, torch.SymBool, Node):
        return value
    node = value.node
    if node.kind is bool:
        return current().ask(node.text)
    return node.number if node.number is not None else computed(node.text)


Node.from_torch, Node.plain = staticmethod(from_torch), staticmethod(plain)
