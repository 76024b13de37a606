"""What PyTorch's op database lacks: modules, fused forms, and sizes other than the traced ones."""

import copy

import pytest
import torch
import torch.nn.functional as F
import torchvision
from harness import Case, Library, arrays, assert_same, auto, check, of_function, unsettled
from torch import nn, rand, randint, randn
from torch.export import _patches

NAN = float("nan")
BOTH_FORMS = pytest.mark.parametrize("form", ["traced", "decomposed"])


def compare(case, folder, form="traced"):
    program = case.trace()
    check(case, program.run_decompositions() if form == "decomposed" else program, folder)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@BOTH_FORMS
@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.LSTM(5, 19, 2, bidirectional=True, batch_first=True),
        lambda: nn.LSTM(5, 19, 2, bias=False, proj_size=7, batch_first=True),
        lambda: nn.GRU(5, 33, 2, bidirectional=True, batch_first=True),
        lambda: nn.RNN(5, 8, nonlinearity="relu", batch_first=True),
        lambda: nn.RNN(5, 8, bidirectional=True, batch_first=True),
    ],
)
def test_recurrent(make, form, tmp_path):
    compare(Case(make(), [(randn(n, 6, 5),) for n in (2, 1, 7)], (auto(0),)), tmp_path, form)


@pytest.mark.parametrize("kind", [nn.LSTMCell, nn.GRUCell, nn.RNNCell])
def test_recurrent_cell(kind, tmp_path):
    compare(Case(kind(5, 9), [(randn(n, 5),) for n in (2, 1, 7)], (auto(0),)), tmp_path)


def test_an_lstm_takes_any_length(tmp_path):
    lstm = nn.LSTM(3, 4, bias=False)
    text = """tg 1
        dim steps = 5
        input x: float32[steps, 2, 3]
        input w: float32[16, 3]
        input r: float32[16, 4]
        zero = zeros([1, 2, 4])
        y, hidden, cells = lstm(x, [zero, zero], [w, r], False, 1, 0, False, False, False)
        output y
        output hidden
        output cells"""
    with Library(text, tmp_path) as library, torch.no_grad():
        for x in randn(1, 2, 3), randn(70, 2, 3):
            assert_same(library(arrays([x, *lstm.parameters()])), arrays(lstm(x)), 1e-5)


@pytest.mark.parametrize("kind", ["lstm", "gru"])
def test_a_length_that_was_traced_as_a_loop(kind, tmp_path):
    model = getattr(nn, kind.upper())(5, 9, bidirectional=True, batch_first=True)
    case = Case(model, [(randn(2, length, 5),) for length in (6, 2, 31)], (auto(1),))
    getattr(torch.ops.aten, kind).input._dispatch_cache.clear()
    with getattr(_patches, f"register_{kind}_while_loop_decomposition")():
        program = case.trace()
    getattr(torch.ops.aten, kind).input._dispatch_cache.clear()
    check(case, program, tmp_path)


def padding(batch, length):
    return torch.arange(length) >= randint(1, length + 1, (batch, 1))


class Padded(nn.Module):
    def __init__(self, layer, call):
        super().__init__()
        self.layer, self.call = unsettled(layer), call

    def forward(self, x, mask):
        return self.call(self.layer, x, mask)


def fused_attention(layer, x, mask):
    projections = layer.in_proj_weight, layer.in_proj_bias, *layer.out_proj.parameters()
    return torch._native_multi_head_attention(x, x, x, 16, 2, *projections, mask, mask_type=1)


def fused_encoder(layer, x, mask):
    a = layer.self_attn
    return torch._transformer_encoder_layer_fwd(
        *(x, 16, 2, a.in_proj_weight, a.in_proj_bias, *a.out_proj.parameters()),
        *(layer.activation_relu_or_gelu == 2, layer.norm_first, layer.norm1.eps),
        *(*layer.norm1.parameters(), *layer.norm2.parameters()),
        *(*layer.linear1.parameters(), *layer.linear2.parameters(), mask, 1),
    )


def encoder(**options):
    return nn.TransformerEncoderLayer(16, 2, 24, batch_first=True, **options)


