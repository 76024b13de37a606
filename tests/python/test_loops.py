"""Python's `for` and `while`, whose counts depend on sizes or on data."""

import pytest
import torch
from exporting import assert_agrees, export, place_of, violation
from torch import nn, randn

CELL = nn.GRUCell(3, 3)


def recurrence(x):
    state, states = x.new_zeros(1, 3), []
    for step in range(x.shape[0]):
        state = CELL(x[step : step + 1], state)
        states.append(state)
    return torch.cat(states), state


def first_round_differs(x):
    total = None
    for index, row in enumerate(x):
        total = row if total is None else total * 0.5 + row * index
    return total


def first_round_broadcasts(x):
    state = torch.ones(1, 3)
    for row in x:
        state = (state * row + x).tanh()
    return state


def writes_rows(x):
    out = torch.zeros_like(x)
    for row in reversed(range(1, len(x))):
        out[row - 1] = out[row] + x[row]
    return out


def in_chunks(x):
    return torch.cat([part - part.mean(0) for part in x.split(4)])


def leaves_early(x):
    total = torch.zeros(3)
    for first, second in zip(x, x[1:], strict=False):
        if first.sum() < 0:
            continue
        total = total + second
        if total.abs().sum() > 6:
            break
    else:
        total = -total
    return total


def nested(x):
    total = 0
    for i in range(len(x)):
        for j in range(i + 1):
            total = total + x[i] * x[j] / len(x)
    return total


def until_small(x):
    count = 0
    while x.abs().max() > 0.01:
        x, count = x / 2, count + 1
    return x, count


def grows(x):
    while len(x) < 50:
        x = torch.cat([x, x[-1:] + 1])
    return x


def keeps_some_numbers(x):
    labels, last = [], -1
    for label in x.argmax(1).tolist():
        if label != last:
            labels.append(label)
        last = label
    return torch.tensor(labels), labels[-1]


def sums_and_ranges(x):
    return sum(row * index for index, row in enumerate(x)), x[list(range(0, len(x), 2))]


def of_pytorch(x):
    start = torch.tensor(0), x
    return torch.while_loop(lambda i, x: i < x.shape[0], lambda i, x: (i + 1, x.sin()), start)


LOOPS = [
    *(recurrence, first_round_differs, first_round_broadcasts, writes_rows, in_chunks),
    *(leaves_early, nested, until_small, grows, keeps_some_numbers, sums_and_ranges, of_pytorch),
]


@pytest.mark.parametrize("model", LOOPS)
def test_a_loop_takes_any_count(model):
    torch.manual_seed(0)
    package = export(model, randn(5, 3), dynamic="dim0=n:1..200", verify=False)
    for size in (1, 2, 3, 8, 61):
        assert_agrees(package, model, randn(size, 3))


def test_a_loop_that_cannot_be_rolled_says_why():
    def on_a_size(x):
        names = []
        for index in range(len(x)):
            names.append(str(index))
        return x * len(names)

    def on_data(x):
        while x.sum() > 1:
            x = x.double() / 2 if x.dtype == torch.float32 else x.float()
        return x.sum()

    report = violation(on_a_size, randn(20), dynamic="dim0")
    assert place_of(on_a_size, "for index") in report
    assert "to unroll a loop, since it makes a list of other things than tensors" in report
    report = violation(on_data, randn(3))
    assert place_of(on_data, "while") in report
    assert "different ranks" in report


def test_rows_that_must_be_a_real_tuple_take_a_branch_for_each_count():
    def model(x):
        rows = x.unbind()
        if not isinstance(rows, tuple):
            return x
        return torch.stack(rows[::-1] + (x.sum(0),), 1)

    package = export(model, randn(3, 2), dynamic="dim0=n:1..4", verify=False)
    for size in range(1, 5):
        assert_agrees(package, model, randn(size, 2))


def test_a_write_to_what_a_loop_carries_is_not_lost_to_its_first_value():
    def model(x):
        first = current = x + 1
        for _ in range(len(x)):
            current += 1
            current = current * 2
        return first, current

    package = export(model, randn(3), dynamic="dim0=n:1..4", verify=False)
    for size in range(1, 5):
        assert_agrees(package, model, randn(size))
