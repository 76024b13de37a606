"""Complex numbers, transforms, linear algebra and special functions, where OpInfo's samples end."""

import math

import numpy as np
import pytest
import tgexport
import torch
from exporting import assert_agrees, export, place_of
from torch import fft, linalg, special

pytestmark = pytest.mark.usefixtures("seeded")


@pytest.fixture
def seeded():
    torch.manual_seed(0)


def waves(*shape, dtype=torch.complex64):
    return torch.randn(shape, dtype=dtype)


@pytest.mark.parametrize("isa", ["generic", "avx2", ""])
@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-6), (torch.float64, 3e-15)])
def test_transforms_of_every_length(dtype, error, isa, monkeypatch):
    def all_four(x, z):
        return fft.rfft(x), fft.irfft(z, z.shape[1]), fft.fft(z), fft.ifft(z)

    def call(rows, length):
        return torch.randn(rows, length, dtype=dtype), waves(rows, length, dtype=dtype.to_complex())

    monkeypatch.setenv("TG_ISA", isa)
    package = export(all_four, *call(3, 10), dynamic=["dim0=rows:1..", "dim1=n:1.."])
    for length in [*range(1, 70), 121, 256, 400, 509, 1000, 2310, 4096, 10007, 65536, 3**10]:
        for rows in (1, 3, 37) if length < 5000 else (1,):
            x, z = call(rows, length)
            for ours, theirs in zip(package(x, z), all_four(x.double(), z.cdouble()), strict=True):
                gap, size = np.linalg.norm(ours - theirs.numpy()), theirs.norm().item()
                assert gap <= error * size, (rows, length, gap / size)


def test_transforms_do_not_depend_on_the_threads(tmp_path):
    export(fft.rfft, torch.randn(2, 8), dynamic=["dim0", "dim1=n:1.."], output=tmp_path / "m.so")
    one, three = (tgexport.load(tmp_path / "m.so", threads=count) for count in (1, 3))
    for x in (torch.randn(1, 60000), torch.randn(70, 1009), torch.randn(5, 4096)):
        np.testing.assert_array_equal(one(x), three(x))


@pytest.mark.parametrize(("size", "hop", "width"), [(16, 4, 16), (15, 4, 12), (16, 7, 16)])
def test_a_signal_comes_back_from_its_spectrogram(size, hop, width):
    def there_and_back(x):
        window = torch.hamming_window(width)
        spectrum = torch.stft(x, size, hop, width, window, return_complex=True)
        return spectrum, torch.istft(spectrum, size, hop, width, window, length=x.shape[1])

    package = export(there_and_back, torch.randn(2, 50), dynamic="dim1=n:16..")
    for length in (16, 17, 64, 333):
        assert_agrees(package, there_and_back, torch.randn(2, length))


@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128])
def test_arithmetic_on_stored_pairs_broadcasts(dtype):
    def mixed(z, row, x):
        made = torch.polar(x.abs(), x)
        products = z * row, row * z, z * z.conj(), z.flip(1) * made, z * x, x * z, z * 2j
        return *products, z + row, row - z, z - row, z / x, z - 1j, (z * row).abs()

    args = [(waves(n, 5).to(dtype), waves(5), torch.randn(n, 1)) for n in (3, 1, 211)]
    package = export(mixed, *args[0], dynamic=["z.dim0=n", "x.dim0=n"])
    for given in args:
        assert_agrees(package, mixed, *given)


@pytest.mark.parametrize("bend", [0.3, 1.0])
def test_smooth_losses(bend):
    def losses(x, y):
        f = torch.nn.functional
        each = f.huber_loss(x, y, "none", bend), f.smooth_l1_loss(x, y, reduction="none", beta=bend)
        return *each, f.huber_loss(x, y, delta=bend), f.smooth_l1_loss(x, y, beta=0.0)

    args = torch.randn(2, 50)
    assert_agrees(export(losses, *args), losses, *args)


def test_writes_go_through_complex_views():
    def written(z, x):
        conjugate, copy = z.conj(), z.conj().resolve_conj()
        z.imag[0] += 1
        conjugate[1] = 2 + 3j
        torch.view_as_complex(x).mul_(1j)
        copy += 1
        return conjugate * 2, copy, z.real.clone()

    z, x = waves(3, 2), torch.randn(4, 2)
    own = z.clone(), x.clone()
    results = export(written, z, x)(*own)
    torch.testing.assert_close([*map(torch.tensor, results), *own], [*written(z, x), z, x])


