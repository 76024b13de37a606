"""One run of the model under the tracer."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn, Protocol

import torch

from ...errors import GUARD_FAILED, MALFORMED, UNSUPPORTED
from ..source import stacks
from ..source.stacks import Origin
from ..source.syntax import Mark
from .aliases import Aliases
from .deriver import Deriver, Rejection
from .lessons import Lesson, Lessons
from .script import Block, Line, as_name, lines_of, quoted


class Restart(BaseException):
    """Like the next, it must pass through the model's `except Exception`."""


class Untraceable(BaseException):
    def __init__(self, text: str, origin: Origin, fix: str = "", status: int = UNSUPPORTED) -> None:
        super().__init__(text)
        self.origin, self.fix, self.status = origin, fix, status


@dataclass(frozen=True)
class Question:
    condition: str
    likely: bool  # the answer at the example's sizes
    is_on_data: bool
    origin: Origin


class Explorer(Protocol):
    """Runs a statement, or without a mark the whole call, once for each answer."""

    mark: Mark | None

    def decide(self, question: Question) -> bool: ...


class Maker(NamedTuple):
    """Where a value was made."""

    run: "Run"
    mark: Mark | None


def answered(condition: str, answer: bool) -> str:
    return condition if answer else f"not ({condition})"


class Run:
    current: Any = None

    # What the rooms above this one lend it:
    weights: Any  # values/weights.py
    dispatch: Callable[..., Any]  # ops/calls.py

    def __init__(self, deriver: Deriver, lessons: Lessons, taken: set[str]) -> None:
        self._deriver, self.lessons = deriver, lessons
        self.ending: BaseException | None = None

        self.blocks: list[Block] = [[]]  # all that has led here; statements go to the last
        self.counter = 0  # for names
        self.live = dict.fromkeys(taken)  # the names that the deriver knows, in order
        self._taken = taken
        self._starts: list[int] = []  # of the deriver's open blocks, in `live`

        self.explorers: list[Explorer] = []
        self.path: object = None  # tells one way through the branches from another
        self.traces: Counter[Any] = Counter()  # by the line of the branch that they were for
        self.own_marks: list[tuple[Mark, int]] = []  # of while_loops, with the depth of the stack
        self.idle_marks: set[Mark] = set()  # of loops that are not in a rolled round
        self.emptied: dict[str, Callable[[], NoReturn]] = {}  # variables, and what a read calls for

        self.numbers: dict[str, Any] = {}  # by the id of their expression
        self.tensors: dict[str, Any] = {}  # by name
        self.written: dict[str, Any] = {}  # a tensor for each root that has been written to
        self.aliases = Aliases()
        self.remembered: dict[str, Any] = {}  # what earlier calls have left, by its formula
        self.stores: dict[str, set[Any]] = defaultdict(set)  # what a call may put in its place
        self.memos: set[str] = set()  # those that have been taken for memos

        self.sequence_site: Any = None  # see values/sequences.py
        self.stand_ins: dict[Any, Any] = {}  # see values/nodes.py
        self.used_stand_ins: set[Any] = set()
        self.decomposing: list[Any] = []  # the ops that PyTorch is making of others
        self.decoded_count = 0

    def origin(self) -> Origin:
        return stacks.current(self.lessons.modules)

    # ---- Endings ----

    def end(self, ending: BaseException) -> NoReturn:
        """It is raised again at the next statement, in case the model catches everything."""
        self.ending = self.ending or ending
        raise self.ending

    def refuse(self, text: str, fix: str = "", status: int = UNSUPPORTED) -> NoReturn:
        self.end(Untraceable(text, self.origin(), fix, status))

    def knows(self, lesson: Lesson, subject: Hashable = None) -> Any:
        return self.lessons.known.get((lesson, subject))

    def learn(self, lesson: Lesson, subject: Hashable = None, value: Any = True) -> NoReturn:
        if self.knows(lesson, subject) is value:
            self.refuse("the model does not do the same each time that it is run")
        self.lessons.known[lesson, subject] = value
        self.end(Restart())

    def give_up(self, mark: Mark, reason: str) -> NoReturn:
        """What lies around the statement is tried next."""
        self.lessons.rewriter.set_mark(mark, False)
        self.learn(Lesson.GIVEN_UP, mark, reason)

    def rewrite_caller(self) -> None:
        if self.lessons.rewriter.rewrite(stacks.model_frames()):
            self.end(Restart())

    def set_mark(self, mark: Mark, frames: list[Any]) -> NoReturn:
        self.lessons.rewriter.set_mark(mark, True)
        self.lessons.rewriter.rewrite(frames)
        self.end(Restart())

    # ---- Statements ----

    def fresh(self, stem: str) -> str:
        stem = as_name(stem).strip("_0123456789") or "value"
        self.counter += 1
        name = f"{stem}_{self.counter}"
        return self.fresh(stem) if name in self._taken else name

    def request(self, line: str) -> Any:
        if self.ending:
            raise self.ending
        try:
            return self._deriver.request(line)
        except Rejection as rejection:
            if rejection.status == MALFORMED:  # as PyTorch would
                raise RuntimeError(str(rejection)) from None
            raise Untraceable(str(rejection), self.origin(), status=rejection.status) from None

    def send(self, line: Line, depth_change: int = 0) -> Any:
        """To the deriver alone."""
        if depth_change < 0 or line.text == "else":
            self._forget(self._starts[-1])
        answer = self.request("do " + line.text)
        if depth_change > 0:
            self._starts.append(len(self.live))
        elif depth_change < 0:
            self._starts.pop()
        self.live |= dict.fromkeys(line.results)
        return answer

    def keep(self, line: Line) -> None:
        """One that the deriver has had."""
        self.live |= dict.fromkeys(line.results)
        self.blocks[-1].append(line)

    def add(self, line: Line) -> Any:
        answer = self.send(line)
        self.keep(line)
        return answer

    def add_block(self, block: Block) -> dict[str, Any]:
        """Gives what the deriver says of each result, by name."""
        answers = [self.send(line, change) for change, line in lines_of(block)]
        self.blocks[-1] += block
        return {result["name"]: result for answer in answers for result in answer}

    def begin_trial(self) -> int:
        """What follows can be undone, with the number that this gives."""
        self.request("try")
        self._starts.append(len(self.live))
        return len(self._starts) - 1

    def _forget(self, kept_count: int) -> None:
        while len(self.live) > kept_count:
            self.live.popitem()

    def undo(self, trial: int) -> None:
        self.request(f"undo {trial}")
        self._forget(self._starts[trial])
        del self._starts[trial:]

    @property
    def maker(self) -> Maker:
        return Maker(self, self.explorers[-1].mark if self.explorers else None)

    def expect_live(self, name: str, maker: Maker) -> None:
        """A value may have left a branch by a way that no snapshot sees."""
        if maker.run is self and name in self.live:
            return
        if maker.run is self and maker.mark:
            self.give_up(maker.mark, "it keeps a value where tracing cannot follow it")
        self.refuse(
            "the model uses a tensor or a size that it has kept where tracing cannot follow it",
            "keep it in an attribute of the model, and not in a library's cache",
        )

    # ---- Questions ----

    def guard(self, condition: str, reason: str) -> None:
        self.add(Line(f"guard {condition}, {quoted(reason)}", [], self.origin()))

    def check(self, condition: str, message: str) -> None:
        self.add(Line(f"check {condition}, {quoted(message)}", [], self.origin()))

    def proves(self, condition: str) -> bool:
        return self.request("ask " + condition) is True

    def _marks(self) -> Iterator[tuple[Mark, list[Any]]]:
        """Of the statements that are running, from the innermost, each with its frames."""
        frames = stacks.model_frames()
        for depth in range(len(frames) + 1):
            outer = frames[depth:]
            yield from ((mark, []) for mark, count in self.own_marks[::-1] if count == len(outer))
            for mark in self.lessons.rewriter.marks_around(outer[0]) if outer else ():
                yield mark, outer

    def _explorer(self) -> Explorer:
        """That of the smallest statement whose sides may be joined, or that of the whole call."""
        rewriter = self.lessons.rewriter
        for mark, frames in self._marks():
            if self.knows(Lesson.GIVEN_UP, mark) or mark in self.idle_marks:
                continue
            if any(mark == explorer.mark for explorer in self.explorers):
                break
            if mark not in rewriter.marks:
                self.lessons.known[Lesson.HAS_BRANCH, mark] = True
                self.set_mark(mark, frames)
            if mark.kind == "loop" and not self.knows(Lesson.HAS_BRANCH, mark):
                self.learn(Lesson.HAS_BRANCH, mark)
            if rewriter.rewrite(frames):  # another function of the same code
                self.end(Restart())
            rewriter.set_mark(mark, False)
            self.lessons.known[Lesson.GIVEN_UP, mark] = "what it goes through is no range or tensor"
        return self.explorers[-1]

    def ask(self, condition: str) -> bool:
        answer = self.request("ask " + condition)
        if isinstance(answer, bool):
            return answer
        question = Question(condition, answer["likely"], answer["is_on_data"], self.origin())
        reason = self.knows(Lesson.ONE_SIDED, question.origin.site)
        if not reason and answer["has_other"]:
            return self._explorer().decide(question)
        if question.is_on_data:
            self.refuse(
                f"the model branches on data, and {reason}",
                "give both sides results of one kind, or state the condition with torch._check",
                GUARD_FAILED,
            )
        self.rewrite_caller()  # it may be no branch at all, but min() or the like
        why = "to keep to one side of a branch" + f", since {reason}" * bool(reason)
        self.guard(answered(condition, question.likely), why)
        return question.likely


def current() -> Run:
    run: Run | None = Run.current
    if not run:
        raise RuntimeError("this value was made while tgexport traced a model, and has no data")
    return run


class Untraced:
    """For the tracer's own work with real tensors."""

    def __enter__(self) -> None:
        self._guards = torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch()
        for guard in self._guards:
            guard.__enter__()

    def __exit__(self, *problem: Any) -> None:
        for guard in reversed(self._guards):
            guard.__exit__(*problem)
