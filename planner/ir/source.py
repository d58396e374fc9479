"""What the planner knows about stored data."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

from planner.ir.machine import Machine
from planner.ir.types import Bounds, DataType, Schema

_serials = itertools.count()


class Dictionary(Protocol):
    """Distinct texts in byte order, so that codes compare as their texts do."""

    def __len__(self) -> int: ...

    def search(self, text: str) -> tuple[int, bool]:
        """How many entries sort before `text`, and whether the next one equals it."""
        ...


@dataclass(frozen=True)
class Layout:
    """How a column is stored, and what is certain about its values.

    A null's value is arbitrary, except that `text` storage always holds readable text.
    """

    dtype: DataType
    storage: Machine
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
