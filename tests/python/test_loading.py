"""Calling a package."""

import collections
import dataclasses
import gc
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import custom_ops
import numpy as np
import pytest
import tgexport
import torch
from exporting import assert_agrees, export
from torch import nn, randn

Pair = collections.namedtuple("Pair", "low high")


@dataclasses.dataclass
class Boxed:
    value: torch.Tensor


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    model, path = nn.Linear(3, 2).eval(), tmp_path_factory.mktemp("saved") / "model.tgx"
    export(model, randn(4, 3), dynamic="dim0=batch:1..4096", output=path)
    return model, path


def test_arrays_of_any_layout_and_dlpack_are_taken(saved):
    class Foreign:
        def __dlpack__(self, **options):
            return x.numpy().__dlpack__(**options)

    model, package, x = saved[0], tgexport.load(saved[1]), randn(5, 3)
    frozen = x.numpy().copy()
    frozen.flags.writeable = False
    forms = [x, x.numpy(), x.T.contiguous().T, x.clone().requires_grad_(), frozen, Foreign()]
    forms += [x.numpy().astype(">f4"), x.flip(0).numpy()[::-1]]
    for form in forms:
        np.testing.assert_allclose(package(form), model(x).detach(), atol=1e-6)
    np.testing.assert_allclose(package(input=x), model(x).detach(), atol=1e-6)


def test_a_wrong_call_says_what_is_wrong(saved):
    package = tgexport.load(saved[1])
    with pytest.raises(tgexport.GuardError, match="float64.*float32"):
        package(np.zeros((2, 3)))
    with pytest.raises(tgexport.GuardError, match=r"1\.\.4096"):
        package(randn(0, 3))
    with pytest.raises(TypeError, match=r"takes \(input\)"):
        package(randn(1, 3), randn(1, 3))
    with pytest.raises(TypeError, match="is a list"):
        package([[1.0, 2.0, 3.0]])
    assert_agrees(package, saved[0], randn(2, 3))


def test_results_outlive_the_next_call_and_the_package(saved):
    package, x = tgexport.load(saved[1]), randn(2, 3)
    first = package(x)
    package(randn(900, 3))
    del package
    np.testing.assert_allclose(first, saved[0](x).detach(), atol=1e-6)


def test_a_package_in_a_cycle_is_collected_with_its_threads(saved):
    gc.collect()
    before, cycle = len(os.listdir("/proc/self/task")), [tgexport.load(saved[1], threads=3)]
    cycle[0](np.zeros((4096, 3), np.float32))
    cycle.append(cycle)
    del cycle
    gc.collect()
    assert len(os.listdir("/proc/self/task")) <= before


def test_many_threads_call_one_package(saved):
    package, inputs = tgexport.load(saved[1]), [randn(1 + i * 7 % 500, 3) for i in range(400)]
    with ThreadPoolExecutor(8) as pool:
        for x, y in zip(inputs, pool.map(package, inputs), strict=True):
            np.testing.assert_allclose(y, saved[0](x).detach(), atol=1e-5)


def test_an_input_is_not_copied_so_a_change_reaches_it():
    package, x = export(lambda x: x.mul_(2).sum(), randn(3)), np.ones(3, np.float32)
    assert package(x) == 6
    assert x.tolist() == [2, 2, 2]
    x.flags.writeable = False
    with pytest.raises(tgexport.GuardError, match="in place"):
        package(x)


def test_nested_inputs_and_results_keep_their_form():
    def model(batch, scale, *, extra):
        x = batch["x"] * scale + batch["more"][1]
        return {"pair": Pair(x, x + extra), "list": [None, x.shape[0]], "box": Boxed(-x)}

    def arguments(n):
        return {"x": randn(n), "more": [None, randn(n)]}, 2

    package = export(model, *arguments(3), kwargs={"extra": randn(1)}, dynamic="batch.x.dim0=auto")
    given, extra = arguments(3), randn(1)
    ours, theirs = package(*given, extra=extra), model(*given, extra=extra)
    assert list(ours) == ["pair", "list", "box"]
    assert ours["list"] == [None, 3]
    np.testing.assert_allclose(ours["pair"].high, theirs["pair"].high, atol=1e-6)
    np.testing.assert_allclose(ours["box"].value, theirs["box"].value, atol=1e-6)
    assert pickle.loads(pickle.dumps(ours))["pair"]._fields == ("low", "high")
    for other in (3, 2.0, None):
        with pytest.raises(tgexport.GuardError, match="scale .* constant 2"):
            package(given[0], other, extra=extra)


def test_bfloat16_comes_out_as_float32():
    x = randn(4).bfloat16()
    assert export(lambda x: -x, x)(x).tolist() == (-x).tolist()


