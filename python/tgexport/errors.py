"""tg_status, as exceptions."""

FAILED, BAD_ARGUMENT, GUARD_FAILED, UNSUPPORTED, MALFORMED, OUT_OF_MEMORY = range(1, 7)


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


def error_for(status: int, text: str, refusal: type[Error] = GuardError) -> Error:
    error = {GUARD_FAILED: refusal, UNSUPPORTED: UnsupportedError}.get(status, Error)(text)
    error.status = status
    return error
