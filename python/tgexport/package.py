"""A loaded model."""

import copy
import functools
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from . import tool
from .callers import Pool, Turns
from .errors import UnsupportedError
from .instance import Instance, State
from .library import Library
from .signature import Signature


class Package:
    """Call it as you would the model, from any number of threads. `tgexport.load` makes one."""

    def __init__(
        self, library: Library, settings: dict[str, Any], saved: bytes | None = None
    ) -> None:
        self._library, self._settings, self._state = library, settings, State(library)
        self._signatures = [*map(Signature, library.entries)]
        make = functools.partial(Instance, library, settings)
        # State and random numbers go on from call to call, and a cap is for all calls together.
        has_state = bool(library.manifest["states"])
        takes_turns = has_state or library.manifest["is_random"] or settings["max_bytes"]
        self._callers = Turns(make, self._state, has_state) if takes_turns else Pool(make)
        if saved:
            self.restore_state(saved)

    @property
    def manifest(self) -> dict[str, Any]:
        return copy.deepcopy(self._library.manifest)

    @property
    def entries(self) -> list[str]:
        """The names of its entry points, if they have any."""
        return [entry["name"] for entry in self._library.entries if "name" in entry]

    def _call(self, entry: int, /, *args: Any, **kwargs: Any) -> Any:
        signature = self._signatures[entry]
        is_flat = len(args) == signature.flat_count and not kwargs
        leaves = args if is_flat else signature.flatten(args, kwargs)
        return signature.restore(self._callers.run(entry, self._state, leaves))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """The first entry point."""
        return self._call(0, *args, **kwargs)

    def __getitem__(self, name: str) -> Callable[..., Any]:
        """An entry point, to call."""
        if name not in (names := self.entries):
            known = (
                f"the entry points {', '.join(names)}"
                if names
                else "one entry point, without a name"
            )
            raise KeyError(f"{name}: the package has {known}")
        return functools.partial(self._call, names.index(name))

    def _expect(self, is_able: bool, what: str) -> None:
        if not is_able:
            raise UnsupportedError(f"this package is too old to {what}: export it again")

    def cancel(self) -> None:
        """Makes the calls that are running raise `Cancelled`. Any thread may call this."""
        self._expect(self._library.can_cancel, "be cancelled")
        for instance in list(self._callers.instances):
            instance.cancel()

    def reset(self) -> None:
        """Puts the model's state and its random numbers back as they were when it was loaded."""
        self._callers.reset(self._state)

    def fork(self) -> "Package":
        """Another with a copy of the state. The two share all else, and their calls take turns."""
        forked = object.__new__(Package)
        vars(forked).update(vars(self))
        if self._library.manifest["states"]:
            self._expect(self._library.has_state_objects, "be forked")
            with self._callers.turn(self._state) as instance:
                forked._state = instance.copy_of(self._state)
        return forked

    def save_state(self) -> bytes:
        """For `restore_state` of this package, in any process."""
        self._expect(self._library.has_state_objects, "save its state")
        with self._callers.turn(self._state) as instance:
            return instance.save(self._state)

    def restore_state(self, saved: bytes) -> None:
        self._expect(self._library.has_state_objects, "restore a state")
        with self._callers.turn(self._state, is_to_overwrite=True) as instance:
            instance.restore(self._state, bytes(memoryview(saved)))
            self._state.has_changed = True

    def _limited_to(self, max_bytes: int) -> "Package":
        """Another of the same library, as it was loaded."""
        return Package(self._library, self._settings | {"max_bytes": max_bytes})

    def __reduce__(self) -> tuple[Any, ...]:
        if self._state.has_changed and not self._library.has_state_objects:
            raise TypeError("a copy of this package would lose its state: call reset() first")
        saved = self.save_state() if self._state.has_changed else None
        return Package, (self._library, self._settings, saved)


class Unloaded(Package):
    """What `export` gives for another target. It has a manifest, and cannot be called."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._manifest = json.loads(tool.run(["inspect", "--json", str(path)], Path.cwd()))

    @property
    def manifest(self) -> dict[str, Any]:
        return copy.deepcopy(self._manifest)

    @property
    def entries(self) -> list[str]:
        return [entry["name"] for entry in self._manifest["entries"]]

    def _refuse(self, /, *args: Any, **kwargs: Any) -> NoReturn:
        raise UnsupportedError(f"{self._path} is for {self._manifest['target']}: load it there")

    _call = cancel = reset = fork = save_state = restore_state = __reduce__ = _refuse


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
