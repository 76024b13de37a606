"""Python's `if`, on sizes and on data."""

import math
import subprocess
import sys

import numpy as np
import pytest
import tgexport
import torch
from caller import TOOL
from exporting import assert_agrees, export, place_of, violation
from torch import nn, randn


def test_each_side_of_a_branch_on_a_size_is_kept_listed_and_verified():
    def model(x):
        if x.shape[0] == 37:
            return x * 2
        return x[:1] if len(x) > 4 else -x

    package = export(model, randn(8), dynamic="dim0=n:1..64")
    for size in (1, 4, 5, 37, 64):
        assert_agrees(package, model, randn(size))
    branches = package.manifest["branches"]
    assert place_of(model, "== 37") in branches[0]["origin"]
    assert place_of(model, "> 4") in branches[1]["origin"]
    assert branches[0]["true_at"] == {"n": 37}
    assert [37] in [call["shapes"]["x"] for call in package.manifest["verification"]["calls"]]


def test_a_side_that_no_declared_size_reaches_is_not_traced():
    def model(x):
        return torch.from_numpy(x.numpy()) if len(x) > 64 else x + 1

    package = export(model, randn(8), dynamic="dim0=n:1..64")
    assert package.manifest["branches"] == []


@pytest.mark.parametrize("traced", [1, 4])
def test_a_size_of_one_is_like_any_other(traced):
    def model(x):
        return x * 2 if x.shape[0] == 1 else x + 1

    package = export(model, randn(traced), dynamic="dim0", verify=False)
    for size in (0, 1, 2):
        assert_agrees(package, model, randn(size))


def test_a_side_has_sizes_of_its_own():
    def model(x):
        return x + torch.arange(5.0) if len(x) == 1 else x

    package = export(model, randn(3), dynamic="dim0")
    for size in (1, 3):
        assert_agrees(package, model, randn(size))


def test_each_side_of_a_branch_on_data_is_kept():
    def model(x):
        y = x.clone()
        if x.sum() > 0:
            y[0] = 7
        elif x.min() < -5:
            return x[:1]
        return y

    package = export(model, randn(3), dynamic="dim0=n:1..9")
    for value in (1.0, -1.0, -9.0):
        assert_agrees(package, model, torch.full([4], value))
    assert all(branch["is_on_data"] for branch in package.manifest["branches"])


def test_the_weights_of_both_sides_are_stored_once(tmp_path):
    layer = nn.Linear(512, 512)

    def model(x):
        return layer(x).relu() if len(x) > 4 else layer(x * 2)

    export(model, randn(3, 512), dynamic="dim0", output=tmp_path / "two.so")
    export(layer, randn(3, 512), dynamic="dim0", output=tmp_path / "one.so")
    sizes = [(tmp_path / name).stat().st_size for name in ("one.so", "two.so")]
    assert sizes[1] - sizes[0] < layer.weight.nbytes / 4


def test_a_side_that_only_raises_is_a_guard_with_the_models_message():
    def model(x):
        if len(x) % 2:
            raise ValueError("the rows come in pairs")
        if x.min() < -9:
            raise RuntimeError("too dark")
        return x + 1

    package = export(model, randn(4), dynamic="dim0")
    assert package.manifest["branches"] == []
    with pytest.raises(tgexport.GuardError, match="ValueError: the rows come in pairs"):
        package(randn(3))
    with pytest.raises(tgexport.GuardError, match="too dark"):
        package(torch.full([2], -10.0))
    assert "the rows come in pairs" in violation(model, randn(4), dynamic="dim0=n:2..8")


def test_what_a_side_raises_may_be_caught():
    def half(x):
        if len(x) % 2:
            raise ValueError
        return x.view(2, -1).sum(0)

    def model(x):
        try:
            return half(x)
        except ValueError:
            return x

    package = export(model, randn(4), dynamic="dim0=n:1..9")
    for size in (3, 6):
        assert_agrees(package, model, randn(size))


