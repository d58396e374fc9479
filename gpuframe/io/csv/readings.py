"""Columns that can be read in more than one way, and how a file's other columns settle them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa


class Readings(NamedTuple):
    """The values of a column under each convention that fits all of its fields."""

    option: str
    """The argument that names the convention; empty if none is involved."""
    values: dict[object, pa.ChunkedArray]
    """By the value of that argument."""
    usual: object = None
    """The convention to take if nothing in the file speaks against it."""

    @classmethod
    def certain(cls, values: pa.ChunkedArray) -> Readings:
        return cls("", {None: values})


def settled(readings: Readings, others: Iterable[Readings]) -> pa.ChunkedArray | None:
    """The one reading that is left, given the conventions that other columns have proved."""
    first, *rest = readings.values.values()
    if all(first.equals(other) for other in rest):
        return first
    proved = {
        next(iter(other.values))
        for other in others
        if other.option == readings.option and len(other.values) == 1
    }
    left = (proved | {readings.usual}) & readings.values.keys()
    return readings.values[left.pop()] if len(left) == 1 else None
