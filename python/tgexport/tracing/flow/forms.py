"""Takes values apart into a form and leaves, and puts them together again with other leaves."""

import collections
import types
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from ..values.tensors import Traced
from .heap import ATOMS, BASES, Contents, Snapshot, contents_of, held_by, set_contents


@dataclass(frozen=True)
class Form:
    """A value without its numbers and tensors. Values of equal forms can be joined."""

    kind: Any
    detail: Any = None
    parts: tuple["Form", ...] = ()
    sample: Any = field(default=None, compare=False)


def kind_of_leaf(leaf: Any) -> Any:
    if isinstance(leaf, torch.Tensor):
        return leaf.dtype, leaf.ndim
    return int if isinstance(leaf, int) else float


class Flattener:
    """Old objects stay whole, and stand for themselves."""

    def __init__(self, is_old: Callable[[Any], bool]) -> None:
        self.leaves: list[Any] = []
        self.seen: dict[int, Any] = {}  # the new objects that can change
        self._numbers: dict[int, int] = {}
        self._is_old = is_old

    def contents(self, contents: Contents) -> Form:
        keys = tuple(key for key, _ in contents)
        are_hooks = all(type(key) is int and callable(value) for key, value in contents)
        parts = tuple(self.form(value) for _, value in contents)
        return Form("contents", None if are_hooks else keys, parts, keys)  # hooks are numbered anew

    def form(self, value: Any) -> Form:
        kind = type(value)
        if isinstance(value, ATOMS):
            return Form("atom", (kind, value), sample=value)
        if isinstance(value, Traced) and kind is not Traced:
            parts = self.form(value.as_subclass(torch.Tensor)), self.form(value.metadata)
            return Form("subclass", kind, parts)
        if isinstance(value, int | float | torch.Tensor):
            self.leaves.append(value)
            return Form("leaf", kind_of_leaf(value))
        if isinstance(value, tuple | slice | types.MethodType):
            items = (
                (value.start, value.stop, value.step) if type(value) is slice else held_by(value)
            )
            return Form(kind, None, tuple(map(self.form, items)))
        if id(value) in self._numbers:
            return Form("again", self._numbers[id(value)])
        if self._is_old(value) or isinstance(value, type):
            return Form("atom", id(value), sample=value)
        if kind is np.ndarray:
            return Form("atom", (value.dtype, value.shape, value.tobytes()), sample=value)
        self.seen[id(value)] = value
        if kind is types.FunctionType and value.__closure__:
            return Form(kind, value.__code__, tuple(map(self.form, value.__closure__)), value)
        if (contents := contents_of(value)) is not None:
            self._numbers[id(value)] = len(self._numbers)
            return Form("object", kind, (self.contents(contents),), value)
        return Form("atom", getattr(value, "__code__", None) or id(value), sample=value)


class Builder:
    """Undoes a Flattener, with other leaves."""

    def __init__(self, leaves: Iterable[Any]) -> None:
        self._leaves = iter(leaves)
        self._made: list[Any] = []

    def contents(self, form: Form) -> Contents:
        return [*zip(form.sample, map(self.value, form.parts), strict=True)]

    def _object(self, form: Form) -> Any:
        kind = form.detail
        base = kind if kind is types.CellType else next(b for b in kind.__mro__ if b in BASES)
        made = base.__new__(kind)
        if isinstance(made, collections.defaultdict):
            made.default_factory = form.sample.default_factory
        elif isinstance(made, collections.deque):
            collections.deque.__init__(made, (), form.sample.maxlen)
        self._made.append(made)
        set_contents(made, self.contents(form.parts[0]))
        return made

    def value(self, form: Form) -> Any:
        kind, like = form.kind, form.sample
        if kind == "leaf":
            return next(self._leaves)
        if kind == "atom":
            return like
        if kind == "object":
            return self._object(form)
        if kind == "again":
            return self._made[form.detail]
        parts = [*map(self.value, form.parts)]
        if kind == "subclass":
            made = parts[0].as_subclass(form.detail)
            vars(made).update(parts[1])
            return made
        if kind is types.FunctionType:
            made = kind(
                like.__code__, like.__globals__, like.__name__, like.__defaults__, (*parts,)
            )
            made.__kwdefaults__ = like.__kwdefaults__
            return made
        if kind is types.MethodType:
            return kind(parts[1], parts[0])
        return slice(*parts) if kind is slice else getattr(kind, "_make", kind)(parts)


@dataclass
class Watch:
    """The objects of a snapshot that are known to change."""

    snapshot: Snapshot
    ids: list[int] = field(default_factory=list)

    def extend(self, changes: Iterable[int]) -> bool:
        """True if one of them is new."""
        count, self.ids = len(self.ids), [*dict.fromkeys([*self.ids, *changes])]
        return len(self.ids) > count

    def flattened(
        self, changes: dict[int, Contents], is_old: Callable[[Any], bool], value: Any = None
    ) -> tuple[Form, list[Any]]:
        """Of what they hold after `changes`, with a value beside them."""
        flattener, before = Flattener(is_old), self.snapshot.contents
        parts = [flattener.contents(changes.get(key, before[key])) for key in self.ids]
        return Form("all", None, (*parts, flattener.form(value))), flattener.leaves

    def install(self, form: Form, leaves: Iterable[Any]) -> Any:
        """Gives the value."""
        builder, (*parts, value) = Builder(leaves), form.parts
        self.snapshot.apply(dict(zip(self.ids, map(builder.contents, parts), strict=True)))
        return builder.value(value)
