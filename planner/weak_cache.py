"""An LRU cache that does not extend the lives of the tables that its entries were made for."""

from __future__ import annotations

import weakref
from collections import OrderedDict
from collections.abc import Hashable, Iterable
from contextlib import suppress
from typing import Generic, TypeVar

_Value = TypeVar("_Value")


class WeakCache(Generic[_Value]):
    """An entry is evicted when any of its owners is freed, so a value must not refer to them.

    That can happen in any thread at any point, so there is no lock. A race costs only a miss.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._entries: OrderedDict[Hashable, tuple[_Value, object]] = OrderedDict()

    def get(self, key: Hashable) -> _Value | None:
        try:
            self._entries.move_to_end(key)
            return self._entries[key][0]
        except KeyError:
            return None

    def put(self, key: Hashable, value: _Value, owners: Iterable[object]) -> None:
        entries = self._entries
        entries[key] = value, [weakref.ref(o, lambda _: entries.pop(key, None)) for o in owners]
        if len(entries) > self._capacity:
            with suppress(KeyError):
                entries.popitem(last=False)