def test_complex_state_branches_and_loops():
    class Spinning(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("turns", waves(4).conj())
            self.total, self.past = torch.zeros(4, dtype=torch.complex64), None

        def forward(self, rows):
            for row in rows:
                self.total = self.total * self.turns.sgn() + row
            self.past = rows if self.past is None else torch.cat([self.past, rows])
            return self.total if self.total.real.sum() > 0 else self.past.mean(0) ** 2

    model = Spinning()
    package = export(model, waves(3, 4), dynamic="dim0=n:1..")
    for count in (1, 5, 2, 7, 3, 3):
        assert_agrees(package, model, waves(count, 4))


def test_complex_arguments_as_callers_have_them():
    package = export(lambda z: z * (1 - 2j), waves(3, 3, dtype=torch.complex128))
    assert package.manifest["inputs"][0] | {"name": ""} == {
        "name": "",
        "dtype": "complex128",
        "shape": [3, 3],
        "mutated": False,
    }
    z = waves(3, 6, dtype=torch.complex128)[:, ::2]
    for given in (z, z.mH, z.numpy()[::-1], z.numpy().astype(">c16")):
        plain = given.resolve_conj().numpy() if torch.is_tensor(given) else given
        np.testing.assert_allclose(package(given), plain * (1 - 2j))
    with pytest.raises(tgexport.GuardError, match="float64, but the model takes complex128"):
        package(z.real)


def test_an_op_without_a_complex_form_says_so():
    def pooled(z):
        return torch.logcumsumexp(z, 0)

    with pytest.raises(tgexport.UnsupportedError, match="not supported on complex") as caught:
        export(pooled, waves(3))
    assert "return torch.logcumsumexp(z, 0)" in str(caught.value)


@pytest.mark.parametrize(
    "name",
    [
        "sqrt",
        "log",
        "log1p",
        "expm1",
        "asin",
        "acos",
        "atan",
        "asinh",
        "acosh",
        "atanh",
        "tan",
        "tanh",
        "reciprocal",
    ],
)
def test_complex_functions_on_their_cuts_and_far_out(name):
    parts = torch.tensor([0.0, 1e-9, 0.3, 0.999, 1.7, 25.0], dtype=torch.float64)
    z = torch.complex(*torch.meshgrid(*[torch.cat([parts, -parts])] * 2, indexing="ij")).flatten()
    z = z[z != 0]
    expected = getattr(np, name.replace("a", "arc", name[0] == "a"))(z.numpy())
    error = np.abs(export(getattr(torch, name), z, verify=False)(z) - expected)
    assert (error <= (1e-6 if name == "log1p" else 1e-13) * np.abs(expected)).all()


@pytest.mark.parametrize(
    ("function", "bad", "problem"),
    [
        (lambda a: linalg.inv(a), [[1, 2], [2, 4]], "singular"),
        (lambda a: linalg.solve(a, a[0]), [[0, 0], [1, 1]], "singular"),
        (lambda a: linalg.cholesky(a), [[1, 2], [2, 1]], "not positive definite"),
        (lambda a: linalg.svdvals(a), [[math.nan, 0], [0, 1]], "not finite"),
    ],
)
def test_a_call_is_refused_where_pytorch_raises(function, bad, problem):
    bad = torch.tensor(bad, dtype=torch.float32)
    with pytest.raises(linalg.LinAlgError):
        function(bad)
    with pytest.raises(tgexport.GuardError, match=f"{problem}.*{place_of(function, 'lambda a')}"):
        export(function, torch.eye(2))(bad)


def test_singular_values_of_sparse_and_graded_matrices():
    def function(a):
        return *linalg.svd(a, full_matrices=False), linalg.svdvals(a), linalg.eigvalsh(a @ a.mT)

    example = torch.randn(2, 5, 3, dtype=torch.float64)
    package = export(function, example, dynamic=["dim0", "dim1=m", "dim2=n"], verify=False)
    for rows, columns in [(2, 2), (3, 3), (4, 9), (9, 4), (20, 20)]:
        whole = torch.randint(-1, 2, (300, rows, columns), dtype=torch.float64)
        sparse = whole * (torch.rand_like(whole) < 0.3)
        graded = torch.randn_like(whole) * 0.1 ** (40 * torch.rand_like(whole))
        a = torch.cat([whole, sparse, whole.triu().tril(1), graded, graded.triu().tril(1)])
        a /= a.abs().amax((1, 2), keepdim=True).clamp(min=1e-100)
        u, values, vh, alone, squares = map(torch.tensor, package(a))
        identity = torch.eye(min(rows, columns), dtype=a.dtype).expand(len(a), -1, -1)
        for ours, theirs in [
            (u * values[:, None] @ vh, a),
            (values, linalg.svdvals(a)),
            (alone, values),
            (squares, linalg.eigvalsh(a @ a.mT)),
            (u.mT @ u, identity),
            (vh @ vh.mT, identity),
        ]:
            torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-12)


