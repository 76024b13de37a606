"""Random ops, by their distributions: the sequences are not PyTorch's."""

import numpy as np
import pytest
import torch
from harness import GUARD_FAILED, Failure, Library, arrays, of_function

COUNT = 20000
WEIGHTS = torch.tensor([0.0, 1, 2, 5])
DRAWS = {
    "rand": lambda x: torch.rand_like(x),
    "randn": lambda x: torch.randn(COUNT, dtype=torch.float64),
    "randint": lambda x: torch.randint(-3, 4, (COUNT,)),
    "uniform": lambda x: x.clone().uniform_(-2, 5),
    "normal": lambda x: x.clone().normal_(1, 3),
    "normal_of_tensors": lambda x: torch.normal(x * 10, x),
    "exponential": lambda x: x.clone().exponential_(4),
    "bernoulli": lambda x: torch.bernoulli(x),
    "bernoulli_in_place": lambda x: x.clone().bernoulli_(0.9),
    "randperm": lambda x: torch.randperm(COUNT),
    "multinomial": lambda x: torch.multinomial(WEIGHTS, COUNT, replacement=True),
    "multinomial_once": lambda x: torch.multinomial(WEIGHTS.expand(COUNT, 4), 2)[:, 1],
}


def distance(a, b):
    """Kolmogorov and Smirnov's."""
    points = np.concatenate([a, b])
    shares = [np.searchsorted(np.sort(sample), points, "right") / len(sample) for sample in (a, b)]
    return np.abs(shares[0] - shares[1]).max()


@pytest.mark.parametrize("decomposes", [False, True])
@pytest.mark.parametrize("name", DRAWS)
def test_distribution(name, decomposes, tmp_path):
    torch.manual_seed(0)
    x = torch.full((COUNT,), 0.3)
    program = of_function(DRAWS[name], [(x,)]).trace()
    with Library(program.run_decompositions() if decomposes else program, tmp_path) as library:
        (first,), (second,) = library(arrays(x)), library(arrays(x))
    want = DRAWS[name](x).numpy()
    assert (first.dtype, first.shape) == (want.dtype, want.shape)
    assert (
        distance(first, want) < 0.022
    )  # two samples of one distribution pass this 9,999 times in 10,000
    assert not np.array_equal(first, second)


@pytest.mark.parametrize("name", ["bernoulli", "normal_of_tensors"])
def test_impossible_parameters_are_refused(name, tmp_path):
    program = of_function(DRAWS[name], [(torch.ones(4),)]).trace()
    with Library(program, tmp_path) as library, pytest.raises(Failure) as caught:
        library(arrays(-torch.ones(4)))
    assert caught.value.status == GUARD_FAILED
