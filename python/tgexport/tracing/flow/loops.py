"""Makes a loop of the trace from one of Python's, whose count depends on sizes or on data.

The body is traced once, on values that stand for those of any round. A loop for which that fails is
given up, and Python then runs it as it stands, with a branch or a guard for its count.
"""

import contextlib
import itertools
import types
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn

import torch

from ..core.lessons import Lesson
from ..core.run import Run, current
from ..core.script import Block, Line, Loop, lines_of, values_in
from ..ops import calls
from ..source.stacks import PART
from ..source.syntax import Mark
from ..values import tensors
from ..values.collected import Collected, dtype_of
from ..values.numbers import Int, Number, literal
from ..values.sequences import Sequence, of_range
from .carrying import Carried
from .forks import SHARING, Fork, cell_names
from .forms import Form, Watch
from .heap import Snapshot
from .ways import End

MOST_PEELED = 2  # first rounds that may differ in kind from the later ones
ON, DONE, BREAK = ("on", None), ("done", None), ("break", None)
_WAYS = {
    "done": 0,
    "on": 1,
    "continue": 1,
    "break": 2,
}  # in which a round ends, as the trace has them


def _left_by(outcome: Any) -> Any:
    """How the loop is left after a round that has ended so. None if it goes on."""
    return None if outcome[0] in ("on", "continue") else ON if outcome[0] == "done" else outcome


def _declaration(name: str, carried: Carried) -> str:
    if not carried.open_axes:
        return name
    shape = enumerate(carried.first.shape)
    sizes = ["?" if axis in carried.open_axes else literal(size) for axis, size in shape]
    return f"{name}: {tensors.type_text(carried.dtype, sizes)}"