@BOTH_FORMS
@pytest.mark.parametrize(
    "make",
    [
        lambda: Padded(
            nn.MultiheadAttention(16, 2, batch_first=True), lambda m, x, pad: m(x, x, x, pad)
        ),
        lambda: Padded(nn.MultiheadAttention(16, 2, batch_first=True), fused_attention),
        lambda: Padded(
            nn.TransformerEncoder(encoder(), 2, enable_nested_tensor=False),
            lambda m, x, pad: m(x, src_key_padding_mask=pad),
        ),
        lambda: Padded(encoder(), fused_encoder),
        lambda: Padded(encoder(norm_first=True, activation="gelu"), fused_encoder),
    ],
)
def test_transformer(make, form, tmp_path):
    calls = [(randn(batch, n, 16), padding(batch, n)) for batch, n in [(2, 5), (3, 31)]]
    compare(Case(make().requires_grad_(False), calls, (auto(0, 1),) * 2), tmp_path, form)


@pytest.mark.parametrize(("ratio", "aligned"), [(-1, False), (2, True), (0, True)])
def test_roi_align(ratio, aligned, tmp_path):
    def call(count, height, width):
        corners = rand(count, 2) * 50 - 9
        boxes = [randint(2, (count, 1)), corners, corners + rand(count, 2) * 40]
        return randn(2, 19, height, width), torch.cat(boxes, 1)

    def align(x, regions):
        return torchvision.ops.roi_align(x, regions, (3, 2), 0.5, ratio, aligned)

    x, regions = call(5, 9, 14)
    calls = [(x, regions), call(0, 4, 4), call(33, 20, 1)]
    refused = [(x, regions + 2), (x, regions * NAN), (x, regions * torch.tensor([1, 1, 1, 1, NAN]))]
    compare(of_function(align, calls, [auto(2, 3), auto(0)], refused=refused), tmp_path)


def bags(mode):
    offsets = torch.tensor([0, 0, 1])
    return lambda x, i: F.embedding_bag(i.flatten(), x[:3, :5], offsets, mode=mode, padding_idx=1)


# Of x[n, m] and an index[n, m] of zeros and ones.
FUNCTIONS = {
    "einsum": lambda x, i: torch.einsum("ij,kj,k->ik", x, x + 1, x[:, 0]),
    "diagonals": lambda x, i: (x.diagonal(1), torch.diag_embed(x, -1), torch.block_diag(x, x)),
    "scatter": lambda x, i: [
        x.scatter_reduce(0, i, x, r, include_self=False) for r in ("mean", "amax")
    ],
    "accumulate": lambda x, i: (x.index_put((i, i), x, True), x.index_add(0, i[:, 0], x, alpha=2)),
    "scans": lambda x, i: (*x.cummax(1), *i.cummin(0), x.logcumsumexp(0), x.diff()),
    "ranks": lambda x, i: (x.median(1)[0], x.nanmedian(), x.nanquantile(0.3, 0), i.mode(1)[0]),
    "search": lambda x, i: (torch.bucketize(x, torch.linspace(-1, 1, 5)), torch.isin(x, x[0, :3])),
    "pool indices": lambda x, i: F.max_pool2d(
        x[None], 3, 2, 1, ceil_mode=True, return_indices=True
    ),
    "adaptive indices": lambda x, i: F.adaptive_max_pool2d(x[None], (3, 2), return_indices=True),
    "patches": lambda x, i: F.fold(F.unfold(x[None], 2, padding=1), x.shape, 2, padding=1),
    "grid": lambda x, i: [
        F.grid_sample(x[None, None], rising_grid(), mode, outside, align_corners=mode == "bicubic")
        for mode in ("bilinear", "bicubic")
        for outside in ("zeros", "border", "reflection")
    ],
    "bags": lambda x, i: [bags(mode)(x, i) for mode in ("sum", "mean")],
    "distances": lambda x, i: (torch.cdist(x, x + 1), torch.cdist(x, x, 1), F.pdist(x)),
    "splits": lambda x, i: (*x.tensor_split(3, 1), *x.tensor_split([1, -1]), x.rot90()),
    "float64": lambda x, i: F.conv2d(x.double()[None], x[None, None, :2, :2].double(), padding=1),
    "integers": lambda x, i: (i @ i.T, i << 3, torch.gcd(i + 6, i * 9), F.one_hot(i, 3)),
}


