"""Which axes stay dynamic, and what is reported of one that cannot."""

import pytest
import tgexport
import torch
import torch.nn.functional as F
from exporting import assert_agrees, export, place_of, violation
from torch import nn, randn
from torch.export import Dim


def test_an_op_that_fixes_a_size_is_reported_at_the_helpers_line():
    def helper(x):
        return randn(5) * x

    def model(x):
        return helper(x) + 1

    report = violation(model, randn(5), dynamic="dim0")
    assert report.index(place_of(model, "helper(x)")) < report.index(place_of(helper, "randn(5)"))
    assert "fixes it to 5" in report
    assert "aten.mul.Tensor" in report
    assert len(report.splitlines()) <= 20


def test_a_dimension_that_is_left_a_few_sizes_fails_the_export():
    def model(x):
        return F.avg_pool1d(x[None], 8) + randn(8)

    report = violation(model, randn(64), dynamic="dim0")
    assert "only the sizes 64..71" in report
    assert place_of(model, "randn(8)") in report


def test_an_index_from_sizes_that_breaks_a_promise_fails_the_export():
    table = nn.Embedding(50, 2)

    def model(x):
        return x + table(torch.arange(len(x)))

    report = violation(model, randn(5, 2), dynamic="dim0=n:1..64")
    assert place_of(model, "table(") in report
    assert "n:1..50" in report


def test_a_view_asks_only_what_it_needs():
    def model(x):
        return x.view(-1, 8).amax(1)

    package = export(model, randn(32), dynamic="dim0=8*k:8..512")
    for length in (8, 16, 512):
        assert_agrees(package, model, randn(length))
    with pytest.raises(tgexport.GuardError):
        package(randn(12))


def test_a_slice_may_end_inside_the_axis_or_past_it():
    def model(x):
        return x[:5].sum(0) / x[:5].shape[0], x[-4:] * 2, x[3:]

    package = export(model, randn(3, 2).numpy(), dynamic="dim0=n:1..9")
    for length in range(1, 10):
        assert_agrees(package, model, randn(length, 2))


def test_a_result_of_an_unknown_class_is_named():
    with pytest.raises(tgexport.UnsupportedError, match=r"result output.1 is a slice"):
        export(lambda x: (x, slice(1)), randn(1))


def test_an_example_of_size_one_stays_dynamic():
    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(16, 2))
    package = export(model, randn(1, 3, 4, 4), dynamic="dim0=batch")
    for batch in (1, 2, 7):
        assert_agrees(package, model, randn(batch, 3, 4, 4))


def test_a_size_of_one_that_must_stay_is_reported():
    def model(x):
        return x.view(4)

    assert place_of(model, "x.view") in violation(model, randn(1, 4), dynamic="dim0")


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.RNN])
def test_a_recurrent_layer_takes_any_length(kind):
    model = kind(3, 5, num_layers=2, batch_first=True, bidirectional=kind is nn.LSTM)
    package = export(model, randn(1, 4, 3), dynamic=["dim0=batch", "dim1=length"])
    for shape in ((1, 1), (3, 9)):
        assert_agrees(package, model, randn(*shape, 3))


def test_dynamic_shapes_keep_their_names_and_ranges():
    def model(x, *, y):
        return x[:, :1] + y[::2]

    batch = Dim("batch", min=1, max=9)
    shapes = {"x": {0: batch, 1: Dim.AUTO}, "y": [2 * batch, None]}
    package = export(model, randn(3, 4), kwargs={"y": randn(6, 2)}, dynamic_shapes=shapes)
    dim = package.manifest["dims"][0]
    assert (dim["name"], dim["min"], dim["max"]) == ("batch", 1, 9)
    assert_agrees(package, model, randn(1, 7), y=randn(2, 2))
    with pytest.raises(tgexport.GuardError, match="batch"):
        package(randn(10, 4), y=randn(20, 2))


def test_an_exported_program_is_taken_as_it_is():
    model = nn.Linear(3, 2)
    program = torch.export.export(model, (randn(4, 3),), dynamic_shapes=({0: Dim("rows")},))
    package = export(program)
    assert package.manifest["verification"]["against"] == "the program"
    assert_agrees(package, model, randn(9, 3))


def test_training_mode_gets_a_warning_and_is_put_back():
    model = nn.Sequential(nn.BatchNorm1d(3), nn.Dropout())
    with pytest.warns(UserWarning, match="training mode"):
        package = tgexport.export(model, randn(4, 3), backend="tcc")
    assert model.training
    assert model[0].num_batches_tracked == 0
    assert_agrees(package, model.eval(), randn(4, 3))


def test_an_unused_input_gets_a_warning():
    with pytest.warns(UserWarning, match="does not use its input mask"):
        export(lambda x, mask: x + 1, randn(2), randn(2))


def test_an_unknown_op_is_named_with_its_line():
    def model(x):
        return torch.special.airy_ai(x)

    with pytest.raises(tgexport.UnsupportedError, match=place_of(model, "airy")):
        export(model, randn(3, 3))


def test_what_cannot_be_traced_is_named_with_its_line():
    def model(x):
        return torch.from_numpy(x.numpy() + 1)

    with pytest.raises(tgexport.UnsupportedError, match="x.numpy()"):
        export(model, randn(3))


def test_a_wrong_spec_is_a_bad_argument():
    with pytest.raises(tgexport.Error, match="y") as caught:
        export(lambda x: x + 1, randn(3), dynamic="y.dim0")
    assert caught.value.status == 2


def test_each_pair_of_dtypes_promotes_as_in_pytorch():
    names = [
        "bool",
        "uint8",
        "int8",
        "int16",
        "int32",
        "int64",
        "float16",
        "bfloat16",
        "float32",
        "float64",
    ]
    inputs = [torch.tensor([0, 1, 100]).to(getattr(torch, name)) for name in names]

    def sums(*tensors):
        return [x + y for x in tensors for y in tensors] + [
            x + y[2] for x in tensors for y in tensors
        ]

    package = export(sums, *inputs)
    expected = [str(total.dtype).removeprefix("torch.") for total in sums(*inputs)]
    assert [output["dtype"] for output in package.manifest["outputs"]] == expected
