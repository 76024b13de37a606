"""The source keeps the order that docs/architecture.md gives it."""

import re
from collections import Counter
from pathlib import Path

from caller import ROOT

# Each may include itself and those before it.
ORDER = [
    "tables",
    "support",
    "symshape",
    "export/graph",
    "export/trace",
    "export/ops",
    "export/derive",
    "export/verify",
    "export/import",
    "runtime",
    "codegen/lower",
    "codegen/emit",
    "codegen/passes",
    "codegen/quantise",
    "aot/toolchain",
    "aot/commands",
]
FOLDERS = ["tables", "support", "symshape", "export", "runtime", "codegen", "aot"]
SOURCES = [path.relative_to(ROOT) for name in FOLDERS for path in (ROOT / name).rglob("*.[ch]")]


def rank_in(order, path):
    return next((i for i, folder in enumerate(order) if path.is_relative_to(folder)), None)


def includes():
    for source in SOURCES:
        for name in re.findall(r'^#include "(\w+/.+)"', (ROOT / source).read_text(), re.M):
            yield source, Path(name)


def test_includes_point_one_way():
    backwards = [
        (source, header)
        for source, header in includes()
        for order in (FOLDERS, ORDER)
        if None not in (ranks := [rank_in(order, source), rank_in(order, header)])
        and ranks[0] < ranks[1]
    ]
    assert not backwards


def test_the_runtime_stands_alone():
    used = {header.parts[0] for source, header in includes() if source.parts[0] == "runtime"}
    assert used == {"runtime", "tables"}


def test_no_folder_but_that_of_the_ops_is_crowded():
    counts = Counter(source.parent for source in SOURCES if source.suffix == ".c")
    assert {folder for folder, count in counts.items() if count > 16} == {Path("export/ops")}
