"""Exports PyTorch models as standalone libraries, and calls them. Only exporting needs PyTorch."""

from .errors import Cancelled, ConstraintViolation, Error, GuardError, UnsupportedError
from .exporter import export
from .package import Package, load

__all__ = [
    "Cancelled",
    "ConstraintViolation",
    "Error",
    "GuardError",
    "Package",
    "UnsupportedError",
    "export",
    "load",
]
