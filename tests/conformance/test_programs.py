"""Seeded random programs, which find what goes wrong between ops: layouts, fusion and aliasing.

TG_SEEDS sets how many there are.
"""

import os
import random

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from harness import GUARD_FAILED, Failure, Library, auto, compare_call, of_function


def weights(pick, *shape):
    return torch.from_numpy(np.random.default_rng(pick.randrange(99)).normal(0, 0.5, shape)).float()


def axis(pick, x):
    return pick.randrange(x.ndim)


def shuffled(pick, x):
    return x.permute(pick.sample(range(x.ndim), x.ndim))


def convolved(pick, x, _):
    channels, size = int(x.shape[1]), pick.choice([1, 3])
    groups = pick.choice([1, channels])
    w = weights(pick, channels, channels // groups, *[size] * (x.ndim - 2))
    convolve = [F.conv1d, F.conv2d, F.conv3d][x.ndim - 3]
    return convolve(x, w, weights(pick, channels), pick.choice([1, 2]), size // 2, 1, groups)


def projected(pick, x, _):
    depth = int(x.shape[-1])
    return F.linear(x, weights(pick, pick.choice([depth, 1, 17]), depth))


def per_axis(pick, x):
    along = axis(pick, x)
    return weights(pick, int(x.shape[along]), *[1] * (x.ndim - 1 - along))


STEPS = [
    lambda pick, x, y: shuffled(pick, x),
    lambda pick, x, y: x.transpose(axis(pick, x), -1).contiguous(),
    lambda pick, x, y: x.flatten(axis(pick, x)),
    lambda pick, x, y: x.reshape(-1, x.shape[0]),
    lambda pick, x, y: x.unsqueeze(axis(pick, x)),
    lambda pick, x, y: x.expand(2, *x.shape),
    lambda pick, x, y: x[..., pick.choice([0, 1]) :: pick.choice([1, 2])],
    lambda pick, x, y: x.select(axis(pick, x), -1),
    lambda pick, x, y: x.flip(axis(pick, x)),
    lambda pick, x, y: x.roll(1, axis(pick, x)),
    lambda pick, x, y: F.pad(x, (1, 2), value=0.5),
    lambda pick, x, y: torch.cat([x, y], axis(pick, x)),
    lambda pick, x, y: x.index_select(axis(pick, x), torch.tensor([0, 0, 0])),
    lambda pick, x, y: x + y,
    lambda pick, x, y: x * y.tanh(),
    lambda pick, x, y: x - x.mean(axis(pick, x), keepdim=True),
    lambda pick, x, y: x * per_axis(pick, x),
    lambda pick, x, y: x + per_axis(pick, x),
    lambda pick, x, y: x / 2 + x.shape[0] / 4,
    lambda pick, x, y: pick.choice([F.relu, F.gelu, F.silu, torch.sin, torch.abs])(x),
    lambda pick, x, y: x.double().maximum(y).float(),
    lambda pick, x, y: x.sum(pick.sample(range(x.ndim), 2)) / 4,
    lambda pick, x, y: x.amax(axis(pick, x)),
    lambda pick, x, y: x.cumsum(axis(pick, x)) / 2,
    lambda pick, x, y: x.softmax(axis(pick, x)),
    lambda pick, x, y: x @ y.mT / 4,
    lambda pick, x, y: F.scaled_dot_product_attention(x.tanh(), y.tanh(), y),
    lambda pick, x, y: F.max_pool2d(x, 3, 2, 1),
    lambda pick, x, y: x.relu_(),
    lambda pick, x, y: x.add_(y.clone()),
    lambda pick, x, y: x[..., :1].mul_(-2),
    *[convolved, projected] * 3,
]


def run(steps, inputs):
    """Each step mostly goes on from the last value. The result is a few of the values."""
    values = list(inputs)
    for seed in steps:
        pick = random.Random(seed)
        x = values[-1] if pick.random() < 0.7 else pick.choice(values)
        y = pick.choice([v for v in values if v.ndim == x.ndim])
        values.append(pick.choice(STEPS)(pick, x, y))
    return values[-1], values[len(values) // 2], values[-3]


def inputs_of(batch):
    return torch.randn(batch, 5, 4, 6), torch.randn(batch, 5, 4, 6)


def draw_steps(seed):
    pick, steps = random.Random(seed), []
    while len(steps) < 14:
        steps.append(pick.randrange(1 << 30))
        try:
            last = run(steps, inputs_of(3))[0]
            is_sound = 0 < last.numel() < 20000 and 0 < last.ndim < 7
        except (RuntimeError, ValueError, IndexError):
            is_sound = False
        if not is_sound:
            steps.pop()
    return steps


@pytest.mark.parametrize("seed", range(int(os.environ.get("TG_SEEDS", 40))))
def test_program(seed, tmp_path):
    torch.manual_seed(seed)
    steps = draw_steps(seed)
    case = of_function(lambda *inputs: run(steps, inputs), [inputs_of(3)], [auto(0)] * 2)
    with Library(case.trace(), tmp_path, "cc" if seed % 4 == 0 else "tcc") as library:
        compare_call(library, case.model, inputs_of(3), case.tolerance)
        for batch in (2, 7):
            try:
                compare_call(library, case.model, inputs_of(batch), case.tolerance)
            except Failure as failure:  # a step may have fixed the batch
                assert failure.status == GUARD_FAILED
