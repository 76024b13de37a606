"""The ways through a statement's branches, as a tree."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from ..core.run import Question, current
from ..core.script import Block, Line, canonical
from ..ops import calls
from ..values.tensors import Traced
from .heap import Contents


@dataclass
class End:
    value: Any = None
    changes: dict[int, Contents] = field(default_factory=dict)
    problem: BaseException | None = None
    leaves: list[Any] = field(default_factory=list)  # of the changes and the value


@dataclass
class Way:
    """From one question to the next, or to an end."""

    counter: int  # at its start, so that it gives the same names each time that it is run
    block: Block = field(default_factory=list)
    question: Question | None = None
    sides: dict[bool, "Way"] = field(default_factory=dict)
    end: End | None = None

    def all_ends(self) -> Iterator[End]:
        if self.end:
            yield self.end
        for side in self.sides.values():
            yield from side.all_ends()

    def ends(self) -> list[End]:
        """Those that raise nothing."""
        return [end for end in self.all_ends() if not end.problem]

    def problem(self) -> BaseException:
        return next(end.problem for end in self.all_ends() if end.problem)

    def canonical(self) -> tuple[str, ...]:
        """The same for two last ways that do the same."""
        return canonical(self.block, [leaf_for(leaf).text for leaf in self.ends()[0].leaves])

    def untried(self) -> list[bool] | None:
        """The answers that lead to a side which has not been run."""
        for answer, side in self.sides.items():
            if (rest := side.untried()) is not None:
                return [answer, *rest]
        return [not self.question.likely] if self.question and len(self.sides) < 2 else None


@dataclass
class Leaf:
    """A number or a tensor at the end of a way, or one that stands for several."""

    text: str
    values: list[Any]
    weight: Line | None = None  # its declaration, which is left to whoever uses it
    is_joined: bool = False


def leaf_for(value: Any) -> Leaf:
    if isinstance(value, Traced):
        return Leaf(value.name, [value])
    if isinstance(value, torch.Tensor):
        line = current().weights.declaration(value)
        return Leaf(line.results[0], [value], line)
    return Leaf(getattr(value, "text", None) or calls.phrase(value), [value])
