"""Runs a model until a run has nothing more to learn."""

import contextlib
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from ..errors import UNSUPPORTED, ConstraintViolation, Error, blaming, error_for
from ..example import Subject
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
from .recording import Draft, Recording, draft_of, recordings_of
from .source import stacks
from .source.rewriting import Rewriter
from .values import sequences, texts
from .values.numbers import Number
from .values.tensors import Traced
from .values.weights import Catalogue, Weights

MOST_TRACES = 1000
GENERATE_FIX = (
    "export one step with its cache, and not generate(): docs/language-models.md has the recipes"
)
_one_at_a_time = threading.RLock()


class Shared:
    """What is known of a model, whichever entry point has taught it."""

    def __init__(self, entries: list["EntryTracer"], most_traces: int) -> None:
        modules = [entry.model for entry in entries]
        self.snapshot = Snapshot(*modules)
        self.state = State(self.snapshot)
        modules += [
            each.subject.owner
            for each in entries
            if isinstance(each.subject.owner, torch.nn.Module)
        ]
        self.catalogue = Catalogue.of(modules)
        paths = {
            id(part): path for module in modules[::-1] for path, part in module.named_modules()
        }
        self.lessons = Lessons(Rewriter(idioms), paths, most_traces or MOST_TRACES)
        if len(entries) > 1:  # another entry point may change what one takes for a memo
            self.lessons.known[Lesson.HAS_NO_MEMOS, None] = True


class EntryTracer:
    shared: Shared

    def __init__(self, subject: Subject, model: torch.nn.Module, deriver: Deriver) -> None:
        self.subject, self.model, self._deriver = subject, model, deriver
        self._trees: list[Tree] = []  # of the results
        self._decoded_dtypes: list[torch.dtype] | None = None
        self.has_taught = False  # since this was last cleared

    def _read_all(self, values: list[Any]) -> None:
        """What outlasts a call is read after it, by its caller or by the next call."""
        states = [variable.name for variable in self.shared.state.variables.values()]
        for name in (*self._inputs.names.values(), *self.shared.catalogue.tensors, *states):
            current().aliases.read(name)
        for value in values:
            if isinstance(value, Traced | Number):
                calls.phrase(value)

    def _call(self) -> Any:
        """Gives the result's tree by its position, as text: that is what a join compares."""
        self.shared.state.begin_call()
        leaves: list[Any] = []
        tree = Tree.of(stacks.call_model(self.model, *self._inputs.arguments()), leaves)
        if any(isinstance(leaf, sequences.Sequence) for leaf in leaves):
            sequences.doubt_the_last()
        self._trees += [tree] * (tree not in self._trees)
        kept = self.shared.state.end_call()
        self._read_all([*leaves, *kept])
        return str(self._trees.index(tree)), tuple(leaves), tuple(kept)

    def _new_run(self) -> Run:
        lessons, Run.current = self.shared.lessons, None
        if lessons.all_of(Lesson.DECODES) and self._decoded_dtypes is None:
            self._decoded_dtypes = decoded_dtypes(self.model, self.subject.example)
        lessons.decoded_dtypes = self._decoded_dtypes
        texts.reset()
        self._deriver.begin_anew()
        self._inputs = Inputs(self._deriver, self.subject.example)
        run = Run.current = Run(self._deriver, lessons, self._inputs.taken)
        run.weights, run.dispatch = Weights(self.shared.catalogue), calls.dispatch
        return run

    def _draft(self) -> Draft:
        with functions.tracing():
            self.shared.state.declare()
            position, leaves, values = Fork(None, Snapshot(), {}).run(self._call)
            kept = [*zip(self.shared.state.variables.values(), values, strict=True)]
            return draft_of(self.model, self._inputs, self._trees[int(position)], leaves, kept)

    def _attempt(self) -> Draft | None:
        run = self._new_run()
        try:
            return self._draft()
        except (Restart, Exception):  # PyTorch may have wrapped the run's ending
            if isinstance(run.ending, Restart):
                return None
            if run.ending:
                raise run.ending from None
            raise
        finally:
            self.shared.snapshot.restore()

    def run(self) -> Draft:
        with blaming(self.subject.entry), _reporting(self.model):
            while not (draft := self._attempt()):
                self.has_taught = True
            return draft


def _report(text: str, origin: stacks.Origin, fix: str, status: int) -> Exception:
    if any(
        f.function == "generate" and "transformers" in Path(f.file).parts for f in origin.frames
    ):
        fix = GENERATE_FIX
    lines = [f"error: {text}", origin.as_text(), fix and f"  fix: {fix}"]
    return error_for(status, "\n".join(filter(None, lines)), ConstraintViolation)


@contextlib.contextmanager
def _reporting(model: torch.nn.Module) -> Iterator[None]:
    try:
        yield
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


def _drafts_of(entries: list[EntryTracer]) -> list[Draft]:
    """What one entry point teaches outdates the others. One may fail only because the state that it
    needs is another's to make."""
    outcomes: dict[EntryTracer, Draft | Error] = {}
    while entry := next((each for each in entries if each not in outcomes), None):
        entry.has_taught = False
        outcome: Draft | Error
        try:
            outcome = entry.run()
        except Error as error:
            outcome = error
        outcomes = {entry: outcome} | ({} if entry.has_taught else outcomes)
    drafts = []
    for entry in entries:
        if isinstance(outcome := outcomes[entry], Error):
            raise outcome
        drafts.append(outcome)
    return drafts


def record(entries: list[EntryTracer], most_traces: int) -> list[Recording]:
    with _one_at_a_time:
        with _reporting(entries[0].model):
            shared = Shared(entries, most_traces)
        try:
            for entry in entries:
                entry.shared = shared
            drafts = _drafts_of(entries)
        finally:
            Run.current = None
            shared.lessons.rewriter.restore()
    written = [x for (x,) in shared.lessons.all_of(Lesson.IS_STATE).values()]
    return recordings_of(drafts, shared.catalogue, written)
