"""The arguments of a call, as named leaves."""

import copy
import inspect
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from .errors import BAD_ARGUMENT, error_for
from .trees import Tree

Axis = tuple[int, int]  # a leaf, and one of its axes
NO_AXIS = -1  # the value of a leaf that is an int


def uncompiled(model: Any) -> Any:
    """The module from under torch.compile."""
    return getattr(model, "_orig_mod", model)


def signature_of(model: Any) -> inspect.Signature:
    function = getattr(uncompiled(model), "forward", uncompiled(model))
    try:
        return inspect.signature(function)
    except ValueError:  # PyTorch's own functions have none
        return inspect.signature(lambda *input, **options: None)


def _positional_names(model: Any, count: int) -> dict[str, list[str]]:
    """As torch.export names them, by the parameter that takes them: *args takes several."""
    if isinstance(model, torch.export.ExportedProgram):
        signature = model.module_call_graph[0].signature
        names = signature and signature.forward_arg_names or [f"input.{i}" for i in range(count)]
        return {name: [name] for name in names[:count]}
    bound = signature_of(model).bind_partial(*range(count))
    return {
        name: [f"{name}_{i}" for i in range(len(value))] if type(value) is tuple else [name]
        for name, value in bound.arguments.items()
    }


def resized(tensor: torch.Tensor, axis: int, size: int) -> torch.Tensor:
    """Cut or repeated, which keeps indices and masks valid."""
    if not tensor.shape[axis]:
        return tensor.new_zeros(*tensor.shape[:axis], size, *tensor.shape[axis + 1 :])
    return tensor.index_select(axis, torch.arange(size, device=tensor.device) % tensor.shape[axis])


@dataclass(frozen=True)
class Example:
    leaves: list[Any]
    names: list[str]  # as the manifest has them
    trees: list[Tree]  # one for each argument
    positional_count: int
    parameters: list[str]  # the names of the arguments, with the positional ones first
    groups: list[str]  # the same, with one name for all of *args

    @classmethod
    def of(
        cls, model: Any, args: Any, kwargs: Mapping[str, Any] | None, what: str = "the example"
    ) -> "Example":
        """`args` may also be one tensor, or the keyword arguments."""
        is_program = isinstance(model, torch.export.ExportedProgram)
        if not is_program and not callable(model):
            kind = type(model).__name__
            raise error_for(BAD_ARGUMENT, f"error: the model is a {kind}, not a torch.nn.Module")
        if isinstance(args, Mapping) and not kwargs:
            args, kwargs = (), args
        args = tuple(args) if type(args) in (tuple, list) else (args,)
        if is_program and not args and not kwargs:
            args, kwargs = model.example_inputs or ((), {})
        kwargs = dict(kwargs or {})
        try:
            positional = _positional_names(model, len(args))
        except TypeError as problem:
            raise error_for(BAD_ARGUMENT, f"error: {what} does not fit: {problem}") from None
        parameters = [*itertools.chain(*positional.values()), *kwargs]
        leaves: list[Any] = []
        trees = [Tree.of(value, leaves) for value in (*args, *kwargs.values())]
        names = [p for name, tree in zip(parameters, trees, strict=True) for p in tree.paths(name)]
        leaves = [torch.tensor(x) if isinstance(x, np.ndarray) else x for x in leaves]
        return cls(leaves, names, trees, len(args), parameters, [*positional, *kwargs])

    def axes(self) -> Iterator[Axis]:
        for index, leaf in enumerate(self.leaves):
            yield from itertools.product([index], range(leaf.ndim if torch.is_tensor(leaf) else 0))

    def size(self, axis: Axis) -> int:
        return int(self.leaves[axis[0]].shape[axis[1]])

    def with_sizes(self, sizes: Mapping[Axis, int]) -> "Example":
        leaves = list(self.leaves)
        for (index, axis), size in sizes.items():
            if axis == NO_AXIS:
                leaves[index] = size
            elif size != leaves[index].shape[axis]:
                leaves[index] = resized(leaves[index], axis, size)
        return replace(self, leaves=leaves)

    def copied(self) -> "Example":
        """With tensors of its own: a model may change them."""
        leaves = [
            leaf.detach().clone() if torch.is_tensor(leaf) else copy.copy(leaf)
            for leaf in self.leaves
        ]
        return replace(self, leaves=leaves)

    def on_cpu(self) -> "Example":
        return replace(self, leaves=[x.cpu() if torch.is_tensor(x) else x for x in self.leaves])

    def arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        leaves, count = iter(self.leaves), self.positional_count
        values = [tree.filled(leaves) for tree in self.trees]
        return tuple(values[:count]), dict(
            zip(self.parameters[count:], values[count:], strict=True)
        )

    def pass_to(self, function: Any) -> Any:
        args, kwargs = self.arguments()
        return function(*args, **kwargs)


@dataclass(frozen=True)
class Subject:
    """What is traced for one entry point."""

    function: Any
    example: Example
    specs: list[str]
    entry: str | None = None  # its name

    @property
    def owner(self) -> Any:
        """Of a method."""
        return getattr(self.function, "__self__", self.function)

    @property
    def flags(self) -> list[str]:
        return [f"--dynamic={spec}" for spec in self.specs]
