"""The model's Python stack, without the frames of the tracer."""

import os
import sys
import traceback
from collections.abc import Iterable
from types import FrameType

import torch

_TORCH = os.path.dirname(torch.__file__) + os.sep
_OWN = os.path.dirname(os.path.dirname(__file__)) + os.sep
# The parts of PyTorch that run in an eager call too.
_EAGER = tuple(_TORCH + part for part in ("nn/", "functional.py", "_tensor.py", "distributions/"))
_CALLING = _TORCH + "nn/modules/module.py"
_WRAPPER = "<string>", "<lambda>"  # which make_fx generates


def is_models(file: str) -> bool:
    """Whether code in this file is a part of what is traced, rather than of tracing."""
    if file.startswith(_TORCH):
        return file.startswith(_EAGER) and file != _CALLING
    return not file.startswith((_OWN, "<frozen")) and not file.endswith("/contextlib.py")


def _summary(frames: Iterable[tuple[FrameType, int]]) -> traceback.StackSummary:
    """`frames` begin with the outermost. Those up to the call of torch.export are left out."""
    kept: list[traceback.FrameSummary] = []
    for frame, line in frames:
        code = frame.f_code
        if code.co_filename == _TORCH + "export/__init__.py":
            kept.clear()
        elif is_models(code.co_filename) and (code.co_filename, code.co_name) != _WRAPPER:
            kept.append(traceback.FrameSummary(code.co_filename, line, code.co_name))
    return traceback.StackSummary.from_list(kept)


def current() -> traceback.StackSummary:
    return _summary(reversed(list(traceback.walk_stack(sys._getframe()))))


def of_exception(problem: BaseException) -> traceback.StackSummary:
    return _summary(traceback.walk_tb(problem.__traceback__))


def as_text(stack: traceback.StackSummary) -> str:
    """As an archive has it."""
    return "".join(stack.format()).rstrip()
