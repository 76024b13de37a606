"""Arithmetic on sizes, kinds of arguments, and other things that models do."""

import math
from collections import UserDict
from dataclasses import dataclass

import numpy as np
import pytest
import tgexport
import torch
import torch.nn.functional as F
from exporting import assert_agrees, export, place_of, violation
from torch import nn, randn
from torch.nn.utils import parametrize, rnn

GAINS = {2: 0.5, 7: 3.0}
ARITHMETIC = {
    "len": lambda x: x * len(x),
    "int": lambda x: x[: int(x.shape[0] * 0.7)],
    "round": lambda x: x * round(x.shape[0] / 2) + round(x.shape[0], -1),
    "abs": lambda x: x * abs(x.shape[0] - 9),
    "min": lambda x: x * min(1.0, 6 / x.shape[0]) + max(x.shape),
    "divmod": lambda x: x * divmod(x.shape[0], 3)[0] + divmod(-x.shape[0], 4)[1],
    "math": lambda x: x * math.ceil(len(x) / 3) / math.sqrt(len(x)) + math.log2(len(x)),
    "numpy": lambda x: x * np.sqrt(len(x)) + int(np.prod(x.shape)) + np.ceil(len(x) / 4),
    "bits": lambda x: F.pad(x, (0, (1 << (len(x) - 1).bit_length()) - len(x))),
    "tensor": lambda x: x[:, None] * torch.tensor([len(x), x.shape[0] / 2]),
    "key": lambda x: x * GAINS.get(len(x), 1.0) + (len(x) in GAINS),
    "text": lambda x: x * (f"rows {len(x)}" == "rows 7"),
    "kernel": lambda x: F.avg_pool1d(x[None], len(x) // 7 + 1),
    "chunks": lambda x: torch.cat([part - part.mean() for part in x.chunk(3)]),
    "padded": lambda x: rnn.pad_sequence([x, x[:3], x.new_ones(6)], padding_value=-1),
    "layout": lambda x: x[::2] * x[::2].is_contiguous() + x.expand(2, -1).T.stride(1),
}


@pytest.mark.parametrize("name", ARITHMETIC)
def test_a_size_is_followed(name):
    model = ARITHMETIC[name]
    package = export(model, randn(5), dynamic="dim0=n:1..40", verify=False)
    for size in (1, 2, 5, 7, 15, 25, 40):
        assert_agrees(package, model, randn(size))


PLAIN = {
    "hash": lambda x: x * (hash(len(x)) % 3),
    "digits": lambda x: x * len(str(len(x))),
    "array": lambda x: x + torch.from_numpy(np.linspace(0, 1, len(x))).float(),
    "list": lambda x: x + torch.tensor([1.0] * len(x)),
}


@pytest.mark.parametrize("name", PLAIN)
def test_a_size_that_python_must_have_is_guarded_with_its_line(name):
    model, place = PLAIN[name], place_of(PLAIN[name], name)
    assert place in violation(model, randn(5), dynamic="dim0")
    with pytest.raises(tgexport.GuardError):
        export(model, randn(5), dynamic="dim0=auto", verify=False)(randn(12))
    package = export(model, randn(9), dynamic="dim0=n:8..11", verify=False)  # a branch for each
    for size in range(8, 12):
        assert_agrees(package, model, randn(size))


def test_a_size_in_a_message_fixes_nothing(capsys):
    def model(x):
        print(f"{len(x)} rows", x.shape, "%d" % len(x))  # noqa: UP031
        return x + 1

    assert_agrees(export(model, randn(5), dynamic="dim0", verify=False), model, randn(77))


@dataclass
class Batch:
    values: torch.Tensor
    gain: float


def test_a_dataclass_a_mapping_and_a_default():
    def model(batch, extra, power=2):
        return batch.values**power * batch.gain + extra["shift"]

    def call(size):
        return Batch(randn(size), 3.0), UserDict(shift=randn(size))

    package = export(model, *call(3), dynamic="dim0=n")
    assert_agrees(package, model, *call(5))


def test_numbers_may_vary():
    def model(x, k, scale):
        return x.topk(k)[0] * scale if scale > 0 else x[:k]

    package = export(model, randn(9), 3, 0.5, dynamic=["k=k:1..9", "scale=auto"])
    for k, scale in ((1, 2.0), (9, -1.0)):
        assert_agrees(package, model, randn(9), k, scale)
    with pytest.raises(tgexport.GuardError):
        package(randn(9), 10, 1.0)


class Doubled(nn.Module):
    def forward(self, weight):
        return weight * 2


class Marked(torch.Tensor):
    pass


LAYER, LSTM = nn.Linear(3, 3), nn.LSTM(3, 2, batch_first=True)
PARAMETRIZED = parametrize.register_parametrization(nn.Linear(3, 3), "weight", Doubled())
MARKED = randn(3).as_subclass(Marked)


def autocast(x):
    with torch.autocast("cpu", torch.bfloat16):
        return LAYER(x).dtype == torch.bfloat16 and x + 1


def forces(x):
    with torch.enable_grad():
        x = x.detach().requires_grad_()
        return torch.autograd.grad(LAYER(x).tanh().square().sum(), x)[0]


def packed(x):
    lengths = torch.arange(len(x)) % 3 + 1
    rows = rnn.pack_padded_sequence(x[:, :, None].expand(-1, 3, 3), lengths, True, False)
    return rnn.pad_packed_sequence(LSTM(rows)[0], True, total_length=3)[0]


IDIOMS = {
    "data": lambda x: x.data + LAYER.bias.data,
    "autocast": autocast,
    "vmap": lambda x: torch.vmap(lambda row: row @ row + row)(x),
    "parametrized": lambda x: PARAMETRIZED(x),
    "subclass": lambda x: x * isinstance(x * MARKED, Marked) + MARKED,
    "gradient": forces,
    "packed": packed,
}


@pytest.mark.parametrize("name", IDIOMS)
def test_an_idiom(name):
    package = export(IDIOMS[name], randn(4, 3), dynamic="dim0=n:1..9")
    for size in (1, 7):
        assert_agrees(package, IDIOMS[name], randn(size, 3))


def test_whether_a_reshape_shares_memory_depends_on_the_sizes():
    def model(x):
        y = (x + 1).T
        y.reshape(-1).mul_(2)
        return y

    package = export(model, randn(3, 2), dynamic="dim0=n:1..9", verify=False)
    for size in (1, 3):
        assert_agrees(package, model, randn(size, 2))


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.RNN])
def test_each_packed_sequence_ends_at_its_own_length(kind):
    extra = {"proj_size": 2} if kind is nn.LSTM else {}
    layers = kind(3, 4, num_layers=2, bidirectional=True, **extra)

    def model(x, lengths):
        rows, last = layers(rnn.pack_padded_sequence(x, lengths, enforce_sorted=False))
        return rnn.pad_packed_sequence(rows, padding_value=-1), last

    dynamic = ["x.dim0=steps", "x.dim1=batch", "lengths.dim0=batch"]
    package = export(model, randn(5, 3, 3), torch.tensor([2, 5, 3]), dynamic=dynamic, verify=False)
    for lengths in ([1], [4, 1, 9, 4]):
        assert_agrees(package, model, randn(11, len(lengths), 3), torch.tensor(lengths))
    with pytest.raises(tgexport.GuardError, match="length"):
        package(randn(5, 2, 3), torch.tensor([3, 0]))


@torch.library.custom_op("idioms::halves", mutates_args=())
def halves(x: torch.Tensor) -> torch.Tensor:
    return x[: len(x) // 2] * 2 if x.sum() > 0 else x.clone()


@torch.library.custom_op("idioms::in_numpy", mutates_args=())
def in_numpy(x: torch.Tensor) -> torch.Tensor:
    return torch.from_numpy(np.cbrt(x.numpy()))


def test_a_custom_op_is_traced_through_if_its_python_can_be():
    package = export(lambda x: halves(x) + 1, randn(4), dynamic="dim0")
    assert package.manifest["custom_ops"] == []
    for x in (torch.ones(7), -torch.ones(3)):
        assert_agrees(package, lambda x: halves(x) + 1, x)
    with pytest.raises(tgexport.UnsupportedError, match="define idioms_in_numpy in C"):
        export(lambda x: in_numpy(x), randn(4))
