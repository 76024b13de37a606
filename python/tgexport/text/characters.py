"""What becomes of each character, as an array by code point.

`tokenizers` goes by several versions of Unicode at once, so it is asked, and no table of ours.
"""

import functools
import json
from typing import Any

import numpy as np
import regex
import tokenizers

COUNT, PLANE = 0x110000, 0x10000
ALIKE_PLANES = [*range(4, 14), 15, 16]  # unassigned or private, so the first stands for the rest
ASKED = [
    point
    for plane in range(COUNT // PLANE)
    for point in range(plane * PLANE, plane * PLANE + (1 if plane in ALIKE_PLANES else PLANE))
    if not 0xD800 <= point < 0xE000
]
UNSEEN, ALONE, LIKE_A_LETTER, UNLIKE_A_LETTER = range(4)
GRAPHEME_BREAKS = ["CR", "LF", "Control", "Extend", "ZWJ", "RI", "Prepend", "SpacingMark"]
GRAPHEME_BREAKS += ["L", "V", "T", "LV", "LVT"]
GRAPHEME_FLAGS = {"ExtPict": 16, "InCB=Consonant": 32, "InCB=Linker": 64, "InCB=Extend": 128}


def for_all(values: Any) -> Any:
    """From those of the characters that are asked."""
    table = np.zeros(COUNT, np.int32)
    table[ASKED] = values
    for plane in ALIKE_PLANES:
        table[plane * PLANE : (plane + 1) * PLANE] = table[plane * PLANE]
    noncharacters = np.array(ALIKE_PLANES)[:, None] * PLANE + [0xFFFE, 0xFFFF]
    table[noncharacters] = table[4 * PLANE]
    return table


def part_of(kind: str, settings: Any) -> Any:
    """One of tokenizer.json, such as its "normalizer"."""
    model = {"type": "WordLevel", "vocab": {}, "unk_token": ""}
    whole = tokenizers.Tokenizer.from_str(json.dumps({"model": model, kind: settings}))
    return getattr(whole, kind)


@functools.cache
def changes(normaliser: str) -> dict[int, str]:
    """By position in ASKED: what it makes of each character that it does not keep."""
    results = map(part_of("normalizer", json.loads(normaliser)).normalize_str, map(chr, ASKED))
    return {
        i: new
        for i, (point, new) in enumerate(zip(ASKED, results, strict=True))
        if new != chr(point)
    }


@functools.cache
def ranks_of_marks() -> Any:
    """In the order that decomposing puts them in. 0 for what is never moved."""
    ordered, first, last = tokenizers.normalizers.NFD().normalize_str, "\u0334", "\u0345"
    marks = [m for m in regex.findall(r"\p{M}", "".join(map(chr, ASKED))) if ordered(m) == m]
    marks = [m for m in marks if ordered(last + m + first) != last + m + first]
    table, rank, previous = np.zeros(COUNT, np.int32), 1, first
    for mark in ordered("".join(marks)):
        rank += ordered(mark + previous) != mark + previous
        table[ord(mark)], previous = rank, mark
    return table


@functools.cache
def runs(splitter: str) -> Any:
    """Of one that goes by single characters. Each is shown to it twice, after a letter."""
    text = "".join(f"a{c}{c}" for c in map(chr, ASKED))
    pieces = part_of("pre_tokenizer", json.loads(splitter)).pre_tokenize_str(text)
    begins, ends = np.zeros((2, len(text) + 1), np.int32)
    starts, stops = np.array([span for _, span in pieces]).T
    begins[starts], ends[stops] = 1, 1
    is_seen, begins = np.cumsum(begins - ends)[:-1].reshape(-1, 3), begins[:-1].reshape(-1, 3)
    cases = [is_seen[:, 1] == 0, begins[:, 2] == 1, begins[:, 1] == 0]
    return for_all(np.select(cases, [UNSEEN, ALONE, LIKE_A_LETTER], UNLIKE_A_LETTER))


@functools.cache
def matching(pattern: str) -> Any:
    """Whether its engine of regular expressions takes each to be of this class."""
    keep = tokenizers.pre_tokenizers.Split(tokenizers.Regex(pattern + "+"), "removed", invert=True)
    found = np.zeros(len(ASKED), bool)
    for _, (start, stop) in keep.pre_tokenize_str("".join(map(chr, ASKED))):
        found[start:stop] = True
    return for_all(found)


def map_of_a() -> bytes:
    """In SentencePiece's form. It makes "b" of a short grapheme that begins with "a"."""
    units, has_leaf, is_leaf = np.zeros(256, "<u4"), 1 << 8, 1 << 31
    units[ord("a")], units[ord("a") ^ 1] = 1 << 10 | has_leaf | ord("a"), is_leaf
    return units.nbytes.to_bytes(4, "little") + units.tobytes() + b"b\0"


def _keeps_last(form: str) -> Any:
    """Whether that map leaves the last character of `form`, with each character but ASCII in it."""
    given = [form.format(chr(point)) for point in ASKED[128:]]
    made = tokenizers.normalizers.Precompiled(map_of_a()).normalize_str("\n".join(given))
    return np.array([a[-1] == b[-1] for a, b in zip(given, made.split("\n"), strict=True)])


@functools.cache
def grapheme_classes() -> Any:
    """Those of `regex`, but that `tokenizers` says what joins the character before it, or after."""
    text, classes = "".join(map(chr, ASKED)), np.zeros(len(ASKED), np.int32)
    breaks = {name: number for number, name in enumerate(GRAPHEME_BREAKS, 1)}
    for name, bits in ({f"GCB={name}": n for name, n in breaks.items()} | GRAPHEME_FLAGS).items():
        for match in regex.finditer(rf"\p{{{name}}}+", text):
            classes[slice(*match.span())] |= bits
    others = classes[128:]
    for names, joins in [
        (["Extend", "ZWJ", "SpacingMark"], ~_keeps_last("a{}")),
        (["Prepend"], _keeps_last("{}a\u0301")),
    ]:
        is_said_to = np.isin(others % GRAPHEME_FLAGS["ExtPict"], [breaks[name] for name in names])
        others[is_said_to & ~joins], others[joins & ~is_said_to] = 0, breaks[names[0]]
    return for_all(classes)
