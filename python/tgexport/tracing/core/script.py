"""A trace in the making: the statements of a .tg file, nested as its branches and loops are."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from ..source.stacks import Origin

_NAME = re.compile(r"[A-Za-z_]\w*")
_VALUE = re.compile(r"[A-Za-z_]\w*(?:\.shape\[\d+\])?")
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


def quoted(text: str) -> str:
    text = text.encode(errors="replace").decode().replace("\0", "")
    return '"' + re.sub(r'[\x00-\x1f\x7f"\\]', lambda c: f"\\x{ord(c[0]):02x}", text) + '"'


def as_name(text: str) -> str:
    return re.sub(r"\W", "_", text, flags=re.ASCII)


def names_in(text: str) -> list[str]:
    return _NAME.findall(_STRING.sub("", text) if '"' in text else text)


def values_in(text: str) -> list[str]:
    """Like the names, but a tensor's size is one value."""
    return _VALUE.findall(_STRING.sub("", text))


def assignment(results: Iterable[str], text: str) -> str:
    return " = ".join(filter(None, [", ".join(results), text]))


@dataclass
class Line:
    """A formula is dropped if nothing uses it. So is a weight, which is declared before all
    else."""

    text: str
    results: list[str]
    origin: Origin = Origin()
    kind: Literal["call", "formula", "weight"] = "call"
    writes: tuple[str, ...] = ()  # roots
    is_pure: bool = True  # whether what it names decides what it does


@dataclass
class Branch:
    condition: str
    origin: Origin
    sides: list["Block"]
    results: list[str] = field(default_factory=list)
    yields: list[list[str]] = field(default_factory=lambda: [[], []])


@dataclass
class Loop:
    head: list[Line]  # up to the `while`
    origin: Origin
    body: "Block"
    results: list[str]
    yields: list[str]


Block = list[Line | Branch | Loop]


def lines_of(block: Block) -> Iterator[tuple[int, Line]]:
    """Each with how it changes the depth."""
    for item in block:
        if isinstance(item, Line):
            yield 0, item
            continue
        if isinstance(item, Loop):
            yield from ((int(not i), line) for i, line in enumerate(item.head))
            parts = [(item.body, item.yields, "end loop")]
        else:
            yield 1, Line(f"if {item.condition}", [], item.origin)
            parts = [*zip(item.sides, item.yields, ["else", "end if"], strict=True)]
        for body, yields, end in parts:
            yield from lines_of(body)
            if yields:
                yield 0, Line("yield " + ", ".join(yields), [], item.origin)
            results = [] if end == "else" else item.results
            yield -(end != "else"), Line(assignment(results, end), results, item.origin)


def canonical(block: Block, yields: list[str]) -> tuple[str, ...]:
    """The same for two blocks that differ only in the names that they give."""
    lines = [line for _, line in lines_of(block) if line.kind != "weight"]
    own = {name: f"%{i}" for i, name in enumerate(n for line in lines for n in line.results)}
    texts = [*(line.text for line in lines), ", ".join(yields)]
    return tuple(_NAME.sub(lambda name: own.get(name[0], name[0]), text) for text in texts)


def has_equal_sides(branch: Branch) -> bool:
    first, second = (canonical(*side) for side in zip(branch.sides, branch.yields, strict=True))
    return first == second


def _kept(item: Line | Branch | Loop, used: set[str]) -> Block:
    if isinstance(item, Line):
        if item.kind != "call" and used.isdisjoint(item.results):
            return []
        used.update(names_in(item.text))
        return [item]
    if isinstance(item, Loop):
        used.update(names_in(", ".join(item.yields)))
        body = pruned(item.body, used)
        used.update(name for line in item.head for name in names_in(line.text))
        return [Loop(item.head, item.origin, body, item.results, item.yields)]
    wanted = [i for i, name in enumerate(item.results) if name in used]
    results, *yields = ([names[i] for i in wanted] for names in (item.results, *item.yields))
    used.update(names_in(", ".join([*yields[0], *yields[1]])))
    sides = [pruned(side, used) for side in item.sides]
    branch = Branch(item.condition, item.origin, sides, results, yields)
    if has_equal_sides(branch):
        pairs = zip(results, yields[0], strict=True)
        return [*sides[0], *(Line(f"{a} = {b}", [a], item.origin, "formula") for a, b in pairs)]
    used.update(names_in(item.condition))
    return [branch]


def pruned(block: Block, used: set[str]) -> Block:
    """Without what nothing uses, and with one side for two that are equal. Adds to `used`."""
    return [kept for item in reversed(block) for kept in reversed(_kept(item, used))][::-1]
