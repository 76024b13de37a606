"""Exports PyTorch models as standalone libraries, and calls them. Only exporting needs PyTorch."""

from typing import TYPE_CHECKING, Any

from .entry import Entry
from .errors import Cancelled, ConstraintViolation, Error, GuardError, UnsupportedError
from .exporter import export
from .package import Package, load

if TYPE_CHECKING:
    from .text.tokenizer import Tokenizer as Tokenizer

__all__ = [
    "Cancelled",
    "ConstraintViolation",
    "Entry",
    "Error",
    "GuardError",
    "Package",
    "UnsupportedError",
    "export",
    "load",
]


def __getattr__(name: str) -> Any:
    """A tokenizer needs PyTorch, so it is imported only when it is asked for."""
    if name != "Tokenizer":
        raise AttributeError(f"module 'tgexport' has no attribute {name!r}")
    from .text.tokenizer import Tokenizer

    return Tokenizer
