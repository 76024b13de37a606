"""Small models with calls that must work and calls that must be refused.

They are compared with PyTorch by test_cases.py, and recorded for the C suite by record.py.
"""

import collections

import torch
import torch.nn.functional as F
from harness import Case, auto, of_function, unsettled
from torch import nn, randn
from torch.export import Dim

CASES = {}
INF, NAN = float("inf"), float("nan")


def case(make):
    def seeded():
        torch.manual_seed(0)
        return make()

    CASES[make.__name__] = seeded
    return seeded


class Perceptron(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden, self.last = nn.Linear(7, 33), nn.Linear(33, 3)

    def forward(self, x):
        return {"scores": self.last(F.gelu(self.hidden(x))).softmax(-1)}


@case
def perceptron():
    calls = [(randn(rows, 7),) for rows in (4, 0, 1, 64)]
    refused = [(randn(65, 7),), (randn(2, 8),), (randn(7),), (randn(2, 7).double(),)]
    return Case(Perceptron(), calls, ({0: Dim("batch", max=64)},), refused)


@case
def convolutions():
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem = nn.Sequential(
                nn.Conv2d(3, 10, 5, 2, 2), nn.BatchNorm2d(10), nn.ReLU(True), nn.MaxPool2d(3, 1, 1)
            )
            self.block = nn.Sequential(
                nn.Conv2d(10, 10, 3, padding=2, dilation=2, groups=10),
                nn.BatchNorm2d(10),
                nn.Hardswish(),
                nn.Conv2d(10, 10, (1, 3), padding="same", groups=2, bias=False),
                nn.BatchNorm2d(10),
            )
            self.gate = nn.Conv2d(10, 10, 1)
            self.up = nn.ConvTranspose2d(20, 2, 3, 2, 1, output_padding=1)

        def forward(self, x):
            x = self.stem(x)
            y = F.relu6(self.block(x) + x)
            y = y * self.gate(F.adaptive_avg_pool2d(y, 1)).sigmoid()
            return self.up(torch.cat([x, y], 1)), F.avg_pool2d(y, 2, ceil_mode=True)

    calls = [(randn(shape),) for shape in [(2, 3, 12, 10), (1, 3, 7, 13)]]
    return Case(unsettled(Net()), calls, (auto(0, 2, 3),), [(randn(1, 4, 12, 10),)])


@case
def attention():
    class Layer(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.norm = nn.Embedding(11, 12), nn.LayerNorm(12)
            self.qkv, self.out = nn.Linear(12, 36), nn.Linear(12, 11)
            self.out.weight = self.embed.weight

        def forward(self, tokens, keep):
            x = self.norm(self.embed(tokens))
            q, k, v = self.qkv(x).unflatten(-1, (3, 2, 6)).permute(2, 0, 3, 1, 4)
            masked = F.scaled_dot_product_attention(q, k, v, keep[:, None, None])
            causal = F.scaled_dot_product_attention(q, k, v, is_causal=True)
            plain = (q @ k.mT / 3).softmax(-1) @ v
            return self.out(x + (masked + causal + plain).transpose(1, 2).flatten(2))

    def call(batch, length):
        return torch.randint(11, (batch, length)), torch.rand(batch, length) < 0.7

    tokens, keep = call(2, 5)
    calls = [(tokens, keep), call(1, 31), (tokens, keep & False)]
    refused = [(tokens + 11, keep), (tokens - 11, keep), (tokens, keep[:, :4])]
    return Case(unsettled(Layer()), calls, (auto(0, 1), auto(0, 1)), refused)


@case
def heavy_layers():
    """Wide enough for Winograd, a chain, merged projections, bfloat16 and tuning."""

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem = nn.Sequential(nn.Conv2d(3, 16, 3, 1, 1), nn.ReLU(), nn.MaxPool2d(3, 1, 1))
            self.square = nn.Conv2d(16, 32, 3, padding=1)
            self.bottle = nn.Sequential(
                nn.Conv2d(32, 24, 1),
                nn.ReLU6(),
                nn.Conv2d(24, 24, 3, padding=1, groups=24),
                nn.Hardswish(),
                nn.Conv2d(24, 32, 1),
            )
            self.projections = nn.ModuleList(nn.Linear(32, 16, bias=i != 1) for i in range(3))

        def forward(self, x):
            x = self.square(self.stem(x)).relu()
            tokens = (x + self.bottle(x)).flatten(2).mT
            q, k, v = (p(tokens).unflatten(2, (2, 8)).transpose(1, 2) for p in self.projections)
            return F.scaled_dot_product_attention(q, k, v).amax(2), tokens.amax(1)

    calls = [(randn(shape),) for shape in [(2, 3, 16, 15), (1, 3, 5, 3)]]
    return Case(Net(), calls, (auto(0, 2, 3),))


@case
def cache_written_in_place():
    """The second index is checked only after the writes, so a refusal has to undo them."""

    class Step(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("keys", torch.zeros(2, 8, 3))

        def forward(self, x, positions, seen, wanted):
            places = positions.abs()
            self.keys.index_copy_(1, places, x)
            places[0] = 0
            self.keys[:, 7] += 1
            seen[positions] = x[0, :, 0]
            return self.keys[:, wanted], seen.sum() + places.sum()

    def call(positions, wanted):
        return randn(2, len(positions), 3), torch.tensor(positions), randn(8), torch.tensor(wanted)

    everything = list(range(8))
    calls = [call([0, 1, 2], everything), call([3], everything), call([5, 4], everything)]
    refused = [call([5, 6, 6], [8] * 8), call([8], everything)]
    return Case(Step(), calls, (auto(1), auto(0), None, None), refused)


@case
def recurrent_and_halves():
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.lstm = nn.LSTM(5, 6, bidirectional=True, batch_first=True, proj_size=3)
            self.gru = nn.GRU(6, 4, batch_first=True)
            self.coarse = nn.Parameter(randn(4, 17).half())
            self.coarser = nn.Parameter(randn(17, 2).bfloat16())

        def forward(self, x, levels):
            y = self.gru(self.lstm(x)[0])[0] @ self.coarse.float() @ self.coarser.float()
            return y, (levels * 3).bfloat16().float()

    calls = [(randn(batch, 4, 5), randn(19).half()) for batch in (2, 1, 7)]
    return Case(Net(), calls, (auto(0), None))


@case
def branch_on_a_size():
    def function(x):
        return x.cos() if x.shape[0] % 3 == 2 and x.shape[0] > 4 else x.sin()

    calls, refused = [(randn(5),), (randn(299),)], [(randn(6),), (randn(2),)]
    return of_function(function, calls, [auto(0)], refused=refused)


@case
def arithmetic_on_sizes():
    def function(x, y):
        n = x.shape[0]
        padded = F.pad(y, (0, -y.shape[0] % 4))
        return x.sum() / n, padded, y[1::2] * (n - 7) // 2, torch.arange(n) % 3, n * n, x[:2] / 2

    n = Dim("n", max=40)
    calls = [(randn(rows), randn(2 * rows + 1)) for rows in (3, 2, 40)]
    refused = [(randn(3), randn(8)), (randn(41), randn(83))]
    return of_function(function, calls, [{0: n}, {0: 2 * n + 1}], refused=refused)


@case
def size_frozen_by_the_tracer():
    """At one row the slice is shorter than the 2 that the graph divides by."""

    def function(x):
        return x[:2].sum(0) / x[:2].shape[0]

    return of_function(
        function, [(randn(4, 3),), (randn(2, 3),)], [auto(0)], refused=[(randn(1, 3),)]
    )


@case
def special_values():
    def function(x):
        tests = x != x, x < 0, x >= 0, x == 0, x.double() <= 1, x.bool()
        functions = x.relu(), x.tanh(), x.exp(), x.erf(), x.sigmoid(), x.clamp(-1, 1), 1 / -x
        wide = 1 / -x.double(), x.double().minimum(x.double().flip(0))
        return *tests, *functions, *wide, x.amax(1), x.argmin(1), x.softmax(1), x * -INF

    edges = torch.tensor([[NAN, 0, -90], [INF, -0.0, 90], [-INF, 1, 1e-30]])
    return of_function(function, [(randn(3, 3),), (edges,)], [auto(0)])


@case
def dtypes():
    def function(x, i, small):
        mixed = (
            i * 0.5,
            small + 200,
            small * x,
            i // -3,
            i % 4,
            i.int() + i,
            x.long(),
            x.double() / 3,
        )
        return (
            *mixed,
            (small > 9) | (i < 0),
            small.sum(),
            i.cumsum(0),
            7 // i,
            torch.full((2,), True),
        )

    def call(count):
        odd = torch.randint(-9, 9, (count,)) * 2 + 1
        return randn(count) * 9, odd, torch.randint(256, (count,), dtype=torch.uint8)

    x, i, small = call(4)
    return of_function(function, [call(5), call(600)], [auto(0)] * 3, refused=[(x, i * 0, small)])


@case
def writes_through_views():
    def function(x, y):
        z = x + 1
        column, copied, shared = z.t()[0], z.t().reshape(-1), z.reshape(-1)
        z[1:, ::2] *= 3
        copied.neg_()
        shared.sub_(y[0])
        x[:, 1] = column
        return z, column, copied, x.t()

    return of_function(function, [(randn(rows, 4), randn(2)) for rows in (3, 7)], [auto(0), None])


@case
def state():
    class Memory(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("rows", torch.zeros(8, 3))
            self.register_buffer("calls", torch.tensor(5), persistent=False)

        def forward(self, x, positions):
            self.calls += 1
            self.rows.index_copy_(0, positions, x)
            return self.rows.sum(0), self.calls.clone()

    def call(*positions):
        return randn(len(positions), 3), torch.tensor(positions)

    return Case(Memory(), [call(0, 1), call(7), call(1, 2, 3)], (auto(0), auto(0)), [call(2, 8)])


@case
def nested_call():
    class Nested(nn.Module):
        def forward(self, parts, count, nothing):
            first, second = parts["pair"]
            with torch.no_grad():
                total = first * count + second.sum()
            if second.shape[0] % 2 == 0 and count > 2:
                total = total + 1
            return collections.OrderedDict(total=total, none=nothing, rest=[count + 1, 2.5])

    def call(length, count):
        return {"pair": [randn(3), randn(length)]}, count, None

    dynamic = ({"pair": [None, auto(0)]}, Dim.AUTO, None)
    return Case(Nested(), [call(4, 3), call(6, 9)], dynamic, [call(5, 3), call(4, 2)])


@case
def weights_that_are_views():
    class Strided(nn.Module):
        def __init__(self):
            super().__init__()
            self.whole = nn.Parameter(randn(6, 5))
            self.register_buffer("part", self.whole.data[1:5:2, 1:].t())
            self.register_buffer("empty", torch.zeros(0, 2))
            self.plain = torch.arange(2.0)

        def forward(self, x):
            return torch.cat([x @ self.part + self.plain, self.empty]), self.whole * 2

    return Case(Strided(), [(randn(3, 4),)])


@case
def awkward_text():
    class Awkward(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.ModuleDict({"a*/ %s": nn.Linear(2, 2)})

        def forward(self, x):
            torch._assert_async((x > 0).all(), 'no "%n" \\ */ ??/ é\nplease')
            return {'*/ "%d"\n': self.layers["a*/ %s"](x), "count": x}  # */ 100%s

    return Case(Awkward(), [(torch.ones(2),)], refused=[(-torch.ones(2),)])