def rising_grid():
    return torch.linspace(-1.9, 2.3, 24).view(1, 3, 4, 2)


@BOTH_FORMS
@pytest.mark.parametrize("name", FUNCTIONS)
def test_other_sizes_and_nan(name, form, tmp_path):
    calls = [(randn(size), randint(2, size)) for size in [(6, 8), (7, 20), (17, 23), (6, 8)]]
    if name != "grid":  # PyTorch's own kernels differ on a NaN that has no weight
        calls[-1][0][2, 3] = NAN
    compare(of_function(FUNCTIONS[name], calls, [auto(0, 1)] * 2), tmp_path, form)


@pytest.mark.parametrize("name", ["einsum", "scatter", "accumulate", "integers"])
def test_no_rows(name, tmp_path):
    calls = [(randn(size), randint(2, size)) for size in [(6, 7), (0, 5)]]
    compare(of_function(FUNCTIONS[name], calls, [auto(0, 1)] * 2), tmp_path)


@pytest.mark.parametrize("name", ["scatter", "accumulate", "bags", "integers"])
def test_an_index_out_of_range_is_refused(name, tmp_path):
    x, index = randn(6, 7), randint(2, (6, 7))
    refused = [(x, index + 7), (x, index - 9)]
    compare(of_function(FUNCTIONS[name], [(x, index)], refused=refused), tmp_path)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_every_half_converts_exactly(dtype, tmp_path):
    """All patterns, the numbers halfway between neighbours, and those beside these."""
    halves = torch.arange(-(2**15), 2**15).to(torch.int16).view(dtype)
    middles = (halves[1:].double() / 2 + halves[:-1].double() / 2).float()
    reals = torch.cat([middles, middles.nextafter(middles * 2), middles.nextafter(middles / 2)])
    case = of_function(lambda h, r: (h.float(), r.to(dtype).float()), [(halves, reals)])
    with Library(case.trace(), tmp_path) as library:
        for ours, theirs in zip(
            library(arrays([halves, reals])), case.model(halves, reals), strict=True
        ):
            torch.testing.assert_close(
                torch.from_numpy(ours), theirs, rtol=0, atol=0, equal_nan=True
            )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_weights_stay_half(dtype, tmp_path):
    model = nn.Sequential(nn.Embedding(200, 300), nn.Linear(300, 512), nn.LayerNorm(512), nn.GELU())
    model = nn.Sequential(*model, nn.Conv1d(7, 64, 5)).to(dtype)
    case = Case(model, [(randint(200, (n, 7)),) for n in (2, 1, 9)], (auto(0),))
    compare(case, tmp_path)
    with Library(case.trace(), tmp_path, "cc") as library:
        assert library.manifest["weight_bytes"] < 2.05 * sum(p.numel() for p in model.parameters())


@BOTH_FORMS
def test_writes_in_place_keep_what_is_read_later(form, tmp_path):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("read_later", randn(6, 4))
            self.register_buffer("swapped", randn(6, 4))

        def forward(self, x, rows, cache):
            old = self.read_later * 2
            self.read_later[rows] = x
            self.swapped[:3] = self.swapped[3:].flip(0)
            cache.T[:, rows] = x.T
            y = x + 1
            z = y.clone()
            z[0] = 5
            z[1:] = z[:-1].clone()
            return old + self.read_later + self.swapped, cache.sum(0), y * z

    calls = [(randn(3, 4), torch.randperm(6)[:3], randn(4, 6).T) for _ in range(3)]
    compare(Case(Model(), copy.deepcopy(calls)), tmp_path, form)


def test_a_repeated_weight_is_stored_once(tmp_path):
    """This is what run_decompositions() makes of a linear layer on a transposed input."""
    w = randn(32, 48)
    calls = [(randn(50, rows, 32),) for rows in (2, 3)]
    case = of_function(lambda x: x.bmm(w.expand(50, 32, 48)), calls, [auto(1)])
    compare(case, tmp_path)
    with Library(case.trace(), tmp_path, "cc") as library:
        assert library.manifest["weight_bytes"] == w.nbytes
