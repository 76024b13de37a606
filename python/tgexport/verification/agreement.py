"""Whether two results are the same, but for rounding."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

# Shares of a result's largest magnitude, by the least precise format on the way to it: how far off
# a result may be, and how far each sum is pushed to see whether the model is sensitive to that.
TOLERANCE = {"fp32": 2e-4, "bf16x3": 1e-3, "float16": 1e-2, "bf16": 5e-2}
NUDGE = {"fp32": 4e-6, "bf16x3": 3e-5, "float16": 1e-3, "bf16": 8e-3}

IMAGE_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff")


@dataclass(frozen=True)
class Difference:
    text: str
    count: float = math.inf  # of the elements that are off
    largest: float = math.inf

    def is_like(self, other: "Difference") -> bool:
        return self.count <= 4 * other.count and self.largest <= 4 * other.largest


def as_array(value: Any) -> Any:
    """A copy, with bfloat16 as a package gives it."""
    if torch.is_tensor(value):
        value = value.detach().resolve_neg()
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


def difference(ours: Any, theirs: Any, tolerance: float) -> Difference | None:
    if ours.dtype == theirs.dtype == np.uint8 and not np.array_equal(ours, theirs):
        ours, theirs = _decoded(ours), _decoded(theirs)
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        kinds = [f"{array.dtype}{list(array.shape)}" for array in (ours, theirs)]
        return Difference("is {} in the package, and {} in the model".format(*kinds))
    with np.errstate(all="ignore"):
        gaps = np.nan_to_num(np.abs(ours.astype(float) - theirs.astype(float)), nan=np.inf)
    is_off = (ours != theirs) & ((ours == ours) | (theirs == theirs))
    if theirs.dtype.kind == "f":
        is_off &= gaps > tolerance * float(np.abs(theirs[np.isfinite(theirs)]).max(initial=0))
    if not is_off.any():
        return None
    at = np.unravel_index(np.where(is_off, gaps, -1).argmax(), ours.shape)
    text = (
        f"differs in {is_off.sum()} of {is_off.size} elements; at {[*map(int, at)]} "
        f"the package has {ours[at]:.6g}, and the model {theirs[at]:.6g}"
    )
    return Difference(text, is_off.sum(), gaps[at])


SUMS = (
    *("mm", "bmm", "addmm", "baddbmm", "mv", "dot", "convolution", "sum", "mean", "cumsum", "var"),
    *("std", "_softmax", "_log_softmax", "native_layer_norm", "native_group_norm", "avg_pool2d"),
    *("native_batch_norm", "linalg_vector_norm", "mkldnn_rnn_layer", "sigmoid", "tanh", "exp"),
)
SUM_FAMILIES = ("upsample_b", "_upsample_b", "upsample_linear", "_scaled_dot_product")


def _stable_topk(x: Any, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    ranked = torch.sort(x, dim=dim, descending=largest, stable=True)
    return tuple(part.narrow(dim, 0, k).contiguous() for part in ranked)


class RoundingOtherwise(TorchDispatchMode):
    """Runs a model as PyTorch might as well: with other roundings, and with ties in their order."""

    def __init__(self, nudge: float, seed: int) -> None:
        super().__init__()
        self.nudge, self.generator = nudge, torch.Generator().manual_seed(seed)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = func.overloadpacket.__name__, kwargs or {}
        if func == torch.ops.aten.topk.default:
            return _stable_topk(*args, **kwargs)
        result = func(*args, **kwargs)
        first = result[0] if isinstance(result, tuple) and result else result
        if (name in SUMS or name.startswith(SUM_FAMILIES)) and first.is_floating_point():
            first.mul_(1 + self.nudge * torch.randn(first.shape, generator=self.generator))
        return result
