"""Results that PyTorch gets right, and that another order of arithmetic would spoil."""

import pytest
import torch
import torch.nn.functional as F
from harness import Library, arrays, of_function
from torch import nn, rand, randn

torch.manual_seed(0)
POSITIVE = rand(32, 32, 3, 3)
GAINS = torch.tensor([1, float("inf"), -float("inf"), 1e38])


def compare(function, *inputs, folder, atol=0.0):
    """Element by element, since the largest result would hide the rest."""
    case = of_function(function, [inputs])
    with Library(case.trace(), folder) as library, torch.no_grad():
        (ours,) = library(arrays(inputs))
        torch.testing.assert_close(torch.from_numpy(ours), function(*inputs), rtol=1e-4, atol=atol)


def with_a_hole(x, value=0.0):
    x[..., 6:19, 9:23] *= value
    return x


def conv(x, w):
    return F.conv2d(x, w, padding=1)


@pytest.mark.parametrize(
    ("function", "depth"),
    [
        (lambda x: conv(x, POSITIVE), 0),
        (lambda x: conv(x, POSITIVE) > 1e-9, 1e-20),
        (lambda x: conv(x, POSITIVE).log(), 1e-20),
        (lambda x: conv(x * x, POSITIVE).sqrt(), 1e-9),
        (lambda x: conv(x, POSITIVE) / F.avg_pool2d(x, 3, 1, 1), 1e-20),
    ],
)
def test_a_hole_stays_empty(function, depth, tmp_path):
    compare(function, with_a_hole(rand(1, 32, 32, 32) + 1, depth), folder=tmp_path)


def test_a_long_sum(tmp_path):
    compare(torch.dot, rand(4_000_000), rand(4_000_000), folder=tmp_path)


def test_small_terms_beside_a_large_bias(tmp_path):
    layer = nn.Linear(40_000, 16)
    nn.init.uniform_(layer.weight, 2e-5, 5e-5)
    nn.init.constant_(layer.bias, 2000)
    compare(layer, rand(7, 40_000), folder=tmp_path)


def test_a_vast_gain_is_not_folded(tmp_path):
    w = randn(4, 16) * 9
    compare(lambda x: (F.linear(x, w) * GAINS).tanh(), randn(5, 16), folder=tmp_path, atol=1e-5)


@pytest.mark.parametrize("make", [lambda: 1e22 * randn(3, 99), lambda: torch.full((3, 333), 0.3)])
def test_a_deviation(make, tmp_path):
    compare(lambda x: x.std(1), make(), folder=tmp_path)
