"""Ops whose kernel is picked by their shape, each at sizes on both sides of the choice."""

import pytest
import torch
import torch.nn.functional as F
from caller import tgexport
from harness import Case, auto, check, of_function, unsettled
from torch import nn, randint, randn


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def compare(case, folder):
    check(case, case.trace(), folder)


CONVOLUTIONS = {
    "one filter": lambda: nn.Conv2d(5, 1, 3, padding=1),
    "four filters": lambda: nn.Conv2d(6, 4, (2, 5), (2, 1), (1, 3), (1, 2)),
    "few filters in groups": lambda: nn.Conv2d(6, 9, 3, groups=3),
    "blur": lambda: nn.Conv2d(3, 3, 5, padding=2, groups=3, bias=False),
    "few filters, 1d": lambda: nn.Conv1d(7, 2, 9, padding=2),
    "few filters, 3d": lambda: nn.Conv3d(2, 3, 3, (2, 1, 1), 1),
    "groups of two": lambda: nn.Conv2d(22, 22, 3, 2, 1, groups=11),
    "groups of four": lambda: nn.Conv2d(36, 36, 3, padding=2, dilation=2, groups=9),
    "groups of eight": lambda: nn.Conv2d(24, 24, (1, 5), groups=3),
    "depth multiplier": lambda: nn.Conv2d(7, 21, 3, padding=1, groups=7),
    "transposed": lambda: nn.ConvTranspose2d(5, 18, (4, 3), (2, 3), 1, (1, 0)),
    "transposed to an image": lambda: nn.ConvTranspose2d(9, 3, 4, 2, 1),
    "overlap and add": lambda: nn.ConvTranspose1d(9, 1, 32, 8),
}


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_convolution(name, tmp_path):
    layer = CONVOLUTIONS[name]()
    axes = len(layer.kernel_size)
    sizes = [(2, 37), (3, 9), (2, 150)]
    calls = [(randn(n, layer.in_channels, *[7] * (axes - 1), width),) for n, width in sizes]
    compare(Case(nn.Sequential(layer, nn.ReLU()), calls, (auto(0, axes + 1),)), tmp_path)


POOLS = {
    "max": lambda: nn.MaxPool2d((3, 2), (2, 1), (1, 0), (1, 2), ceil_mode=True),
    "max of four": lambda: nn.MaxPool2d(2),
    "wide max": lambda: nn.MaxPool2d((1, 15), 1, (0, 7)),
    "mean": lambda: nn.AvgPool2d(3, 2, 1),
    "mean of four": lambda: nn.AvgPool2d(2),
    "mean without the padding": lambda: nn.AvgPool2d(3, 1, 1, count_include_pad=False),
    "mean that hangs over": lambda: nn.AvgPool2d(2, ceil_mode=True),
    "sum": lambda: nn.AvgPool2d(3, 2, 1, ceil_mode=True, divisor_override=2),
    "across channels": lambda: nn.LocalResponseNorm(3),
}


@pytest.mark.parametrize("channels", [1, 3, 20])
@pytest.mark.parametrize("name", POOLS)
def test_pool(name, channels, tmp_path):
    calls = [(randn(2, channels, *size),) for size in [(9, 12), (6, 7), (15, 133)]]
    calls[2][0][0, 0, 3, 5] = float("nan")
    compare(Case(POOLS[name](), calls, (auto(2, 3),)), tmp_path)


