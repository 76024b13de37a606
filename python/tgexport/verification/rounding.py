"""Runs a model as PyTorch might as well: with other roundings, and with ties in their order."""

from collections.abc import Callable
from typing import Any

import torch

# How far each term and result is pushed, as a share of it, by the least precise format.
NUDGE = {"fp32": 4e-6, "bf16x3": 3e-5, "float16": 1e-3, "bf16": 8e-3}

# The error of a sum goes by its terms, which may be far larger than the result.
SUMS = (
    *("mm", "bmm", "addmm", "baddbmm", "mv", "addmv", "dot", "convolution"),
    *("sum", "mean", "cumsum"),
    *("var", "std", "var_mean", "native_layer_norm", "native_group_norm", "native_batch_norm"),
    *("_native_batch_norm_legit_no_training", "linalg_vector_norm", "mkldnn_rnn_layer"),
    *("_native_multi_head_attention", "_transformer_encoder_layer_fwd", "_trilinear"),
    *("_embedding_bag", "_embedding_bag_forward_only", "roi_align", "_cdist_forward"),
    *("_euclidean_dist", "_fused_rms_norm", "trace"),
)
SUM_FAMILIES = (
    *("upsample_b", "_upsample_b", "upsample_linear", "upsample_trilinear", "_scaled_dot_product"),
    *("avg_pool", "_adaptive_avg_pool", "grid_sampler"),
    *("_fft_", "linalg_", "_linalg_", "cholesky", "triangular_solve", "geqrf"),
)
FUNCTIONS = (
    *("_softmax", "_log_softmax", "_safe_softmax", "logsumexp", "sigmoid", "tanh", "exp", "erf"),
    *("log", "sin", "cos", "pow", "rsqrt", "silu", "gelu", "linspace", "affine_grid_generator"),
)


def _stable_topk(x: Any, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    ranked = torch.sort(x, dim=dim, descending=largest, stable=True)
    return tuple(part.narrow(dim, 0, k).contiguous() for part in ranked)


def _is_inexact(x: Any) -> bool:
    """Whole numbers, such as counts, come out the same in any order."""
    if torch.is_tensor(x) and x.is_complex():
        return True
    is_real = torch.is_tensor(x) and x.is_floating_point() and not x.is_nested
    return is_real and not torch.equal(x, x.round())


class OtherRounding:
    def __init__(self, nudge: float, seed: int) -> None:
        self._nudge, self._generator = nudge, torch.Generator().manual_seed(seed)

    def _noise(self, scale: Any, like: torch.Tensor) -> Any:
        dtype = torch.complex64 if like.is_complex() else torch.float32
        normal = torch.randn(like.shape, generator=self._generator, dtype=dtype)
        return self._nudge * normal.to(like.device) * scale.nan_to_num(0, 0, 0)

    def _nudged(self, x: Any) -> Any:
        return x.clone().add_(self._noise(x, x)) if _is_inexact(x) else x

    def __call__(self, run: Callable[..., Any], op: Any, args: Any, kwargs: Any) -> Any:
        name = op.overloadpacket.__name__
        if op == torch.ops.aten.topk.default:
            return _stable_topk(*args, **kwargs)
        if op == torch.ops.aten.sort.default:
            named = dict(zip(("input", "dim", "descending"), args, strict=False)) | kwargs
            return tuple(torch.sort(**named, stable=True))
        is_sum = name in SUMS or name.startswith(SUM_FAMILIES)
        if not is_sum and name not in FUNCTIONS:
            return run(*args, **kwargs)
        terms = 2 if name in ("addmm", "addmv", "baddbmm") else int(is_sum)
        result = run(*map(self._nudged, args[:terms]), *args[terms:], **kwargs)
        y = result[0] if isinstance(result, tuple) else result
        if name == "gelu":  # x * (1 + erf) loses its digits in the tail
            y.add_(self._noise(args[0], y))
        elif _is_inexact(y):
            y.add_(self._noise(y, y))
            if name == "convolution":  # Winograd's errors spread over the image
                y.add_(self._noise(y.abs().mean(tuple(range(2, y.ndim)), keepdim=True), y))
        return result
