"""The comparison of a package with its model."""

import pytest
import tgexport
import torch
from exporting import assert_agrees, export, place_of, violation
from torch import nn, randn


class Lonely(nn.Module):
    def forward(self, x):
        if x.shape[0] == 1:
            return x * 2
        return x + 1


def sizes_compared(package):
    calls = package.manifest["verification"]["calls"]
    assert {call["outcome"] for call in calls} == {"agree"}
    return [next(iter(call["shapes"].values()))[0] for call in calls]


def test_a_branch_at_size_one_fails_with_the_size_and_the_layer(tmp_path):
    model = nn.Sequential(nn.Linear(3, 3), Lonely(), nn.ReLU())
    report = violation(model, randn(4, 3), dynamic="dim0=n:1..64", output=tmp_path / "m.tgx")
    assert "at n = 1" in report
    assert "first layer that differs: 1 (Lonely)" in report
    assert place_of(Lonely.forward, "== 1") in report
    assert not list(tmp_path.iterdir())
    assert_agrees(export(model, randn(4, 3), dynamic="dim0=n:2..64"), model, randn(2, 3))


def test_the_branch_is_found_from_an_example_of_size_one_too():
    assert "disagrees" in violation(Lonely(), randn(1, 3), dynamic="dim0=n:1..64")


def test_a_shortcut_at_size_one_is_no_fault():
    def model(x):
        return x[0] if x.shape[0] == 1 else x.sum(0)

    assert_agrees(export(model, randn(4, 3), dynamic="dim0=n:1..8"), model, randn(1, 3))


def test_without_verification_the_branch_gets_a_warning():
    with pytest.warns(UserWarning, match=place_of(Lonely.forward, "== 1")):
        package = export(Lonely(), randn(4), dynamic="dim0=n:1..64", verify=False)
    assert package.manifest["verification"] is None


def test_the_manifest_has_the_example_one_the_bounds_and_an_odd_size():
    sizes = sizes_compared(export(nn.Linear(3, 2), randn(4, 3), dynamic="dim0=n:0..64"))
    assert sizes[0] == 4
    assert {0, 1, 64} < set(sizes)
    assert any(size % 2 for size in sizes if size > 1)


def test_a_huge_bound_is_approached_within_the_budget():
    package = export(lambda x: x[:, None] * x, randn(4), dynamic="dim0=n:1..10000000")
    assert 1000 < max(sizes_compared(package)) < 10000


def test_python_state_that_a_trace_misses_is_found():
    class Counting(nn.Module):
        calls = 0

        def forward(self, x):
            Counting.calls += 1
            return x * Counting.calls

    assert "at the example" in violation(Counting(), randn(3))


def test_random_results_are_compared_by_kind_and_the_others_by_value():
    def model(x):
        return x + torch.rand_like(x), Lonely()(x)

    package = export(model, randn(4), dynamic="dim0=n:2..9")
    assert len(package.manifest["verification"]["random"]) == 1
    assert "at n = 1" in violation(model, randn(4), dynamic="dim0=n:1..9")


def test_a_stateful_model_is_left_as_it_was_and_its_package_starts_there():
    class Total(nn.Module):
        def __init__(self):
            super().__init__()
            self.total = nn.Buffer(torch.ones(2))

        def forward(self, x):
            self.total += x.sum(0)
            return self.total * 1

    model = Total()
    package = export(model, randn(3, 2), dynamic="dim0")
    assert model.total.tolist() == [1, 1]
    for rows in (2, 1, 5):
        assert_agrees(package, model, randn(rows, 2))
    package.reset()
    assert package(torch.zeros(1, 2)).tolist() == [1, 1]


def test_neither_the_example_nor_the_random_numbers_are_touched():
    x, before = torch.ones(3), torch.get_rng_state()
    export(lambda x: x.add_(1) + torch.rand(1), x, dynamic="dim0")
    assert x.tolist() == [1, 1, 1]
    assert torch.equal(before, torch.get_rng_state())


def test_the_zeros_of_attentions_fast_path_only_get_a_warning():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 8, batch_first=True), 1)
    mask = {"src_key_padding_mask": torch.tensor([[False, False, True]])}
    with pytest.warns(UserWarning, match="at masked positions"):
        export(model, randn(1, 3, 8), kwargs=mask)


def test_ties_are_no_disagreement():
    export(lambda x: x.topk(40), torch.zeros(2, 300), dynamic="dim0")


@pytest.mark.parametrize("options", [{"precision": "bf16"}, {"precision": "bf16x3"}])
def test_a_lower_precision_gets_its_own_tolerance(options):
    package = export(nn.Linear(64, 64), randn(3, 64), dynamic="dim0", **options)
    assert package.manifest["verification"]["tolerance"] > 2e-4


def test_a_model_that_fails_on_its_example_is_said_to():
    with pytest.raises(tgexport.Error, match="index"):
        export(nn.Embedding(3, 2), torch.tensor([5]))
