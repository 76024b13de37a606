"""Python's objects, as far as a model can change them: to see what it has, and to put them back."""

import collections
import enum
import functools
import types
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch

from ..source.stacks import is_models

Contents = list[tuple[Any, Any]]  # by a position, a key, or the name of an attribute


class Attribute(str):
    """Tells the name of an attribute from a key of the same spelling."""


ATOMS = (
    *(type(None), bool, str, bytes, complex, range, frozenset, type(...), enum.Enum, np.generic),
    *(
        torch.dtype,
        torch.device,
        torch.layout,
        torch.memory_format,
        types.ModuleType,
        types.CodeType,
    ),
)
_SEQUENCES = (list, collections.deque)
BASES = {object, dict, list, tuple, set, collections.OrderedDict, collections.defaultdict}
BASES |= {collections.deque, types.SimpleNamespace, torch.Size}
_IS_HEAP_TYPE = 1 << 9
LARGEST_ARRAY = 1 << 20  # bytes


@functools.cache
def _is_users(file: str) -> bool:
    return bool(file) and is_models(file) and "-packages/" not in file and "/lib/python" not in file


def _is_written_in_python(kind: type) -> bool:
    members = vars(kind)
    return (
        bool(kind.__flags__ & _IS_HEAP_TYPE)
        and "__module__" in members
        and not isinstance(members.get("__new__"), types.BuiltinFunctionType)
        and not isinstance(members.get("__init__"), types.WrapperDescriptorType)
    )


@functools.cache
def _is_plain(kind: type) -> bool:
    """Whether Python can see all that there is to an instance."""
    if kind.__module__.partition(".")[0] in ("logging", "threading"):
        return False
    return all(base in BASES or _is_written_in_python(base) for base in kind.__mro__)


@functools.cache
def _slots_of(kind: type) -> list[str]:
    members = [item for base in kind.__mro__ if base not in BASES for item in vars(base).items()]
    return [name for name, member in members if isinstance(member, types.MemberDescriptorType)]


def _class_file(kind: type) -> str:
    functions = (f for f in vars(kind).values() if isinstance(f, types.FunctionType))
    return next((function.__code__.co_filename for function in functions), "")


def contents_of(value: Any) -> Contents | None:
    """None for what cannot be changed in place, or not be seen into."""
    kind: Any = type(value)
    if kind is dict or kind is collections.OrderedDict:
        return [*value.items()]
    if kind is types.CellType:
        try:
            return [(0, value.cell_contents)]
        except ValueError:
            return []
    if kind is np.ndarray:  # all of it is one key, since none of it can be traced
        is_watched = (
            value.flags.writeable and value.nbytes <= LARGEST_ARRAY and value.dtype != object
        )
        return [(value.tobytes(), None)] if is_watched else None
    if isinstance(value, type):
        if not _is_users(_class_file(value)):
            return None
        return [(Attribute(k), v) for k, v in vars(value).items() if not k.startswith("__")]
    if not _is_plain(kind) or isinstance(value, tuple):
        return None
    contents: Contents = []
    if isinstance(value, dict):
        base = collections.OrderedDict if isinstance(value, collections.OrderedDict) else dict
        contents += base.items(value)
    elif isinstance(value, _SEQUENCES):
        contents += enumerate(list.__iter__(value) if isinstance(value, list) else value)
    elif isinstance(value, set):
        contents += ((item, None) for item in value)
    contents += ((Attribute(k), v) for k, v in getattr(value, "__dict__", {}).items())
    slots = [name for name in _slots_of(kind) if hasattr(value, name)]
    return contents + [(Attribute(name), getattr(value, name)) for name in slots]


def _set_attributes(target: Any, attributes: dict[str, Any]) -> None:
    if isinstance(target, type):
        for name, _ in contents_of(target) or ():
            if name not in attributes:
                delattr(target, name)
        for name, value in attributes.items():
            if vars(target).get(name, target) is not value:
                setattr(target, name, value)
        return
    kind: Any = type(target)
    for name in _slots_of(kind):
        if name in attributes:
            object.__setattr__(target, name, attributes.pop(name))
    if hasattr(target, "__dict__"):
        vars(target).clear()
        vars(target).update(attributes)


