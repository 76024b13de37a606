"""The example's leaves, as the inputs of a trace."""

import inspect
import json
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch

from ..errors import UnsupportedError
from ..example import Example, signature_of
from .core.deriver import Deriver
from .core.run import current
from .core.script import Line, as_name, quoted
from .values import tensors


def default_dtype() -> str:
    return str(torch.get_default_dtype()).removeprefix("torch.")


def constant(value: Any, what: str) -> dict[str, Any]:
    """As a signature has it."""
    if isinstance(value, float) and not math.isfinite(value):
        return {"constant": json.dumps(value)}
    if value is None or isinstance(value, int | float | str):
        return {"constant": value[:] if isinstance(value, str) else value}
    hint = "; a Hugging Face model needs use_cache=False" * ("Cache" in type(value).__name__)
    raise UnsupportedError(
        f"error: the model's {what} is a {type(value).__name__}\n"
        f"  fix: use tensors, numbers and strings, in tuples, lists, dicts or dataclasses{hint}"
    )


def _in_class_of(like: Any, value: Any) -> Any:
    """An input of a subclass has its methods, and the example's metadata."""
    if not torch.is_tensor(like) or type(like) in (torch.Tensor, torch.nn.Parameter):
        return value
    value = value.as_subclass(type(like))
    vars(value).update(vars(like) | vars(value))
    return value


class Inputs:
    """The deriver applies the SPECs to the example's sizes, and says what is dynamic."""

    def __init__(self, deriver: Deriver, example: Example) -> None:
        self.example = example
        specs = self.specs = deriver.request("specs")
        varying = {spec.partition("=")[0] for spec in specs if not spec.endswith("=static")}
        self.names: dict[int, str] = {}  # by leaf
        for index, (label, leaf) in enumerate(zip(example.names, example.leaves, strict=True)):
            if torch.is_tensor(leaf) or label in varying and type(leaf) in (int, float):
                stem = as_name(label).strip("_0123456789") or "input"
                self.names[index] = f"{stem}_in{len(self.names) or ''}"
            else:
                constant(leaf, f"argument {label}")
        for line in self._as_traced():
            deriver.request("declare " + line)
        start = deriver.request("start " + default_dtype())
        self._dims: dict[str, str] = start["dims"]  # each with its size and its range
        self._forms: list[str] = start["forms"]  # of each size and each int, in order
        self.taken = {*self.names.values(), *self._dims}

    def _declaration(self, index: int, sizes: list[Any]) -> str:
        """An int has one size, which is its value."""
        name, leaf = self.names[index], self.example.leaves[index]
        dtype = getattr(leaf, "dtype", torch.float64)
        what = f" = {sizes[0]}" if type(leaf) is int else f": {tensors.type_text(dtype, sizes)}"
        return f"input {name}{what} as {quoted(self.example.names[index])}"

    def _as_traced(self) -> Iterator[str]:
        for index in self.names:
            leaf = self.example.leaves[index]
            sizes = [*getattr(leaf, "shape", ())]
            if type(leaf) is int:
                sizes = [as_name(self.example.names[index]) + "_value"]
                yield f"dim {sizes[0]} = {leaf}"
            yield self._declaration(index, sizes)

    def lines(self) -> Iterator[str]:
        yield from (f"dim {name} = {size}" for name, size in self._dims.items())
        forms = iter(self._forms)
        for index in self.names:
            leaf = self.example.leaves[index]
            count = 1 if type(leaf) is int else getattr(leaf, "ndim", 0)
            yield self._declaration(index, [next(forms) for _ in range(count)])

    def arguments(self) -> tuple[Any, Any]:
        leaves = [*self.example.leaves]
        for index, name in self.names.items():
            like = leaves[index]
            (result,) = current().send(Line(f"{name} = {name}", []))
            value = tensors.described(result, getattr(like, "device", "cpu"))
            leaves[index] = value.item() if type(like) is float else _in_class_of(like, value)
        return replace(self.example, leaves=leaves).arguments()

    def unused(self, used: set[str]) -> list[str]:
        indices = [index for index, name in self.names.items() if name not in used]
        return [self.example.names[i] for i in indices if torch.is_tensor(self.example.leaves[i])]

    def signature(self, model: Any, result: dict[str, Any]) -> dict[str, Any]:
        example, slots = self.example, [*self.names]
        leaves = iter(
            {"input": slots.index(index)} if index in slots else constant(leaf, "argument")
            for index, leaf in enumerate(example.leaves)
        )
        parameters = signature_of(model).parameters
        arguments = []
        for name, tree in zip(example.parameters, example.trees, strict=True):
            arguments.append(item := tree.described(leaves) | {"key": name})
            default = getattr(parameters.get(name), "default", inspect.Parameter.empty)
            if type(default) is type(item.get("constant", item)) and default == item["constant"]:
                item["is_default"] = True
        return {"arguments": arguments, "positional": example.positional_count, "result": result}
