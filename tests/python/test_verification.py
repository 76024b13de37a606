"""The comparison of a package with its model."""

import itertools
import warnings

import numpy as np
import pytest
import tgexport
import torch
import torch.nn.functional as F
from exporting import assert_agrees, export, violation
from torch import nn, randn


class Lonely(nn.Module):
    """It differs from its package at one size."""

    def forward(self, x):
        if x.shape[0] == 1 and not torch.compiler.is_exporting():
            return x * 2
        return x + 1


def sizes_compared(package):
    calls = package.manifest["verification"]["calls"]
    assert {call["outcome"] for call in calls} == {"agree"}
    return [next(iter(call["shapes"].values()))[0] for call in calls]


def test_a_disagreement_fails_with_the_size_and_the_layer(tmp_path):
    model = nn.Sequential(nn.Linear(3, 3), Lonely(), nn.ReLU())
    report = violation(model, randn(4, 3), dynamic="dim0=n:1..64", output=tmp_path / "m.tgx")
    assert "at n = 1" in report
    assert "first layer that differs: 1 (Lonely)" in report
    assert "no-verify" not in report
    assert not list(tmp_path.iterdir())
    assert_agrees(export(model, randn(4, 3), dynamic="dim0=n:2..64"), model, randn(2, 3))


def test_each_side_of_a_branch_is_compared():
    def model(x):
        return twice_when_traced(x) if len(x) == 38 else x + 1

    assert "at n = 38" in violation(model, randn(4), dynamic="dim0=n:1..64")
    assert export(model, randn(4), dynamic="dim0", verify=False).manifest["verification"] is None


def test_the_manifest_has_the_example_one_the_bounds_and_an_odd_size():
    sizes = sizes_compared(export(nn.Linear(3, 2), randn(4, 3), dynamic="dim0=n:0..64"))
    assert sizes[0] == 4
    assert {0, 1, 64} < set(sizes)
    assert any(size % 2 for size in sizes if size > 1)


def test_a_huge_bound_is_approached_within_the_budget():
    package = export(lambda x: x[:, None] * x, randn(4), dynamic="dim0=n:1..10000000")
    assert 1000 < max(sizes_compared(package)) < 10000


def test_state_that_a_trace_cannot_see_is_found():
    calls = itertools.count(1)
    assert "at the example" in violation(lambda x: x * next(calls), randn(3))


def twice_when_traced(x):
    """A package that is twice its model."""
    return x * (2 if torch.compiler.is_exporting() else 1)


TABLE = nn.Embedding(50, 4, padding_idx=1)
HIDDEN = {
    "mask": (lambda x: twice_when_traced(x).masked_fill(torch.arange(40) > 0, -1e9), randn(40)),
    "added mask": (lambda x: twice_when_traced(x) - 1e4 * (torch.arange(400) > 1), randn(400)),
    "noise": (lambda x: twice_when_traced(x) + 1e-6 * torch.randn_like(x), randn(40)),
    "boxes": (
        lambda x: torch.cat([x[:, 1:] * 4000, twice_when_traced(x[:, :1]) / 9], 1),
        torch.rand(30, 5),
    ),
    "padding": (lambda ids: twice_when_traced(TABLE(ids.view(-1))), torch.ones(2, 3, dtype=int)),
    "zeros": (twice_when_traced, torch.zeros(3)),
    "zero counts": (twice_when_traced, torch.zeros(9, dtype=int)),
    "empty mask": (lambda keep: twice_when_traced(keep * 1.5), torch.zeros(9, dtype=bool)),
    "sums": (
        lambda x: twice_when_traced(x @ x).masked_fill(x > -1, -1e4),
        randn(40, 40).bfloat16(),
    ),
}


@pytest.mark.parametrize("name", HIDDEN)
def test_nothing_hides_a_package_that_is_twice_its_model(name):
    assert "disagrees" in violation(*HIDDEN[name])


def test_both_sides_get_the_same_draws():
    def model(x):
        plain = torch.rand(3), torch.rand_like(x.half()), torch.randn(2, 2), torch.randperm(9)
        whole = torch.randint(-3, 9, (4,)), torch.randint_like(x, 5), torch.bernoulli(x)
        filled = x.clone().uniform_(2, 3), x.clone().normal_(1, 2), x.clone().exponential_(3)
        picked = torch.multinomial(x, 2), torch.multinomial(x, 5, True), x.clone().bernoulli_(0.3)
        chosen = torch.cond(x.sum() > 0, lambda x: x + torch.rand_like(x), lambda x: x * 2, (x,))
        return *plain, *whole, *filled, *picked, chosen, torch.normal(x, 2.0), F.gumbel_softmax(x)

    package = export(model, torch.rand(4, 6), dynamic="dim0=n:1..9")
    assert len(sizes_compared(package)) > 3
    assert package.manifest["verification"]["random"] == package.manifest["warnings"] == []


def test_rounding_in_a_long_sum_or_at_a_threshold_is_no_disagreement():
    def model(x):
        y = x @ x
        return y, y.argmax(1), (y * 50).round(), F.gelu(y), y.softmax(1), y.sort(1)[1]

    for dtype in (torch.float32, torch.bfloat16):
        assert sizes_compared(export(model, randn(300, 300).to(dtype)))


def ragged(values, lengths):
    return values * torch.repeat_interleave(
        torch.arange(lengths.shape[0]), lengths, output_size=values.shape[0]
    )


RAGGED = {"dynamic": ["values.dim0=total", "lengths.dim0=rows"]}


def test_calls_that_were_not_compared_are_named():
    with pytest.warns(UserWarning, match=r"of \d+ calls were not compared.*total = 1.*samples="):
        export(ragged, randn(5), torch.tensor([2, 3]), **RAGGED)


def test_samples_are_compared(tmp_path):
    def model(x, gain):
        return twice_when_traced(x.relu()) * gain

    example, options = (-torch.rand(3), torch.ones(1)), {"dynamic": "x.dim0"}
    package = export(model, *example, samples=[(-torch.rand(77), randn(1))], **options)
    assert 77 in sizes_compared(package)
    samples = (call for call in [example, {"gain": torch.ones(1), "x": torch.rand(2)}])
    assert "at samples[1]" in violation(model, *example, samples=samples, **options)
    assert "refuses samples[0]" in violation(
        model, *example, samples=[(randn(3), randn(2))], **options
    )
    np.savez(tmp_path / "a.npz", np.ones(4, ">f4"), gain=np.ones(1, "f"), label=7)
    for samples in (tmp_path, [str(tmp_path / "a.npz")]):
        assert "at the sample a.npz" in violation(model, *example, samples=samples, **options)
    np.savez(tmp_path / "a.npz", x=np.ones(4, "f"))
    for samples, problem in [
        (tmp_path, "lacks the input gain"),
        (tmp_path / "b", "cannot read"),
        ([(randn(3),)], r"has \(x\)"),
    ]:
        with pytest.raises(tgexport.Error, match=problem):
            export(model, *example, samples=samples, **options)


def test_a_result_that_is_not_finite_gets_a_warning():
    with pytest.warns(UserWarning, match="not finite in 1 of 2 elements"):
        export(lambda x: x.log(), torch.tensor([1.0, -1.0]))
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        export(lambda x: x.mean(), randn(3), dynamic="dim0")  # which is NaN only if it is empty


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


def test_a_compiled_module_keeps_its_arguments_names():
    model, x = nn.Linear(8, 2).eval(), randn(5, 8)
    package = tgexport.export(torch.compile(model, backend="eager"), x[:3], dynamic="input.dim0")
    torch.testing.assert_close(torch.from_numpy(package(x)), model(x).detach())