def set_contents(target: Any, contents: Contents) -> None:
    items = [(key, value) for key, value in contents if type(key) is not Attribute]
    if type(target) is types.CellType:
        target.cell_contents = items[0][1] if items else None
        if not items:
            del target.cell_contents
        return
    if type(target) is np.ndarray:
        target[...] = np.frombuffer(items[0][0], target.dtype).reshape(target.shape)
        return
    if isinstance(target, dict):
        base: Any = collections.OrderedDict if isinstance(target, collections.OrderedDict) else dict
        kept = [*base.keys(target)]
        if kept != [key for key, _ in items]:  # a module's globals must never be empty for long
            base.clear(target)
        for key, value in items:
            base.__setitem__(target, key, value)
    elif isinstance(target, (*_SEQUENCES, set)):
        base = next(kind for kind in (*_SEQUENCES, set) if isinstance(target, kind))
        base.clear(target)
        if isinstance(target, set):
            set.update(target, (key for key, _ in items))
        else:
            base.extend(target, [value for _, value in items])
    if type(target) not in (dict, collections.OrderedDict):
        _set_attributes(target, {str.__str__(k): v for k, v in contents if type(k) is Attribute})


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)


def held_by(value: Any) -> Iterable[Any]:
    """What a value that has no contents keeps hold of."""
    if isinstance(value, tuple):
        return value
    if isinstance(value, types.MethodType):
        return value.__self__, value.__func__
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if isinstance(value, types.FunctionType):
        return [*(value.__closure__ or ()), *(value.__defaults__ or ())]
    return ()


def is_same(first: Contents, second: Contents) -> bool:
    return len(first) == len(second) and all(
        a[1] is b[1] and (a[0] is b[0] or a[0] == b[0]) for a, b in zip(first, second, strict=True)
    )


class Snapshot:
    """Of all that the roots lead to. Of globals, only those that the user's code names."""

    def __init__(self, *roots: Any) -> None:
        self.objects: dict[int, Any] = {}
        self.contents: dict[int, Contents] = {}
        self.tensors: list[torch.Tensor] = []
        self.has_iterator = False  # which cannot be put back
        waiting = [*roots]
        while waiting:
            value = waiting.pop()
            if id(value) not in self.objects and not isinstance(value, (*ATOMS, int, float)):
                self.objects[id(value)] = value
                waiting += self._take(value)

    def _take(self, value: Any) -> Iterable[Any]:
        if isinstance(value, torch.Tensor):
            self.tensors.append(value)
            return ()
        if isinstance(value, types.FunctionType) and _is_users(value.__code__.co_filename):
            shared = value.__globals__
            if id(shared) not in self.objects:
                self.objects[id(shared)], self.contents[id(shared)] = shared, [*shared.items()]
            return [*held_by(value), *(shared.get(name) for name in _names_in(value.__code__))]
        if (contents := contents_of(value)) is None:
            self.has_iterator |= hasattr(type(value), "__next__")
            return held_by(value)
        self.contents[id(value)] = contents
        kinds = value.__mro__[1:] if isinstance(value, type) else [type(value)]
        return [*(item for _, item in contents), *kinds]

    def has(self, value: Any) -> bool:
        return id(value) in self.objects

    def changes(self) -> dict[int, Contents]:
        """What each object that has changed now holds, by its id."""
        found = {}
        for key, before in self.contents.items():
            value = self.objects[key]
            if not before and type(value) is collections.OrderedDict and not value:
                continue  # as most of a module's are
            now = contents_of(value) or []
            if not is_same(now, before):
                found[key] = now
        return found

    def apply(self, changes: dict[int, Contents]) -> None:
        for key, contents in changes.items():
            set_contents(self.objects[key], contents)

    def restore(self) -> dict[int, Contents]:
        """Gives the changes that it has taken back."""
        changes = self.changes()
        self.apply({key: self.contents[key] for key in changes})
        return changes
