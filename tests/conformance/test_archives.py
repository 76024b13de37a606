"""Sound models whose archives are unusual."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from caller import Failure, tgexport
from harness import Case, Function, Library, arrays, assert_same, auto, check, of_function
from torch import randn
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.export.pt2_archive._package import package_pt2

BIG = randn(5, 9, 8)


@pytest.mark.parametrize("example", [BIG[:, :-1], BIG[1:, 1:], BIG[:, ::2], BIG[..., 1:5]])
def test_traced_on_a_slice(example, tmp_path):
    def model(x):
        return x.reshape(-1, x.shape[2]).sum(0), x.flatten().cumsum(0)

    program = torch.export.export(Function(model), (example,), dynamic_shapes=((auto(0, 1),),))
    calls = [(example.clone(),), (randn(3, 4, example.shape[2]),)]
    check(of_function(model, calls), program, tmp_path)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16], ids=str)
def test_another_default_dtype(dtype, tmp_path, request):
    def model(x, i):
        made = torch.arange(0, 1, 0.25), torch.eye(2), torch.full((2,), 0.1), torch.hann_window(4)
        promoted = (
            i / 3,
            i * 0.1,
            i.sin(),
            i // 0.3,
            torch.where(i > 1, 0.1, 0.2),
            i.clamp(0.5, 1.5),
        )
        return x + torch.ones(3) / 3, *made, *promoted, x.float() * 0.1, i * 2049 == 2048.0, i % 2

    request.addfinalizer(lambda: torch.set_default_dtype(torch.float32))
    torch.set_default_dtype(dtype)
    case = of_function(model, [(torch.ones(3), torch.arange(3))], tolerance=1e-14)
    check(case, case.trace(), tmp_path)


def on_cuda(x):
    aten = torch.ops.aten
    heads = [
        aten._scaled_dot_product_flash_attention(x, x, x, 0.0, True)[0],
        aten._scaled_dot_product_efficient_attention(x, x, x, x, False)[0],
        aten._scaled_dot_product_cudnn_attention(x, x, x, None, False, 0.0, True)[0],
    ]
    return *heads, *aten.native_layer_norm(x, [8], None, None, 1e-5), aten._softmax(x, 3, True)


def test_traced_on_cuda_in_float16(tmp_path):
    """Fake tensors take CUDA's rules for dtypes, and need no device."""
    x = randn(1, 2, 8, 8).half()
    with FakeTensorMode():
        example = torch.empty(x.shape, dtype=x.dtype, device="cuda")
    program = torch.export.export(Function(on_cuda), (example,))
    program._example_inputs = None
    wide = x.float()
    causal = F.scaled_dot_product_attention(wide, wide, wide, is_causal=True).half()
    biased = F.scaled_dot_product_attention(wide, wide, wide, wide).half()
    normed, mean, precision = torch.native_layer_norm(wide, [8], None, None, 1e-5)
    wanted = causal, biased, causal, normed.half(), mean, precision, wide.softmax(3)
    with Library(program, tmp_path) as library:
        assert_same(library(arrays(x)), arrays(wanted), 1e-5)


def test_integers_past_63_bits(tmp_path):
    def model(i):
        wrapped = i * 0x9E3779B97F4A7C15 % 1000, i ^ 0xFF51AFD7ED558CCD, i & 2**64 - 1, i < 2**63
        return *wrapped, i.double() * 2**63, i / (2**64 - 1), i.float().clamp(max=2**63)

    case = of_function(model, [(torch.arange(-2, 5),)])
    check(case, case.trace(), tmp_path)


def test_a_size_is_not_computed_past_64_bits(tmp_path):
    for factor in (2**63 - 1, 0x9E3779B97F4A7C15):
        text = f"dim n\ninput x: float32[n]\ny = mul(x, n * {factor} % 1000)\noutput y"
        with pytest.raises(Failure, match="64 bits"):
            Library(text, tmp_path)


SIZES = ["(n + 7) & ~7", "n | 7", "n & 6", "n & (n - 1)", "n ^ 5", "2 ** n", "1 << n", "99999 >> n"]


