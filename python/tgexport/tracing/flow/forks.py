"""Runs a statement once for each way through its branches, and joins what the ways have done.

After the join, the model goes on once, with values that stand for either side's. So branches that
follow each other add to the work, and do not multiply it.
"""

import re
import types
from collections import Counter
from collections.abc import Callable
from typing import Any, NoReturn

from ...errors import GUARD_FAILED
from ..core.aliases import Mend
from ..core.lessons import Lesson
from ..core.run import Question, Run, Untraceable, answered, current
from ..core.script import Block, Branch, Line, has_equal_sides, quoted
from ..source import stacks
from ..source.stacks import Frame
from ..source.syntax import Mark
from ..values import sequences, tensors, texts
from . import memos
from .forms import Flattener, Form, Watch
from .heap import Snapshot
from .ways import End, Leaf, Way, leaf_for

DEEPEST = 48  # of the compiler's 64 nested branches
UNLIKE = "its sides give results of different ranks, dtypes or kinds"
NOT_READY = "the state is not ready for this call, so another must come first"
SHARING = "it writes to a tensor that may or may not be another one too"


def _message(problem: BaseException) -> str:
    """The first line. Sizes in it are left open, since to fill them in would fix them."""
    is_text = len(problem.args) == 1 and isinstance(problem.args[0], str)
    text = str.__str__(problem.args[0]) if is_text else str(problem)
    first_line = text.strip().partition("\n")[0][:300]
    return f"{type(problem).__name__}: {first_line}".removesuffix(": ")


def _blame_emptied(run: Run, problem: Exception) -> None:
    found = isinstance(problem, NameError) and re.search(r"variable '(.+?)'", str(problem))
    if found and found[1] in run.emptied:
        run.emptied[found[1]]()


def _exceed(run: Run, question: Question, is_too_deep: bool) -> NoReturn:
    limit = f"take more than {run.lessons.most_traces} traces"
    fix = "let those lines choose with torch.where, declare narrower ranges, or raise --max-traces"
    if is_too_deep:
        limit, fix = f"nest more than {DEEPEST} deep", "let those lines choose with torch.where"
    counts = (run.traces + Counter([question.origin.frames[-1:]])).most_common(5)
    lines = [f"the model's branches {limit}, of which"]
    lines += [f"  {count} at {frames[0]}: {frames[0].code}" for frames, count in counts if frames]
    for (file, line), reason in run.lessons.unrolled_loops().items():
        if any(frame.file == file and frame.line >= line for frame in question.origin.frames):
            lines.append(f"  the loop at {Frame(file, line, '')} is unrolled, since {reason}")
            fix = "change that in the loop"
    run.end(Untraceable("\n".join(lines), question.origin, fix, GUARD_FAILED))


def cell_names(function: Any) -> dict[int, str]:
    """The variables that a part of a function shares with the rest, by the ids of their cells."""
    if not stacks.is_part(function.__code__):
        return {}
    cells = map(id, function.__closure__ or ())
    return dict(zip(cells, function.__code__.co_freevars, strict=True))


