"""One tg_instance, and the tensors that pass through it. Every microsecond of `run` counts."""

import ctypes
from collections.abc import Generator, Sequence
from typing import Any

import numpy as np

from .abi import AnyBytes, Options, Poll, Tensor, tensor_in, versioned_tensor_in
from .errors import GuardError, error_for
from .library import Library


def _is_lazily_negated(value: Any) -> bool:
    """PyTorch then hands out the memory without the sign, as of `z.conj().imag`."""
    return hasattr(value, "is_neg") and value.is_neg()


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
            raise GuardError(f"the model changes {name} in place, so call its resolve_neg() first")
        value = value.detach().resolve_neg()
    elif getattr(value, "requires_grad", False):
        value = value.detach()
    elif isinstance(value, bytes | bytearray):
        value = np.frombuffer(value, np.uint8)
    elif isinstance(value, int | float | np.generic):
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
    if value.dtype.kind not in "biuf":
        raise GuardError(f"{name} is {value.dtype}, but the model takes {slot['dtype']}")
    capsule = value.astype(value.dtype.newbyteorder("=")).__dlpack__()
    return capsule, tensor_in(capsule, b"dltensor")[0]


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
        library.instances[self._handle.value] = self._handle
        if status:
            raise self._error(status)
        inputs = self._inputs = (Tensor * len(manifest["inputs"]))()
        outputs = (Tensor * len(manifest["outputs"]))()
        self._run = library.functions.instance_run
        self._arguments = (
            *(self._handle, inputs, ctypes.c_size_t(len(inputs))),
            *(outputs, ctypes.c_size_t(len(outputs))),
        )
        self._outputs = [
            (tensor, len(slot["shape"]), np.dtype(slot["dtype"].replace("bfloat", "uint")))
            for tensor, slot in zip(outputs, manifest["outputs"], strict=True)
        ]
        self._bfloat_outputs = [
            index for index, slot in enumerate(manifest["outputs"]) if slot["dtype"] == "bfloat16"
        ]

    def __del__(self) -> None:
        self._library.free(self._handle.value)

    def _error(self, status: int) -> BaseException:
        if self._interrupts:
            return self._interrupts.pop()
        error = error_for(status, self._library.functions.instance_error(self._handle).decode())
        return self._fallback.explained(error) if self._fallback else error

    def run(self, leaves: Sequence[Any]) -> list[Any]:
        inputs, loans = self._inputs, []
        for index, leaf in enumerate(leaves):
            try:
                if type(leaf) is not np.ndarray and _is_lazily_negated(leaf):
                    raise BufferError
                loan = leaf.__dlpack__()
                inputs[index] = tensor_in(loan, b"dltensor")[0]
            except (AttributeError, BufferError, TypeError):
                loan, inputs[index] = _lend(leaf, self._library.manifest["inputs"][index])
            loans.append(loan)
        if status := self._run(*self._arguments):  # without the GIL
            raise self._error(status)
        results = [
            np.ndarray(tensor.shape[:rank], dtype, AnyBytes.from_address(tensor.data or 1)).copy()
            for tensor, rank, dtype in self._outputs
        ]
        for index in self._bfloat_outputs:
            wide = results[index].astype(np.uint32)
            results[index] = np.left_shift(wide, np.uint32(16), out=wide).view(np.float32)
        return results

    def reset(self) -> None:
        self._library.functions.instance_reset(self._handle)

    def cancel(self) -> None:
        self._library.functions.instance_cancel(self._handle)
