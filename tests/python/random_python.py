"""Random models in ordinary Python: branches, loops, arithmetic on sizes, writes and attributes.

All values are small whole numbers, so that no rounding can tip a branch.
"""

import random

HEAD = """\
import math

import torch
import torch.nn.functional as F

TABLE = {2: 3, 3: 1, 7: 2}


def fitted(t, rows):
    if len(t) == rows:
        return t
    if len(t) > rows:
        return t[:rows]
    return F.pad(t, (0, 0, 0, rows - len(t)))


def sign(k):
    return (k > 0) - (k < 0)


class Model(torch.nn.Module):
    calls = 0

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.arange(9.0).view(3, 3) % 4 - 1)
        self.register_buffer("total", torch.zeros(3))
        self.kept, self.longest, self.is_first, self.memo, self.grid = None, 0, True, {}, None
        self.key = self.held = None

    def forward(self, x, y):
        a, b, c = x + 1, y * 2, x[:1] - 1
        i, j = len(x), y.shape[0]
"""
TENSORS, NUMBERS = "abc", "ij"


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.loop_depth = self.count = 0

    def pick(self, *forms):
        """Fills in one of the forms."""
        return self.random.choice(forms).format_map(self)

    def __getitem__(self, field):
        choose = self.random.choice
        return {
            "t": lambda: choose(TENSORS),
            "i": lambda: choose(NUMBERS),
            "k": lambda: self.random.randint(1, 6),
            "n": self.number,
            "size": lambda: f"(abs({self.number()}) % {self.random.randint(2, 9)} + 1)",
            "if": self.condition,
            "value": self.tensor,
        }[field]()

    def number(self):
        if self.random.random() < 0.5:
            return self.pick("{i}", "{k}", "len({t})", "{t}.shape[0]", "{t}.size(0)", "x.numel()")
        return self.pick(
            *("({n} + {n})", "({i} - {n})", "({i} * {k} % 11)", "({n} // {k})", "({n} % {k})"),
            *("min({n}, {n})", "max({i}, {k})", "abs({i} - {k})", "divmod({n}, {k})[1]"),
            *("math.ceil({n} / {k})", "math.floor({i} * 0.7)", "round({n} / 2)", "int({i} / -2.5)"),
            *("int(math.sqrt(abs({n})))", "int({t}.sum())", "int(({t} > {k}).sum().item())"),
            *("TABLE.get({i}, 0)", "sign({i} - {k})", "({k} if {if} else {i})", "({i} & {k})"),
        )

    def condition(self):
        return self.pick(
            *("{i} > {k}", "len({t}) == {k}", "{n} % 2", "{i} <= {i}", "len({t}) != len({t})"),
            *("{t}.sum() > {k}", "({t} == {k}).any()", "{t}.shape == {t}.shape", "{i} in (1, 4)"),
            *("len({t}) > {k} and {t}.sum() < 9", "not {i} or {i} > {k}", "{t}.is_contiguous()"),
            *("isinstance({i}, int) and {i} < {k}", "f'n{{{i}}}' == 'n3'"),
        )

    def tensor(self):
        return self.pick(
            *("{t}", "{t} + {n}", "{t} * {k} % 7", "{t} @ self.weight % 5", "{t}.flip(0)"),
            *("{t}[: {size}]", "{t}[-{size} :]", "{t}[::2]", "{t} + {t}.sum(0) % 3", "{t}.clone()"),
            *("torch.cat([{t}, {t}])[:20]", "fitted({t}, {size})", "a + fitted({t}, len(a))"),
            *("torch.ones({size}, 3)", "{t} + torch.tensor([{n}, {k}, {i}])", "{t}.contiguous()"),
            *("{t}.T.contiguous().T", "{t}.reshape(-1).view(-1, 3)", "torch.zeros(2, 3)"),
            *("torch.stack([row * {k} % 5 for row in {t}])", "{t} + self.total % 3"),
            *("torch.cat([part.flip(0) for part in {t}.split({k})])",),
        )

    def simple(self):
        return self.pick(
            *["{t} = {value}"] * 6,
            *["{i} = {n} % 23"] * 3,
            *("{t} += {k}", "{t}[0] = {n}", "{t}[: {size}, 1] *= -1", "a, b = b, a"),
        ).splitlines()

    def attribute(self):
        return self.pick(
            "self.calls += 1\n{i} = self.calls",
            "self.longest = max(self.longest, len({t}))\n{i} = self.longest",
            "self.total += {t}.sum(0) % 3",
            "self.total = self.total + {n} % 3",
            "if self.kept is not None:\n    {t} = self.kept + 1\nself.kept = {t} * 1",
            "self.kept = a * 1 if self.kept is None else torch.cat([self.kept, a])[-9:]\n"
            "b = +self.kept",
            "if self.is_first:\n    {t} = {t} + 3\nself.is_first = False",
            "self.unread = {t}",
            "if self.held is not None:\n    {t} = self.held\nself.held = {t}",
            "self.total[: {size}] += 1",
            "if self.key != {i}:\n    self.key, self.table = {i}, torch.full([3], {n})\n"
            "{t} = {t} + self.table",
            "if len(x) not in self.memo:\n    self.memo[len(x)] = torch.arange(len(x))[:, None]\n"
            "{t} = x + self.memo[len(x)]",
            "if self.grid is None or len(self.grid) != len(y):\n"
            "    self.grid = torch.arange(len(y))[:, None] * 2\n{t} = y + self.grid",
        ).splitlines()

    def branch(self, depth):
        lines = [self.pick("if {if}:"), *self.block(depth)]
        exits = ["return a, b, {i}", "raise ValueError('no')"]
        if self.random.random() < 0.25:
            lines.append("    " + self.pick(*exits, *["break", "continue"] * 2 * self.loop_depth))
        if self.random.random() < 0.2:
            lines += [self.pick("elif {if}:"), *self.block(depth)]
        return lines + (["else:", *self.block(depth)] if self.random.random() < 0.5 else [])

    def loop(self, depth):
        self.count += 1
        head, first, *last = (
            self.pick(
                "for k@ in range({size}):|{t} = {t} + k@",
                "for k@ in range(1, len({t}), {k}):|{i} = k@",
                "for k@ in range(3):|pass",
                "for row@ in {t}.clone():|{t} = ({t} + row@) % 5",
                "for k@, row@ in enumerate({t} + 0):|{t} = ({t} + k@ * row@) % 5",
                "k@ = {size}\nwhile k@ > 1:|k@ //= 2",
                "t@ = {t}.abs().sum()\nwhile t@ > 3:|t@ = t@ // 3",
                "l@ = []\nfor k@ in range(len(x)):|l@.append(x[k@] + {i})|{t} = torch.stack(l@)",
                "l@ = [1]\nfor k@ in range(len(y)):|if {if}: l@.append({n})|{i} = sum(l@) % 9",
                "s@ = 0\nfor row@ in y:|s@ = s@ + row@|{t} = {t} + s@ % 3",
            )
            .replace("@", str(self.count))
            .split("|")
        )
        self.loop_depth += 1
        body = self.block(depth) if self.random.random() < 0.7 else []
        self.loop_depth -= 1
        return [*head.splitlines(), "    " + first, *body, *last]

    def statement(self, depth):
        kinds = [self.simple] * 5 + [self.attribute]
        if depth < 2:
            kinds += [lambda: self.branch(depth + 1)] * 3 + [lambda: self.loop(depth + 1)]
        return self.random.choice(kinds)()

    def block(self, depth, most=2):
        count = self.random.randint(1, most)
        return ["    " + line for _ in range(count) for line in self.statement(depth)]


def source_of(seed):
    writer = Writer(seed)
    lines = [*writer.block(0, 6), "    return a, c + b.sum(), i + j"]
    return HEAD + "".join(f"    {line}\n" for line in lines)
