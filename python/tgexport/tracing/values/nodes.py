"""How PyTorch's C++ sees a symbolic number: it calls these methods by their names."""

from collections.abc import Callable
from typing import Any

from ..core.lessons import Lesson
from ..core.run import current

# Where an op's schema takes only a plain number, C++ is given one of these, which the op's record
# then swaps back. If it turns up anywhere else, the run is made again without.
_FIRST_STAND_IN = {int: 1_987_654_321, float: 0.731_058_578_630_004_9}


def _joining(sign: str, kind: type | None = None) -> Callable[..., "Node"]:
    return lambda a, b: Node(
        f"({a.text} {sign} {b.text})", kind or (float if float in (a.kind, b.kind) else int)
    )


def _calling(function: str, kind: type | None = None) -> Callable[..., "Node"]:
    return lambda *nodes: Node(
        f"{function}({', '.join(n.text for n in nodes)})", kind or nodes[0].kind
    )


class Node:
    """Arithmetic is only text here. Most of it is about strides, and comes to nothing."""

    from_torch: Any
    plain: Any
    is_making_a_tensor = False  # the questions are then about a storage that there is not

    def __init__(self, text: str, kind: type, number: Any = None) -> None:
        self.text, self.kind, self.number = text, kind, number

    @property
    def node(self) -> "Node":
        return self

    add, sub, mul, mod, floordiv, pow = map(_joining, ["+", "-", "*", "%", "//", "**"])
    int_floordiv, float_pow, pow_by_natural = floordiv, pow, pow
    truediv = int_truediv = float_truediv = _joining("/", float)
    eq, ne, lt, le, gt, ge, sym_and, sym_or = (
        _joining(s, bool) for s in ["==", "!=", "<", "<=", ">", ">=", "and", "or"]
    )
    and_, or_ = sym_and, sym_or
    neg, sym_min, sym_max, clone = map(_calling, ["-", "min", "max", ""])
    sym_float, ceil, floor = (
        _calling("float", float),
        _calling("math.ceil", int),
        _calling("math.floor", int),
    )

    def sym_not(self) -> "Node":
        return Node(f"(not {self.text})", bool)

    def sym_ite(self, yes: "Node", no: "Node") -> "Node":
        return yes if self.bool_() else no

    def wrap_int(self, value: Any) -> "Node":
        return Node(f"({value!r})", type(value), value)

    wrap_float = wrap_bool = wrap_int

    def is_int(self) -> bool:
        return self.kind is int

    def is_float(self) -> bool:
        return self.kind is float

    def is_bool(self) -> bool:
        return self.kind is bool

    def is_symbolic(self) -> bool:
        return True

    def is_constant(self) -> bool:
        return False

    is_nested_int = has_hint = is_constant

    def maybe_as_int(self) -> None:
        return None

    constant_int = constant_bool = nested_int = maybe_as_int

    def str(self) -> Any:
        return self.text

    _graph_repr = str

    def bool_(self, *_: Any) -> bool:
        return not Node.is_making_a_tensor and current().ask(self.text)

    guard_bool = guard_size_oblivious = bool_

    def statically_known_true(self, *_: Any) -> bool:
        return not Node.is_making_a_tensor and current().proves(self.text)

    guard_or_false = statically_known_true

    def guard_or_true(self, *_: Any) -> bool:
        return not self.sym_not().statically_known_true()

    def expect_true(self, *_: Any) -> bool:
        if Node.is_making_a_tensor:
            return True
        if isinstance(answer := current().request("ask " + self.text), bool):
            return answer
        current().check(self.text, "PyTorch's own")
        return True

    def expect_size(self, *_: Any) -> bool:
        return self.ge(self.wrap_int(0)).expect_true()

    def guard_int(self, *_: Any) -> Any:
        run, number = current(), Node.from_torch(self)
        if type(number) in (int, float):
            return number
        if run.knows(Lesson.NEEDS_PLAIN, run.origin().site):
            return Node.plain(number)
        count = len(run.stand_ins)
        stand_in = _FIRST_STAND_IN[self.kind] + (count if self.kind is int else count * 2.0**-40)
        run.stand_ins[stand_in] = number, run.origin().site
        return stand_in

    guard_float = int_ = guard_int

    def is_contiguous(self, *_: Any) -> "Node":
        """The general path is right for any layout. What the model asks goes to layout.py."""
        return self.wrap_bool(False)

    is_channels_last_contiguous_2d = is_channels_last_contiguous_3d = is_contiguous
    is_channels_last_strides_2d = is_channels_last_strides_3d = is_contiguous
    is_non_overlapping_and_dense = is_contiguous
