"""tg_status, as exceptions."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import ParamSpec, TypeVar

FAILED, BAD_ARGUMENT, GUARD_FAILED, UNSUPPORTED, MALFORMED, OUT_OF_MEMORY, CANCELLED = range(1, 8)
P = ParamSpec("P")
Result = TypeVar("Result")


class Error(Exception):
    """Its text is tgexport's report, and `status` the exit status that the command would have."""

    status = FAILED


class ConstraintViolation(Error):
    """The model cannot be exported as declared, or its package disagrees with it."""

    status = GUARD_FAILED


class GuardError(Error):
    """The package cannot take this input. Nothing has changed."""

    status = GUARD_FAILED


class UnsupportedError(Error):
    """The model is valid, but needs something that tgexport lacks."""

    status = UNSUPPORTED


class Cancelled(Error):
    """The call was cancelled, or its time ran out. Nothing has changed."""

    status = CANCELLED


def error_for(status: int, text: str, refusal: type[Error] = GuardError) -> Error:
    kinds = {GUARD_FAILED: refusal, UNSUPPORTED: UnsupportedError, CANCELLED: Cancelled}
    error = kinds.get(status, Error)(text)
    error.status = status
    return error


def without_own_frames(function: Callable[P, Result]) -> Callable[P, Result]:
    """An `Error` has the stacks that matter in its text, so its traceback ends at the caller."""

    @functools.wraps(function)
    def called(*args: P.args, **kwargs: P.kwargs) -> Result:
        try:
            return function(*args, **kwargs)
        except Error as error:
            error.__traceback__, error.__suppress_context__ = None, True
            raise

    return called


def expect_recent_pytorch() -> None:
    import torch

    if torch.__version__ < "2.9":  # which it compares as a version
        text = f"error: tracing needs PyTorch 2.9 or later, and this is {torch.__version__}"
        raise UnsupportedError(text)


@contextlib.contextmanager
def blaming(entry: str | None) -> Iterator[None]:
    """Errors meanwhile name the entry point, if it has a name."""
    try:
        yield
    except Error as error:
        if entry:
            error.args = (
                f"error: in the entry point {entry}, {str(error).removeprefix('error: ')}",
            )
        raise
