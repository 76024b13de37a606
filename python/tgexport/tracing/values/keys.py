"""Dicts and sets whose keys have symbolic numbers in them."""

from typing import Any

import torch

from ..core.run import current
from .numbers import Number
from .tensors import is_symbolic
from .texts import Text


class Key:
    """Stands in a dict for such a key, which has no hash."""

    def __init__(self, value: Any) -> None:
        self.value, self.origin = value, current().origin()


def _is_open(key: Any) -> bool:
    if isinstance(key, tuple):
        return is_symbolic(key) and not any(map(torch.is_tensor, key))
    return isinstance(key, Number | Text)


def key_in(keys: Any, key: Any) -> Any:
    """The key that is equal to `key`, by a question for each; or else one that nothing has."""
    is_open = _is_open(key)
    for own in keys:
        if (is_open or type(own) is Key) and key == (own.value if type(own) is Key else own):
            return own
    return Key(key) if is_open else key


class Keyed:
    """A dict, a set or a range, for the length of one `in` or one subscript."""

    def __init__(self, items: Any) -> None:
        self._items = items

    def _own(self, key: Any) -> Any:
        return key if type(self._items) is range else key_in(self._items, key)

    def __contains__(self, key: Any) -> bool:
        items = self._items
        if type(items) is range and isinstance(key, Number) and items:
            low, high = sorted([items[0], items[-1]])
            return bool(low <= key <= high and (key - low) % items.step == 0)
        return self._own(key) in items

    def __getitem__(self, key: Any) -> Any:
        return self._items[self._own(key)]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._items[self._own(key)] = value

    def __delitem__(self, key: Any) -> None:
        del self._items[self._own(key)]
