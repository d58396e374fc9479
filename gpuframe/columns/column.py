"""A column on a target. Once in a frame a column never changes, and frames share it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from gpuframe.targets.base import Buffer, Target
from planner.ir.machine import BIT, INTEGERS, Machine
from planner.ir.source import Layout

if TYPE_CHECKING:
    import pyarrow as pa


STORAGE_BITS = {machine: 8 * machine.nbytes for machine in Machine} | {BIT: 1}

ENCODINGS = STORAGE_BITS | {each: -STORAGE_BITS[each] for each in INTEGERS if each.limits.low < 0}
"""The `encoding` argument of `kernels/core/packed.py`: the width in bits, negated if signed."""


@dataclass(slots=True, weakref_slot=True, eq=False)  # Not frozen, which is slow to construct.
class Column:
    """Values as `layout` describes them. A Boolean takes one byte."""

    target: Target
    layout: Layout
    length: int
    data: Buffer | None
    """None for `host` storage."""
    validity: Buffer | None = None
    """A bitmap with a 1 for each non-null row. Present exactly when `layout.nullable`."""
    heaps: tuple[Buffer, ...] = ()
    """The bytes that `text` storage points into, kept alive by this reference."""
    host: pa.ChunkedArray | None = None
    """The values of `host` storage."""
    field: pa.Field | None = None
    """The Arrow type and metadata that the values came with, and that export restores."""
    arrow_indices: Column | None = None
    """The indices of an imported dictionary with null or repeated entries, which codes lose.

    Export restores them until the rows are moved.
    """
    untouched_as: str | None = None
    """The name that it was imported under, if it still has exactly the imported rows.

    A file gets all of such a column's dictionary, and of any other's only the entries in use.
    """


def bitmap_bytes(rows: int) -> int:
    return (rows + 31) // 32 * 4


def bytes_for(storage: Machine, count: int) -> int:
    return bitmap_bytes(count) if storage == BIT else count * storage.nbytes
