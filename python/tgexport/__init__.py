"""Exports PyTorch models as standalone libraries, and calls them. Only exporting needs PyTorch."""

from .entry import Entry
from .errors import Cancelled, ConstraintViolation, Error, GuardError, UnsupportedError
from .exporter import export
from .package import Package, load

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
