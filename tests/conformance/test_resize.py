"""Every mode of resizing, at random sizes. TG_SEEDS sets how many sizes each one gets, in tens."""

import os
import random

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from harness import GUARD_FAILED, Failure, Library, arrays, assert_same, of_function

LINEAR = {1: "linear", 2: "bilinear", 3: "trilinear"}
KINDS = [(mode, axes, {}) for mode in ("nearest", "nearest-exact") for axes in (1, 2, 3)]
KINDS += [(LINEAR[axes], axes, {"align_corners": a}) for axes in LINEAR for a in (False, True)]
KINDS += [("bicubic", 2, {"align_corners": a}) for a in (False, True)]
KINDS += [
    (mode, 2, {"align_corners": a, "antialias": True})
    for mode in ("bilinear", "bicubic")
    for a in (False, True)
]
KINDS += [("lanczos", 2, {"antialias": True})]


def image(pick, axes, dtype):
    sides = [
        pick.choice([1, 2, pick.randint(3, 9), pick.randint(3, 300 // axes**2)])
        for _ in range(axes)
    ]
    x = torch.rand(pick.randint(1, 3), pick.choice([1, 3, 4, 17]), *sides)
    return (x * 256).to(dtype) if dtype == torch.uint8 else x.to(dtype)


def reference(x, mode, options, size=None, scale_factor=None):
    """Where PyTorch takes one axis after the other, it gives wrong values for a result that is one
    pixel wide, such as zeros for the column (0, 10). None for those."""
    width = size[-1] if size else int(x.shape[-1] * scale_factor)
    if width == 1 and "nearest" not in mode and ("antialias" in options or x.dtype == torch.uint8):
        return None
    return F.interpolate(x, size, scale_factor, mode, **options).numpy()


def text_of(mode, axes, options, dtype):
    """Resizes to sizes, with the channels first and last, and by a factor."""
    name = {"nearest": "upsample_nearest", "nearest-exact": "_upsample_nearest_exact"}.get(
        mode, f"upsample_{mode}"
    )
    op = f"_{name}{axes}d_aa.vec" if "antialias" in options else f"{name}{axes}d.vec"
    corners = "" if "nearest" in mode else f"{options.get('align_corners', False)}, "
    sides, sizes = ([f"{letter}{axis}" for axis in range(axes)] for letter in "st")
    dtype, lines = (
        str(dtype).removeprefix("torch."),
        [f"dim {dim}" for dim in ["n", "c", *sides, *sizes]],
    )
    lines += [
        f"input x: {dtype}[n, c, {', '.join(sides)}]",
        f"input last: {dtype}[n, {', '.join(sides)}, c]",
        "input scale: float64[]",
        *(f"input size{size} = {size}" for size in sizes),
        "factor = item(scale)",
        "moved = movedim(last, -1, 1)",
        f"a = {op}(x, [{', '.join(sizes)}], {corners}None)",
        f"b = {op}(moved, [{', '.join(sizes)}], {corners}None)",
        f"d = {op}(x, None, {corners}[{', '.join(['factor'] * axes)}])",
    ]
    return "\n".join([*lines, "output a", "output b", "output d"])


@pytest.mark.parametrize("dtype", [torch.float32, torch.uint8, torch.float64], ids=str)
@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_resize(kind, dtype, tmp_path):
    mode, axes, options = kind
    if dtype == torch.uint8 and axes != 2 and "linear" in mode:
        pytest.skip("PyTorch has no such kernel")
    pick, compared = random.Random(f"{kind}{dtype}"), 0
    torch.manual_seed(0)
    with Library(text_of(*kind, dtype), tmp_path) as library:
        for _ in range(10 * int(os.environ.get("TG_SEEDS", 3))):
            x = image(pick, axes, dtype)
            last = x.movedim(1, -1).contiguous()
            sizes = [pick.choice([s, 2 * s, pick.randint(1, 200 // axes**2)]) for s in x.shape[2:]]
            factor = pick.choice(
                [0.4, 0.75, 1.0, 1.01, 1.05, 1.3, 2.0, 2.01, 2.2, 2.5, pick.uniform(0.3, 3)]
            )
            try:
                got = library(arrays([x, last, factor, *sizes]))
            except Failure as failure:
                assert failure.status == GUARD_FAILED, failure
                assert int(min(x.shape[2:]) * factor) == 0, failure
                continue
            want = [
                reference(x, mode, options, sizes),
                reference(last.movedim(-1, 1), mode, options, sizes),
                reference(x, mode, options, scale_factor=factor),
            ]
            print(x.shape, sizes, factor)
            for ours, theirs in zip(got, want, strict=True):
                if theirs is not None:
                    assert_same([ours], [theirs], 1e-12 if dtype == torch.float64 else 2e-6)
            compared += 1
    assert compared


def test_what_is_not_finite_stays_in_its_window(tmp_path):
    def model(x):
        return F.interpolate(x, (9, 30), mode="bilinear", antialias=True), F.interpolate(x, (9, 30))

    x = torch.rand(1, 2, 40, 70)
    x[0, 0, 20, 33], x[0, 1, 0, 69] = np.nan, np.inf
    with Library(of_function(model, [(x,)]).trace(), tmp_path) as library:
        assert_same(library([x.numpy()]), [y.numpy() for y in model(x)], 2e-6)