SELECTIONS = {
    "median": lambda x: x.median(1).values,
    "kthvalue": lambda x: x.kthvalue(7, 1).values,
    "quantile": lambda x: x.quantile(torch.tensor([0, 0.3, 0.9]), 1),
    "nanmedian": lambda x: x.nanmedian(1).values,
    "topk": lambda x: (x.topk(5).values, x.topk(7, largest=False).values),
    "sort": lambda x: (*x.sort(stable=True), x.argsort(dim=1, stable=True, descending=True)),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", SELECTIONS)
def test_selection(name, dtype, tmp_path):
    def rows(length):
        x = randn(5, length, dtype=dtype)
        x[1], x[2], x[3, ::5] = randint(3, (length,)), x[2].sort().values, float("nan")
        return (x,)

    function = (lambda x: SELECTIONS[name](x.float())) if name == "quantile" else SELECTIONS[name]
    compare(of_function(function, [*map(rows, (70, 9, 64, 515, 9001))], [auto(1)]), tmp_path)


@pytest.mark.parametrize("after_a_convolution", [False, True])
@pytest.mark.parametrize("groups", [1, 3, 18])
def test_group_norm(groups, after_a_convolution, tmp_path):
    first = nn.Conv2d(18, 18, 1) if after_a_convolution else nn.Identity()
    model = unsettled(nn.Sequential(first, nn.GroupNorm(groups, 18), nn.SiLU()))
    calls = [(randn(n, 18, height, 7) + 20,) for n, height in [(2, 5), (3, 2), (2, 400)]]
    compare(Case(model, calls, (auto(0, 2),)), tmp_path)


MOVES = {
    "nested": lambda x: torch.cat([torch.cat([x, -x], 1), torch.cat([x.exp(), x], 1)], 2),
    "stacked": lambda x: [torch.stack([x + i for i in range(n)], -1) for n in (2, 3, 4)],
    "rolled": lambda x: x.roll((2, -3), (1, 2)) * 2,
    "padded": lambda x: [F.pad(x, (2, 1, 0, 3), mode) for mode in ("reflect", "circular")],
    "framed": lambda x: (F.pad(x, (2, 1, 0, 3), value=7), F.pad(x.sin(), (-1, 2, 1, -2))),
}


@pytest.mark.parametrize("name", MOVES)
def test_moves(name, tmp_path):
    calls = [(randn(3, *size),) for size in [(6, 9), (5, 7), (70, 133)]]
    compare(of_function(MOVES[name], calls, [auto(1, 2)]), tmp_path)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64, torch.float64])
def test_products_of_other_dtypes(dtype, tmp_path):
    def call(rows, depth, columns):
        return [randint(-99, 99, size).to(dtype) for size in [(rows, depth), (depth, columns)]]

    calls = [tuple(call(*sizes)) for sizes in [(5, 7, 9), (2, 3, 2), (67, 300, 45)]]
    compare(of_function(torch.mm, calls, [auto(0, 1)] * 2), tmp_path)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.int32])
def test_deep_products(dtype, tmp_path):
    def products(x, y):
        return x.mT @ y, x[0].T @ x[0], x.mT.contiguous() @ y

    def call(depth):
        return tuple(randint(-9, 9, (2, depth, width)).to(dtype) for width in (13, 35))

    calls = [*map(call, (3000, 2, 1023, 70_001))]
    compare(of_function(products, calls, [auto(1)] * 2, tolerance=0), tmp_path)


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int32])
def test_folds_of_narrow_integers(dtype, tmp_path):
    def folds(x):
        axes = [0, 1, (0, 1)]
        return [
            f(z, a)
            for z in (x, x[:, ::2])
            for f in (torch.sum, torch.amin, torch.amax)
            for a in axes
        ]

    low, high = (0, 2) if dtype == torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    calls = [(randint(low, high, size).to(dtype),) for size in [(7, 39), (2, 5), (300, 777)]]
    compare(of_function(folds, calls, [auto(0, 1)]), tmp_path)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int32])
def test_division_of_narrow_integers(dtype, tmp_path):
    def divide(a, b):
        return a // b, a % b, a.fmod(b), a.div(b, rounding_mode="trunc")

    info = torch.iinfo(dtype)
    edges = torch.tensor([info.min, info.min + 1, -7, -2, -1, 0, 1, 2, 3, info.max - 1, info.max])
    values = torch.cat([edges, randint(info.min, info.max, (99,)) >> randint(31, (99,))]).to(dtype)
    a, b = torch.cartesian_prod(values, values[values != 0]).T
    is_defined = (a.long() != -(2**31)) | (b.long() != -1)
    compare(of_function(divide, [(a[is_defined], b[is_defined])]), tmp_path)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_scans_have_the_bits_of_pytorch(dtype, tmp_path):
    def scans(x):
        return [f(x, axis) for f in (torch.cumsum, torch.cumprod) for axis in (0, 1, 2)]

    sizes = [(3, 7, 39), (2, 2, 3), (2, 3, 2000), (37, 19, 17)]
    calls = [(1 + randn(size, dtype=dtype) / 9,) for size in sizes]
    compare(of_function(scans, calls, [auto(0, 1, 2)], tolerance=0), tmp_path)


