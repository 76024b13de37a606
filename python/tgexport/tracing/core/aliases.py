"""Tensors that the trace holds apart, though PyTorch might let them share memory.

That is only wrong if one is written and the other then read. Each link says what to do about that.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import NoReturn

Mend = Callable[[], NoReturn]


class Aliases:
    """Tensors go by the names of their roots."""

    def __init__(self) -> None:
        self._links: dict[str, list[tuple[str, Mend]]] = defaultdict(list)
        self.stale: dict[str, Mend] = {}

    def link(self, made: str, source: str, mend: Mend) -> None:
        self._links[made].append((source, mend))
        self._links[source].append((made, mend))
        if source in self.stale:
            self.stale[made] = self.stale[source]

    def _reached_from(self, root: str) -> dict[str, Mend]:
        reached: dict[str, Mend] = {}
        waiting = [root]
        while waiting:
            for other, mend in self._links[waiting.pop()]:
                if other != root and other not in reached:
                    reached[other] = mend
                    waiting.append(other)
        return reached

    def group_of(self, root: str) -> set[str]:
        return {root, *self._reached_from(root)}

    def write(self, root: str) -> None:
        self.stale |= self._reached_from(root)

    def read(self, root: str) -> None:
        if root in self.stale:
            self.stale[root]()