@pytest.mark.parametrize("isa", ["generic", "avx2", ""])
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_factors_of_any_shape_and_rank(dtype, isa, monkeypatch):
    monkeypatch.setenv("TG_ISA", isa)

    def factors(a):
        return *linalg.svd(a), *linalg.qr(a), *linalg.lu(a), *linalg.eigh(a @ a.mH)

    def assert_same(ours, theirs, scale=1):
        torch.testing.assert_close(ours, theirs.to(ours.dtype), rtol=0, atol=1e-12 * scale)

    package = export(
        factors, waves(2, 5, 3, dtype=dtype), dynamic=["dim1=m", "dim2=n"], verify=False
    )
    for rows, columns, rank, scale in [
        (1, 1, 1, 1),
        (7, 3, 3, 1e100),
        (3, 7, 2, 1),
        (6, 6, 0, 1),
        (40, 33, 9, 1e-100),
        (5, 30, 5, 1),
        (0, 3, 0, 1),
    ]:
        a = scale * waves(2, rows, rank, dtype=dtype) @ waves(2, rank, columns, dtype=dtype)
        u, values, vh, q, r, p, lower, upper, squares, vectors = map(torch.tensor, package(a))
        count = min(rows, columns)
        assert_same(values, linalg.svdvals(a), scale)
        for whole in (u[..., :count] * values[:, None] @ vh[:, :count], q @ r, p @ lower @ upper):
            assert_same(whole, a, scale)
        assert_same(vectors * squares[:, None] @ vectors.mH, a @ a.mH, 100 * scale**2)
        for unitary in (u, vh, q, vectors):
            assert_same(unitary.mH @ unitary, torch.eye(unitary.shape[-1]).expand(2, -1, -1))


SIZES = torch.logspace(-12, 12, 400, dtype=torch.float64)
REALS = torch.cat(
    [SIZES, -SIZES[:300], torch.arange(-30, 30, 0.25), torch.tensor([math.inf, math.nan])]
)


@pytest.mark.parametrize(
    "name", ["gammaln", "psi", "entr", "erfcx", "log_ndtr", "i0e", "i1e", "i1"]
)
def test_special_functions_over_their_range(name):
    function = getattr(special, name)
    x = REALS[(REALS.abs() < 700) | (name != "i1")]
    for reals, error in ((x, 1e-12), (x.float(), 1e-6)):
        expected = function(reals.double()).to(reals.dtype)
        ours = torch.tensor(export(function, reals, verify=False)(reals))
        torch.testing.assert_close(ours, expected, rtol=error, atol=1e-13, equal_nan=True)


def test_special_functions_of_two():
    def several(a, x):
        return special.gammainc(a, x), special.gammaincc(a, x), special.zeta(a + 1, x)

    sizes = torch.cat(
        [
            torch.logspace(-3, 8, 45, dtype=torch.float64),
            torch.tensor([0.0, -2.0, -7.5, 3, 1e7 + 3e3]),
        ]
    )
    a, x = (grid.contiguous() for grid in torch.meshgrid(sizes, sizes, indexing="ij"))
    ours = [*map(torch.tensor, export(several, a, x, verify=False)(a, x))]
    torch.testing.assert_close(ours, [*several(a, x)], rtol=1e-7, atol=1e-9, equal_nan=True)
    p = torch.cat([torch.logspace(-300, 0, 900, dtype=torch.float64), 1 - SIZES, torch.zeros(1)])
    torch.testing.assert_close(
        torch.tensor(export(special.ndtri, p)(p)),
        special.ndtri(p),
        rtol=1e-12,
        atol=1e-15,
        equal_nan=True,
    )


def test_a_package_links_only_what_it_uses(tmp_path):
    def contents(function):
        export(function, torch.eye(4), output=tmp_path / "m.so", backend="cc")
        return (tmp_path / "m.so").read_bytes()

    plain, transform, solver = (len(contents(f)) for f in (torch.neg, fft.rfft, linalg.inv))
    both = len(contents(lambda a: fft.rfft(linalg.inv(a))))
    assert plain + 10_000 < min(transform, solver) <= max(transform, solver) < both - 10_000
    assert b"the text is not UTF-8" not in contents(fft.rfft)
