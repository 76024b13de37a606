"""The precisions int8, w8 and w4: their results, their sizes, and what they say of their error."""

import copy
import json
import re

import numpy as np
import pytest
import tgexport
import torch
from caller import ARM, Caller, Failure, emulated, program
from caller import tgexport as command
from exporting import export, place_of
from test_decoding import DECODERS, Step
from torch import nn, randn
from torch.nn.functional import max_pool2d


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 24, 5, 2, 2)
        self.block = nn.Sequential(
            nn.Conv2d(24, 40, 3, 2, 1), nn.ReLU(), nn.Conv2d(40, 70, 3, 1, 2, 2)
        )
        self.shortcut, self.last = nn.Conv2d(24, 70, 1, 2), nn.Conv2d(70, 20, 1)

    def forward(self, x):
        x = max_pool2d(self.stem(x).relu(), 3, 2, 1)
        return self.last((self.block(x) + self.shortcut(x)).relu())


def images(count):
    return [(randn(2, 3, 45, 38),) for _ in range(count)]


def distance(got, want):
    return float((torch.as_tensor(got).float() - want).norm() / want.float().norm())


def formats_of(package):
    return [layer["format"] for layer in package.manifest["quantisation"]["layers"]]


def saved(model, samples, folder):
    """The arguments of an export in int8, from an archive."""
    (folder / "samples").mkdir()
    for number, (x,) in enumerate(samples):
        np.savez(folder / f"samples/{number:02}.npz", x.numpy())
    torch.export.save(torch.export.export(model, samples[0]), folder / "m.pt2")
    return folder / "m.pt2", "--precision", "int8", "--samples", folder / "samples"


def test_a_network_stays_in_bytes_and_knows_its_error(tmp_path):
    model, samples = Network(), images(17)
    options = {"dynamic": ["dim0", "dim2=h:9..", "dim3=w:9.."], "output": tmp_path / "m.tgx"}
    package = export(model, *samples[0], precision="int8", samples=iter(samples), **options)
    source = command("inspect", "--source", tmp_path / "m.tgx")
    assert len(re.findall(r"/\*.* -> uint8", source)) == 5  # all but the last, and the pool
    held_out = torch.cat([x for (x,) in samples[::8]])
    told = package.manifest["quantisation"]
    assert (told["calibrated_on"], told["measured_on"]) == (14, 3)
    assert told["error"] == pytest.approx(distance(package(held_out), model(held_out)), rel=1e-2)
    for x in (randn(3, 3, 9, 9), randn(1, 3, 120, 131)):
        assert distance(package(x), model(x)) < 0.03
    assert package(held_out[:0]).shape[0] == 0
    np.testing.assert_array_equal(package(held_out)[4:5], package(held_out[4:5]))
    held_out[1, 2, 3, 4] = torch.nan
    with pytest.raises(tgexport.GuardError, match="has a NaN"):
        package(held_out)


def answers_on_each_cpu(arguments, x, folder, monkeypatch):
    command(*arguments, "-o", folder / "x86.so")
    command(*arguments, "-o", folder / "arm.so", "--target", ARM)
    answers = []
    for isa in ("generic", "avx2", "avx512", "amx"):
        with monkeypatch.context() as patch:
            patch.setenv("TG_ISA", isa)
            answers.append(tgexport.load(folder / "x86.so")(x))
    for cpu in ("cortex-a53", "max"):  # without the dot product, and with it
        line = emulated("-cpu", cpu, program(f"{ARM}-gcc"), folder / "arm.so")
        with Caller(folder / "arm.so", line) as call:
            answers += call([x.numpy()])
    return answers


def test_every_cpu_gives_the_same_bits(tmp_path, monkeypatch):
    model = nn.Sequential(Network(), nn.Flatten(), nn.Linear(600, 50), nn.ReLU(), nn.Linear(50, 99))
    samples = images(9)
    first, *others = answers_on_each_cpu(
        saved(model, samples, tmp_path), *samples[0], tmp_path, monkeypatch
    )
    for other in others:
        np.testing.assert_array_equal(other, first)


