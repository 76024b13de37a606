"""How the calls of a package get their instances, from any thread and across a fork."""

import contextlib
import itertools
import os
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

from .errors import Error
from .instance import Instance, State

IDLE_CALLS = 32  # after which an instance that none of them needed is freed
FORK_PATIENCE = 5.0  # seconds


class Pool:
    """An instance for each call in progress."""

    def __init__(self, make: Callable[[], Instance]) -> None:
        self._make, self._clock = make, itertools.count()
        self.instances = [make()]
        self._idle = [*self.instances]

    def run(self, entry: int, state: State, leaves: Sequence[Any]) -> list[Any]:
        try:
            instance = self._idle.pop()
        except IndexError:
            self.instances.append(instance := self._make())
        try:
            return instance.run(entry, state, leaves)
        finally:
            if self._idle:
                self._retire_oldest(instance)
            self._idle.append(instance)

    def _retire_oldest(self, used: Instance) -> None:
        used.last_used = next(self._clock)
        with contextlib.suppress(IndexError):  # other threads take from the list meanwhile
            if self._idle[0].last_used < used.last_used - IDLE_CALLS:
                self.instances.remove(self._idle.pop(0))

    def turn(self, state: State, is_to_overwrite: bool = False) -> AbstractContextManager[Instance]:
        return contextlib.nullcontext(self._make())

    def reset(self, state: State) -> None:
        """Its model remembers nothing."""


class Turns:
    """One instance, which calls take turns at. `own` is the state that lies in it."""

    def __init__(self, make: Callable[[], Instance], own: State, has_state: bool) -> None:
        self._make, self._own, self._has_state = make, own, has_state
        self.instances = [make()]
        self._is_held_for_fork = False
        self._turn = threading.Lock()
        self._in_use: State | None = None
        with _forking:
            _all_turns.add(self)

    @contextlib.contextmanager
    def turn(self, state: State, is_to_overwrite: bool = False) -> Iterator[Instance]:
        with _forking:  # or a busy thread would never let a fork have its turn
            pass
        with self._turn:
            if state.is_lost and not is_to_overwrite:
                raise Error(
                    "this process was forked in a call that was changing the state: reset()"
                )
            if not self.instances:
                self.instances = [self._make()]
            if state.is_lost and state.handle:
                self.instances[0].renew(state)
            self._in_use = state
            try:
                yield self.instances[0]
            finally:
                self._in_use = None
            state.is_lost = False

    def run(self, entry: int, state: State, leaves: Sequence[Any]) -> list[Any]:
        with self.turn(state) as instance:
            outputs = instance.run(entry, state, leaves)
            state.has_changed = self._has_state
            return outputs

    def reset(self, state: State) -> None:
        with self.turn(state, is_to_overwrite=True) as instance:
            instance.reset(state)
            state.has_changed = False

    def hold_for_fork(self) -> None:
        self._is_held_for_fork = self._turn.acquire(timeout=FORK_PATIENCE)

    def resume_after_fork(self, is_child: bool) -> None:
        if self._is_held_for_fork:
            self._is_held_for_fork = False
            self._turn.release()
        elif is_child:  # the call that has the instance never ends here
            _abandoned.extend(self.instances)
            self.instances, self._turn = [], threading.Lock()
            self._own.is_lost = (self._in_use or self._own).is_lost = self._has_state


_all_turns: weakref.WeakSet[Turns] = weakref.WeakSet()
_abandoned: list[Instance] = []
_forking = threading.RLock()


def _before_fork() -> None:
    _forking.acquire()
    for turns in list(_all_turns):
        turns.hold_for_fork()


def _after_fork(is_child: bool) -> None:
    for turns in list(_all_turns):
        turns.resume_after_fork(is_child)
    _forking.release()


os.register_at_fork(
    before=_before_fork,
    after_in_parent=lambda: _after_fork(is_child=False),
    after_in_child=lambda: _after_fork(is_child=True),
)
