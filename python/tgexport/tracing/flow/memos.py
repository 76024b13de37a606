"""What a model keeps only so that it need not compute it again for the same sizes.

    if self.length != n:
        self.length, self.grid = n, torch.arange(n)

A package that always computes it needs no state. That is the same thing if the sizes that are
compared decide all that is kept, if nothing else changes it, and if a first call does just what a
later one does when the sizes differ. Where one of those is not shown, it stays state.
"""

import re
from collections.abc import Callable, Iterable
from typing import Any

import torch

from ..core.lessons import Lesson
from ..core.run import Untraceable, current
from ..core.script import Block, Line, lines_of, values_in
from ..ops import calls
from ..values.keys import Key
from ..values.numbers import Number
from ..values.tensors import is_symbolic
from ..values.texts import Text
from .forms import Flattener
from .heap import Contents
from .ways import Way, leaf_for

_COMPARISON = re.compile(r"(\S+) (==|!=) (\S+)")


def _is_decided_by(keys: set[str], texts: Iterable[str], later: Block) -> bool:
    """Whether those numbers alone decide these values, after the run's statements and `later`."""
    run = current()
    needed: set[str] = set()

    def need(text: str) -> None:
        for name in {value.partition(".")[0] for value in values_in(text) if value not in keys}:
            needed.update([name, getattr(run.tensors.get(name), "root", name)])

    need(" ".join(texts))
    for item in reversed([item for block in [*run.blocks, later] for item in block]):
        lines = [line for _, line in lines_of([item])]
        if any(not needed.isdisjoint([*line.results, *line.writes]) for line in lines):
            if not all(line.is_pure for line in lines):
                return False
            need(" ".join(line.text for line in lines))
            needed.difference_update(*(line.results for line in lines))
    return needed.isdisjoint(run.live)


def _compared_on_a_hit(root: Way) -> tuple[dict[str, str], list[Way], Way] | None:
    """The new size for each remembered one, the sides on which one differs, and the last side."""
    remembered, way = current().remembered, root
    sizes, misses = {}, []
    while way.question:
        found = _COMPARISON.fullmatch(way.question.condition)
        if not found or (found[1] in remembered) == (found[3] in remembered):
            return None
        old, new = (found[1], found[3]) if found[1] in remembered else (found[3], found[1])
        sizes[old] = new
        misses.append(way.sides[found[2] == "!="])
        way = way.sides[found[2] == "=="]
        if any(not isinstance(item, Line) or item.kind == "call" for item in way.block):
            return None
    return sizes, misses, way


def _sizes_stored(refills: dict[str, Any]) -> dict[str, str]:
    stored = {}
    for old, new in refills.items():
        stored[old] = leaf_for(new).text
        for axis, size in enumerate(getattr(new, "shape", ())):
            stored[f"{old}.shape[{axis}]"] = leaf_for(size).text
    return stored


def miss_of(root: Way) -> Way | None:
    """If all that these branches do is to look into a memo: the side that fills it."""
    run = current()
    if run.knows(Lesson.HAS_NO_MEMOS) or not (compared := _compared_on_a_hit(root)):
        return None
    sizes, misses, hit = compared
    miss = misses[0]
    if not hit.ends() or not all(way.end and way.ends() for way in misses):
        return None
    if len({way.canonical() for way in misses}) > 1:
        return None
    olds = [leaf_for(leaf).text for leaf in hit.ends()[0].leaves]
    refills: dict[str, Any] = {}
    for old, new in zip(olds, miss.ends()[0].leaves, strict=True):
        if old != leaf_for(new).text and refills.setdefault(old, new) is not new:
            return None
    texts = [leaf_for(new).text for new in refills.values()]
    if not (
        refills.keys() <= run.remembered.keys()
        and sizes.items() <= _sizes_stored(refills).items()
        and _is_decided_by({*sizes.values()}, texts, [*root.block, *miss.block])
    ):
        return None
    for old, new in refills.items():
        run.written.pop(getattr(new, "root", ""), None)
        run.memos.add(old)
        run.stores[old].add(leaf_for(new).text)
    return miss


def note_store(old: Any, new: Any) -> None:
    """At the end of a call, of what a variable of its phase was and will be."""
    run = current()
    stores = run.stores[leaf_for(old).text]
    if any(getattr(value, "root", None) in run.written for value in (old, new)):
        stores.add(None)
    if new is not old:
        stores.add(leaf_for(new).text)


def confirm(reads_state: Callable[[], bool]) -> None:
    """At the end of a run. `reads_state` tells whether anything does, also the next state."""
    run = current()
    if run.memos and (any(len(run.stores[old]) > 1 for old in run.memos) or reads_state()):
        run.learn(Lesson.HAS_NO_MEMOS)


def _numbers_in(key: Any) -> set[str]:
    if isinstance(key, tuple):
        return {text for part in key for text in _numbers_in(part)}
    if isinstance(key, Text):
        return _numbers_in(tuple(hole.number for hole in key.parts[1::2]))
    return {key.text} if isinstance(key, Number) else set()


def without_memos(contents: Contents) -> Contents:
    """No state can hold an entry for each size, so one that is not a memo is refused."""
    for key, value in contents:
        if type(key) is not Key:
            continue
        flattener = Flattener(lambda value: isinstance(value, torch.nn.Module))
        flattener.form(value)
        texts = [*map(calls.phrase, flattener.leaves)]
        is_worth_keeping = is_symbolic(flattener.leaves)  # and so no count, or mark of having seen
        if not is_worth_keeping or not _is_decided_by(_numbers_in(key.value), texts, []):
            text = "the model keeps something under a size, and that size alone does not decide it"
            fix = "put all that it depends on into the key, or keep it in a row of a tensor"
            current().end(Untraceable(text, key.origin, fix))
    return [(key, value) for key, value in contents if type(key) is not Key]