def test_with_norms_and_attention_cpus_differ_by_less_than_the_error(tmp_path, monkeypatch):
    model = nn.TransformerEncoder(
        nn.TransformerEncoderLayer(96, 4, 200, batch_first=True), 3
    ).eval()
    samples = [(randn(1, 40, 96),) for _ in range(9)]
    first, *others = answers_on_each_cpu(
        saved(model, samples, tmp_path), *samples[0], tmp_path, monkeypatch
    )
    error = distance(first, model(*samples[0]))
    assert max(distance(other, torch.tensor(first)) for other in others) < error < 0.02


def test_the_command_gives_the_same_bytes_each_time_and_lists_the_layers(tmp_path):
    arguments = saved(Network(), images(9), tmp_path)
    summary = command(*arguments, "-o", tmp_path / "m.tgx")
    first = (tmp_path / "m.tgx").read_bytes()
    command(*arguments, "-o", tmp_path / "m.tgx")
    assert (tmp_path / "m.tgx").read_bytes() == first
    error = json.loads(command("inspect", "--json", tmp_path / "m.tgx"))["quantisation"]["error"]
    for text in (summary, command("inspect", tmp_path / "m.tgx")):
        assert f"error   {error:.3g} against float32 (the bound is 0.1), on 2 samples" in text
    line = place_of(Network.forward, "self.stem")
    assert re.search(
        rf"int8 +0\.0\d+  conv 24 x 75 at {line} \(stem\)", command("explain", *arguments)
    )


def test_what_the_command_refuses(tmp_path):
    model, *flags, folder = saved(Network(), images(3), tmp_path)

    def refuses(problem, *arguments):
        with pytest.raises(Failure, match=f"(?s){problem}"):
            command(model, *arguments, "-o", tmp_path / "m.so")
        assert not (tmp_path / "m.so").exists()

    refuses("status 2.*needs real inputs.*--samples", "--precision", "int8")
    refuses("status 2.*--max-error goes with", "--max-error", "1")
    refuses("status 2.*--max-error needs --samples", "--precision", "w8", "--max-error", "1")
    refuses("status 2.*cannot read the folder", *flags, tmp_path / "absent")
    refuses("status 2.*has no .npz", *flags, tmp_path)
    refuses(
        r"status 3.*differ from those of float32 by 0\.0.*bound is 1e-06",
        *flags,
        folder,
        "--max-error",
        "1e-6",
    )
    np.savez(folder / "02.npz", np.zeros((2, 3, 45, 39), "f4"))
    refuses(r"status 3.*shape\[3\] is 39.*in the sample .*02.npz", *flags, folder)
    (folder / "01.npz").write_text("text")
    refuses("status 5.*01.npz is not a .npz", *flags, folder)
    (folder / "01.npz").unlink(), (folder / "02.npz").unlink()
    refuses("status 2.*at least 2 samples", *flags, folder)


def test_python_asks_for_samples():
    with pytest.raises(tgexport.Error, match="int8 needs real inputs"):
        export(Network(), *images(1)[0], precision="int8")


def test_a_tighter_bound_keeps_layers_in_more_bits():
    model = nn.Sequential(*(nn.Linear(128, 128, False) for _ in range(9)))
    samples = [(randn(50, 128),) for _ in range(4)]
    loose = export(model, *samples[0], precision="w4", samples=samples, max_error=1)
    bound = 0.9 * loose.manifest["quantisation"]["error"]
    tight = export(model, *samples[0], precision="w4", samples=samples, max_error=bound)
    assert {*formats_of(loose)} == {"int4"} and {*formats_of(tight)} == {"int4", "int8"}
    assert distance(tight(*samples[0]), model(*samples[0])) <= bound


def test_a_sensitive_layer_is_found():
    """Its result is the small difference of two large halves."""
    wide = [nn.Linear(256, 256, False) for _ in range(3)]
    narrow = nn.Linear(64, 64, False)
    narrow.weight[:, 32:] = -0.999 * narrow.weight[:, :32]

    def model(x):
        return wide[0](wide[1](wide[2](x))), narrow(x[:, :32].repeat(1, 2))

    package = export(model, randn(50, 256), precision="w8")
    assert formats_of(package) == ["int8", "int8", "int8", "fp32"]


def plainly_rounded(model, levels):
    model = copy.deepcopy(model)
    for weight in (weight for weight in model.parameters() if weight.ndim == 2):
        step = weight.abs().amax(1, keepdim=True) / levels
        weight.copy_((weight / step).round() * step)
    return model