class Fork:
    """Without a mark it is that of the whole call, which has nothing around it to fall back on."""

    def __init__(self, mark: Mark | None, snapshot: Snapshot, variables: dict[int, str]) -> None:
        self.mark, self._snapshot, self._variables = mark, snapshot, variables
        self._run = run = current()
        self._root = self._way = Way(run.counter)
        self._answers: list[bool] = []  # to begin the way with; the later ones are the likely ones
        self._taken: list[tuple[Question, bool]] = []  # on this way so far
        self._last_counter = run.counter
        self._stale: dict[str, Mend] = {}
        self._raised: dict[int, BaseException] = {}  # by the id of the check that stands for it

    def _giving_up(self, reason: str) -> Mend:
        mark = self.mark
        assert mark
        return lambda: self._run.give_up(mark, reason)

    def _fail(self, question: Question, reason: str) -> NoReturn:
        if self.mark:
            self._run.give_up(self.mark, reason)
        if not question.origin.frames:
            self._run.refuse(f"the model's first call cannot be joined with later ones: {reason}")
        self._run.learn(Lesson.ONE_SIDED, question.origin.site, reason)

    # ---- Exploring ----

    def decide(self, question: Question) -> bool:
        run, way, depth = self._run, self._way, len(self._taken)
        if way.question and way.question.condition != question.condition:
            self._fail(way.question, "it does not ask the same each time")
        if self.mark and self._snapshot.has_iterator:
            self._fail(question, "it uses an iterator, which cannot be run twice")
        if depth >= DEEPEST or run.traces.total() >= run.lessons.most_traces:
            _exceed(run, question, depth >= DEEPEST)
        way.question = question
        answer = self._answers[depth] if depth < len(self._answers) else question.likely
        self._taken.append((question, answer))
        if answer not in way.sides:
            way.sides[answer] = Way(max(self._last_counter, run.counter))
            run.traces[question.origin.frames[-1:]] += answer != question.likely
        self._enter(way.sides[answer])
        run.send(Line(f"if {answered(question.condition, answer)}", []), 1)
        return answer

    def _enter(self, way: Way) -> None:
        self._last_counter = max(self._last_counter, self._run.counter)
        self._way, self._run.counter, way.block = way, way.counter, []
        self._run.blocks.append(way.block)

    def _outcome_of(self, body: Callable[[], Any]) -> End:
        run = self._run
        try:
            return End(body())
        except Exception as problem:
            _blame_emptied(run, problem)
            if isinstance(problem, TypeError | AttributeError):
                sequences.doubt_the_last()
            return End(problem=problem)
        except Untraceable as problem:
            # If sizes lead there, and not the example's, they can be refused instead.
            is_aside = any(not q.is_on_data and answer != q.likely for q, answer in self._taken)
            if not is_aside or problem.status == GUARD_FAILED or run.ending not in (None, problem):
                raise
            run.ending = None
            return End(problem=problem)

    @property
    def _is_derived(self) -> bool:
        """A whole call with only one way need not be sent to the deriver again."""
        return not self.mark and not self._root.question

    def _follow(self, body: Callable[[], Any]) -> None:
        """Runs one way, and takes back all that it has done."""
        run = self._run
        trial, stale, block_count = run.begin_trial(), dict(run.aliases.stale), len(run.blocks)
        run.path, self._taken = object(), []
        self._enter(self._root)
        try:
            with texts.depth_kept():
                end = self._outcome_of(body)
        finally:
            changes = self._snapshot.restore()
            del run.blocks[block_count:]
        self._way.end, end.changes = end, changes
        if not self._is_derived:
            run.undo(trial)
        self._stale |= run.aliases.stale
        run.aliases.stale = stale

    def explore(self, body: Callable[[], Any]) -> list[End]:
        run = self._run
        outer_path = run.path
        run.explorers.append(self)
        try:
            self._follow(body)
            while (answers := self._root.untried()) is not None:
                self._answers = answers
                self._follow(body)
        finally:
            run.explorers.pop()
            run.path = outer_path
        run.counter = max(self._last_counter, run.counter)
        run.aliases.stale |= self._stale
        return self._root.ends()

    # ---- Joining ----

    def _oldness(self, ends: list[End]) -> Callable[[Any], bool]:
        """An object that two ways have is from before the fork, also if the snapshot missed it."""
        made = []
        for end in ends[:2]:
            flattener = Flattener(self._snapshot.has)
            flattener.form((end.value, *(value for c in end.changes.values() for _, value in c)))
            made.append(flattener.seen)
        return lambda value: self._snapshot.has(value) or all(id(value) in seen for seen in made)

    def _common_form(self, watch: Watch, ends: list[End]) -> Form:
        """A variable that the ways leave too different is emptied: most such are not read again."""
        is_old = self._oldness(ends)
        for key in watch.ids & self._variables.keys():
            alone = Watch(self._snapshot, [key])
            first, *others = (alone.flattened(end.changes, is_old)[0] for end in ends)
            if any(form != first for form in others):
                name = self._variables[key]
                reason = f"its sides give {name} different ranks, dtypes or kinds"
                self._run.emptied[name] = self._giving_up(reason)
                for end in ends:
                    end.changes[key] = []
        forms = {}
        for end in ends:
            forms[id(end)], end.leaves = watch.flattened(end.changes, is_old, end.value)
        self._expect_alike(self._root, forms)
        return forms[id(ends[0])]

    def _expect_alike(self, way: Way, forms: dict[int, Form]) -> None:
        for side in way.sides.values():
            self._expect_alike(side, forms)
        firsts = [forms[id(end)] for side in way.sides.values() for end in side.ends()[:1]]
        if way.question and len(firsts) == 2 and firsts[0] != firsts[1]:
            self._fail(way.question, UNLIKE)

    def _checked(self, way: Way, question: Question, answer: bool) -> tuple[Block, list[Leaf]]:
        """The other side only raises."""
        problem, rewriter = way.sides[not answer].problem(), self._run.lessons.rewriter
        if self.mark and any(rewriter.handles(frame, problem) for frame in stacks.model_frames()):
            self._fail(question, "what one side raises is caught")
        message, origin = _message(problem), question.origin
        if not origin.frames:  # it asks what the last call has left
            message, origin = f"{NOT_READY}: {message}", stacks.of_exception(problem)
        check = Line(f"check {answered(question.condition, answer)}, {quoted(message)}", [], origin)
        self._raised[id(check)] = problem
        block, leaves = self._joined(way.sides[answer])
        return [check, *block], leaves

    def _branched(self, way: Way, question: Question) -> tuple[Block, list[Leaf]]:
        (yes_block, yeses), (no_block, noes) = (self._joined(way.sides[a]) for a in (True, False))
        branch = Branch(question.condition, question.origin, [[*yes_block], [*no_block]])
        leaves, joined = [], {}
        for yes, no in zip(yeses, noes, strict=True):
            if yes.text != no.text and (yes.text, no.text) not in joined:
                name = self._run.fresh("either")
                joined[yes.text, no.text] = Leaf(name, yes.values + no.values, is_joined=True)
                branch.results.append(name)
                for block, yields, leaf in zip(branch.sides, branch.yields, (yes, no), strict=True):
                    block += [leaf.weight] if leaf.weight else []
                    yields.append(leaf.text)
            leaves.append(joined.get((yes.text, no.text), yes))
        return (yes_block, yeses) if has_equal_sides(branch) else ([branch], leaves)

    def _joined(self, way: Way) -> tuple[Block, list[Leaf]]:
        if way.end:
            return way.block, [*map(leaf_for, way.end.leaves)]
        assert way.question
        going_on = [answer for answer, side in way.sides.items() if side.ends()]
        if len(going_on) == 1:
            block, leaves = self._checked(way, way.question, going_on[0])
        else:
            block, leaves = self._branched(way, way.question)
        return [*way.block, *block], leaves

    def _add(self, block: Block) -> dict[str, Any]:
        described: dict[str, Any] = {}
        for item in block:
            try:
                described |= self._run.add_block([item])
            except RuntimeError as problem:  # as if the example itself takes the side that raises
                raise self._raised.get(id(item), problem) from None
        return described

    def _value_for(self, leaf: Leaf, result: dict[str, Any]) -> Any:
        value = tensors.described(result, getattr(leaf.values[0], "device", None))
        if isinstance(value, tensors.Traced):
            value.recipe = tuple(leaf.values)
            for side in leaf.values if self.mark else ():
                root = getattr(side, "root", None) or leaf_for(side).text
                self._run.aliases.link(value.root, root, self._giving_up(SHARING))
        return value

    def _go_on_from(self, end: End, block: Block) -> Any:
        if self._is_derived:
            self._run.blocks[-1] += block
        else:
            self._add(block)
        self._snapshot.apply(end.changes)
        return end.value

    def join(self) -> Any:
        """Does what the ways have done, and gives their value."""
        root, ends = self._root, self._root.ends()
        if not ends:
            if root.end:  # what it has done stands, and the model may catch this
                self._go_on_from(root.end, root.block)
            raise root.problem()
        if len(ends) == 1:
            return self._go_on_from(ends[0], self._joined(root)[0])
        watch = Watch(self._snapshot)
        watch.extend(key for end in ends for key in end.changes)
        form = self._common_form(watch, ends)
        if self.mark and (miss := memos.miss_of(root)):
            return self._go_on_from(miss.ends()[0], [*root.block, *miss.block])
        block, leaves = self._joined(root)
        described = self._add(block)
        joined = {leaf.text: leaf for leaf in leaves if leaf.is_joined}
        values = {name: self._value_for(leaf, described[name]) for name, leaf in joined.items()}
        return watch.install(form, [values.get(leaf.text, leaf.values[0]) for leaf in leaves])

    def run(self, body: Callable[[], Any]) -> Any:
        self.explore(body)
        return self.join()


def fork(mark: Mark, part: types.FunctionType) -> Any:
    if not Run.current:
        return part()
    return Fork(mark, Snapshot(part), cell_names(part)).run(part)