class Gate(nn.Module):
    def forward(self, x):
        return x * 0.5 if x.sum() > 1 else x + 1


def test_branches_that_follow_each_other_add_up():
    model = nn.Sequential(*(Gate() for _ in range(20)))
    package = export(model, randn(3), max_traces=40)
    assert_agrees(package, model, randn(3))


def test_the_budget_ends_in_a_violation_that_names_the_lines():
    report = violation(nn.Sequential(*(Gate() for _ in range(20))), randn(3), max_traces=10)
    assert "more than 10 traces" in report
    assert place_of(Gate.forward, "x.sum()") in report
    assert "--max-traces" in report


def test_sides_of_different_ranks_go_on_apart_until_they_are_alike():
    def model(x):
        return x.squeeze().softmax(0).reshape(-1)

    package = export(model, randn(3, 4), dynamic=["dim0=a:1..9", "dim1=b:1..9"])
    for shape in ((1, 1), (1, 3), (3, 1), (2, 2)):
        assert_agrees(package, model, randn(shape))


def test_results_of_different_ranks_keep_the_examples_side():
    def model(x):
        return x[0] if len(x) == 1 else x

    with pytest.raises(tgexport.GuardError, match="different ranks"):
        export(model, randn(3, 2), dynamic="dim0")(randn(1, 2))
    assert place_of(model, "x[0]") in violation(model, randn(3, 2), dynamic="dim0=n:1..9")
    assert "branches on data" in violation(lambda x: x[0] if x.sum() > 0 else x, randn(3))


def test_a_write_reaches_the_tensor_that_a_branch_has_chosen():
    def model(x):
        a, b = x + 1, x + 2
        chosen = a.reshape(-1) if len(x) > 3 else b
        a += 10
        chosen *= 2
        return a, b, chosen

    package = export(model, randn(5), dynamic="dim0", verify=False)
    for size in (2, 5):
        assert_agrees(package, model, randn(size))


def test_a_function_without_source_branches_too():
    model = eval("lambda x: x * 2 if x.shape[0] > 4 else x - 1")
    package = export(model, randn(3), dynamic="dim0", verify=False)
    for size in (3, 6):
        assert_agrees(package, model, randn(size))


def test_explain_lists_the_branches(tmp_path):
    lines = ["import torch", "def f(x):", "    return x * 2 if len(x) > 4 else x"]
    (tmp_path / "m.py").write_text("\n".join([*lines, "def build(): return f, torch.ones(3)"]))
    command = [TOOL, "explain", tmp_path / "m.py", "--python", sys.executable, "--dynamic=dim0=n"]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert any(line.startswith("branch on n") and "m.py:3" in line for line in text.splitlines())


def test_both_sides_of_a_cond_are_kept():
    def model(x):
        return torch.cond(x.sum() > 0, torch.sin, lambda x: x.cos() * x.shape[0], (x,))

    package = export(model, randn(3), dynamic="dim0")
    np.testing.assert_allclose(package(torch.ones(1)), np.sin([1]), 1e-6)
    np.testing.assert_allclose(package(-torch.ones(5)), 5 * np.cos([1] * 5), 1e-6)


def test_a_side_that_is_not_taken_computes_no_sizes():
    def model(x):
        n = x.shape[0]
        return x * int(math.sqrt(n - 9)) + 100 // (n - 9) if n > 9 else x * 2 ** (n * 6)

    package = export(model, randn(12), dynamic="dim0", verify=False)
    for size in (1, 9, 10, 70):
        assert_agrees(package, model, randn(size))


def test_a_side_that_data_leads_to_may_need_other_sizes_than_the_examples():
    def model(x):
        return x.view(-1, 2).sum(1) if x.sum() > 0 else x

    package = export(model, -torch.ones(3), dynamic="dim0")
    for x in (torch.ones(4), -torch.ones(5)):
        assert_agrees(package, model, x)
