"""Writes the tensor that runtime/extras/text/tables.h describes."""

from array import array
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import Any

import numpy as np

Field = IntEnum(
    "Field",
    "VERSION IDENTITY SPACES RAW_TOKENS NORMALISED_TOKENS NORMALISERS SPLITTERS MODEL IDS_BEFORE "
    "IDS_AFTER MOST_IDS CUTS_FRONT FIRST_TEXTS LATER_TEXTS",
    start=0,
)
Normaliser = IntEnum(
    "Normaliser", "MAP_CHARACTERS ORDER_MARKS STRIP JOIN_SPACES MAP_GRAPHEMES", start=0
)
Splitter = IntEnum("Splitter", "RUNS MARK_SPACES AS_GPT_2", start=0)
Model = IntEnum("Model", "WORD_PIECE BYTE_PAIRS UNIGRAM", start=0)
MOST_STAGES = 8


class Map:
    """For at most `count` keys, each of two numbers."""

    def __init__(self, count: int) -> None:
        self.slots = count * 3 // 2 + 1
        self.words = array("i", bytes(12 * self.slots))

    def slot_of(self, first: int, second: int) -> int:
        """A new one has the value -1."""
        words = self.words
        slot = (first * 0x9E3779B1 + second * 0x85EBCA6B) % 2**32 * self.slots >> 32
        while words[3 * slot] and (words[3 * slot] != first + 1 or words[3 * slot + 1] != second):
            slot = (slot + 1) % self.slots
        if not words[3 * slot]:
            words[3 * slot], words[3 * slot + 1], words[3 * slot + 2] = first + 1, second, -1
        return slot


class Tables:
    """Each method adds a part, and gives where it begins."""

    def __init__(self) -> None:
        self.words = array("i", [0] * len(Field))
        self._starts: dict[bytes, int] = {}

    def _add(self, *parts: Any) -> int:
        data = b"".join(np.asarray(part, np.int32).tobytes() for part in parts)
        return self._add_bytes(data)

    def _add_bytes(self, data: bytes) -> int:
        if data not in self._starts:
            self._starts[data] = len(self.words)
            self.words.frombytes(data)
        return self._starts[data]

    def list(self, items: Any) -> int:
        return self._add(len(items), items)

    def string(self, data: bytes) -> int:
        return self._add_bytes(len(data).to_bytes(4, "little") + data + bytes(-len(data) % 4))

    def pages(self, values: Any) -> int:
        """Of a value for each code point."""
        return self._add([self._add(page) for page in values.reshape(-1, 256)])

    def map(self, values: Mapping[tuple[int, int], int]) -> int:
        table = Map(len(values))
        for key, value in values.items():
            table.words[3 * table.slot_of(*key) + 2] = value
        return self._add(table.slots, table.words)

    def trie(self, values: Mapping[bytes, int], prefix: bytes = b"") -> tuple[int, int]:
        """With the node of `prefix`, or -1."""
        keys = sorted({*_beginnings(values)})
        table, nodes = Map(len(keys)), {b"": 0}
        for key in keys:
            nodes[key] = 1 + (slot := table.slot_of(nodes[key[:-1]], key[-1]))
            table.words[3 * slot + 2] = values.get(key, -1)
        return self._add(table.slots, table.words) if keys else 0, nodes.get(prefix, -1)


def _beginnings(keys: Iterable[bytes]) -> Iterable[bytes]:
    return (key[: end + 1] for key in keys for end in range(len(key)))
