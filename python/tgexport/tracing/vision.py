"""torchvision's functions that branch on sizes, in forms that give the same results and do not."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, sym_max, sym_min
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.nn.functional import interpolate
from torchvision import ops
from torchvision.transforms import _functional_tensor as v1_kernels
from torchvision.transforms import functional as v1
from torchvision.transforms.v2 import functional as v2
from torchvision.transforms.v2.functional import _geometry as v2_kernels

from .patches import Function, replaced

BILINEAR = v1.InterpolationMode.BILINEAR


def _is_open(*sizes: Any) -> bool:
    return any(isinstance(size, torch.SymInt) for size in sizes)


def _resized_sides(image: Tensor, size: Any, max_size: Any) -> list[Any]:
    size = [size] if isinstance(size, int | torch.SymInt) else size
    if size is not None and len(size) == 2 and max_size is None:
        return list(size)
    v2_kernels._compute_resized_output_size((1, 1), size, max_size)  # raises for wrong arguments
    sides = list(image.shape[-2:])
    if size is None:
        return [sym_max(max_size * side // sym_max(*sides), 1) for side in sides]
    sides = [sym_max(size[0] * side // sym_min(*sides), size[0]) for side in sides]
    if max_size is None:
        return sides
    longer = sym_max(*sides)
    return [sym_max(side * sym_min(longer, max_size) // longer, 1) for side in sides]


def _resize_v1(
    _: Function,
    img: Tensor,
    size: Any,
    interpolation: Any = BILINEAR,
    max_size: int | None = None,
    antialias: bool | None = True,
) -> Any:
    mode = v2_kernels._check_interpolation(interpolation)
    return v1_kernels.resize(img, _resized_sides(img, size, max_size), mode.value, antialias)


def _resize_v2(
    _: Function,
    image: Tensor,
    size: Any,
    interpolation: Any = BILINEAR,
    max_size: int | None = None,
    antialias: bool | None = True,
) -> Any:
    mode = v2_kernels._check_interpolation(interpolation).value
    sides, dtype = _resized_sides(image, size, max_size), image.dtype
    is_native = dtype in (torch.uint8, torch.float32, torch.float64)
    batch = image[None] if image.ndim == 3 else image.flatten(0, -4)
    batch = interpolate(
        batch if is_native else batch.float(),
        sides,
        mode=mode,
        antialias=bool(antialias) and not mode.startswith("nearest"),
    )
    if not is_native:
        batch = (batch if dtype.is_floating_point else batch.round()).to(dtype)
    return batch[0] if image.ndim == 3 else batch.unflatten(0, image.shape[:-3])


def _centre_crop(original: Function, image: Tensor, output_size: Any) -> Any:
    if not _is_open(*image.shape):
        return original(image, output_size)
    kept = v2_kernels._center_crop_parse_output_size(output_size)
    for axis, side, length in zip((-2, -1), image.shape[-2:], kept, strict=True):
        is_inside = statically_known_true(side >= length)
        surplus = side - length if is_inside else sym_max(side - length, 0)
        start = surplus // 2 + surplus % 2 * (surplus // 2 % 2)  # half of it, as Python rounds
        if is_inside:
            image = image.index_select(axis, start + torch.arange(length))
            continue
        places = start - sym_max(length - side, 0) // 2 + torch.arange(length)
        is_padding = ((places < 0) | (places >= side)).view(length, *[1] * (-1 - axis))
        image = image.index_select(axis, places.masked_fill(is_padding.flatten(), 0))
        image = image.masked_fill(is_padding, 0)
    return image


def _centre_crop_v1(original: Function, img: Tensor, output_size: Any) -> Any:
    return _centre_crop(original, img, output_size)


def _normalise_v1(_: Function, tensor: Tensor, mean: Any, std: Any, inplace: bool = False) -> Any:
    return v2.normalize_image(tensor, mean, std, inplace)


def _to_image(_: Function, inpt: Tensor) -> Tensor:
    """A traced tensor cannot change its class, and the transforms take a plain one for an image."""
    return inpt[None] if inpt.ndim == 2 else inpt


def _batched_nms(
    _: Function, boxes: Tensor, scores: Tensor, idxs: Tensor, iou_threshold: float
) -> Any:
    """torchvision moves the classes apart, in the boxes' dtype, if there are up to 1000 boxes. More
    it takes class by class, which is as if they were moved without rounding."""
    count, coordinates = boxes.shape[0], boxes.flatten()
    largest = torch.cat([coordinates, boxes.new_full([1], -torch.inf)]).max()
    moved = boxes + (idxs.to(boxes.dtype) * (largest + 1))[:, None]
    if not statically_known_true(count <= 1000):
        span = torch.cat([coordinates.abs(), boxes.new_ones(1)]).max().double().ceil() * 4
        exact = boxes.double() + (idxs * span)[:, None]
        is_few = torch.full([], count, dtype=torch.int64) <= 1000
        moved, scores = torch.where(is_few, moved.double(), exact), scores.double()
    return ops.nms(moved, scores, iou_threshold)


@contextlib.contextmanager
def for_tracing() -> Iterator[None]:
    replacements: dict[Any, Function] = {
        v1.resize: _resize_v1,
        v1.center_crop: _centre_crop_v1,
        v1_kernels.normalize: _normalise_v1,
        v2.resize_image: _resize_v2,
        v2.center_crop_image: _centre_crop,
        v2.to_image: _to_image,
        ops.batched_nms: _batched_nms,
    }
    with contextlib.ExitStack() as patches:
        for function, replacement in replacements.items():
            patches.enter_context(replaced(function, replacement))
        yield
