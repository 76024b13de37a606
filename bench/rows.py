"""The rows of ops.py: by name, a function or a module, and a maker for each of its inputs."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import nn

Maker = Callable[[], torch.Tensor]


def normal(*shape: int, dtype: torch.dtype = torch.float32) -> Maker:
    return lambda: torch.randn(shape, dtype=dtype)


def uniform(*shape: int, low: float = 0, high: float = 1) -> Maker:
    return lambda: torch.empty(shape).uniform_(low, high)


def below(limit: int, *shape: int, dtype: torch.dtype = torch.int64) -> Maker:
    return lambda: torch.randint(limit, shape, dtype=dtype)


def mask(*shape: int) -> Maker:
    return lambda: torch.rand(shape) < 0.5


class Cast(nn.Module):
    """Runs a layer in `dtype`, between a float32 input and a float32 result."""

    def __init__(self, dtype: torch.dtype, layer: nn.Module):
        super().__init__()
        self.dtype, self.layer = dtype, layer.to(dtype)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.layer(x.to(self.dtype)).float()


class Tower(nn.Module):
    """Bags of ids, of any length, beside some dense features."""

    def __init__(self, fields: int):
        super().__init__()
        self.bags = nn.ModuleList(nn.EmbeddingBag(50_000, 64) for _ in range(fields))
        layers = nn.Linear(64 * fields + 16, 256), nn.ReLU(), nn.Linear(256, 64)
        self.layers = nn.Sequential(*layers)

    def forward(self, dense: torch.Tensor, *ragged: torch.Tensor) -> torch.Tensor:
        fields = zip(self.bags, ragged[::2], ragged[1::2], strict=True)
        pooled = [bag(ids, offsets) for bag, ids, offsets in fields]
        return F.normalize(self.layers(torch.cat([*pooled, dense.abs().log1p()], 1)))


class Ranker(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.user, self.item = Tower(3), Tower(3)

    def forward(self, *features: torch.Tensor) -> torch.Tensor:
        return (self.user(*features[:7]) * self.item(*features[7:])).sum(1).sigmoid()


class GraphConvolution(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(128, 64), nn.Linear(64, 16)

    def forward(self, x: torch.Tensor, edges: torch.Tensor) -> torch.Tensor:
        sources, targets = edges
        degrees = x.new_ones(x.shape[0]).index_add(0, targets, x.new_ones(targets.shape))
        weights = (degrees[sources] * degrees[targets]).rsqrt()[:, None]

        def spread(h: torch.Tensor) -> torch.Tensor:
            return (h / degrees[:, None]).index_add(0, targets, h[sources] * weights)

        return spread(self.second(spread(self.first(x)).relu())).log_softmax(1)


def ragged(bags: int, mean_length: int) -> tuple[Maker, Maker]:
    total = bags * mean_length
    return below(50_000, total), lambda: F.pad(below(total, bags - 1)().sort().values, (1, 0))


FEATURES = normal(1024, 16), *ragged(1024, 30), *ragged(1024, 8), *ragged(1024, 2)
TOKENS, MAP, MATRIX = normal(8, 128, 768), normal(4, 64, 56, 56), normal(1024, 1024)
HEADS, IMAGE = normal(2, 8, 256, 64), normal(1, 3, 480, 640)

ROWS: dict[str, tuple] = {
    "pointwise/add": (torch.add, normal(2048, 1024), normal(2048, 1024)),
    "pointwise/channel_scale": (torch.mul, normal(16, 64, 56, 56), normal(16, 64, 1, 1)),
    "pointwise/floor": (torch.floor, normal(3072, 1024)),
    "pointwise/exp": (torch.exp, MATRIX),
    "pointwise/log": (torch.log, uniform(1024, 1024, low=0.01, high=9)),
    "pointwise/sin": (torch.sin, MATRIX),
    "pointwise/pow": (lambda x: x**2.2, uniform(3, 480, 640)),
    "pointwise/atan2": (torch.atan2, normal(480, 640), normal(480, 640)),
    "pointwise/elu": (F.elu, MAP),
    "pointwise/softplus": (F.softplus, TOKENS),
    "pointwise/mish": (F.mish, MAP),
    "pointwise/gelu": (F.gelu, TOKENS),
    "pointwise/where": (torch.where, mask(1024, 1024), MATRIX, MATRIX),
    "pointwise/int_remainder": (lambda x: x % 1009, below(1 << 30, 512, 1024)),
    "pointwise/float64_tanh": (torch.tanh, normal(256, 1024, dtype=torch.float64)),
    "chain/swiglu": (lambda x, y: F.silu(x) * y, TOKENS, TOKENS),
    "chain/snake": (
        lambda x, a: x + (a * x).sin() ** 2 / a,
        normal(1, 128, 4096),
        uniform(128, 1, low=0.5),
    ),
    "chain/quantise": (
        lambda x: (x * 255).round().clamp(0, 255).to(torch.uint8),
        uniform(3, 480, 640),
    ),
    "chain/from_pixels": (
        lambda x: (x.permute(2, 0, 1) / 255 - 0.45).contiguous(),
        below(256, 480, 640, 3, dtype=torch.uint8),
    ),
    "chain/rotary": (
        lambda x, a: x * a.cos() + torch.cat([-x[..., 32:], x[..., :32]], -1) * a.sin(),
        HEADS,
        normal(256, 64),
    ),
    "chain/masked_mean": (
        lambda x, m: (x * m).sum(1) / m.sum(1),
        normal(16, 128, 768),
        mask(16, 128, 1),
    ),
    "reduce/sum_all": (torch.sum, uniform(3072, 2048)),
    "reduce/sum_first": (lambda x: x.sum(0), normal(2048, 2048)),
    "reduce/sum_last": (lambda x: x.sum(1), normal(3072, 2048)),
    "reduce/sum_of_three": (lambda x: x.sum(1), normal(200_000, 3)),
    "reduce/mean_middle": (lambda x: x.mean(1), normal(32, 128, 768)),
    "reduce/amax_channels": (lambda x: x.amax(1), normal(4, 256, 56, 56)),
    "reduce/argmax_last": (lambda x: x.argmax(1), normal(32, 32_000)),
    "reduce/argmax_channels": (lambda x: x.argmax(1), normal(1, 21, 160, 160)),
    "reduce/var_outer": (lambda x: x.var((0, 2, 3)), MAP),
    "reduce/logsumexp": (lambda x: x.logsumexp(1), MATRIX),
    "reduce/any": (lambda x: (x > 3.5).any(1), MATRIX),
    "softmax/last": (lambda x: x.softmax(-1), normal(12, 256, 256)),
    "softmax/channels": (lambda x: x.softmax(1), normal(1, 21, 256, 256)),
    "softmax/log_first": (lambda x: x.log_softmax(0), MATRIX),
    "scan/cumsum_last": (lambda x: x.cumsum(1), MATRIX),
    "scan/cumsum_first": (lambda x: x.cumsum(0), MATRIX),
    "scan/cummax": (lambda x: tuple(x.cummax(1)), normal(256, 1024)),
    "sort/rows": (lambda x: tuple(x.sort(stable=True)), normal(128, 1024)),
    "sort/long": (lambda x: x.argsort(stable=True), normal(50_000)),
    "sort/topk": (lambda x: tuple(x.topk(50)), normal(16, 32_000)),
    "sort/topk_of_eight": (lambda x: tuple(x.topk(2)), normal(16_384, 8)),
    "sort/median": (lambda x: x.median(1).values, normal(512, 511)),
    "sort/bucketize": (lambda x: torch.bucketize(x, torch.linspace(-3, 3, 255)), normal(128, 1024)),
    "index/embedding": (nn.Embedding(30_000, 384), below(30_000, 16, 256)),
    "index/embedding_bag_sum": (nn.EmbeddingBag(50_000, 64, mode="sum"), below(50_000, 1024, 32)),
    "index/embedding_bag_offsets": (
        nn.EmbeddingBag(20_000, 128),
        below(20_000, 20_480),
        lambda: torch.arange(512) * 40,
    ),
    "index/gather_last": (lambda x, i: x.gather(1, i), MATRIX, below(1024, 1024, 512)),
    "index/gather_tokens": (
        lambda x, i: x.gather(1, i.expand(-1, -1, 768)),
        TOKENS,
        below(128, 8, 96, 1),
    ),
    "index/select_columns": (lambda x, i: x.index_select(1, i), MATRIX, below(1024, 512)),
    "index/pairs": (lambda x, i, j: x[i, j], MATRIX, below(1024, 200_000), below(1024, 200_000)),
    "index/scatter_add": (
        lambda x, i: x.new_zeros(2048, 64).scatter_add(0, i.expand(-1, 64), x),
        normal(20_000, 64),
        below(2048, 20_000, 1),
    ),
    "index/index_add": (
        lambda x, i, y: x.index_add(0, i, y),
        normal(2048, 128),
        below(2048, 10_000),
        normal(10_000, 128),
    ),
    "index/put_rows": (
        lambda x, i, y: x.index_put((i,), y),
        normal(4096, 256),
        lambda: torch.randperm(4096)[:2048],
        normal(2048, 256),
    ),
    "index/masked_select": (torch.masked_select, normal(512, 512), mask(512, 512)),
    "index/one_hot": (lambda i: F.one_hot(i, 100).float(), below(100, 8192)),
    "copy/transpose": (lambda x: x.T.contiguous(), MATRIX),
    "copy/channels_last": (lambda x: x.permute(0, 2, 3, 1).contiguous(), MAP),
    "copy/split_heads": (
        lambda x: x.unflatten(2, (12, 64)).transpose(1, 2).contiguous(),
        normal(16, 128, 768),
    ),
    "copy/cat_channels": (lambda x, y: torch.cat([x, y], 1), MAP, MAP),
    "copy/stack_last": (lambda x, y: torch.stack([x, y], -1), normal(512, 1024), normal(512, 1024)),
    "copy/pad_zeros": (lambda x: F.pad(x, (1, 1, 1, 1)), normal(8, 64, 56, 56)),
    "copy/pad_reflect": (lambda x: F.pad(x, (3, 3, 3, 3), "reflect"), MAP),
    "copy/roll": (lambda x: x.roll((-3, -3), (1, 2)), normal(4, 56, 56, 96)),
    "copy/pixel_shuffle": (nn.PixelShuffle(2), MAP),
    "copy/unfold": (nn.Unfold(3, padding=1), normal(1, 32, 56, 56)),
    "product/dot": (torch.dot, uniform(1 << 21), uniform(1 << 21)),
    "product/matrix_vector": (torch.mv, normal(2048, 2048), normal(2048)),
    "product/square": (torch.mm, normal(512, 512), normal(512, 512)),
    "product/gram": (lambda x: x.T @ x, normal(50_000, 16)),
    "product/points": (torch.mm, normal(200_000, 3), normal(3, 3)),
    "product/tiny_batches": (torch.bmm, normal(16_384, 4, 4), normal(16_384, 4, 4)),
    "product/row_dots": (
        lambda x, y: torch.einsum("bd,bd->b", x, y),
        normal(8192, 256),
        normal(8192, 256),
    ),
    "product/cdist": (torch.cdist, normal(512, 64), normal(1024, 64)),
    "product/linear": (nn.Linear(768, 3072), normal(128, 768)),
    "product/linear_one_row": (nn.Linear(2048, 2048), normal(1, 2048)),
    "product/linear_bfloat16": (Cast(torch.bfloat16, nn.Linear(1024, 1024)), normal(128, 1024)),
    "product/float64": (
        torch.mm,
        normal(384, 384, dtype=torch.float64),
        normal(384, 384, dtype=torch.float64),
    ),
    "product/int32": (
        torch.mm,
        below(100, 128, 256, dtype=torch.int32),
        below(100, 256, 128, dtype=torch.int32),
    ),
    "conv/3x3": (nn.Conv2d(64, 64, 3, padding=1), normal(1, 64, 56, 56)),
    "conv/1x1": (nn.Conv2d(256, 64, 1), normal(1, 256, 56, 56)),
    "conv/stem": (nn.Conv2d(3, 64, 7, 2, 3), normal(1, 3, 224, 224)),
    "conv/depthwise_7x7": (nn.Conv2d(96, 96, 7, padding=3, groups=96), normal(1, 96, 56, 56)),
    "conv/groups_of_four": (nn.Conv2d(128, 128, 3, padding=1, groups=32), normal(1, 128, 56, 56)),
    "conv/blur": (nn.Conv2d(3, 3, 5, padding=2, groups=3), normal(1, 3, 224, 224)),
    "conv/to_one_channel": (nn.Conv2d(32, 1, 3, padding=1), normal(1, 32, 128, 128)),
    "conv/1d_dilated": (nn.Conv1d(128, 128, 3, padding=9, dilation=9), normal(1, 128, 2048)),
    "conv/1d_stft": (nn.Conv1d(1, 514, 512, 128), normal(1, 1, 32_000)),
    "conv/3d": (nn.Conv3d(16, 32, 3, padding=1), normal(1, 16, 8, 28, 28)),
    "transposed/istft": (nn.ConvTranspose1d(514, 1, 512, 128), normal(1, 514, 100)),
    "transposed/vocoder": (nn.ConvTranspose1d(256, 128, 16, 8, 4), normal(1, 256, 200)),
    "transposed/2x2": (nn.ConvTranspose2d(128, 64, 2, 2), normal(1, 128, 56, 56)),
    "transposed/to_image": (nn.ConvTranspose2d(64, 3, 4, 2, 1), normal(1, 64, 64, 64)),
    "pool/max": (nn.MaxPool2d(3, 2, 1), MAP),
    "pool/max_with_indices": (nn.MaxPool2d(2, return_indices=True), MAP),
    "pool/average_1d": (nn.AvgPool1d(25, 1, 12), normal(32, 7, 720)),
    "pool/adaptive": (nn.AdaptiveAvgPool2d(6), MAP),
    "norm/layer": (nn.LayerNorm(768), TOKENS),
    "norm/rms": (nn.RMSNorm(768), TOKENS),
    "norm/group": (nn.GroupNorm(32, 64), MAP),
    "norm/batch": (nn.BatchNorm2d(64), normal(8, 64, 56, 56)),
    "norm/unit_channels": (F.normalize, MAP),
    "attention/causal": (
        lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True),
        HEADS,
        HEADS,
        HEADS,
    ),
    "attention/one_query": (
        F.scaled_dot_product_attention,
        normal(1, 16, 1, 64),
        normal(1, 16, 2048, 64),
        normal(1, 16, 2048, 64),
    ),
    "attention/encoder_layer": (
        nn.TransformerEncoderLayer(256, 8, 1024, batch_first=True),
        normal(2, 128, 256),
    ),
    "recurrent/lstm": (nn.LSTM(128, 256), normal(100, 1, 128)),
    "recurrent/gru_both_ways": (nn.GRU(64, 128, bidirectional=True), normal(50, 16, 64)),
    "resize/nearest": (nn.Upsample(scale_factor=2), normal(1, 64, 56, 56)),
    "resize/bilinear": (nn.Upsample(scale_factor=4, mode="bilinear"), normal(1, 21, 64, 64)),
    "resize/bicubic_antialiased": (
        lambda x: F.interpolate(x, (224, 224), mode="bicubic", antialias=True),
        IMAGE,
    ),
    "sample/features": (
        lambda x, g: F.grid_sample(x, g, align_corners=False),
        normal(1, 64, 64, 64),
        uniform(1, 64, 64, 2, low=-1),
    ),
    "sample/image": (
        lambda x, g: F.grid_sample(x, g, "bilinear", "border", True),
        IMAGE,
        uniform(1, 256, 256, 2, low=-1),
    ),
    "model/ranker": (Ranker(), *FEATURES, *FEATURES),
    "model/graph_convolution": (GraphConvolution(), normal(10_000, 128), below(10_000, 2, 100_000)),
}
