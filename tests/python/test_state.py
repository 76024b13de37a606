"""What a model keeps in its attributes from one call to the next."""

import copy

import numpy as np
import pytest
import tgexport
import torch
from exporting import assert_agrees, export
from torch import nn, randn

SIZES = [3, 3, 5, 2, 2, 7, 3]


class Keeping(nn.Module):
    def __init__(self, step):
        super().__init__()
        self.step, self.kept, self.length, self.count, self.table = step, None, None, 0, {}
        self.mean, self.rows = torch.zeros(2), torch.ones(1, 2)

    def forward(self, x):
        return self.step(self, x)


def average(self, x):
    self.mean = 0.9 * self.mean + 0.1 * x.mean(0)
    return x - self.mean


def counter(self, x):
    self.count += len(x)
    return x * self.count


def history(self, x):
    self.kept = x.clone() if self.kept is None else torch.cat([self.kept, x])
    return self.kept.cumsum(0)


def first_one_broadcasts(self, x):
    y = x.sum(0) + torch.ones(4, 1) * self.rows
    self.rows = y * 0.5
    return y


def written_through_a_view(self, x):
    fresh, before = torch.ones(9), self.mean + 1
    fresh[: len(x)].mul_(2)
    self.mean[: len(x) % 3].add_(1)
    return fresh, before


def in_a_container(self, x):
    last = self.table.get("last", x[:1])
    self.table["last"] = x[-1:] * 1
    return x - last


def first_size_stays(self, x):
    if self.kept is None:
        self.kept = torch.ones(2) * len(x)
    return x + self.kept


def memo_with_data(self, x):
    if self.length != len(x):
        self.length, self.kept = len(x), x * 1
    return x + self.kept


def memo_by_half_the_size(self, x):
    if self.length != len(x) // 2:
        self.length, self.kept = len(x) // 2, torch.ones(2) * len(x)
    return x + self.kept


def memo_that_is_written(self, x):
    if self.length != len(x):
        self.length, self.kept = len(x), torch.zeros(len(x), 1)
    self.kept += 1
    return x + self.kept


def memo_and_a_first_call(self, x):
    x = x + (self.length is None)
    return memo_by_a_number(self, x)


def memo_by_a_number(self, x):
    if self.length != len(x):
        self.length, self.kept = len(x), torch.zeros(len(x), 2)
        self.kept[:, 0] = torch.arange(len(x)).sin()
    return x + self.kept


def memo_by_its_shape(self, x):
    for _ in range(2):
        if self.kept is None or self.kept.shape != x.shape:
            self.kept = torch.arange(len(x))[:, None] * torch.tensor([1.0, 2.0])
        x = x * self.kept
    return x


def memo_that_returns(self, x):
    def grid(length):
        if length == self.length:
            return self.kept
        self.length, self.kept = length, torch.arange(length)[:, None]
        return self.kept

    return x + grid(x.shape[0])


def memo_in_a_dict(self, x):
    key = x.shape[0], x.dtype
    if key not in self.table:
        self.table[key] = torch.ones(key[0], key[0]).tril()
    return self.table[key] @ x


def only_written(self, x):
    self.kept, self.count = x.sum(), self.count + 1
    return x + 1


def package_in_step_with(model):
    """It is verified, and then given calls of other sizes beside its model."""
    before = copy.deepcopy(vars(model.eval()))
    package = export(model, randn(3, 2), dynamic="dim0=n:1..9")
    assert repr(vars(model)) == repr(before)
    for size in SIZES:
        assert_agrees(package, model, randn(size, 2))
    return package


STATES = [
    average,
    counter,
    history,
    written_through_a_view,
    first_one_broadcasts,
    in_a_container,
    first_size_stays,
]
NO_MEMOS = [memo_with_data, memo_by_half_the_size, memo_that_is_written, memo_and_a_first_call]
MEMOS = [memo_by_a_number, memo_by_its_shape, memo_that_returns, memo_in_a_dict]


@pytest.mark.parametrize("step", STATES + NO_MEMOS)
def test_what_a_later_call_reads_is_state(step):
    package = package_in_step_with(Keeping(step))
    assert package.manifest["states"]
    package.reset()
    assert_agrees(package, Keeping(step), randn(4, 2))


@pytest.mark.parametrize("step", [*MEMOS, only_written])
def test_a_memo_or_what_no_call_reads_is_no_state(step):
    assert package_in_step_with(Keeping(step)).manifest["states"] == []


def data_under_a_size(self, x):
    return x + self.table.setdefault(x.shape[0], x * 1)


def count_under_a_size(self, x):
    self.table[len(x)] = self.table.get(len(x), 0) + 1
    return x * self.table[len(x)]


@pytest.mark.parametrize("step", [data_under_a_size, count_under_a_size])
def test_what_is_kept_under_a_size_must_be_a_memo(step):
    with pytest.raises(tgexport.UnsupportedError, match="that size alone does not") as caught:
        export(Keeping(step), randn(3, 2), dynamic="dim0", verify=False)
    assert f"in {step.__name__}" in str(caught.value)


def test_a_list_that_grows_with_each_call_is_refused():
    def step(self, x):
        self.table[len(self.table)] = x
        return sum(self.table.values())

    with pytest.raises(tgexport.UnsupportedError, match="torch.cat"):
        export(Keeping(step), randn(3, 2))


def test_a_class_and_a_closure_may_hold_state():
    total = torch.zeros(1)

    class Counting(nn.Module):
        calls = 0

        def forward(self, x):
            nonlocal total
            Counting.calls, total = Counting.calls + 1, total + x.sum()
            return x * Counting.calls + total

    package = export(Counting(), randn(3))
    assert (Counting.calls, total.item()) == (0, 0)
    for _ in range(3):
        assert_agrees(package, Counting(), randn(3))


def test_the_model_is_as_it_was_after_a_failure():
    def step(self, x):
        self.mean += 1
        self.count, self.new = 5, x
        return x.numpy() if len(x) > 1 else x

    model, code = Keeping(step), step.__code__
    with pytest.raises(tgexport.UnsupportedError):
        export(model, randn(3, 2), dynamic="dim0")
    assert (model.count, model.mean.tolist(), hasattr(model, "new")) == (0, [0, 0], False)
    assert step.__code__ is code


def test_a_write_to_one_of_two_kept_tensors_that_share_memory_is_refused():
    def step(self, x):
        if self.kept is None:
            self.kept = self.length = x.sum(0)
        self.kept += 1
        return self.length * 1

    with pytest.raises(tgexport.UnsupportedError, match="may share memory"):
        export(Keeping(step), randn(3, 2), verify=False)


def test_a_numpy_array_is_put_back_and_no_constant_if_it_is_written():
    def step(self, x):
        self.counts[0] += 1
        return x * float(self.counts[0])

    model = Keeping(step)
    model.counts = np.zeros(1)
    with pytest.raises(tgexport.UnsupportedError, match="more than 6 forms"):
        export(model, randn(3, 2), verify=False)
    assert model.counts[0] == 0
