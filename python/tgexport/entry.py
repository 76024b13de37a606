"""One of several functions in a package."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from os import PathLike
from typing import Any

from .errors import BAD_ARGUMENT, error_for

Entries = Mapping[Any, "Entry"]  # by name; a model that has only one calls it None


@dataclass(frozen=True)
class Entry:
    """An entry point: a function, a method or a module, and the rest as `export` takes it."""

    function: Any
    args: Any = ()
    kwargs: Mapping[str, Any] | None = None
    _: KW_ONLY
    dynamic: str | Sequence[str] = ()
    dynamic_shapes: Any = None
    samples: Iterable[Any] | str | PathLike[str] | None = None

    @property
    def specs(self) -> list[str]:
        return [self.dynamic] if isinstance(self.dynamic, str) else [*self.dynamic]


def entries_of(whole: Entry) -> Entries:
    """`whole` is what an export was given. Its function may be a dict of entry points."""
    named = whole.function
    if not isinstance(named, Mapping):
        return {None: whole}
    problems = [
        f"{name!r}: {type(entry).__name__} must be a name and a tgexport.Entry"
        for name, entry in named.items()
        if not (name and isinstance(name, str) and name.isprintable() and isinstance(entry, Entry))
    ]
    given = {
        "an example": not (isinstance(whole.args, tuple) and not whole.args) or whole.kwargs,
        "dynamic sizes": whole.specs or whole.dynamic_shapes,
        "samples": whole.samples is not None,
    }
    problems += [f"give each Entry {what} of its own" for what, value in given.items() if value]
    if problems or not named:
        raise error_for(
            BAD_ARGUMENT, f"error: in the dict of entry points, {[*problems, 'there is none'][0]}"
        )
    return named
