"""What a call leaves in the model's objects for the next one.

The objects that a call changes have a form and leaves, as in forms.py. Each form that they can have
between calls is a phase: before and after a `None` is filled, say. A call begins with a branch on
the phase, and ends by keeping the next phase and its leaves. What no call reads is dropped
afterwards, and phases that do the same are merged: so an attribute that is only written is no
state.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn

import torch

from ..core.run import Restart, Untraced, current
from ..core.script import Line
from ..values import tensors
from ..values.numbers import Number, hint_of
from ..values.weights import expect_supported
from . import memos
from .carrying import Carried
from .forms import Form, Watch
from .heap import Contents, Snapshot, is_same
from .ways import leaf_for

MOST_PHASES = 6
_PHASE = (-1, 0)  # the key of the variable that holds the phase


@dataclass
class Phase:
    form: Form
    carried: list[Carried]
    shared: set[tuple[int, int | str]] = field(default_factory=set)  # see _sharing


@dataclass
class Variable:
    name: str
    label: str
    first: torch.Tensor
    open_axes: set[int]
    value: Any = None  # what stands for it when a call begins

    def type_text(self, with_firsts: bool) -> str:
        sizes = [str(size) for size in self.first.shape]
        for axis in self.open_axes:
            sizes[axis] = "?" + sizes[axis] * with_firsts
        return tensors.type_text(self.first.dtype, sizes)


def _first_value(carried: Carried, is_real: bool) -> torch.Tensor:
    """That of a later phase is never read, but its sizes are the likely ones."""
    with Untraced():
        if not carried.is_tensor:
            return torch.tensor(carried.first if is_real else 0, dtype=carried.dtype)
        first: torch.Tensor = carried.first
        if is_real:
            return first.detach()
        return torch.zeros([*map(hint_of, first.shape)], dtype=carried.dtype)


def _labels_in(form: Form, path: str = "") -> Iterator[str]:
    """Of its leaves."""
    if form.kind == "leaf":
        yield path.lstrip(".")
    for position, part in enumerate(form.parts):
        step = f".{form.sample[position]}" if form.kind == "contents" else ""
        yield from _labels_in(part, path + step)


def _carried_for(leaf: Any) -> Carried:
    sizes = leaf.shape if torch.is_tensor(leaf) else ()
    open_axes = {axis for axis, size in enumerate(sizes) if isinstance(size, Number)}
    return Carried(leaf, tensors.is_symbolic(leaf), open_axes)


def _sharing(leaves: list[Any]) -> set[tuple[int, int | str]]:
    """Positions of tensors, each with an earlier one or a weight that it may share memory with."""
    run = current()
    roots = {
        position: leaf.root
        for position, leaf in enumerate(leaves)
        if isinstance(leaf, tensors.Traced)
    }
    weights = run.weights.catalogue.tensors
    found: set[tuple[int, int | str]] = set()
    for position, root in roots.items():
        group = run.aliases.group_of(root)
        found |= {(position, i) for i, other in roots.items() if i < position and other in group}
        found |= {(position, name) for name in group if name in weights}
    return found


def _refuse_sharing() -> NoReturn:
    text = "the model writes to a tensor that may share memory with another that it keeps"
    current().refuse(text, "keep a clone()")


class State:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._watch = snapshot, Watch(snapshot)
        self._phases: list[Phase] = []
        self._current = 0  # the phase that this way through the call began in
        self.variables: dict[tuple[int, int], Variable] = {}  # by phase and position

    def _flattened(self, changes: dict[int, Contents]) -> tuple[Form, list[Any]]:
        return self._watch.flattened(changes, self._snapshot.has)

    def _is_written_constant(self, leaf: Any) -> bool:
        """Whether one call makes it, and a later one writes to it."""
        if not torch.is_tensor(leaf) or tensors.is_symbolic(leaf) or self._snapshot.has(leaf):
            return False
        with Untraced():
            return bool(current().weights.is_state(leaf))

    def _declare(self, key: tuple[int, int], label: str, carried: Carried) -> None:
        run, is_later = current(), key[0] > 0
        expect_supported(carried.dtype)
        name, first = run.fresh("state"), _first_value(carried, not is_later)
        self.variables[key] = variable = Variable(name, label, first, carried.open_axes)
        text = f"state {name}: {variable.type_text(with_firsts=True)}"
        (result,) = run.add(Line(text, [name], kind="weight", is_pure=False))
        if not carried.is_tensor:
            number = run.fresh("n")
            text = f"{number} = aten.item.default({name})"
            (result,) = run.add(Line(text, [number], kind="formula"))
        variable.value = value = tensors.described(result, first.device)
        if is_later:
            sizes = [value.shape[axis] for axis in carried.open_axes]
            run.remembered |= {leaf_for(each).text: each for each in (value, *sizes)}

    def declare(self) -> None:
        self.variables = {}
        if len(self._phases) > 1:
            self._declare(_PHASE, "phase", Carried(0))
        for number, phase in enumerate(self._phases):
            labels = [*_labels_in(phase.form)]
            for position, carried in enumerate(phase.carried):
                carried.varies = carried.varies or self._is_written_constant(carried.first)
                if carried.varies:
                    self._declare((number, position), labels[position], carried)
            for pair in phase.shared:
                first, second = (
                    each if isinstance(each, str) else self.variables[number, each].name
                    for each in pair
                )
                current().aliases.link(first, second, _refuse_sharing)

    def _leaves_of(self, number: int) -> list[Any]:
        return [
            self.variables[number, position].value if carried.varies else carried.first
            for position, carried in enumerate(self._phases[number].carried)
        ]

    def begin_call(self) -> None:
        for number, phase in enumerate(self._phases):
            if phase is self._phases[-1] or self.variables[_PHASE].value == number:
                self._current = number
                self._watch.install(phase.form, self._leaves_of(number))
                return

    def _add_phase(self, form: Form, leaves: list[Any]) -> None:
        if len(self._phases) == MOST_PHASES:
            older = {*_labels_in(self._phases[-1].form)}
            new = next((f": the last adds {x}" for x in _labels_in(form) if x not in older), "")
            current().refuse(
                f"calls leave the model's attributes in more than {MOST_PHASES} forms{new}",
                "keep what grows in one tensor, with torch.cat, and a flag in a number",
            )
        self._phases.append(Phase(form, [*map(_carried_for, leaves)]))

    def _phase_for(self, form: Form, leaves: list[Any], is_declared: bool) -> int:
        """Ends the run if no phase is general enough."""
        number = next((n for n, phase in enumerate(self._phases) if phase.form == form), None)
        if number is None:
            self._add_phase(form, leaves)
            current().end(Restart())
        carried = self._phases[number].carried
        befores = self._leaves_of(number) if is_declared else [each.first for each in carried]
        shared, known = _sharing(leaves), self._phases[number].shared
        is_new, self._phases[number].shared = not shared <= known, known | shared
        if any([*map(Carried.widen, carried, befores, leaves)]) or is_new or not is_declared:
            current().end(Restart())
        return number

    def end_call(self) -> list[Any]:
        """Puts the objects back, and gives the next value of each variable."""
        before = self._snapshot.contents
        changes = {key: memos.without_memos(now) for key, now in self._snapshot.restore().items()}
        has_new = self._watch.extend(
            key for key in changes if not is_same(changes[key], before[key])
        )
        if has_new:
            self._phases = []
            self._add_phase(*self._flattened({}))
        if not self._phases:
            return []
        form, leaves = self._flattened(changes)
        number = self._phase_for(form, leaves, not has_new)
        new = {_PHASE: number} | {(number, position): leaf for position, leaf in enumerate(leaves)}
        for key, variable in self.variables.items():
            new.setdefault(key, variable.value)
            if key[0] == self._current:
                memos.note_store(variable.value, new[key])
        return [new[key] for key in self.variables]
