"""A loaded model."""

import copy
import functools
import json
import os
from pathlib import Path
from typing import Any, NoReturn

from . import tool
from .callers import Pool, Turns
from .errors import UnsupportedError
from .instance import Instance
from .library import Library
from .signature import Signature


class Package:
    """Call it as you would the model, from any number of threads. `tgexport.load` makes one."""

    def __init__(self, library: Library, settings: dict[str, Any]) -> None:
        self._library, self._settings = library, settings
        self._signature = Signature(library.manifest)
        make = functools.partial(Instance, library, settings)
        # State and random numbers go on from call to call, and a cap is for all calls together.
        has_state = bool(library.manifest["states"])
        takes_turns = has_state or library.manifest["is_random"] or settings["max_bytes"]
        self._callers = Turns(make, has_state) if takes_turns else Pool(make)

    @property
    def manifest(self) -> dict[str, Any]:
        return copy.deepcopy(self._library.manifest)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        signature = self._signature
        is_flat = len(args) == signature.flat_count and not kwargs
        leaves = args if is_flat else signature.flatten(args, kwargs)
        return signature.restore(self._callers.run(leaves))

    def cancel(self) -> None:
        """Makes the calls that are running raise `Cancelled`. Any thread may call this."""
        if not self._library.can_cancel:
            raise UnsupportedError("this package is too old to be cancelled: export it again")
        for instance in list(self._callers.instances):
            instance.cancel()

    def reset(self) -> None:
        """Puts the model's state and its random numbers back as they were when it was loaded."""
        self._callers.reset()

    def _limited_to(self, max_bytes: int) -> "Package":
        """Another of the same library, as it was loaded."""
        return Package(self._library, self._settings | {"max_bytes": max_bytes})

    def __reduce__(self) -> tuple[Any, ...]:
        if self._callers.has_changed:
            raise TypeError("a copy of this package would lose its state: call reset() first")
        return Package, (self._library, self._settings)


class Unloaded(Package):
    """What `export` gives for another target. It has a manifest, and cannot be called."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._manifest = json.loads(tool.run(["inspect", "--json", str(path)], Path.cwd()))

    @property
    def manifest(self) -> dict[str, Any]:
        return copy.deepcopy(self._manifest)

    def _refuse(self, /, *args: Any, **kwargs: Any) -> NoReturn:
        raise UnsupportedError(f"{self._path} is for {self._manifest['target']}: load it there")

    __call__ = cancel = reset = __reduce__ = _refuse


def load(
    package: str | os.PathLike[str] | bytes,
    *,
    threads: int = 0,
    seed: int | None = None,
    max_pixels: int = 0,
    max_bytes: int = 0,
    max_seconds: float = 0,
    flush_denormals: bool = False,
) -> Package:
    """Opens a .tgx or a .so, by its path or its bytes. That runs its code: it must be trusted.

    The options are those of `tg_options`, where 0 is the default. Without a `seed`, each load
    draws other random numbers.
    """
    library = Library(package if isinstance(package, bytes) else os.fsdecode(package))
    settings = {"threads": threads, "max_pixels": max_pixels, "max_bytes": max_bytes}
    return Package(
        library,
        {
            **settings,
            "seed": seed or 0,
            "has_seed": seed is not None,
            "max_seconds": max_seconds,
            "flushes_denormals": flush_denormals,
        },
    )
