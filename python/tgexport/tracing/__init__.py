"""Traces a model so that PyTorch objects to no size, and leaves the verdict to the compiler."""

import contextlib
import copy
import functools
import json
import logging
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, cast
from unittest import mock

import sympy
import torch
from torch.export import Dim, ExportedProgram
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.utils import _pytree as pytree
from torch.utils._sympy.numbers import int_oo
from torch.utils._sympy.value_ranges import ValueRanges

from ..errors import UnsupportedError
from ..example import Axis, Example, uncompiled
from . import codecs, patches, stacks
from .axes import dynamic_axes, traceable_sizes
from .guards import Guard, Listener, Printer
from .results import checked, saveable


class DataBranch(Exception):
    def __init__(self, stack: traceback.StackSummary) -> None:
        self.stack = stack

    def as_text(self) -> str:
        """A .tg model that has only this branch."""
        quoted = functools.partial(json.dumps, ensure_ascii=False)
        lines = [f'traced_by "PyTorch {torch.__version__}"', "input condition: bool[]"]
        for number, f in enumerate(self.stack, 1):
            place = f"{quoted(f.filename)}, {f.lineno}, {quoted(f.name)}, {quoted(f.line or '')}"
            lines.append(f"frame {number} = {place}")
        numbers = " ".join(str(number + 1) for number in range(len(self.stack)))
        return "\n".join([*lines, f'guard condition @ "" {numbers}\n'])


@dataclass
class Trace:
    program: ExportedProgram
    model: Any  # the module that was traced, if it was traced here
    example: Example  # as it was given
    specs: list[str]
    axes: dict[sympy.Symbol, Axis] = field(default_factory=dict)
    guards: list[Guard] = field(default_factory=list)
    doubts: list[Guard] = field(default_factory=list)  # left out, for verification to settle
    warnings: list[str] = field(default_factory=list)
    verification: dict[str, Any] | None = None

    def keep(self, doubts: list[Guard]) -> None:
        self.guards += doubts
        self.doubts = [doubt for doubt in self.doubts if doubt not in doubts]

    def warn_of(self, doubts: list[Guard]) -> None:
        for place in dict.fromkeys(map(place_of, doubts)):
            self.warnings.append(
                f"the model takes another branch at a size of 1, at {place}. The package does not, "
                "and was not compared with it there; --strict refuses that size"
            )

    def saveable_program(self) -> ExportedProgram:
        """An archive has a weight's memory, and would lose the sign of a lazily negated one."""

        def resolved(values: dict[str, Any]) -> dict[str, Any]:
            return {k: v.resolve_neg() if torch.is_tensor(v) else v for k, v in values.items()}

        program = copy.copy(self.program)
        program._state_dict = resolved(program.state_dict)
        program._constants = resolved(program.constants)
        return program

    def notes(self) -> dict[str, Any]:
        """What the archive has no place for. export/import/pt2/notes.c reads it."""
        printer = Printer(self.axes)
        guards = [
            {
                "condition": printer.doprint(guard.condition),
                "stack_trace": stacks.as_text(guard.stack),
                "is_models": guard.is_models,
            }
            for guard in self.guards
        ]
        return {
            "guards": guards,
            "warnings": self.warnings,
            "verification": self.verification,
            "default_dtype": str(torch.get_default_dtype()).removeprefix("torch."),
        }


def place_of(guard: Guard, with_code: bool = False) -> str:
    """The code is for reports. It must not get into a package, as a warning does."""
    frames = [frame for frame in guard.stack if "-packages/" not in frame.filename] or guard.stack
    if not frames:
        return "a line that is not known"
    code = f" ({frames[-1].line})" if with_code else ""
    return f"{frames[-1].filename.rpartition('/')[2]}:{frames[-1].lineno}{code}"


def as_module(function: Any) -> torch.nn.Module:
    if isinstance(function, torch.jit.ScriptModule | torch.jit.ScriptFunction):
        raise UnsupportedError("error: TorchScript cannot be traced: give the model it came from")
    if isinstance(function, torch.nn.Module):
        return cast(torch.nn.Module, uncompiled(function))
    module = torch.nn.Module().eval()
    module.forward = function
    return module


def copy_of(model: torch.nn.Module, shares_parameters: bool = True) -> torch.nn.Module:
    """One that can run without changing the model."""
    shared = {id(p): p for p in model.parameters() if shares_parameters}
    try:
        return copy.deepcopy(model, shared)
    except Exception:  # such as of a lock
        return model


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """PyTorch logs a failure at length, and prints the graph so far, before it raises it."""
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with mock.patch("torch.export._trace.print", create=True):
            yield
    finally:
        logging.disable(level)


