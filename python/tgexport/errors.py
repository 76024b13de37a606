"""tg_status, as exceptions."""

import contextlib
from collections.abc import Iterator

FAILED, BAD_ARGUMENT, GUARD_FAILED, UNSUPPORTED, MALFORMED, OUT_OF_MEMORY, CANCELLED = range(1, 8)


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
