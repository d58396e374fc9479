"""What the planner knows about stored data."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

from planner.ir.types import Bounds, DataType, Schema, integer_bounds

INTEGER_STORAGES = {
    f"{'' if signed else 'u'}int{bits}": integer_bounds(bits, signed)
    for bits in (8, 16, 32, 64)
    for signed in (True, False)
} | {"int128": integer_bounds(128)}

STORAGE_BYTES = {
    name: (limits.size.bit_length() - 1) // 8 for name, limits in INTEGER_STORAGES.items()
}
STORAGE_BYTES |= {"float32": 4, "float64": 8, "text": 16, "host": 0}
"""`text` is an address and a length, 8 bytes each. `host` columns have nothing on the target."""

_serials = itertools.count()


def narrowest_storage(bounds: Bounds) -> str:
    return next(name for name, limits in INTEGER_STORAGES.items() if bounds.within(limits))


class Dictionary(Protocol):
    """Distinct texts in byte order, so that codes compare as their texts do."""

    def __len__(self) -> int: ...

    def search(self, text: str) -> tuple[int, bool]:
        """How many entries sort before `text`, and whether the next one equals it."""
        ...


@dataclass(frozen=True)
class Layout:
    """How a column is stored, and what is certain about its values.

    A null slot holds any bits, except that `text` storage always holds readable text.
    """

    dtype: DataType
    storage: str
    nullable: bool
    """Whether there is a validity bitmap."""
    bounds: Bounds | None = None
    """Holds every non-null value or code. Set exactly when the storage is an integer."""
    dictionary: Dictionary | None = None


class Source:
    """A table that a plan reads. Two sources are equal only if they are the same object."""

    def __init__(self, schema: Schema, label: str) -> None:
        self.schema = schema
        self.label = label
        self.serial = next(_serials)

    def __repr__(self) -> str:
        return f"<Source {self.serial}>"


class StoredSource(Source, ABC):
    """A source that is on the target, so that its statistics are known."""

    rows: int

    @abstractmethod
    def layout(self, name: str) -> Layout: ...

    @abstractmethod
    def distinct(self, name: str) -> float:
        """About how many different values the column has."""
