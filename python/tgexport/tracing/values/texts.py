"""Text that has a size in it. Most only goes into a message, and must fix nothing. But it may be a
key, so whatever Python asks of it is heard."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ..core.run import current

# While text is being put together, a number in it is one of Unicode's private characters.
_FIRST = 0xF0000
_HOLE = re.compile("([\U000f0000-\U000fffff])")
_holes: list["Hole"] = []
_depth = 0  # of the texts that are being put together


class Hole(NamedTuple):
    number: Any
    specification: str
    plain: Callable[[Any], Any]

    def filled(self) -> str:
        return format(self.plain(self.number), self.specification)


class Text(str):
    """C sees a question mark for each number."""

    parts: list[Any]  # strings, and between them holes

    def whole(self) -> str:
        return "".join(p if type(p) is str else p.filled() for p in self.parts)

    def __eq__(self, other: object) -> bool:
        """Where it can, it asks whether each number is the one in `other`, which fixes none."""
        if not isinstance(other, str):
            return False
        if type(other) is Text:
            return self.whole() == other.whole()
        words, holes = self.parts[::2], self.parts[1::2]
        are_plain = all(isinstance(hole.number, int) and not hole.specification for hole in holes)
        if not are_plain or "" in words[1:-1]:
            return self.whole() == other
        if not (found := re.fullmatch("(0|-?[1-9][0-9]*)".join(map(re.escape, words)), other)):
            return False
        return all(h.number == int(n) for h, n in zip(holes, found.groups(), strict=True))

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        current().rewrite_caller()
        return hash(self.whole())

    def __format__(self, specification: str) -> str:
        if specification or not _depth:
            return format(self.whole(), specification) if specification else self
        return "".join(part if type(part) is str else _hole(part) for part in self.parts)

    def __str__(self) -> str:
        return format(self)

    def __add__(self, other: str) -> Any:
        return made_by(lambda: f"{self}{other}")

    def __radd__(self, other: str) -> Any:
        return made_by(lambda: f"{other}{self}")


def _of_the_whole(name: str) -> Any:
    return lambda self, *args, **kwargs: getattr(self.whole(), name)(*args, **kwargs)


_READERS = ["__len__", "__getitem__", "__iter__", "__contains__"]
_READERS += [
    "__lt__",
    "__gt__",
    "__le__",
    "__ge__",
    *(name for name in vars(str) if name[0] != "_"),
]
for _name in _READERS:
    setattr(Text, _name, _of_the_whole(_name))


def _hole(hole: Hole) -> str:
    _holes.append(hole)
    return chr(_FIRST + len(_holes) - 1)


def reset() -> None:
    global _depth
    _depth = 0
    _holes.clear()


def begin() -> int:
    global _depth
    _depth += 1
    return _depth - 1


def finish(depth: int, text: Any) -> Any:
    global _depth
    _depth = depth
    if depth or not _holes or type(text) is not str or len(parts := _HOLE.split(text)) == 1:
        return text
    made = Text("?".join(parts[::2]))
    made.parts = [_holes[ord(p) - _FIRST] if i % 2 else p for i, p in enumerate(parts)]
    return made


@contextlib.contextmanager
def depth_kept() -> Iterator[None]:
    """An exception may leave a text unfinished."""
    global _depth
    depth = _depth
    try:
        yield
    finally:
        _depth = depth


def made_by(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    with depth_kept():
        return finish(begin(), function(*args, **kwargs))


def formatted(number: Any, specification: str, plain: Callable[[Any], Any]) -> str:
    hole = Hole(number, specification, plain)
    return _hole(hole) if _depth else hole.filled()
