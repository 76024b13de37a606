"""Axes that were traced static and are made dynamic; and the ops that shapes lean on."""

import itertools

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import torchvision
from harness import (
    GUARD_FAILED,
    Case,
    Failure,
    Library,
    auto,
    check,
    compare_call,
    of_function,
    unsettled,
)


@pytest.mark.parametrize("name", ["resnet18", "mobilenet_v2"])
def test_traced_at_one_and_run_at_eight(name, tmp_path):
    torch.manual_seed(0)
    model = unsettled(torchvision.models.get_model(name))
    case = Case(model, [(torch.randn(batch, 3, 64, 64),) for batch in (1, 8)])
    check(case, case.trace(), tmp_path, flags=["--dynamic", "dim0=batch:1..64", "--trust-trace"])


FROZEN = {
    "mean": lambda x: x.sum(0) / x.shape[0],
    "view": lambda x: x.view(x.shape[0], -1).sum(1),
    "scale": lambda x: x / x.shape[0],
    "last": lambda x: x[x.shape[0] - 1],
    "half": lambda x: x[: x.shape[0] // 2],
    "whole": lambda x: x[: x.shape[0]] + 1,
    "arange": lambda x: x + torch.arange(x.shape[0])[:, None],
    "zeros": lambda x: (x, x.new_zeros(x.shape[0])),
    "size": lambda x: (x, x.shape[0]),
    "tensor": lambda x: x * torch.tensor(x.shape[0]),
    "numel": lambda x: x / x.numel(),
}


@pytest.mark.parametrize("name", FROZEN)
def test_a_frozen_size_is_refused(name, tmp_path):
    program = of_function(FROZEN[name], [(torch.randn(6, 4),)]).trace()
    with pytest.raises(Failure) as caught:
        Library(program, tmp_path, flags=["--dynamic", "dim0"])
    assert "holds only at that size" not in str(caught.value), "it has a line to show"
    assert caught.value.status == GUARD_FAILED


@pytest.mark.parametrize("shape", [(1,), (1, 4), (1, 4, 3)])
def test_a_frozen_batch_of_one_is_refused(shape, tmp_path):
    program = of_function(lambda x: x.view(x.shape[0], -1), [(torch.randn(shape),)]).trace()
    with pytest.raises(Failure, match="a shape with 1 in it"):
        Library(program, tmp_path, flags=["--dynamic", "dim0"])


MODES = [
    {"mode": "nearest"},
    {"mode": "nearest-exact"},
    {"mode": "bilinear"},
    {"mode": "bilinear", "align_corners": True},
]
SIZES = [{"scale_factor": f} for f in (1.7, 0.6, 2, 1.05, 2.05)] + [
    {"size": (23, 7)},
    {"size": (1, 14)},
]


@pytest.mark.parametrize(("mode", "size"), list(itertools.product(MODES, SIZES)), ids=str)
def test_resize(mode, size, tmp_path):
    torch.manual_seed(0)
    case = of_function(
        lambda x: F.interpolate(x, **mode, **size), [(torch.randn(1, 2, 41, 44),)], [auto(2, 3)]
    )
    compared = 0
    with Library(case.trace(), tmp_path) as library:
        for height, width in zip(range(2, 130, 3), itertools.cycle([7, 14, 46, 97]), strict=False):
            try:
                compare_call(library, case.model, (torch.randn(1, 2, height, width),), 1e-4)
                compared += 1
            except Failure as failure:
                assert failure.status == GUARD_FAILED
    assert compared >= 15


def test_random_distributions(tmp_path):
    def function(x):
        return torch.rand_like(x), torch.randn(x.shape), torch.randint(-2, 3, x.shape)

    count = 200_000
    with Library(of_function(function, [(torch.ones(count),)]).trace(), tmp_path) as library:
        uniform, normal, whole = library([np.ones(count, np.float32)])
    shares = np.linspace(0.01, 0.99, 25)
    below = torch.distributions.Normal(0, 1).cdf(torch.from_numpy(np.quantile(normal, shares)))
    assert uniform.min() >= 0 and uniform.max() < 1
    np.testing.assert_allclose([np.quantile(uniform, shares), below], [shares] * 2, atol=0.005)
    np.testing.assert_allclose(np.bincount(whole + 2) / count, [0.2] * 5, atol=0.005)
    assert abs(np.corrcoef(normal[1:], normal[:-1])[0, 1]) < 0.01
