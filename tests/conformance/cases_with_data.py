"""Further cases, in which sizes or the course of the model depend on values."""

import torch
import torch.nn.functional as F
import torchvision
from cases import INF, NAN, case
from harness import Case, auto, of_function
from torch import nn, randint, randn, tensor
from torch.export import Dim

N = {0: Dim("n")}


@case
def item_with_checks():
    class Crop(nn.Module):
        def forward(self, x, count):
            k = count.item()
            torch._check(k >= 1)
            torch._check(k <= x.shape[0])
            return x[:k] * k, x[k - 1], torch.arange(2 * k).view(k, 2), k + 1

    calls = [(randn(n, 3), tensor(k)) for n, k in [(5, 2), (1, 1), (70, 70), (9, 4)]]
    refused = [(randn(4, 3), tensor(k)) for k in (0, 5, -(2**62))]
    return Case(Crop(), calls, (N, None), refused)


@case
def slices_by_a_value():
    def model(x, limit):
        k = limit.item()
        return x[:k], x[k:], x[:, k:-1], x[1:k:2].sum(0), x[-k:].flip(0)

    calls = [(randn(6, 5), tensor(k)) for k in (2, 0, -1, -4, 6, 99, -99)]
    return of_function(model, [*calls, (randn(0, 5), tensor(1))], [N, None])


@case
def items_of_each_kind():
    def model(x, lengths):
        parts = x.split(lengths.tolist())
        scale, is_up = x.sum().item(), (x[0] > 0).item()
        return parts[0] * scale, parts[1].clamp(max=scale / 2) + is_up, scale * 2, x[lengths[0] - 2]

    calls = [(randn(5), tensor([2, 3])), (randn(3), tensor([0, 3])), (randn(40), tensor([40, 0]))]
    refused = [(randn(5), tensor([2, 2])), (randn(5), tensor([-1, 6]))]
    return of_function(model, calls, [auto(0), None], refused=refused)