class Rolling:
    """`part` is the body, and `own_lists` name those of its lists that nothing else holds."""

    def __init__(
        self, mark: Mark, part: Any, items: Sequence | None, own_lists: tuple[str, ...]
    ) -> None:
        self._run = current()
        self._mark, self._part, self._items = mark, part, items
        self._variables = cell_names(part)
        cells = part.__closure__ or ()
        self._lists = [cell for cell in cells if self._variables.get(id(cell)) in own_lists]
        self._start = self._run.knows(Lesson.PEELED, mark) or 0  # the first round that is rolled
        self._written: dict[str, Any] = {}  # older tensors, by their roots

    def _watch_anew(self) -> None:
        self._snapshot = Snapshot(self._part)
        self._watch = Watch(self._snapshot)
        self._carried: list[Carried] = []

    def _fail(self, reason: str = SHARING) -> NoReturn:
        self._run.give_up(self._mark, reason)

    def _peel_more(self) -> NoReturn:
        if self._start == MOST_PEELED:
            self._fail("its rounds leave values of different ranks, dtypes or kinds")
        self._run.learn(Lesson.PEELED, self._mark, self._start + 1)

    def _is_old(self, value: Any) -> bool:
        """A list or a dict is not, if each round puts a new one in its variable."""
        watched, contents = self._watch.ids, self._snapshot.contents
        if type(value) in (list, dict) and id(value) not in watched:
            cells = watched & self._variables.keys()
            if any(contents[cell][0][1] is value for cell in cells):
                return False
        return isinstance(value, torch.nn.Module | types.FunctionType) or self._snapshot.has(value)

    @property
    def _varying(self) -> list[Carried]:
        return [carried for carried in self._carried if carried.varies]

    def _leaves_with(self, values: Iterable[Any]) -> list[Any]:
        """`values` are for those that vary."""
        values = iter(values)
        return [next(values) if carried.varies else carried.first for carried in self._carried]

    def _values_of(self, results: Iterable[dict[str, Any]]) -> list[Any]:
        devices = [None, None, *(getattr(c.first, "device", None) for c in self._varying)]
        return [*map(tensors.described, results, devices)]

    def _run_round(self, index: Any) -> Any:
        return self._part(None if self._items is None else self._items.item(index))

    def _way_of_round(self, index: Any) -> int:
        way = self._run_round(index)[0]
        return self._fail("it returns from the function") if way == "return" else _WAYS[way]

    def _head(self) -> list[Line]:
        """The loop also carries its count of rounds, and how the last one ended."""
        run, varying = self._run, self._varying
        count, way = run.fresh("round"), run.fresh("way")
        names = [run.fresh("carried") for _ in varying]
        variables = [count, way, *map(_declaration, names, varying)]
        firsts = map(calls.phrase, [self._start, _WAYS["on"], *(each.first for each in varying)])
        text = f"{', '.join(variables)} = loop({', '.join(firsts)})"
        if self._written:
            text += " writes " + ", ".join(map(calls.name_of, self._written.values()))
        tests = [f"{way} == {_WAYS['on']}", f"{count} >= {self._start}"]
        tests += [] if self._items is None else [f"{count} < {literal(self._items.length)}"]
        origin = run.origin()
        return [
            Line(text, [count, way, *names], origin),
            Line(f"while {' and '.join(tests)}", [], origin),
        ]

    def _appended(self, ends: list[End], outer: set[str]) -> list[tuple[Any, Any, Any]]:
        """The cell of each list that a round has appended to, its last item, and the axis of that
        which the round decides."""
        found = []
        for cell in self._lists:
            old = dict(self._snapshot.contents[id(cell)]).get(0)
            afters = (end.changes.get(id(old), []) for end in ends if type(old) is list)
            if not (longer := next((now for now in afters if len(now) > len(old or ())), None)):
                continue
            like = longer[-1][1]
            if not dtype_of(like):
                self._fail("it makes a list of other things than tensors or numbers")
            shape = enumerate(getattr(like, "shape", ()))
            sizes = {axis: size for axis, size in shape if isinstance(size, Number)}
            axes = [
                axis for axis, size in sizes.items() if size.text.partition(".")[0] not in outer
            ]
            if len(axes) > 1:
                self._fail("it makes a list of tensors that differ in several sizes")
            found.append((cell, like, axes[0] if axes else None))
        return found

    def _link(self, values: list[Any], nexts: list[Any], outer: set[str]) -> None:
        """A carried tensor is its first value or a round's result, and no copy of it."""
        run, aliases = self._run, self._run.aliases
        rows = zip(self._varying, values, nexts, strict=True)
        sources = {
            value.root: [run.weights.twin(x).root for x in (carried.first, leaf)]
            for carried, value, leaf in rows
            if carried.is_tensor
        }
        lasting = outer | sources.keys() | run.weights.catalogue.tensors.keys()
        written = {root for root in run.written if aliases.group_of(root) & lasting}
        for root, (first, following) in sources.items():
            aliases.link(root, first, self._fail)
            aliases.link(root, following, self._fail)
        named = {value for _, line in lines_of(run.blocks[-1]) for value in values_in(line.text)}
        read = {run.tensors[name].root for name in named & run.tensors.keys()}
        read |= {*sources, *(following for _, following in sources.values())}
        for root in sources:
            group = aliases.group_of(root)
            others = group & lasting - {root} if group & written else set()
            if others & read:
                self._fail()
            aliases.stale |= dict.fromkeys(others, self._fail)

    def _yields(self, values: list[Any], form: Form, outer: set[str]) -> Any:
        """What a round hands on for `values`. None if it has changed what was taken to stay."""
        run, changes = self._run, self._snapshot.restore()
        for key in changes.keys() & self._variables.keys():
            if not self._snapshot.contents[key]:  # the body's own, and not set when a round begins
                del changes[key]
                run.emptied[self._variables[key]] = self._peel_more
        if self._watch.extend(changes):
            self._carried = []
            return None
        after, leaves = self._watch.flattened(changes, self._is_old)
        if after != form:
            self._peel_more()
        if any([*map(Carried.widen, self._carried, self._leaves_with(values), leaves)]):
            return None
        nexts = [leaf for each, leaf in zip(self._carried, leaves, strict=True) if each.varies]
        self._link(values, nexts, outer)
        return [*map(calls.phrase, nexts)]

    def _notes_new_writes(self, written: dict[str, Any], outer: set[str]) -> bool:
        run = self._run
        older = outer | run.weights.catalogue.tensors.keys()
        new = {
            root: run.tensors[root] if isinstance(x, tensors.Traced) and root in outer else x
            for root, x in written.items()
            if root in older and root not in self._written
        }
        self._written |= new
        return bool(new)

    def _attempt(self) -> Loop | None:
        """Traces a round. None if that has shown more to change than was known."""
        run = self._run
        form, firsts = self._watch.flattened({}, self._is_old)
        self._carried = self._carried or [*map(Carried, firsts)]
        head = self._head()  # outside the trial, as the weights that it declares must be
        outer, written = set(run.live), run.written
        body: Block = []
        trial, run.written = run.begin_trial(), {}
        run.blocks.append(body)
        try:
            index, _, *values = self._values_of(run.send(head[0], 1))
            run.send(head[1])
            self._watch.install(form, self._leaves_with(values))
            each_way = Fork(self._mark, Snapshot(self._part), self._variables)
            ends = each_way.explore(lambda: self._way_of_round(index))
            appended, yields = self._appended(ends, outer), None
            if not appended:
                way = each_way.join()
                yields = self._yields(values, form, outer)
            if yields is not None:
                yields = [f"{index.text} + 1", literal(way), *yields]
        finally:
            self._snapshot.restore()
            run.blocks.pop()
            own_written, run.written = run.written, written | run.written
        run.undo(trial)
        for cell, like, axis in appended:
            items, cell.cell_contents = cell.cell_contents, Collected(self._mark, like, axis)
            cell.cell_contents.extend(items)
            self._watch_anew()
        if self._notes_new_writes(own_written, outer) or yields is None:
            return None
        return Loop(head, run.origin(), body, [run.fresh("last") for _ in yields], yields)

    def _peeled(self) -> Any:
        """Runs the first rounds as they stand. None unless the loop has ended in one."""
        for index in range(self._start):
            if self._items is not None and index >= self._items.length:
                return ON
            if outcome := _left_by(self._run_round(index)):
                return outcome
        return None

    @contextlib.contextmanager
    def _outside(self) -> Iterator[None]:
        """What is asked meanwhile is no question of the rolled rounds."""
        self._run.idle_marks.add(self._mark)
        try:
            yield
        finally:
            self._run.idle_marks.discard(self._mark)

    def run(self, has_else: bool) -> Any:
        with self._outside():
            if outcome := self._peeled():
                return outcome
        self._watch_anew()
        if self._snapshot.has_iterator:
            self._fail("it uses an iterator")
        while not (loop := self._attempt()):
            continue
        described = self._run.add_block([loop])
        _, way, *values = self._values_of(described[name] for name in loop.results)
        for name, value in zip(loop.head[0].results[2:], values, strict=True):
            if isinstance(value, tensors.Traced):
                self._run.aliases.link(value.root, name, self._fail)
        form, _ = self._watch.flattened({}, self._is_old)
        self._watch.install(form, self._leaves_with(values))
        with self._outside():
            return BREAK if has_else and way == _WAYS["break"] else ON


