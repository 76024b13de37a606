"""The functions of PyTorch that do not come to the dispatcher as they are called."""

import contextlib
import logging
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._C import DispatchKey
from torch._ops import OpOverload, OpOverloadPacket
from torch.overrides import TorchFunctionMode

from ..core.lessons import Lesson
from ..core.run import Restart, Untraceable, Untraced, current
from ..flow.loops import DONE, ON, loop
from ..ops import calls, custom, indexing, packing
from ..source import stacks
from ..source.stacks import PART
from ..source.syntax import Mark
from ..values import numbers
from ..values.collected import Collected
from ..values.tensors import Traced, is_symbolic

aten = torch.ops.aten
_AUTOGRAD = (
    *(DispatchKey.AutogradFunctionality, DispatchKey.AutogradOther),
    *(DispatchKey.AutogradNestedTensor, DispatchKey.ADInplaceOrView),
)


@contextlib.contextmanager
def _autograd(is_on: bool) -> Iterator[None]:
    """Without it ops arrive whole, and no shape rule of PyTorch's runs on symbolic sizes."""
    with contextlib.ExitStack() as guards:
        for key in _AUTOGRAD:
            guards.enter_context(torch._C._SetExcludeDispatchKeyGuard(key, not is_on))
        yield


def _of_a_list(function: Any, method: str) -> Callable[..., Any]:
    def call(tensors: Any, dim: int = 0, **kwargs: Any) -> Any:
        if isinstance(tensors, Collected):
            return getattr(tensors, method)(kwargs.get("axis", dim))
        return function(tensors, **({"dim": dim} if "axis" not in kwargs else {}), **kwargs)

    return call


def _set_data(x: Any, value: Any) -> None:
    if isinstance(x, Traced):
        x.become(current().weights.twin(value))
    elif (x.shape, x.dtype) == (value.shape, value.dtype):
        x.copy_(value)
    else:
        current().refuse("`.data =` changes the type of a stored tensor", "assign to the attribute")


def _new_tensor(x: Any, data: Any, dtype: Any = None, **_: Any) -> Any:
    return indexing.tensor_of(data, dtype or x.dtype, x.device)


_FROM_DATA: dict[Any, Any] = {
    torch.tensor: indexing.tensor_of,
    torch.as_tensor: indexing.as_tensor,
    torch.asarray: indexing.as_tensor,
    torch.Tensor.new_tensor: _new_tensor,
}
_OWN: dict[Any, Callable[..., Any]] = {
    torch.Tensor.__getitem__: indexing.get_item,
    torch.Tensor.__setitem__: indexing.set_item,
    torch.Tensor.data.__set__: _set_data,  # type: ignore[attr-defined]
    torch.stack: _of_a_list(torch.stack, "stacked"),
    **{f: _of_a_list(f, "concatenated") for f in (torch.cat, torch.concat, torch.concatenate)},
    torch.unbind: lambda input, dim=0: input.unbind(dim),
    torch.split: lambda tensor, split_size_or_sections, dim=0: tensor.split(
        split_size_or_sections, dim
    ),
    torch._pack_padded_sequence: packing.pack,
    torch._pad_packed_sequence: packing.pad,
    torch._C._nn.pad_sequence: packing.pad_all,
    torch.chunk: lambda input, chunks, dim=0: input.chunk(chunks, dim),
    torch.numel: lambda input: input.numel(),
}
# These read a real tensor's memory by themselves, where a state's must be read from the trace.
_READERS = {
    getattr(torch.Tensor, name): name
    for name in (
        *("tolist", "numpy", "item", "__array__", "__bool__", "__int__", "__float__", "__index__"),
        *("__format__", "__repr__"),
    )
}


def _has_collected(args: Any) -> Collected | None:
    return next((arg for arg in args if type(arg) is Collected), None)


def _unknown_op(function: Any) -> Any:
    """If it is one, and its Python is worth a try."""
    op = getattr(function, "default", None) if isinstance(function, OpOverloadPacket) else function
    is_open = isinstance(op, OpOverload) and not current().knows(Lesson.IS_WHOLE, op)
    return op if is_open and custom.python_body(op) and not calls.kind_of(op) else None


