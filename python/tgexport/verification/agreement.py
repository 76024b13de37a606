"""Whether two results are the same but for rounding, element by element.

Each element may be off by a share of itself, and of the result's small elements, so that no large
one hides an error in the others. One that is further off must be one that rounding moves as far.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

# That share, by the least precise format on the way to the result.
TOLERANCE = {"fp32": 2e-4, "bf16x3": 1e-3, "float16": 1e-2, "bf16": 5e-2}
SMALL_SHARE = 0.05  # of a result's magnitudes, which count as its small ones
ANOTHER_KIND = 100  # times as large as the next smaller magnitude, as a mask is
SPREAD_FACTOR = 3  # how much further than rounding has been seen to move it an element may be off

IMAGE_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff")


def as_array(value: Any) -> Any:
    """A copy, with bfloat16 as a package gives it."""
    if torch.is_tensor(value):
        value = value.detach().cpu().resolve_neg().resolve_conj()
        value = (value.float() if value.dtype == torch.bfloat16 else value).numpy()
    return np.array(value)


def _decoded(array: Any) -> Any:
    """Two builds of a codec may write one image as different bytes."""
    is_bytes = array.dtype == np.uint8 and array.ndim == 1
    if not is_bytes or not array[:4].tobytes().startswith(IMAGE_SIGNATURES):
        return array
    try:
        return torch.ops.image.decode_image(torch.from_numpy(array), 0, False).numpy()
    except (AttributeError, RuntimeError):
        return array


def _widened(array: Any) -> Any:
    return array.astype(complex if array.dtype.kind == "c" else float)


def _small(values: Any, share: float = SMALL_SHARE) -> float:
    """The magnitude that this share of the distinct ones lie below, or less, before a wide gap."""
    sizes = np.unique(np.abs(values[np.isfinite(values) & (values != 0)])).astype(float)
    sizes = sizes[: int(share * len(sizes)) + 1]
    before_gaps = sizes[:-1][sizes[1:] > ANOTHER_KIND * sizes[:-1]]
    return float([*before_gaps[:1], *sizes[-1:], 0][0])


def _gaps(ours: Any, theirs: Any) -> Any:
    """Flat. NaN equals NaN, and is infinitely far from all else."""
    ours, theirs = ours.ravel(), theirs.ravel()
    with np.errstate(all="ignore"):
        gaps = np.abs(_widened(ours) - _widened(theirs))
    gaps[np.isnan(gaps)] = np.inf
    if theirs.dtype.kind not in "fc":  # whatever float64 makes of large ones
        gaps = np.maximum(gaps, 1)
    gaps[(ours == theirs) | ((ours != ours) & (theirs != theirs))] = 0
    return gaps


def _is_alike(ours: Any, theirs: Any) -> bool:
    return bool((ours.dtype, ours.shape) == (theirs.dtype, theirs.shape))


@dataclass
class Difference:
    """Of one result. It learns from other runs of the model how far rounding moves that."""

    ours: Any
    theirs: Any
    gaps: Any = None  # these two are flat, and None if the shapes or dtypes differ
    allowed: Any = None
    furthest: Any = 0.0  # that each element has moved in those runs
    second_furthest: Any = 0.0
    has_changed_shape: bool = False

    def learn(self, rerun: Any) -> None:
        rerun = _decoded(rerun)
        if not _is_alike(rerun, self.theirs):
            self.has_changed_shape = True
            return
        moved = _gaps(rerun, self.theirs)
        self.second_furthest = np.maximum(self.second_furthest, np.minimum(self.furthest, moved))
        self.furthest = np.maximum(self.furthest, moved)

    def _allowed_with(self, spread: Any) -> Any:
        """A few runs move some elements little by chance, so each gets what most others do."""
        spread = np.atleast_1d(spread)
        is_smooth = self.theirs.dtype.kind in "fc" and (spread > 0).mean() > SMALL_SHARE
        return self.allowed + SPREAD_FACTOR * np.maximum(spread, _small(spread) if is_smooth else 0)

    def _unexplained(self) -> Any:
        return self.gaps > self._allowed_with(self.furthest)

    def is_rounding(self) -> bool:
        return self.has_changed_shape if self.gaps is None else not self._unexplained().any()

    def is_like_jumps(self) -> bool:
        """At a tie or a threshold an element jumps, and each run has its own that do. Whether ours
        are no more and no further than those that only one run made."""
        if self.gaps is None or np.ndim(self.furthest) == 0:
            return False
        ours = self.gaps[self._unexplained()]
        theirs = self.furthest[self.furthest > self._allowed_with(self.second_furthest)]
        is_near = ours.max(initial=0) <= SPREAD_FACTOR * theirs.max(initial=0)
        return bool(len(ours) <= len(theirs) and is_near)

    def is_telling(self) -> bool:
        """Whether rounding leaves enough of the result for agreement to mean something."""
        if self.gaps is None:
            return False
        values = np.abs(_widened(self.theirs.ravel()))
        return bool((values > self._allowed_with(self.furthest)).any() or not values.any())

    def __str__(self) -> str:
        if self.gaps is None:
            kinds = [f"{array.dtype}{list(array.shape)}" for array in (self.ours, self.theirs)]
            return "is {} in the package, and {} in the model".format(*kinds)
        is_off = self._unexplained()
        at = np.unravel_index(np.where(is_off, self.gaps, -1).argmax(), self.ours.shape)
        return (
            f"differs in {is_off.sum()} of {is_off.size} elements; at {[*map(int, at)]} "
            f"the package has {self.ours[at]:.6g}, and the model {self.theirs[at]:.6g}"
        )


def difference(
    ours: Any, theirs: Any, tolerance: float, small_share: float = SMALL_SHARE
) -> Difference | None:
    if _is_alike(ours, theirs) and np.array_equal(ours, theirs):
        return None
    if ours.dtype == theirs.dtype == np.uint8:
        ours, theirs = _decoded(ours), _decoded(theirs)
    if not _is_alike(ours, theirs):
        return Difference(ours, theirs)
    gaps, allowed = _gaps(ours, theirs), np.zeros(1)
    if theirs.dtype.kind in "fc":
        sizes = np.nan_to_num(np.abs(_widened(theirs.ravel())), posinf=0)
        limits = np.finfo(theirs.dtype)
        underflow = 2 * limits.smallest_subnormal if limits.bits == 16 else limits.tiny
        allowed = tolerance * (sizes + _small(theirs, small_share)) + float(underflow)
    return Difference(ours, theirs, gaps, allowed) if (gaps > allowed).any() else None