def test_a_package_pickles_after_its_file_has_gone(saved, tmp_path):
    (path := tmp_path / "copy.tgx").write_bytes(saved[1].read_bytes())
    package = tgexport.load(path, threads=1)
    path.unlink()
    assert_agrees(pickle.loads(pickle.dumps(package)), saved[0], randn(2, 3))


def test_a_new_file_at_the_same_path_is_the_new_model(tmp_path):
    path, x = tmp_path / "model.so", torch.ones(1)
    packages = [export(lambda x, n=n: x + n, x, output=path) for n in (1, 2)]
    assert [package(x).item() for package in packages] == [2, 3]


def test_the_seed_decides_the_random_numbers(tmp_path):
    export(lambda x: x + torch.rand(4), x := torch.zeros(4), output=(path := tmp_path / "m.so"))
    first, same, other = (tgexport.load(path, seed=seed)(x).tolist() for seed in (1, 1, 2))
    assert first == same != other


def test_a_damaged_file_is_refused(saved, tmp_path):
    export(saved[0], randn(1, 3), output=tmp_path / "model.so")
    archive, library = saved[1].read_bytes(), (tmp_path / "model.so").read_bytes()
    flipped = archive[:9000] + bytes([archive[9000] ^ 1]) + archive[9001:]
    for data in (b"", b"text", archive[:-99], flipped, library[: len(library) // 2]):
        with pytest.raises(tgexport.Error) as caught:
            tgexport.load(data)
        assert caught.value.status == 5


def test_loading_does_not_import_pytorch(saved):
    code = "import sys, numpy, tgexport; tgexport.load(sys.argv[1])(numpy.ones((1, 3), 'f'))"
    code += "; sys.exit('torch' in sys.modules)"
    folder = Path(tgexport.__file__).parents[1]
    subprocess.run([sys.executable, "-c", code, saved[1]], cwd=folder, check=True)


@pytest.mark.parametrize("make", [custom_ops.custom, custom_ops.writing])
def test_unknown_ops_fall_back_to_pytorch(make):
    case = make()
    package = export(case.model, *case.calls[0], dynamic="dim0", allow_fallback=True)
    for call in case.calls:
        expected = case.model(*(x.clone() for x in call))
        torch.testing.assert_close(
            torch.utils._pytree.tree_map(torch.as_tensor, package(*call)), expected
        )


def test_an_error_of_a_fallback_is_raised_with_its_cause():
    def function(x):
        return torch.linalg.ldl_factor(x)[0] + 1

    package = export(function, torch.eye(2), allow_fallback=True)
    with pytest.raises(tgexport.GuardError, match="ldl_factor") as caught:
        package(torch.zeros(2, 2))
    assert isinstance(caught.value.__cause__, RuntimeError)
    assert package(torch.eye(2)).tolist() == [[2, 1], [1, 2]]


def test_without_a_seed_each_load_draws_its_own_numbers(tmp_path):
    export(lambda x: x + torch.rand(4), x := torch.zeros(4), output=(path := tmp_path / "m.so"))
    first, second, zero, again = (
        tgexport.load(path, seed=s)(x).tolist() for s in (None, None, 0, 0)
    )
    assert first != second
    assert zero == again


def test_any_byte_but_zero_is_true():
    bytes_ = torch.tensor([255, 0, 2] * 5, dtype=torch.uint8)
    weight, truths = bytes_.view(torch.bool), (bytes_ != 0).tolist()
    package = export(
        lambda m: (m.float(), ~m, weight.long(), m == weight), bytes_ != 0, verify=False
    )
    for mask in (weight, bytes_.repeat_interleave(2).view(torch.bool)[::2]):
        results = [y.tolist() for y in package(mask)]
        assert results == [truths, [not t for t in truths], truths, [True] * 15]
    assert bytes_[0] == 255


def test_a_lazily_negated_tensor_keeps_its_sign():
    z = torch.tensor([1 + 2j, 3 - 4j])
    weight = torch.ones(2)._neg_view()
    assert export(lambda x: x * weight, torch.ones(2))(z.conj().imag).tolist() == [2, -4]
    with pytest.raises(tgexport.GuardError, match="give it a clone"):
        export(lambda x: x.add_(1), torch.ones(2))(z.conj().imag)


def test_a_package_holds_no_source_text(tmp_path):
    def priced(features):
        if features.shape[0] == 1:  # a remark on the branch
            return features
        return features.view(-1, 4) * len("it's # no remark")  # a private remark

    for name in ("m.so", "m.tgx"):
        package = export(priced, randn(8), dynamic="dim0", verify=False, output=tmp_path / name)
        assert b"remark on" not in (data := (tmp_path / name).read_bytes())
        assert b"private remark" not in data
        assert (b"# no remark" in data) == (name == "m.tgx")
    assert b"== 1:" not in (tmp_path / "m.so").read_bytes()
    with pytest.raises(tgexport.GuardError, match=r"at test_loading.py:\d+ in priced$"):
        package(randn(7))