@pytest.mark.parametrize(("precision", "share", "levels"), [("w8", 0.45, 31), ("w4", 0.37, 7)])
@pytest.mark.parametrize(
    ("kind", "capacity"), [("grouped", None), ("grouped", 300), ("sliding", None)]
)
def test_a_language_model_has_small_weights_and_a_small_cache(
    precision, share, levels, kind, capacity
):
    model = Step(DECODERS[kind], capacity)
    options = {"dynamic": "dim0=count:1..250", "precision": precision, "max_error": 1}
    package = export(model, torch.arange(3), **options)
    assert {state["dtype"] for state in package.manifest["states"] if len(state["shape"]) == 4} == {
        "float16"
    }
    if kind == "grouped":  # its table is also its output layer
        assert package.manifest["weight_bytes"] < share * sum(x.nbytes for x in model.parameters())
    prompts = [torch.randint(203, (count,)) for count in (5, 1, 1, 140, 1, 2, 30)]
    ours, plain, exact = (
        torch.stack([torch.as_tensor(step(tokens)) for tokens in prompts])
        for step in (package, plainly_rounded(model, levels), model)
    )
    assert distance(ours, exact) < distance(plain, exact)


def test_a_state_that_more_than_attention_reads_keeps_its_bits():
    keys, values = torch.zeros(1, 2, 9, 8), torch.zeros(1, 2, 9, 8)

    def model(x):
        keys[:, :, :3], values[:, :, :3] = x, x + 1
        return nn.functional.scaled_dot_product_attention(x, keys, values), keys.sum()

    package = export(model, randn(1, 2, 3, 8), precision="w8")
    assert {state["dtype"] for state in package.manifest["states"]} == {"float32"}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_entry_points_share_a_table_and_a_layer(dtype):
    table, layer = nn.Embedding(11000, 100, dtype=dtype), nn.Linear(100, 300, dtype=dtype)
    calls = [(torch.randint(11000, (4, 30)),) for _ in range(3)]
    entries = {
        "a/b": tgexport.Entry(lambda ids: layer(table(ids)), calls[0], samples=calls),
        "..": tgexport.Entry(lambda ids: layer(table(ids).mean(1)), calls[0]),
    }
    package = tgexport.export(entries, precision="w8")
    assert formats_of(package) == ["int8", "int8"]
    assert package.manifest["weight_bytes"] < 1.15 * (11000 + 300) * 128
    for name, entry in entries.items():
        assert distance(package[name](*calls[1]), entry.function(*calls[1])) < 0.02


def test_layers_in_branches_and_loops():
    taken, untaken, repeated = nn.Conv1d(16, 16, 3), nn.Conv1d(16, 16, 3), nn.Linear(70, 70)

    def model(x, rounds):
        x = taken(x) if x.sum() > 0 else untaken(x)
        for _ in range(rounds):
            x = repeated(x).tanh()
        return x

    samples = [(randn(4, 16, 72) + 1, rounds) for rounds in (2, 1, 3, 2)]
    package = export(model, *samples[0], dynamic="rounds=auto", precision="int8", samples=samples)
    assert formats_of(package) == ["int8", "fp32", "int8"]
    for x in (samples[0][0], -samples[0][0]):
        assert distance(package(x, 4), model(x, 4)) < 0.03


def test_rows_that_are_not_finite_or_are_tiny_stay_apart():
    layer, x = nn.Linear(100, 50, False), randn(6, 100)
    package = export(layer, x, precision="w8")
    x[0, 99], x[1, 0], x[2], x[3], x[4] = torch.nan, torch.inf, 0, x[3] * 1e-25, x[4] * 1e25
    y = torch.tensor(package(x))
    assert y[:2].isnan().all() and not y[2].any()
    for row, scale in ((3, 1e-25), (4, 1e25), (5, 1)):
        assert distance(y[row] / scale, layer(x[row] / scale)) < 0.025


def test_a_lone_row_with_a_residual():
    layer, x = nn.Linear(100, 100), randn(1, 100)
    package = export(lambda x: layer(x) + x, x, precision="w4")
    assert formats_of(package) == ["int4"]
    assert distance(package(x), layer(x) + x) < 0.08