def test_evenly_spaced_edges_give_the_bins_of_pytorch(tmp_path):
    def bins(x):
        return torch.bucketize(x, torch.linspace(-3, 2.7, 5000))

    compare(of_function(bins, [(randn(200_000),)]), tmp_path)


SUMS = {
    "dot": lambda x, y: (x.flatten() @ y.flatten(), (x * x).sum(), (x * y).sum(1), x @ y[0]),
    "weighted": lambda x, y: ((x * y[:, :1]).sum(0), (y[:, :1] * x).sum(1), (x * y).sum(0)),
    "strided": lambda x, y: ((x[:, ::2] * y[:, ::2]).sum(1), (x.flip(1) * y).sum(0), x[0] @ y.T),
    "distances": lambda x, y: [torch.cdist(x.T, y.T[1:] + 9, p) for p in (1, 2, 3)],
    "scans": lambda x, y: (x.cumsum(1), *(3 * y).round().cummax(1), *x.long().cummin(1)),
    "narrow": lambda x, y: [
        f(x.flatten().expand(3, -1).T * y[0, :3], 0) for f in (torch.sum, torch.amax)
    ],
    "folds": lambda x, y: [
        f(z, axis)
        for z in (1 + x / 99, (9 * y).long())
        for f in (torch.prod, torch.sum, torch.amin, torch.amax)
        for axis in (0, 1)
    ],
    "choices": lambda x, y: (
        x.sign(),
        x.log().nan_to_num(),
        x.lerp(y, y),
        torch.where(x <= y, 2, y),
        (x / 5).erfinv(),
    ),
    "powers": lambda x, y: (x.abs() ** y, x ** (3 * y).round(), x**5),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", SUMS)
def test_sums_of_products(name, dtype, tmp_path):
    sizes = [(7, 39), (5, 33), (130, 77), (3, 1100)]
    calls = [(randn(size, dtype=dtype), randn(size, dtype=dtype)) for size in sizes]
    compare(of_function(SUMS[name], calls, [auto(0, 1)] * 2), tmp_path)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("axes", [2, 3])
def test_sampling(axes, dtype, tmp_path):
    def sample(x, grid):
        return [
            F.grid_sample(x, grid, mode, outside, aligns)
            for mode in ("bilinear", "nearest", "bicubic")[: 5 - axes]
            for outside in ("zeros", "border", "reflection")
            for aligns in (False, True)
        ]

    def call(side, points):
        grid = randn(2, points, *[9] * (axes - 1), axes, dtype=dtype)
        return randn(2, 3, side, *[5] * (axes - 1), dtype=dtype), grid

    compare(of_function(sample, [call(4, 3), call(2, 61)], [auto(2), auto(1)]), tmp_path)


@pytest.mark.parametrize(
    ("function", "found"),
    [
        (lambda x: x * x.sigmoid(), "silu"),
        (lambda x: 0.5 * x * (1 + torch.erf(x / 2**0.5)), "gelu"),
        (lambda x: (1 + (0.7978845608 * (x + 0.044715 * x**3)).tanh()) * x * 0.5, "gelu_tanh"),
        (lambda x: 0.5 * x * (1 + (x * 0.7978845608 * (1 + 0.044715 * x * x)).tanh()), "gelu_tanh"),
        (lambda x: x * (1.702 * x).sigmoid(), "sigmoid"),
        (lambda x: 0.5 * x * (1 + (0.8 * (x + 0.044715 * x**3)).tanh()), "tanh"),
        (lambda x: 0.5 * x * (2 + torch.erf(x / 2**0.5)), "erf"),
        (lambda x: x * x.flip(0).sigmoid(), "sigmoid"),
    ],
)
def test_an_activation_that_is_written_out(function, found, tmp_path):
    compare(of_function(function, [(3 * randn(99),)], tolerance=1e-6), tmp_path)
    tgexport(tmp_path / "model.pt2", "-o", tmp_path / "model.tgx", "--backend", "tcc")
    assert f"k->{found}(" in tgexport("inspect", tmp_path / "model.tgx", "--source")
