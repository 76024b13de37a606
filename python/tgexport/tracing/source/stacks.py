"""The model's Python stack, without the frames of the tracer."""

import contextlib
import inspect
import linecache
import os
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from traceback import walk_tb
from types import CodeType, FrameType
from typing import Any, NamedTuple

import torch

_TORCH = os.path.dirname(torch.__file__) + os.sep
_OWN = str(Path(__file__).parents[2]) + os.sep
_PLUMBING = (
    *("nn/modules/module.py", "overrides.py", "_ops.py", "_jit_internal.py", "_compile.py"),
    *("__init__.py", "utils/", "_dynamo/", "_library/", "_higher_order_ops/", "amp/"),
)
_CALL_OF_A_MODULE = torch.nn.Module._call_impl.__code__
PART = "<part>"  # the name of the functions that rewriting.py cuts out of the model's


class Frame(NamedTuple):
    file: str
    line: int
    function: str

    @property
    def code(self) -> str:
        return linecache.getline(self.file, self.line).strip()

    def __str__(self) -> str:
        return f"{os.path.basename(self.file)}:{self.line}"


class Origin(NamedTuple):
    module: str = ""
    frames: tuple[Frame, ...] = ()  # the outermost first

    @property
    def site(self) -> Any:
        """What stays the same from one run to the next."""
        return self.frames[-1][:2] if self.frames else None

    def as_text(self) -> str:
        return "\n".join(
            f'  File "{f.file}", line {f.line}, in {f.function}\n    {f.code}' for f in self.frames
        )


@cache
def is_models(file: str) -> bool:
    """Whether code in this file is what is traced, rather than what calls or traces it."""
    others = _OWN, "<frozen", contextlib.__file__, *(_TORCH + part for part in _PLUMBING)
    return not file.startswith(others)


def is_part(code: CodeType) -> bool:
    return code.co_name == PART or code.co_varnames[:1] == (PART,)


def call_model(function: Any, args: Any, kwargs: Any) -> Any:
    """Stacks end here."""
    return function(*args, **kwargs)


def _outwards() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code is not call_model.__code__:
        yield frame
        frame = frame.f_back


def _within_the_model() -> list[FrameType]:
    frames = list(_outwards())
    return frames if frames[-1].f_back else []


def model_frames() -> list[FrameType]:
    """The innermost first."""
    return [frame for frame in _within_the_model() if is_models(frame.f_code.co_filename)]


def _origin(frames: Iterable[tuple[FrameType, int]], modules: dict[int, str]) -> Origin:
    """`frames` begin with the outermost."""
    kept: list[Frame] = []
    module = ""
    for frame, line in frames:
        code = frame.f_code
        if code is _CALL_OF_A_MODULE:
            module = modules.get(id(frame.f_locals["self"]), module)
        elif is_part(code) and kept:
            kept[-1] = kept[-1]._replace(line=line)
        elif is_models(code.co_filename):
            kept.append(Frame(code.co_filename, line, code.co_name))
    return Origin(module, tuple(kept))


def current(modules: dict[int, str]) -> Origin:
    """`modules` has the path of each by its id."""
    return _origin(((frame, frame.f_lineno) for frame in reversed(_within_the_model())), modules)


def of_exception(problem: BaseException) -> Origin:
    return _origin(walk_tb(problem.__traceback__), {})


def of_function(function: Any) -> Origin:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return Origin("", (Frame(code.co_filename, code.co_firstlineno, code.co_name),) if code else ())