class Intercepting(TorchFunctionMode):
    def _through(self, op: Any, args: Any, kwargs: Any) -> Any:
        """If this fails, the export names the op as one that it lacks."""
        run = current()
        try:
            with self:
                return custom.python_body(op)(*args, **kwargs)
        except (Exception, Untraceable):
            run.ending = run.ending if isinstance(run.ending, Restart) else None
            run.learn(Lesson.IS_WHOLE, op)

    def _call(self, function: Any, args: Any, kwargs: Any) -> Any:
        run = current()
        if function in _OWN:
            return _OWN[function](*args, **kwargs)
        if function in _FROM_DATA:
            data = args[1:] if function is torch.Tensor.new_tensor else args
            if is_symbolic([*data, kwargs.get("data")]):
                return _FROM_DATA[function](*args, **kwargs)
        if function in _READERS and not isinstance(args[0], Traced):
            with Untraced():
                is_state = run.weights.is_state(args[0])
            if is_state:
                return getattr(run.weights.twin(args[0]), _READERS[function])(*args[1:], **kwargs)
            with Untraced():
                return function(*args, **kwargs)
        if (collected := _has_collected([*args, *kwargs.values()])) is not None:
            collected.fail()
        if op := _unknown_op(function):
            return self._through(op, args, kwargs)
        if function is torch.autograd.grad and not run.knows(Lesson.DIFFERENTIATES):
            run.learn(Lesson.DIFFERENTIATES)
        return function(*args, **kwargs)

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        run = current()
        try:
            wants_gradient = torch.is_grad_enabled() or function is torch.autograd.grad
            if wants_gradient and run.knows(Lesson.DIFFERENTIATES):
                with _autograd(True):
                    return self._call(function, args, kwargs or {})
            return numbers.from_torch(self._call(function, args, kwargs or {}))
        finally:
            if run.stand_ins and not run.ending:
                calls.expect_no_stand_ins()


@contextlib.contextmanager
def _replaced(function: Any, replacement: Callable[..., Any]) -> Iterator[None]:
    """Under whatever name it has been imported."""

    def relay(*args: Any, _replacement: Any = None, **kwargs: Any) -> Any:
        return _replacement(*args, **kwargs)

    code, keywords = function.__code__, function.__kwdefaults__
    function.__code__, function.__kwdefaults__ = relay.__code__, {"_replacement": replacement}
    try:
        yield
    finally:
        function.__code__, function.__kwdefaults__ = code, keywords


def _cond(pred: Any, true_fn: Any, false_fn: Any, operands: Any = ()) -> Any:
    return true_fn(*operands) if pred else false_fn(*operands)


def _while_loop(cond_fn: Any, body_fn: Any, carried_inputs: Any) -> Any:
    carried = tuple(carried_inputs)

    def part(_: Any) -> Any:
        nonlocal carried
        if not cond_fn(*carried):
            return DONE
        carried = tuple(body_fn(*carried))
        return ON

    part.__code__ = part.__code__.replace(co_name=PART)
    run = current()
    file, line = run.origin().site or ("", 0)
    mark = Mark(file, line, -1, "loop")
    if reason := run.knows(Lesson.GIVEN_UP, mark):
        run.refuse(f"this while_loop cannot be traced, since {reason}")
    run.own_marks.append((mark, len(stacks.model_frames())))
    try:
        loop(mark, None, part, ())
    finally:
        run.own_marks.pop()
    return carried


@contextlib.contextmanager
def tracing() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        stack.enter_context(_replaced(torch.cond, _cond))
        stack.enter_context(_replaced(torch.while_loop, _while_loop))
        for question in (torch.compiler.is_compiling, torch.compiler.is_exporting):
            stack.enter_context(_replaced(question, lambda: True))
        stack.enter_context(_replaced(torch.backends.mha.get_fastpath_enabled, lambda: False))
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable()  # or each side of each branch would have its say, in each run
        if "torch._dynamo.eval_frame" in sys.modules:
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        for context in (torch.no_grad(), _autograd(False), calls.Recording(), Intercepting()):
            stack.enter_context(context)
        yield