def _as_sequence(mark: Mark, items: Any) -> Sequence | None:
    """If it is to be rolled. One of a plain length is only if a branch in it may end it."""
    items = items.unbind() if isinstance(items, tensors.Traced) and items.ndim else items
    if type(items) is range and current().knows(Lesson.HAS_BRANCH, mark):
        return of_range(items.start, items.stop, items.step)
    return items if isinstance(items, Sequence) and type(items.length) is Int else None


def loop(
    mark: Mark, items: Any, part: Any, own_lists: tuple[str, ...], has_else: bool = False
) -> Any:
    """`items` is None for a `while`. Gives how the loop was left, as a part does."""
    sequence = None if items is None or not Run.current else _as_sequence(mark, items)
    if Run.current and (items is None or sequence is not None):
        return Rolling(mark, part, sequence, own_lists).run(has_else)
    for item in itertools.repeat(None) if items is None else items:
        if outcome := _left_by(part(item)):
            return outcome
    return ON


def collect(mark: Mark, items: Any, function: Any, is_list: bool) -> Any:
    """A comprehension. `function` gives a list of what it makes of one item."""
    if not Run.current or (sequence := _as_sequence(mark, items)) is None:
        made = (value for item in items for value in function(item))
        return [*made] if is_list else made
    values: list[Any] = []

    def part(item: Any) -> Any:
        values.extend(function(item))
        return ON

    part.__code__ = part.__code__.replace(co_name=PART)
    Rolling(mark, part, sequence, ("values",)).run(False)
    return values