class _Attempt:
    """One run of torch.export."""

    def __init__(self, model: torch.nn.Module, example: Example, formats: Any) -> None:
        self.model, self.example = model, example.copied()
        self.listener, self.redirection = Listener(), codecs.Redirection(formats)
        self.axes: dict[sympy.Symbol, Axis] = {}

    def _note_symbols(self, _: Any, args: Any, kwargs: Any) -> None:
        """Before the model has had a chance to freeze one."""
        leaves = pytree.tree_leaves((args, kwargs))
        for index, axis in () if self.listener.shapes else self.example.axes():
            if isinstance(size := leaves[index].shape[axis], torch.SymInt):
                self.axes[size.node.expr] = index, axis
                self.listener.shapes = size.node.shape_env

    def run(self, dynamic: list[Axis]) -> ExportedProgram:
        shapes: Any = torch.export.ShapesCollection()
        for index in {index for index, _ in dynamic}:
            shapes[self.example.leaves[index]] = {a: Dim.AUTO for i, a in dynamic if i == index}
        with contextlib.ExitStack() as stack:
            for context in (
                self.model.register_forward_pre_hook(
                    self._note_symbols, prepend=True, with_kwargs=True
                ),
                self.model.register_forward_hook(lambda _, __, result: checked(saveable(result))),
                *(_quietly(), patches.for_tracing(), self.listener.listening()),
            ):
                stack.enter_context(context)
            if "torchvision" in sys.modules:
                from . import vision

                stack.enter_context(vision.for_tracing())
                stack.enter_context(self.redirection.applied())
            return torch.export.export(
                self.model, *self.example.arguments(), dynamic_shapes=shapes, strict=False
            )


def _export(model: Any, example: Example, dynamic: list[Axis]) -> tuple[_Attempt, ExportedProgram]:
    """A decoded image has any channels if the model traces so, and else those of the example."""
    attempt, program = _Attempt(model, example, []), None
    try:
        program = attempt.run(dynamic)
    except Exception:
        if not attempt.redirection.has_decoded:
            raise
    if not attempt.redirection.has_decoded:
        assert program
        return attempt, program
    formats = codecs.formats_in(lambda: example.copied().pass_to(copy_of(model)))
    if program and all(dtype == torch.uint8 for dtype, _ in formats):
        return attempt, program
    attempt = _Attempt(model, example, formats)
    return attempt, attempt.run(dynamic)


def _causes(problem: BaseException | None) -> Iterator[BaseException]:
    while problem:
        yield problem
        problem = problem.__cause__ or problem.__context__


def _export_or_explain(model: Any, example: Example, dynamic: list[Axis]) -> Any:
    try:
        return _export(model, example, dynamic)
    except UnsupportedError:
        raise
    except Exception as problem:
        stack = stacks.of_exception(problem)
        if any(isinstance(cause, GuardOnDataDependentSymNode) for cause in _causes(problem)):
            raise DataBranch(stack) from problem
        raise Untraceable(problem, stack) from problem


class Untraceable(UnsupportedError):
    def __init__(self, problem: Exception, stack: traceback.StackSummary) -> None:
        summary = f"{type(problem).__name__}: {str(problem).strip()}"
        lines = ["error: PyTorch cannot trace the model", stacks.as_text(stack), summary]
        super().__init__("\n".join(filter(None, lines)))
        self.stack = stack


def _forget_tracers_guards(program: ExportedProgram, symbols: Any) -> None:
    program._guards_code = []
    for size in list(program.range_constraints):
        if size in symbols:
            program.range_constraints[size] = ValueRanges(0, int_oo)
        elif size.free_symbols <= set(symbols):
            del program.range_constraints[size]


def _unused_inputs(program: ExportedProgram, example: Example) -> list[str]:
    nodes = [node for node in program.graph.nodes if node.op == "placeholder"]
    specs = program.graph_signature.input_specs
    given = [n for n, spec in zip(nodes, specs, strict=True) if spec.kind.name == "USER_INPUT"]
    return [
        f"the model does not use its input {name}, but each call must still pass it"
        for name, leaf, node in zip(example.names, example.leaves, given, strict=False)
        if torch.is_tensor(leaf) and not node.users
    ]


def trace_of(model: Any, example: Example, specs: list[str]) -> Trace:
    if isinstance(model, ExportedProgram):
        return Trace(model, None, example, specs, warnings=_unused_inputs(model, example))
    model, dynamic = as_module(model), dynamic_axes(specs, example)
    grown, frozen = traceable_sizes(dynamic, example), []
    try:
        attempt, program = _export_or_explain(model, example.with_sizes(grown), list(dynamic))
    except Untraceable as failure:
        if not grown:
            raise
        # If it traces as it was given, then that line fixes the sizes that were grown.
        attempt, program = _export_or_explain(
            model, example, [a for a in dynamic if a not in grown]
        )
        for axis in grown:
            attempt.axes[symbol := sympy.Symbol(f"grown{axis}")] = axis
            frozen.append(Guard(sympy.Eq(symbol, example.size(axis)), failure.stack, False))
    _forget_tracers_guards(program, attempt.axes)
    trace = Trace(program, model, example, specs, attempt.axes, frozen)
    for guard in attempt.listener.guards.values():
        (trace.doubts if guard.is_doubt() else trace.guards).append(guard)
    trace.warnings += _unused_inputs(program, example)
    return trace
