"""Columns that can be read in more than one way."""

from __future__ import annotations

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
