"""A loaded model."""

import copy
import os
import threading
from typing import Any

from .instance import Instance
from .library import Library
from .signature import Signature


class Package:
    """Call it as you would the model, from any number of threads. `tgexport.load` makes one."""

    def __init__(self, library: Library, settings: dict[str, int]) -> None:
        self._library, self._settings = library, settings
        self._signature = Signature(library.manifest)
        self._idle = [Instance(library, settings)]
        # State and random numbers go on from call to call, so such calls take turns.
        remembers = library.manifest["states"] or library.manifest["is_random"]
        self._turn = threading.Lock() if remembers else None
        self._is_used = False

    @property
    def manifest(self) -> dict[str, Any]:
        return copy.deepcopy(self._library.manifest)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        signature = self._signature
        is_flat = len(args) == signature.flat_count and not kwargs
        leaves = args if is_flat else signature.flatten(args, kwargs)
        if self._turn:
            with self._turn:
                outputs = self._idle[0].run(leaves)
                self._is_used = True
            return signature.restore(outputs)
        try:
            instance = self._idle.pop()
        except IndexError:
            instance = Instance(self._library, self._settings)
        try:
            return signature.restore(instance.run(leaves))
        finally:
            self._idle.append(instance)

    def reset(self) -> None:
        """Puts the model's state and its random numbers back as they were when it was loaded."""
        if self._turn:
            with self._turn:
                self._idle[0].reset()
                self._is_used = False

    def __reduce__(self) -> tuple[Any, ...]:
        if self._is_used and self._library.manifest["states"]:
            raise TypeError("a copy of this package would lose its state: call reset() first")
        return Package, (self._library, self._settings)


def load(
    package: str | os.PathLike[str] | bytes,
    *,
    threads: int = 0,
    seed: int = 0,
    max_pixels: int = 0,
    max_bytes: int = 0,
) -> Package:
    """Opens a .tgx or a .so, by its path or its bytes. That runs its code: it must be trusted.

    The options are those of `tg_options`, where 0 is the default.
    """
    if isinstance(package, bytes):
        library = Library.of_bytes(package)
    else:
        library = Library(open(package, "rb"), os.fspath(package))  # noqa: SIM115
    return Package(
        library,
        {"threads": threads, "seed": seed, "max_pixels": max_pixels, "max_bytes": max_bytes},
    )
