"""torchvision's image ops, which PyTorch cannot trace, go into the graph under tgexport's names."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

DECODERS = ("decode_png", "decode_jpeg", "decode_image")
SCHEMAS = {
    **dict.fromkeys(DECODERS, "(Tensor data, int mode, bool apply_exif_orientation) -> Tensor"),
    "encode_png": "(Tensor data, int compression_level) -> Tensor",
    "encode_jpeg": "(Tensor data, int quality) -> Tensor",
    "read_file": "(str filename) -> Tensor",
    "write_file": "(str filename, Tensor data) -> ()",
}
NAMESPACE = "tgexport_codecs"

Format = tuple[torch.dtype, int | None]  # of a decoded image; its channels may be left open
_next_format: Format = (torch.uint8, None)


def _any_size() -> torch.SymInt:
    return torch.library.get_ctx().new_dynamic_size(min=1)


def _fake_image(data: torch.Tensor, mode: int, _: bool) -> torch.Tensor:
    dtype, channels = _next_format
    return data.new_empty((mode or channels or _any_size(), _any_size(), _any_size()), dtype=dtype)


def _fake_bytes(*_: Any) -> torch.Tensor:
    return torch.empty(_any_size(), dtype=torch.uint8)


@functools.cache
def _declare() -> Any:
    library = torch.library.Library(NAMESPACE, "DEF")
    for name, schema in SCHEMAS.items():
        library.define(name + schema)
        library.impl(name, getattr(torch.ops.image, name), "CompositeExplicitAutograd")
        fake = _fake_image if name in DECODERS else _fake_bytes
        torch.library.register_fake(
            f"{NAMESPACE}::{name}", (lambda *_: None) if name == "write_file" else fake, lib=library
        )
    torch.fx.node.has_side_effect(getattr(torch.ops, NAMESPACE).write_file.default)
    return library


def _name_of(function: Any) -> str | None:
    name = getattr(getattr(function, "overloadpacket", function), "_qualified_op_name", "")
    name = name.removeprefix("image::") if isinstance(name, str) and "image::" in name else ""
    return name if name in SCHEMAS else None


class Redirecting(TorchFunctionMode):
    """`formats` are those of the images that the model decodes, in order, as far as known."""

    def __init__(self, formats: list[Format]) -> None:
        super().__init__()
        self.formats: Iterator[Format] = iter(formats)
        self.has_decoded = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        global _next_format
        if not (name := _name_of(func)):
            return func(*args, **kwargs or {})
        _declare()
        if name in DECODERS:
            self.has_decoded, _next_format = True, next(self.formats, (torch.uint8, None))
            args = (*args, *(kwargs or {}).values(), False)[:3]
        return getattr(getattr(torch.ops, NAMESPACE), name).default(*args)


class _Watching(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.formats: list[Format] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = None if _name_of(func) == "write_file" else func(*args, **kwargs or {})
        if _name_of(func) in DECODERS:
            self.formats.append((result.dtype, result.shape[0]))  # type: ignore[union-attr]
        return result


def formats_in(run: Any) -> list[Format]:
    """Of the images that `run()` decodes before it ends or fails. It writes no file."""
    with _Watching() as watching, torch.no_grad(), contextlib.suppress(Exception):
        run()
    return watching.formats
