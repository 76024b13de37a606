"""Exports PyTorch models as standalone libraries, and calls them. Only exporting needs PyTorch."""

from .errors import ConstraintViolation, Error, GuardError, UnsupportedError
from .exporter import export
from .package import Package, load

__all__ = [
    "ConstraintViolation",
    "Error",
    "GuardError",
    "Package",
    "UnsupportedError",
    "export",
    "load",
]
