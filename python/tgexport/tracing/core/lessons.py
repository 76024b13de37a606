"""What earlier runs of the model have taught.

A run does not know in advance where the model branches, loops or keeps state. When it meets such a
thing unprepared, it notes a lesson and the model is run again. Nothing is computed, so that is
cheap.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from ..source.rewriting import Rewriter


class Lesson(Enum):
    # Of a marked statement:
    HAS_BRANCH = auto()
    GIVEN_UP = auto()  # and why it cannot be joined or rolled
    PEELED = auto()  # and how many rounds run before it is rolled

    # Of a line:
    ONE_SIDED = auto()  # and why its branch can keep only the example's side
    NEEDS_PLAIN = auto()  # C++ takes a number from it that no op records
    NEEDS_REAL_SEQUENCE = auto()  # the tuple or list that it makes must be one
    MAY_SHARE = auto()  # it matters whether its reshape copies
    MAKES_VARIABLE = auto()  # a constant that it makes with this op is written to

    # Of an op:
    IS_WHOLE = auto()  # it cannot be made of ops that the compiler has

    # Of a storage:
    IS_STATE = auto()  # and the tensor that is written to

    # Of the model:
    DECODES = auto()
    DIFFERENTIATES = auto()
    HAS_NO_MEMOS = auto()


@dataclass
class Lessons:
    rewriter: Rewriter
    modules: dict[int, str]  # their paths, by id
    most_traces: int
    known: dict[tuple[Lesson, Hashable], Any] = field(default_factory=dict)
    kinds_of_ops: dict[Any, str | None] = field(default_factory=dict)
    decoded_dtypes: list[Any] | None = None

    def all_of(self, lesson: Lesson) -> dict[Any, Any]:
        return {subject: value for (own, subject), value in self.known.items() if own is lesson}

    def unrolled_loops(self) -> dict[Any, str]:
        """Why each is, by its line."""
        marks = self.all_of(Lesson.GIVEN_UP).items()
        return {mark.site: reason for mark, reason in marks if mark.kind == "loop"}
