"""Sequences whose length is symbolic: a range, the rows of a tensor, and what is made of those."""

import copy
import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ..core.lessons import Lesson
from ..core.run import current
from ..source import stacks
from .numbers import Int, extreme


class Sequence:
    kind: type | None = None  # of what it stands for in the model

    def __init__(self, length: Any, item: Callable[[Any], Any]) -> None:
        self.length, self.item = length, item

    def standing_for(self, kind: type) -> Any:
        """If the model then does what only a real one can, it gets a real one in the next run."""
        run = current()
        site = run.origin().site
        if type(self.length) is not Int or run.knows(Lesson.NEEDS_REAL_SEQUENCE, site):
            return kind(map(self.item, range(operator.index(self.length))))
        own = copy.copy(self)
        own.kind, run.sequence_site = kind, site
        return own

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """For the model's isinstance()."""
        is_asked = self.kind and stacks.is_models(sys._getframe(1).f_code.co_filename)
        return is_asked and self.kind or type(self)

    def __len__(self) -> Any:
        return self.length

    def __bool__(self) -> bool:
        return bool(self.length)

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            if not -self.length <= index < self.length:
                raise IndexError("index out of range")
            return self.item(index + self.length if index < 0 else index)
        if index.step is not None and index.step < 0:
            return self.reversed() if index == slice(None, None, -1) else [*self][index]
        start, stop = self._clamped(index.start, 0), self._clamped(index.stop, self.length)
        return of_range(start, stop, index.step or 1).mapped(self.item)

    def _clamped(self, end: Any, default: Any) -> Any:
        if end is None:
            return default
        return extreme(max, end + self.length, 0) if end < 0 else extreme(min, end, self.length)

    def as_tensor(self) -> Any:
        """If its items are numbers, and that takes no loop."""
        return None

    def mapped(self, function: Callable[[Any], Any]) -> "Sequence":
        return Sequence(self.length, lambda i: function(self.item(i)))

    def reversed(self) -> "Sequence":
        return Sequence(self.length, lambda i: self.item(self.length - 1 - i))

    def __iter__(self) -> Iterator[Any]:
        """Python is not to walk it: the loop that wants to is handed to loops.py."""
        run, frames = current(), stacks.model_frames()
        if type(self.length) is Int and frames:
            mark = run.lessons.rewriter.loop_at(frames[0])
            if (
                mark
                and mark not in run.lessons.rewriter.marks
                and not run.knows(Lesson.GIVEN_UP, mark)
            ):
                run.set_mark(mark, frames)
        return map(self.item, range(operator.index(self.length)))


class Range(Sequence):
    def __init__(self, length: Any, start: Any, step: Any) -> None:
        super().__init__(length, lambda i: start + i * step)

    def as_tensor(self) -> Any:
        return self.item(torch.arange(self.length))


def of_range(*limits: Any) -> Sequence:
    start, stop, step = (0, *limits, 1) if len(limits) == 1 else (*limits, 1)[:3]
    if not all(isinstance(limit, int) for limit in limits):
        raise TypeError("range() takes integers")
    if step == 0:
        raise ValueError("range() arg 3 must not be zero")
    count = (stop - start + step - 1) // step if step > 0 else (start - stop - step - 1) // -step
    return Range(extreme(max, count, 0), start, step)


def doubt_the_last() -> None:
    """Something has failed as it would if it had been given a Sequence for a tuple or a list."""
    run = current()
    if run.sequence_site:
        run.learn(Lesson.NEEDS_REAL_SEQUENCE, run.sequence_site)
