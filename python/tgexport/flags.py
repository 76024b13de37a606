"""The compiler's flags, which it lists itself."""

import functools
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from . import tool


class Flag(NamedTuple):
    takes_value: bool
    takers: list[str]  # "export", "trials" and "tracing", as in aot/commands/flags.h


@functools.cache
def _table() -> dict[str, Flag]:
    rows = (line.split("\t") for line in tool.run(["--help=table"], Path.cwd()).splitlines())
    return {name: Flag(bool(value), takers.split()) for name, value, takers in rows}


def is_for_trials(argument: str) -> bool:
    """Whether it decides what a package computes, and not where it goes or how fast it is."""
    return "trials" in _table()[argument.partition("=")[0]].takers


def arguments_for(options: Mapping[str, Any]) -> Iterator[str]:
    """None leaves an option out, and a list repeats it."""
    for keyword, value in options.items():
        name = "--" + keyword.replace("_", "-")
        flag = _table().get(name, Flag(False, []))
        if "export" not in flag.takers or "tracing" in flag.takers:
            raise TypeError(f"export() got an unexpected keyword argument {keyword!r}")
        if not flag.takes_value:
            yield from [name] if value else []
        elif value is not None:
            for each in value if isinstance(value, list | tuple) else [value]:
                yield f"{name}={os.fspath(each) if isinstance(each, os.PathLike) else each}"


def quantised_precision(arguments: list[str]) -> str | None:
    """The precision that they choose, if it is one of integers."""
    chosen = dict(argument.partition("=")[::2] for argument in arguments).get("--precision")
    return chosen if chosen in ("int8", "w8", "w4") else None
