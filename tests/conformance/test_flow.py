"""Seeded random programs of masks, slices by a value, branches and loops, each written both as .tg
and as Python. They find what goes wrong between regions, stages and the memory plan.

TG_SEEDS sets how many there are.
"""

import os
import random
import re

import pytest
import torch
from harness import GUARD_FAILED, Failure, Library, arrays, assert_same

# Each makes the matrix {r} of three columns from the matrices {x} and {y}. Values stay whole, so
# that no rounding decides a branch.
STEPS = [
    ["{r} = neg({x})"],
    ["{r} = flip({x}, [0])"],
    ["{a} = t({x})", "{b} = flip({a}, [0])", "{c} = reshape({b}, [-1, 3])", "{r} = add({c}, 1)"],
    ["{a} = sum({y}, [0])", "{b} = add({x}, {a})", "{r} = fmod({b}, 7)"],
    ["{a} = mm({x}, w)", "{b} = add({a}, {x})", "{r} = clamp({b}, -9, 9)"],
    ["{r} = cat([{x}, {y}])"],
    ["{a} = select({x}, 1, 0)", "{b} = gt({a}, 0)", "{r} = index({x}, [{b}])"],
    [
        "{a} = select({x}, 1, 1)",
        "{b} = abs({a})",
        "{c} = to({b}, int64)",
        "{d} = clamp({c}, 0, 2)",
        "{r} = repeat_interleave({x}, {d}, 0)",
    ],
    ["{r}, _, _ = unique_dim({x}, 0)"],
    ["{r}, _ = sort({x}, 0)"],
    [
        "{a} = sum({y})",
        "{b} = to({a}, int64)",
        "{c} = item({b})",
        "{r} = slice({x}, 0, {c} % 7 - 3)",
    ],
    ["{a} = sum({y})", "{b} = to({a}, int64)", "{c} = item({b})", "{r} = full([{c} % 5, 3], 2.0)"],
    ["{a} = sum({y})", "{b} = item({a})", "{c} = mul({x}, {b})", "{r} = fmod({c}, 5)"],
    ["{r} = narrow({x}, 0, 0, {x}.shape[0] // 2)"],
    ["{r} = clone({x})", "{a} = slice({r}, 0, 1)", "{b} = neg_({a})"],
    ["{a} = select({x}, 0, 2)", "{r} = add({y}, {a})"],  # refuses fewer than three rows
]


class Program:
    def __init__(self, seed):
        self.pick, self.count, self.text, self.python = random.Random(seed), 0, [], []

    def name(self):
        self.count += 1
        return f"v{self.count}"

    def add(self, depth, text, python=None):
        python = python or re.sub(r"(\w+)\(", r"aten.\1(", text, count=1)
        self.text.append(text)
        self.python.append("    " * depth + python)

    def step(self, depth, values):
        names = {key: self.name() for key in "abcdr"}
        x = values[-1] if self.pick.random() < 0.6 else self.pick.choice(values)
        for line in self.pick.choice(STEPS):
            self.add(depth, line.format(x=x, y=self.pick.choice(values), **names))
        return [names["r"]]

    def branch(self, depth, values):
        total, test, *results = (self.name() for _ in range(4))
        self.add(depth, f"{total} = sum({self.pick.choice(values)})")
        self.add(depth, f"{test} = gt({total}, 0)")
        test = self.pick.choice([test, f"{self.pick.choice(values)}.shape[0] > 3"])
        for opening in f"if {test}", "else":
            self.add(depth, opening, f"{opening}:")
            inner = self.block(depth + 1, values, self.pick.randrange(3))
            given = f"{inner[-1]}, {self.pick.choice(inner)}"
            self.add(depth + 1, f"yield {given}", f"{', '.join(results)} = {given}")
        self.add(depth, f"{', '.join(results)} = end if", "pass")
        return results

    def loop(self, depth, values):
        i, a, b, other, total, changed, kept, *results = (self.name() for _ in range(9))
        start = self.pick.choice(values)
        self.add(depth, f"{other} = abs({start})")
        self.add(
            depth,
            f"{i}, {a}, {b} = loop(0, {start}, {other})",
            f"{i}, {a}, {b} = 0, {start}, {other}",
        )
        test = f"while {i} < {self.pick.choice(values)}.shape[0] % 4"
        self.add(depth, test, f"{test}:")
        inner = self.block(depth + 1, [*values, b, a], self.pick.randrange(1, 3))
        self.add(depth + 1, f"{total} = sum({inner[-1]}, [0])")
        self.add(depth + 1, f"{changed} = add({a}, {total}, alpha={i})")
        self.add(depth + 1, f"{kept} = fmod({changed}, 9)")
        given = f"{i} + 1, " + self.pick.choice(
            [f"{kept}, {b}", f"{b}, {kept}", f"{kept}, {a}", f"{b}, {a}"]
        )
        self.add(depth + 1, f"yield {given}", f"{i}, {a}, {b} = {given}")
        self.add(depth, f"_, {', '.join(results)} = end loop", f"{', '.join(results)} = {a}, {b}")
        return results

    def block(self, depth, values, length):
        values = list(values)
        for _ in range(length):
            kinds = [self.step] * 3 + [self.branch, self.loop] * (depth < 3)
            values += self.pick.choice(kinds)(depth, values)
        return values


@pytest.mark.parametrize("seed", range(int(os.environ.get("TG_SEEDS", 60))))
def test_program(seed, tmp_path):
    torch.manual_seed(seed)
    program = Program(seed)
    values = program.block(0, ["x", "y"], 8)
    outputs = [values[-1], values[-2], program.pick.choice(values)]
    head = [
        "dim n = 16",
        "dim m = 24",
        *(f"input {v}: float32[{s}, 3]" for v, s in zip("xyw", "nm3", strict=True)),
    ]
    text = "\n".join(
        [*head, *program.text, *(f"output {v} as '{i}'" for i, v in enumerate(outputs))]
    )
    print(text)
    try:
        library = Library(text, tmp_path, "cc" if seed % 8 == 0 else "tcc")
    except Failure as failure:
        assert "select.int" in str(failure) and "other checks do not allow it" in str(failure)
        pytest.skip("it selects a row that can never be there")
    with library:
        for n, m in [(16, 24), (5, 3), (0, 4), (1, 1), (40, 9), (3, 0), (7, 7)]:
            inputs = [torch.randint(-4, 5, (rows, 3)).float() for rows in (n, m, 3)]
            scope = dict(zip("xyw", inputs, strict=True), aten=torch.ops.aten, int64=torch.int64)
            try:
                exec("\n".join(program.python), scope)
            except IndexError:
                with pytest.raises(Failure) as caught:
                    library(arrays(inputs))
                assert caught.value.status == GUARD_FAILED
            else:
                assert_same(library(arrays(inputs)), arrays([scope[v] for v in outputs]), 0)