@case
def masks():
    class Masks(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = nn.Linear(4, 3)

        def forward(self, x):
            rows, y = x[:, 0, 0] > 0, x.clone()
            y[x < 0] = x[x < 0] * 2
            y[rows, 1] = 7.0
            picked = self.layer(x[rows]).softmax(-1)
            columns = x[:, x.sum(0) > 0]
            found = torch.where(x > 1)
            filled = x.masked_scatter(x[0] > 0, y), torch.nonzero_static(rows, size=3)
            return (
                y,
                *filled,
                picked,
                columns,
                x.masked_select(x[:1] > 0),
                (x > 1).nonzero(),
                *found,
            )

    calls = [(randn(5, 2, 4),), (-torch.ones(3, 2, 4),), (randn(1, 2, 4),), (randn(90, 2, 4),)]
    return Case(Masks(), calls, (auto(0),))


@case
def masks_that_must_agree():
    def model(x):
        return x[x > 0].max(), x[x > 0] + x[x < 0]

    refused = [(torch.zeros(4),), (tensor([1.0, 2, 3, -1, -2]),)]
    return of_function(
        model, [(tensor([1.0, -2, 3, -4]),), (tensor([-1.0, 0, 5]),)], [N], refused=refused
    )


@case
def counting():
    def model(values, x):
        return (
            *torch.unique(values, return_inverse=True, return_counts=True),
            *torch.unique_consecutive(values, return_inverse=True, return_counts=True),
            *torch.unique(x.sign(), dim=0, return_inverse=True, return_counts=True),
            x.round().abs().unique(),
            torch.bincount(values, minlength=4),
            x.repeat_interleave(values, 0),
            x.repeat_interleave(values[:1].sum(), 1),
            torch.repeat_interleave(values),
        )

    calls = [(randint(0, top, (n,)), randn(n, 2)) for n, top in [(6, 3), (1, 9), (150, 7)]]
    return of_function(model, calls, [N, N], refused=[(tensor([1, -1]), randn(2, 2))])


@case
def sorting():
    def model(x, y):
        return (
            *x.round().sort(stable=True, dim=0, descending=True),
            (y * 2).long().argsort(stable=True),
            x.topk(2).values,
            *y.topk(3, largest=False),
        )

    odd = tensor([[NAN, 1, -INF], [0.0, INF, NAN], [-0.0, 1, 2]])
    calls = [(randn(4, 5), randn(4, 5)), (odd, randn(3, 3)), (randn(2, 300), randn(2, 300))]
    return of_function(model, calls, [auto(0, 1)] * 2, refused=[(randn(2, 2), randn(2, 2))])


@case
def overlapping_boxes():
    def boxes(count):
        corner = randint(0, 12, (count, 2)).float()  # whole numbers meet the threshold exactly
        return torch.cat([corner, corner + randint(0, 6, (count, 2))], 1), randn(count).round()

    def model(corners, scores):
        kept = torchvision.ops.nms(corners, scores, 0.25)
        return kept, corners[kept[:5]]

    return of_function(model, [boxes(count) for count in (9, 0, 1, 2, 200)], [N, N])


@case
def histograms():
    def model(x):
        out = torch.empty(3)
        torch.histc(x, 3, -0.3, 0.9, out=out)
        return out, x.histc(10, 0, 1), x.double().histc(5, -1, 1), x[x > -9].histc(7)

    edges = torch.arange(-2, 13) / 10
    calls = [(randn(9),), (edges,), (edges.repeat(60),), (randn(0),), (tensor([2.0, 2, NAN]),)]
    return of_function(model, calls, [N], refused=[(tensor([0, INF]),)], tolerance=0)


@case
def branches():
    class Gated(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = nn.Linear(3, 3)
            self.register_buffer("calls", torch.zeros(()))

        def forward(self, x, index):
            def inner(x):
                return torch.cond(x.shape[0] > 4, lambda x: x[1:] * 2, lambda x: x.exp(), (x,))

            self.calls.add_(1)
            shared = self.layer(x).t()
            y, z = torch.cond(
                x.sum() > 0,
                lambda x: (self.layer(x[index]).relu(), shared.reshape(-1) + 1),
                lambda x: (inner(x), shared.reshape(-1).cos()),
                (x,),
            )
            return y, z * self.calls + shared.reshape(-1)

    def call(rows, sign, *index):
        return sign * randn(rows, 3).abs(), tensor(index)

    calls = [call(8, 1, 0, 7), call(9, -1, 99, 0), call(3, -1, 0, 0), call(4, 1, 1, -1)]
    return Case(Gated(), calls, (auto(0), None), [call(3, 1, 0, 3)])


@case
def loops():
    class Iterated(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = nn.Linear(3, 3)

        def forward(self, x, rounds):
            start = self.layer(x)

            def halve(y):
                return (
                    torch.while_loop(lambda y: y.abs().sum() > 1, lambda y: (y / 2,), (y,))[0] + 1
                )

            def step(i, a, b):
                noted = x[x > i / 4].sum()
                c = torch.cond(
                    i % 2 == 0, lambda a: halve(a + start), lambda a: self.layer(a), (a,)
                )
                return i + 1, b.flip(1) + noted, c

            return torch.while_loop(lambda i, a, b: i < rounds, step, (tensor(0), x + 1, x * 2))

    calls = [(randn(n, 3), tensor(k)) for n, k in [(4, 3), (2, 0), (30, 6), (1, 1)]]
    return Case(Iterated(), calls, (auto(0), None))


@case
def resizing():
    def model(x, side):
        k = side.item()
        torch._check(k > 1)
        pixels = (x * 255).to(torch.uint8)
        return (
            F.interpolate(x, (k, 2 * k), mode="bicubic", antialias=True),
            F.interpolate(pixels, (k, 7), mode="bilinear", antialias=True),
            F.interpolate(pixels.float(), (5, k), mode="bicubic", align_corners=True),
            F.interpolate(x, (3, 4), mode="area"),
        )

    calls = [(torch.rand(s), tensor(k)) for s, k in [((2, 3, 9, 7), 4), ((1, 3, 2, 41), 19)]]
    return of_function(model, calls, [auto(0, 2, 3), None], refused=[(calls[0][0], tensor(0))])
