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
from .errors import Error, UnsupportedError, without_own_frames
from .instance import Instance, State
from .library import Library
from .report import Report, write_report
from .signature import Signature


def _typed(slot: dict[str, Any]) -> str:
    return f"{slot['dtype']}[{', '.join(map(str, slot['shape']))}]"


def _signature_text(entry: dict[str, Any]) -> str:
    inputs = ", ".join(f"{slot['name']}: {_typed(slot)}" for slot in entry["inputs"])
    outputs = ", ".join(map(_typed, entry["outputs"])) or "None"
    rules = dict.fromkeys(guard["condition"] for guard in entry["guards"])
    shown = [*rules][:3] + ["..."] * (len(rules) > 3)
    return f"{entry.get('name', '')}({inputs}) -> {outputs}" + f", if {'; '.join(shown)}" * bool(
        shown
    )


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
        try:  # as `without_own_frames` does, but at no cost to a call
            leaves = signature.leaves_of(args, kwargs)
            return signature.restore(self._callers.run(entry, self._state, leaves))
        except Error as error:
            error.__traceback__ = None
            raise

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """The first entry point."""
        try:
            return self._call(0, *args, **kwargs)
        except Error as error:
            error.__traceback__ = None
            raise

    def __repr__(self) -> str:
        manifest = self.manifest
        lines = [*map(_signature_text, manifest.get("entries") or [manifest])]
        return f"<tgexport.Package {(chr(10) + ' ' * 18).join(lines)}>"

    @without_own_frames
    def report(
        self,
        path: str | os.PathLike[str],
        args: Any = (),
        kwargs: dict[str, Any] | None = None,
        *,
        entry: str | None = None,
    ) -> Report:
        """Writes a page about the package. With a call's arguments, it also has its times."""
        flags = [f"--threads={count}" for count in [self._settings["threads"]] if count]
        flags += [f"--entry={entry}"] if entry else []
        signature = self._signatures[self._position_of(entry) if entry else 0]
        args = args if isinstance(args, tuple) else (args,)
        leaves = signature.leaves_of(args, kwargs or {}) if args or kwargs else []
        return write_report(Path(path), self._library.source, self._library.name, leaves, flags)

    def _position_of(self, name: str) -> int:
        if name not in (names := self.entries):
            known = (
                f"the entry points {', '.join(names)}"
                if names
                else "one entry point, without a name"
            )
            raise KeyError(f"{name}: the package has {known}")
        return names.index(name)

    def __getitem__(self, name: str) -> Callable[..., Any]:
        """An entry point, to call."""
        return functools.partial(self._call, self._position_of(name))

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

    def report(self, path: str | os.PathLike[str], *_: Any, **__: Any) -> Report:
        return write_report(Path(path), str(self._path), self._path.name, [], [])

    def _refuse(self, /, *args: Any, **kwargs: Any) -> NoReturn:
        raise UnsupportedError(f"{self._path} is for {self._manifest['target']}: load it there")

    _call = cancel = reset = fork = save_state = restore_state = __reduce__ = _refuse


@without_own_frames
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