def test_sizes_from_bits_and_powers(tmp_path):
    lines = ["dim n = 5", "input x: float32[n]"]
    lines += [f"y{i} = new_ones(x, [{size}])\noutput y{i}" for i, size in enumerate(SIZES)]
    with Library("\n".join(lines), tmp_path) as library:
        for n in range(18):
            sizes = [len(y) for y in library([np.ones(n, "f")])]
            assert sizes == [eval(size, {"n": n}) for size in SIZES]
        with pytest.raises(Failure, match="status 6.*limit is 2"):
            library([np.ones(64, "f")])


@pytest.mark.parametrize("backend", ["cc", "tcc"])
def test_a_formula_that_doubles_with_each_round(backend, tmp_path):
    lines = ["dim n = 1000", "input x0: float32[n]"]
    lines += [f"x{i + 1} = slice(x{i}, 0, x{i}.shape[0] // 10)" for i in range(40)]
    with Library("\n".join([*lines, "output x40"]), tmp_path, backend) as library:
        (formula,) = library.manifest["outputs"][0]["shape"]
        for n in (0, 9, 10, 777, 5000):
            x = wanted = np.arange(n, dtype="f")
            for _ in range(40):
                wanted = wanted[len(wanted) // 10 :]
            assert library([x])[0].tolist() == wanted.tolist()
            assert eval(formula, {"math": math}, {"n": n}) == len(wanted)


def test_hundreds_of_dynamic_parts(tmp_path):
    calls = [tuple(randn(2 + (i + shift) % 7) for i in range(200)) for shift in (0, 3)]
    case = of_function(lambda *parts: torch.cat(parts), calls, [auto(0)] * 200)
    check(case, case.trace(), tmp_path)
    with Library(case.trace(), tmp_path) as library:
        assert not library.manifest["guards"]


def test_an_archive_of_several_models(tmp_path):
    cases = {name: Case(torch.nn.Linear(3, 2), [(randn(1, 3),)]) for name in ("encoder", "decoder")}
    path, x = tmp_path / "both.pt2", cases["decoder"].calls[0][0]
    package_pt2(str(path), exported_programs={name: case.trace() for name, case in cases.items()})
    with pytest.raises(Failure, match="status 2.*holds the models encoder, decoder"):
        tgexport(path, cwd=tmp_path)
    np.save(tmp_path / "x.npy", x)
    for name, case in cases.items():
        tgexport(f"{path}:{name}", cwd=tmp_path)
        tgexport("run", "both.tgx", "x.npy", cwd=tmp_path)
        np.testing.assert_allclose(np.load(tmp_path / "0.npy"), case.model(x).detach(), atol=1e-6)


WITH_A_NUMBER = [
    *(F.hardshrink, F.softshrink, torch.fmod, torch.remainder, torch.sub, torch.rsub, torch.isin),
    *(torch.searchsorted, torch.le, torch.clamp_min, torch.floor_divide),
    lambda x, c: F.threshold(x, c, 20.0),
    lambda x, c: torch.histc(x, 4, -c, c),
    lambda x, c: torch.logit(x, c / 8),
    lambda x, c: torch.isclose(x, x * 0, 0, c),
    lambda x, c: torch.remainder(x, torch.tensor(c)),
    lambda x, c: c**x,
]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("number", [0.1, 0.3, 0.7])
def test_a_number_rounds_to_the_type_of_a_half_size_tensor(number, dtype, tmp_path):
    bits = torch.tensor(number, dtype=dtype).view(torch.int16)
    near = (bits + torch.arange(-3, 4, dtype=torch.int16)).view(dtype)
    x = torch.cat([near, -near, 3 * near, 1 - near / 8, torch.linspace(-9, 9, 64, dtype=dtype)])
    case = of_function(lambda x: [op(x, number).double() for op in WITH_A_NUMBER], [(x.sort()[0],)])
    with Library(case.trace(), tmp_path) as library:
        pairs = zip(library(arrays(case.calls[0])), case.model(*case.calls[0]), strict=True)
        for ours, theirs in pairs:
            np.testing.assert_allclose(ours, theirs, rtol=2 * torch.finfo(dtype).eps)
