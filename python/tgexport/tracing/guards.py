"""What the model's Python asks about sizes while it is traced.

PyTorch's own guards mix the model's questions with those of its shape rules, for which tgexport has
better ones. And they lack each question that it could answer from earlier guards, or from its
belief that a size is at least 2. So the questions are heard here, as they are asked.
"""

import contextlib
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType
from typing import Any
from unittest import mock

import sympy
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode, ShapeEnv
from torch.utils._sympy.numbers import int_oo
from torch.utils._sympy.printers import PythonPrinter
from torch.utils._sympy.value_ranges import ValueRanges, bound_sympy

from ..example import Axis
from . import stacks

# These pass a question on, and ask none of their own.
_MESSENGERS = ("/sym_node.py", "/symbolic_shapes.py", "/recording.py", "/torch/__init__.py")
# This asks for the branches of cond and while_loop.
_INTERPRETER = "/_dynamo/variables/tensor.py"
_SHAPE_RULES = "/torch/_meta_registrations.py"

TRACED_RANGE = ValueRanges(2, int_oo)


@dataclass(frozen=True)
class Guard:
    condition: sympy.Basic
    stack: traceback.StackSummary
    is_models: bool  # or else the tracer froze a size, which the model may have read since

    def is_doubt(self) -> bool:
        """Whether only a size of 0 or 1 can break it. Most such branches are shortcuts."""
        ranges = dict.fromkeys(self.condition.free_symbols, TRACED_RANGE)
        try:
            return self.is_models and bound_sympy(self.condition, ranges).lower is sympy.true
        except (KeyError, NotImplementedError):
            return False


def _asking_file(frame: FrameType | None) -> str:
    while frame and frame.f_code.co_filename.endswith(_MESSENGERS):
        frame = frame.f_back
    return frame.f_code.co_filename if frame else ""


def _likely_answer(question: Any) -> Any:
    """For a shape rule that asks about a size from data, mostly to choose strides. The compiler
    derives the shape itself, and guards it if this answer has led to another."""
    return question.xreplace(dict.fromkeys(question.free_symbols, sympy.Integer(64)))


class Listener:
    def __init__(self) -> None:
        self.guards: dict[sympy.Basic, Guard] = {}
        self.shapes: Any = None  # the ShapeEnv of the inputs

    def _note(self, shapes: Any, subject: Any, answer: Any, is_models: bool) -> None:
        symbols = subject.free_symbols
        if shapes is not self.shapes or not symbols or any(map(shapes.is_unbacked_symint, symbols)):
            return
        if not isinstance(subject, sympy.Expr):
            condition = subject if answer else sympy.Not(subject)
        else:
            condition = sympy.Eq(subject, answer)
        known = self.guards.get(condition)
        if condition.free_symbols and (not known or is_models > known.is_models):
            self.guards[condition] = Guard(condition, stacks.current(), is_models)

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        evaluate, replace = ShapeEnv.evaluate_expr, ShapeEnv._set_replacement

        def on_question(shapes: Any, question: Any, *args: Any, **kwargs: Any) -> Any:
            file = _asking_file(sys._getframe(1))
            try:
                answer = evaluate(shapes, question, *args, **kwargs)
            except GuardOnDataDependentSymNode:
                if not file.endswith(_SHAPE_RULES) or isinstance(question, sympy.Expr):
                    raise
                return _likely_answer(question)
            if stacks.is_models(file) or file.endswith(_INTERPRETER):
                self._note(shapes, question, answer, True)
            return answer

        def on_replacement(shapes: Any, symbol: Any, value: Any, *args: Any) -> None:
            replace(shapes, symbol, value, *args)
            if symbol in shapes.replacements:
                self._note(shapes, symbol, shapes.replacements[symbol], False)

        with (
            mock.patch.object(ShapeEnv, "evaluate_expr", on_question),
            mock.patch.object(ShapeEnv, "_set_replacement", on_replacement),
        ):
            yield


class Printer(PythonPrinter):  # type: ignore[misc]
    """Writes each symbol as the axis that it stands for."""

    def __init__(self, axes: dict[sympy.Symbol, Axis]) -> None:
        super().__init__()
        self.axes = axes

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        return "L['flat_args'][{}].shape[{}]".format(*self.axes[symbol])
