"""Runs the ops that --allow-fallback left to the host, through PyTorch."""

import ctypes
import functools
from typing import Any

from . import abi
from .errors import GUARD_FAILED, Error, UnsupportedError


def _op_named(name: str) -> Any:
    library, _, rest = name.partition("::")
    function, _, overload = rest.partition(".")
    try:
        import torch

        return functools.reduce(getattr, [library, function, overload or "default"], torch.ops)
    except ImportError:
        raise UnsupportedError(f"the package leaves {name} to PyTorch: pip install torch") from None
    except AttributeError:
        raise UnsupportedError(
            f"the package leaves {name} to PyTorch, which does not know it: "
            "import the module that defines it before you load the package"
        ) from None


def _value_of(argument: abi.CustomArgument, kind: str) -> Any:
    """`kind` is the schema's type, which tells a bool from an int and a dtype from a string."""
    import torch

    match argument.kind:
        case abi.IS_TENSOR:
            tensor = argument.tensor
            dtype, shape = getattr(torch, tensor.dtype.name), tensor.shape[: tensor.ndim]
            if 0 in shape:
                return torch.empty(shape, dtype=dtype)
            return torch.from_numpy(tensor.memory()).view(dtype).view(shape)
        case abi.IS_INTEGER:
            return bool(argument.integer) if "bool" in kind else argument.integer
        case abi.IS_REAL:
            return argument.real
        case abi.IS_STRING:
            text = argument.string.decode()
            return text if "str" in kind else getattr(torch, text)
        case abi.IS_LIST:
            return [_value_of(item, kind) for item in argument.items[: argument.item_count]]
    return None


def _run(op: Any, call: abi.CustomCall) -> None:
    import torch

    given = {each.name.decode(): each for each in call.arguments[: call.argument_count]}
    arguments = {}
    for parameter in op._schema.arguments:
        if parameter.name in given:
            arguments[parameter.name] = _value_of(given[parameter.name], str(parameter.type))
        elif not parameter.has_default_value():  # a package has no devices or layouts
            arguments[parameter.name] = "cpu" if str(parameter.type) == "Device" else None
    with torch.no_grad():
        results = [r for r in torch.utils._pytree.tree_leaves(op(**arguments)) if r is not None]
    for index, result in enumerate(results[: call.result_count]):
        if not torch.is_tensor(result):
            result = torch.tensor(result, dtype=torch.float64 if type(result) is float else None)
        result = result.detach().resolve_neg().contiguous()
        capsule = result.__dlpack__()
        tensor = abi.tensor_in(capsule, b"dltensor")[0]
        room = call.result(ctypes.byref(call), index, tensor.dtype, tensor.ndim, tensor.shape)
        if room:
            ctypes.memmove(room, result.data_ptr(), result.nbytes)


class Fallback:
    """The host's ops of one instance."""

    def __init__(self, names: list[str]) -> None:
        self._raised: list[BaseException] = []
        functions = [abi.CustomFunction(self._function(_op_named(name))) for name in names]
        ops = map(abi.CustomOp, map(str.encode, names), functions)
        self.ops = (abi.CustomOp * len(names))(*ops)

    def _function(self, op: Any) -> Any:
        raised = self._raised

        def function(call: Any) -> int:
            try:
                _run(op, call[0])
            except BaseException as problem:  # none may cross the C frames
                raised.append(problem)
                text = str(problem).replace("%", "%%").encode(errors="replace")
                return int(call[0].fail(call, GUARD_FAILED, text))
            return 0

        return function

    def explained(self, error: Error) -> BaseException:
        """What to raise for a failed call: `error` with its cause, or an interrupt as it was."""
        cause = self._raised.pop() if self._raised else None
        error.__cause__ = cause
        return error if cause is None or isinstance(cause, Exception) else cause
