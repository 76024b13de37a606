"""One tg_instance, and the tensors that pass through it. Every microsecond of `run` counts."""

import ctypes
from collections.abc import Generator, Sequence
from typing import Any

import numpy as np

from .abi import AnyBytes, Options, Poll, Tensor, tensor_in, versioned_tensor_in
from .errors import GuardError, error_for
from .library import Library


def _is_lazily_negated(value: Any) -> bool:
    """PyTorch then hands out the memory without the sign, as of `z.conj()`."""
    return hasattr(value, "is_neg") and (value.is_neg() or value.is_conj())


def _watch_for_signals(raised: list[BaseException]) -> Generator[bool, None, None]:
    """Resuming it in a call lets Python run its signal handlers, and says whether one has raised.
    A function would not do: they would run as it is entered, outside its `try`."""
    while True:
        try:
            yield bool(raised)
            while True:
                yield bool(raised)
        except GeneratorExit:
            return
        except BaseException as problem:
            raised.append(problem)


def _lend(value: Any, slot: dict[str, Any]) -> tuple[Any, Tensor]:
    """For what plain DLPack does not export. The tensor is valid as long as the first result."""
    name = slot["name"]
    if _is_lazily_negated(value):
        if slot["mutated"]:
            raise GuardError(f"the model changes {name} in place, so give it a clone()")
        value = value.detach().resolve_neg().resolve_conj()
    elif getattr(value, "requires_grad", False):
        value = value.detach()
    elif isinstance(value, bytes | bytearray):
        value = np.frombuffer(value, np.uint8)
    elif isinstance(value, int | float | complex | np.generic):
        value = np.array(value)
    if not hasattr(value, "__dlpack__"):
        raise TypeError(f"{name} must be an array or have DLPack, but is a {type(value).__name__}")
    try:
        capsule = value.__dlpack__()
        return capsule, tensor_in(capsule, b"dltensor")[0]
    except (BufferError, TypeError) as problem:
        if slot["mutated"]:
            raise GuardError(f"the model changes {name} in place, but cannot: {problem}") from None
    try:
        capsule = value.__dlpack__(max_version=(1, 0))  # which may be read-only
        return capsule, versioned_tensor_in(capsule, b"dltensor_versioned")[0].tensor
    except (BufferError, TypeError):
        value = np.asarray(value)
    if value.dtype.kind not in "biufc":
        raise GuardError(f"{name} is {value.dtype}, but the model takes {slot['dtype']}")
    capsule = value.astype(value.dtype.newbyteorder("=")).__dlpack__()
    return capsule, tensor_in(capsule, b"dltensor")[0]


class State:
    """That of one package. Its handle is NULL if it is the instance's own."""

    def __init__(self, library: Library) -> None:
        self._library, self.handle = library, ctypes.c_void_p()
        self.has_changed = self.is_lost = False

    def __del__(self) -> None:
        if self.handle:
            self._library.free(self.handle)


class _Ports:
    """The tensors of an entry point."""

    def __init__(self, entry: dict[str, Any]) -> None:
        self.slots = entry["inputs"]
        self.inputs = inputs = (Tensor * len(self.slots))()
        outputs = (Tensor * len(entry["outputs"]))()
        self.arguments = (
            inputs,
            ctypes.c_size_t(len(inputs)),
            outputs,
            ctypes.c_size_t(len(outputs)),
        )
        self.outputs = [
            (tensor, len(slot["shape"]), np.dtype(slot["dtype"].replace("bfloat", "uint")))
            for tensor, slot in zip(outputs, entry["outputs"], strict=True)
        ]
        self.bfloat_outputs = [
            index for index, slot in enumerate(entry["outputs"]) if slot["dtype"] == "bfloat16"
        ]


class Instance:
    """Serves one caller at a time."""

    def __init__(self, library: Library, settings: dict[str, Any]) -> None:
        self._library, manifest = library, library.manifest
        self._handle = ctypes.c_void_p()
        self._interrupts: list[BaseException] = []
        self.last_used = 0  # its package counts the calls
        options = Options(ctypes.sizeof(Options), **settings)
        if library.can_cancel:
            next(watch := _watch_for_signals(self._interrupts))
            options.poll = self._poll = Poll(watch.send)
        else:  # it knows neither option, and takes 0 as a seed anyway
            options.has_seed = False
        self._fallback = None
        if names := {op["name"] for op in manifest["custom_ops"] if op["from"] == "host"}:
            from .fallback import Fallback

            self._fallback = Fallback(sorted(names))
            options.ops, options.op_count = self._fallback.ops, len(names)
        status = library.functions.instance_new(ctypes.byref(options), ctypes.byref(self._handle))
        library.own(self._handle, library.functions.instance_free)
        if status:
            raise self._error(status)
        self._ports = [*map(_Ports, library.entries)]
        self._run, self._call = library.functions.instance_run, library.functions.instance_call

    def __del__(self) -> None:
        self._library.free(self._handle)

    def _error(self, status: int) -> BaseException:
        if self._interrupts:
            return self._interrupts.pop()
        error = error_for(status, self._library.functions.instance_error(self._handle).decode())
        return self._fallback.explained(error) if self._fallback else error

    def run(self, entry: int, state: State, leaves: Sequence[Any]) -> list[Any]:
        ports = self._ports[entry]
        inputs, loans = ports.inputs, []
        for index, leaf in enumerate(leaves):
            try:
                if type(leaf) is not np.ndarray and _is_lazily_negated(leaf):
                    raise BufferError
                loan = leaf.__dlpack__()
                inputs[index] = tensor_in(loan, b"dltensor")[0]
            except (AttributeError, BufferError, TypeError):
                loan, inputs[index] = _lend(leaf, ports.slots[index])
            loans.append(loan)
        if entry or state.handle:  # either runs without the GIL
            status = self._call(
                self._handle, ctypes.c_size_t(entry), state.handle, *ports.arguments
            )
        else:
            status = self._run(self._handle, *ports.arguments)
        if status:
            raise self._error(status)
        results = [
            np.ndarray(tensor.shape[:rank], dtype, AnyBytes.from_address(tensor.data or 1)).copy()
            for tensor, rank, dtype in ports.outputs
        ]
        for index in ports.bfloat_outputs:
            wide = results[index].astype(np.uint32)
            results[index] = np.left_shift(wide, np.uint32(16), out=wide).view(np.float32)
        return results

    def _do(self, function: str, *arguments: Any) -> None:
        if status := getattr(self._library.functions, function)(self._handle, *arguments):
            raise self._error(status)

    def renew(self, state: State) -> None:
        """Gives it a handle of its own."""
        handle = ctypes.c_void_p()
        self._do("state_new", ctypes.byref(handle))
        self._library.own(handle, self._library.functions.state_free)
        self._library.free(state.handle)
        state.handle = handle

    def reset(self, state: State) -> None:
        if state.handle:
            self.renew(state)
        else:
            self._library.functions.instance_reset(self._handle)

    def copy_of(self, state: State) -> State:
        self.renew(copy := State(self._library))
        self._do("state_copy", copy.handle, state.handle)
        copy.has_changed = state.has_changed
        return copy

    def save(self, state: State) -> bytes:
        self._do("state_save", state.handle, None, ctypes.byref(size := ctypes.c_size_t()))
        data = ctypes.create_string_buffer(size.value)
        self._do("state_save", state.handle, data, ctypes.byref(size))
        return data.raw

    def restore(self, state: State, data: bytes) -> None:
        self._do("state_restore", state.handle, data, ctypes.c_size_t(len(data)))

    def cancel(self) -> None:
        self._library.functions.instance_cancel(self._handle)
