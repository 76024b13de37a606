"""Changes to PyTorch that last as long as a trace."""

import contextlib
import math
import types
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch._subclasses import fake_impls
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols, statically_known_true
from torch.fx.proxy import TracerBase

from . import stacks

Function = Callable[..., Any]


@contextlib.contextmanager
def replaced(function: Any, replacement: Function) -> Iterator[None]:
    """Makes `function` call `replacement(original, ...)`, under whatever name it was imported."""

    def relay(*args: Any, _replacement: Any = None, _original: Any = None, **kwargs: Any) -> Any:
        return _replacement(_original, *args, **kwargs)

    code, keywords = function.__code__, function.__kwdefaults__
    original = types.FunctionType(code, function.__globals__, None, function.__defaults__)
    original.__kwdefaults__ = keywords
    function.__code__ = relay.__code__
    function.__kwdefaults__ = {"_replacement": replacement, "_original": original}
    try:
        yield
    finally:
        function.__code__, function.__kwdefaults__ = code, keywords


def _recurrent_shapes(x: Any, first: Any, *arguments: Any) -> tuple[Any, ...]:
    """The graph keeps the op whole, so only the shapes of these are used."""
    *_, is_bidirectional, _ = arguments
    states = first if isinstance(first, list | tuple) else [first]
    width = states[0].shape[2] * (1 + is_bidirectional)
    shapes = [(*x.shape[:2], width), *(state.shape for state in states)]
    return tuple(x.new_full(shape, math.nan) for shape in shapes)


@contextlib.contextmanager
def _not_unrolled(op: Any) -> Iterator[None]:
    """PyTorch finds a recurrent layer's shapes step by step, which freezes the length."""
    kernel = {torch._C.DispatchKey.CompositeImplicitAutograd: _recurrent_shapes}
    op._dispatch_cache.clear()
    try:
        with mock.patch.dict(op.py_kernels, kernel):
            yield
    finally:
        op._dispatch_cache.clear()


def _slice_index(original: Function, size: Any, index: Any) -> Any:
    """PyTorch would assume that x[:5] ends inside the axis, or past it, as in the example."""
    is_backed = isinstance(size, torch.SymInt) and not free_unbacked_symbols(size)
    if (
        not is_backed
        or isinstance(index, torch.SymInt)
        or statically_known_true(abs(index) <= size)
    ):
        return original(size, index)
    return torch.sym_min(index, size) if index >= 0 else torch.sym_max(index + size, 0)


@contextlib.contextmanager
def for_tracing() -> Iterator[None]:
    aten = torch.ops.aten
    with contextlib.ExitStack() as patches:
        for layer in (aten.lstm, aten.gru, aten.rnn_tanh, aten.rnn_relu):
            patches.enter_context(_not_unrolled(layer.input))
        if clamp := getattr(fake_impls, "_compute_slice_index", None):
            patches.enter_context(replaced(clamp, _slice_index))
        # PyTorch's own filter keeps only the functions that are called forward.
        patches.enter_context(
            mock.patch.object(
                TracerBase, "_filter_traceback_frames", lambda *_: stacks.current(), create=True
            )
        )
        yield
