"""Fused loops: runs of cheap ops, and several results."""

import random
import re

import pytest
import torch
from caller import tgexport
from harness import auto, check, of_function

SPECIAL = torch.tensor([0, 1, -1, 0.5, float("inf"), float("-inf"), float("nan")])
COMPARISONS = [torch.eq, torch.ne, torch.lt, torch.le, torch.gt, torch.ge]

# Each is rounded once, so a chain of them has PyTorch's very bits.
OPS = [
    lambda a, b, c, d: a + b,
    lambda a, b, c, d: a - b,
    lambda a, b, c, d: a * b,
    lambda a, b, c, d: a * a,
    lambda a, b, c, d: a / (b.abs() + 1),
    lambda a, b, c, d: (2 - a) * 0.25,
    lambda a, b, c, d: -a,
    lambda a, b, c, d: torch.minimum(a, b),
    lambda a, b, c, d: torch.maximum(a, b),
    lambda a, b, c, d: a.clamp(-0.5, 2),
    lambda a, b, c, d: a.clamp(max=1),
    lambda a, b, c, d: a.floor(),
    lambda a, b, c, d: a.nan_to_num(),
    lambda a, b, c, d: a.nan_to_num(3, 4, 5),
    *[lambda a, b, c, d, f=f: torch.where(f(a, b), c, d) for f in COMPARISONS],
    *[lambda a, b, c, d, f=f: torch.where(f(a, 0.5), c, 7) for f in COMPARISONS],
    *[lambda a, b, c, d, f=f: torch.where(f(a, 1), -2, d) for f in COMPARISONS],
]


def chain_for(seed):
    """Ops on earlier values, mostly the last ones, of which a few are returned."""

    def chain(x, y, row):
        pick, values = random.Random(seed), [x, y.T, row.expand_as(x)]
        for _ in range(24):
            operands = [
                pick.choice(values[-2:] if pick.random() < 0.6 else values) for _ in range(4)
            ]
            values.append(pick.choice(OPS)(*operands))
        return [values[-1], *pick.sample(values[3:-1], 4)]

    return chain


@pytest.mark.parametrize("seed", range(24))
def test_a_chain_of_cheap_ops(seed, tmp_path):
    torch.manual_seed(seed)
    dtype = torch.float32 if seed % 3 else torch.float64

    def values(*shape):
        special = SPECIAL[torch.randint(len(SPECIAL), shape)]
        return torch.where(torch.rand(shape) < 0.2, special, torch.randn(shape)).to(dtype)

    calls = [(values(n, m), values(m, n), values(m)) for n, m in [(5, 7), (2, 3), (70, 613)]]
    case = of_function(chain_for(seed), calls, [auto(0, 1), auto(0, 1), auto(0)], tolerance=0)
    check(case, case.trace(), tmp_path, "tcc" if seed % 4 else "cc")


def test_one_loop_writes_several_results(tmp_path):
    def function(x, y):
        total = x + y
        is_high = total > 1
        return torch.where(is_high, total.exp(), x), total, is_high

    calls = [(torch.randn(size), torch.randn(size)) for size in (9, 2, 70_001)]
    case = of_function(function, calls, [auto(0)] * 2, tolerance=1e-6)
    check(case, case.trace(), tmp_path)
    tgexport(tmp_path / "model.pt2", "-o", tmp_path / "model.tgx", "--backend", "tcc")
    source = tgexport("inspect", tmp_path / "model.tgx", "--source")
    assert len(re.findall(r"kernels->loop\(", source)) == 1


def test_a_result_is_computed_before_its_operand_is_overwritten(tmp_path):
    def function(x):
        base = x.cumsum(0)
        early = base + 1
        base[1] = 9
        return early * 2 + base, early

    case = of_function(function, [(torch.randn(5, 3),)])
    check(case, case.trace(), tmp_path)
