"""Runs a model until a run has nothing more to learn."""

import threading
from typing import Any

import torch

from ..errors import UNSUPPORTED, ConstraintViolation, Error, error_for
from ..example import Example
from ..trees import Tree
from .core.deriver import Deriver, Rejection
from .core.lessons import Lesson, Lessons
from .core.run import Restart, Run, Untraceable, current
from .eager import decoded_dtypes
from .flow.forks import Fork
from .flow.heap import Snapshot
from .flow.state import State
from .hooks import functions, idioms
from .inputs import Inputs
from .ops import calls
from .recording import Recording, recording_of
from .source import stacks
from .source.rewriting import Rewriter
from .values import sequences, texts
from .values.numbers import Number
from .values.tensors import Traced
from .values.weights import Catalogue, Weights

MOST_TRACES = 1000
_one_at_a_time = threading.RLock()


class Tracer:
    def __init__(
        self, model: torch.nn.Module, example: Example, deriver: Deriver, most_traces: int
    ) -> None:
        self._model, self._example, self._deriver = model, example, deriver
        self._snapshot = Snapshot(model)
        self._state = State(self._snapshot)
        self._catalogue = Catalogue.of(model)
        paths = {id(module): path for path, module in model.named_modules()}
        self._lessons = Lessons(Rewriter(idioms), paths, most_traces or MOST_TRACES)
        self._trees: list[Tree] = []  # of the results

    def _read_all(self, values: list[Any]) -> None:
        """What outlasts a call is read after it, by its caller or by the next call."""
        states = [variable.name for variable in self._state.variables.values()]
        for name in (*self._inputs.names.values(), *self._catalogue.tensors, *states):
            current().aliases.read(name)
        for value in values:
            if isinstance(value, Traced | Number):
                calls.phrase(value)

    def _call(self) -> Any:
        """Gives the result's tree by its position, as text: that is what a join compares."""
        self._state.begin_call()
        leaves: list[Any] = []
        tree = Tree.of(stacks.call_model(self._model, *self._inputs.arguments()), leaves)
        if any(isinstance(leaf, sequences.Sequence) for leaf in leaves):
            sequences.doubt_the_last()
        self._trees += [tree] * (tree not in self._trees)
        kept = self._state.end_call()
        self._read_all([*leaves, *kept])
        return str(self._trees.index(tree)), tuple(leaves), tuple(kept)

    def _new_run(self) -> Run:
        lessons, Run.current = self._lessons, None
        if lessons.all_of(Lesson.DECODES) and lessons.decoded_dtypes is None:
            lessons.decoded_dtypes = decoded_dtypes(self._model, self._example)
        texts.reset()
        self._deriver.begin_anew()
        self._inputs = Inputs(self._deriver, self._example)
        run = Run.current = Run(self._deriver, lessons, self._inputs.taken)
        run.weights, run.dispatch = Weights(self._catalogue), calls.dispatch
        return run

    def _recording(self) -> Recording:
        with functions.tracing():
            self._state.declare()
            position, leaves, values = Fork(None, Snapshot(), {}).run(self._call)
            kept = [*zip(self._state.variables.values(), values, strict=True)]
            return recording_of(self._model, self._inputs, self._trees[int(position)], leaves, kept)

    def _attempt(self) -> Recording | None:
        run = self._new_run()
        try:
            return self._recording()
        except (Restart, Exception):  # PyTorch may have wrapped the run's ending
            if isinstance(run.ending, Restart):
                return None
            if run.ending:
                raise run.ending from None
            raise
        finally:
            self._snapshot.restore()

    def run(self) -> Recording:
        try:
            while not (recording := self._attempt()):
                continue
            return recording
        finally:
            Run.current = None
            self._lessons.rewriter.restore()


def _report(text: str, origin: stacks.Origin, fix: str, status: int) -> Exception:
    lines = [f"error: {text}", origin.as_text(), fix and f"  fix: {fix}"]
    return error_for(status, "\n".join(filter(None, lines)), ConstraintViolation)


def record(
    model: torch.nn.Module, example: Example, deriver: Deriver, most_traces: int
) -> Recording:
    try:
        with _one_at_a_time:
            return Tracer(model, example, deriver, most_traces).run()
    except Rejection as rejection:
        raise error_for(rejection.status, f"error: {rejection}", ConstraintViolation) from None
    except Untraceable as problem:
        origin = problem.origin if problem.origin.frames else stacks.of_function(model.forward)
        raise _report(str(problem), origin, problem.fix, problem.status) from None
    except Error:
        raise
    except Exception as problem:
        text = f"the model cannot be traced: {type(problem).__name__}: {str(problem).strip()}"
        raise _report(text, stacks.of_exception(problem), "", UNSUPPORTED) from problem
