"""torchvision's image ops, which PyTorch cannot trace, go into the graph under tgexport's names."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch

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
        if hasattr(torch.ops.image, name):  # for a tensor that the model holds, which is real
            library.impl(name, getattr(torch.ops.image, name)._op, "CompositeExplicitAutograd")
        fake = _fake_image if name in DECODERS else _fake_bytes
        torch.library.register_fake(
            f"{NAMESPACE}::{name}", (lambda *_: None) if name == "write_file" else fake, lib=library
        )
    torch.fx.node.has_side_effect(getattr(torch.ops, NAMESPACE).write_file.default)
    return library


@contextlib.contextmanager
def _diverted(call: Callable[..., Any]) -> Iterator[None]:
    """Each op becomes `call(name, original, *arguments)`, also where the model holds it already."""
    with contextlib.ExitStack() as patches:
        for name in SCHEMAS:
            if packet := getattr(torch.ops.image, name, None):
                for op in (packet.default, packet):
                    relay = functools.partial(call, name, op._op)
                    patches.enter_context(mock.patch.object(op, "_op", relay))
        yield


class Redirection:
    """`formats` are those of the images that the model decodes, in order, as far as known."""

    def __init__(self, formats: list[Format]) -> None:
        self.formats: Iterator[Format] = iter(formats)
        self.has_decoded = False

    def _call(self, name: str, _: Any, *args: Any, **kwargs: Any) -> Any:
        global _next_format
        if name in DECODERS:
            self.has_decoded, _next_format = True, next(self.formats, (torch.uint8, None))
            args = (*args, *kwargs.values(), False)[:3]
        return getattr(getattr(torch.ops, NAMESPACE), name).default(*args)

    def applied(self) -> contextlib.AbstractContextManager[None]:
        _declare()
        return _diverted(self._call)


def formats_in(run: Callable[[], Any]) -> list[Format]:
    """Of the images that `run()` decodes before it ends or fails. It writes no file."""
    formats: list[Format] = []

    def watch(name: str, original: Any, *args: Any, **kwargs: Any) -> Any:
        result: Any = None if name == "write_file" else original(*args, **kwargs)
        if name in DECODERS:
            formats.append((result.dtype, result.shape[0]))
        return result

    with _diverted(watch), torch.no_grad(), contextlib.suppress(Exception):
        run()
    return formats
