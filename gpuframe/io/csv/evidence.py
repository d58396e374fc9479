"""A column's type from all of its fields, when only a block of them is ever in memory.

A type holds unless some field speaks against it, so a few fields, the witnesses, decide as the
whole column would. A block is read with them in front of it, and so as the whole file would be.
"""

from __future__ import annotations

import contextlib
from bisect import bisect_left
from collections.abc import Hashable
from typing import NamedTuple

import pyarrow as pa

from gpuframe.io.csv.inference import Reader, cleaned
from gpuframe.io.csv.suspicions import SAMPLE_ROWS
from gpuframe.io.files import UnclearFileError


class Verdict(NamedTuple):
    """How to read any block of a column."""

    reader: Reader
    witnesses: list[str]
    convention: object
    field: pa.Field
    is_as_written: bool

    def values(self, texts: pa.ChunkedArray) -> pa.ChunkedArray:
        if self.is_as_written:
            return self.reader.as_text(texts)
        if self._allows_plain_cast():
            with contextlib.suppress(pa.ArrowInvalid):
                texts[:SAMPLE_ROWS].cast(self.field.type)  # A cast that fails is slow at every row.
                return texts.cast(self.field.type)
        both = _behind(self.witnesses, texts)
        readings = self.reader.readings(both)
        if self.convention in readings.values:
            values = self.reader.values(both, readings, self.convention)
            if values.type == self.field.type:
                return values[len(self.witnesses) :]
        raise _mixed_types(self.reader.name)

    def _allows_plain_cast(self) -> bool:
        """Every field is known to fit, and whatever pyarrow then accepts it reads as we do."""
        options = self.reader.options
        is_told = options.null_values is not None or self.reader.name in options.schema_overrides
        return not (is_told or self.convention or pa.types.is_large_string(self.field.type))


class Witnesses:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.witnesses: dict[int, str] = {}
        """By the row's number, from 1."""
        self._ends: dict[int, str | None] = {}
        self._last: dict[int, str | None] = {}

    def hear(self, texts: pa.ChunkedArray, rows_above: int) -> None:
        """Add witnesses until the block changes nothing. Earlier blocks must then be heard anew."""
        if not self.witnesses:
            # Once a first field has said that this is text, no other is looked at.
            row = cleaned(texts, self.reader.options).is_valid().index(True).as_py()
            if row < 0:
                return
            self.witnesses[rows_above + row + 1] = texts[row].as_py()
        while (row := self._dissenter(texts)) is not None:
            if rows_above + row + 1 in self.witnesses:
                raise _mixed_types(self.reader.name)
            self.witnesses[rows_above + row + 1] = texts[row].as_py()

    def note_ends(self, texts: pa.ChunkedArray, rows_above: int) -> None:
        first = texts[: max(0, SAMPLE_ROWS - rows_above)].to_pylist()
        self._ends |= dict(enumerate(first, rows_above + 1))
        self._last = {rows_above + len(texts): texts[-1].as_py()}

    def sample(self) -> tuple[list[int], pa.ChunkedArray]:
        """The first rows, the witnesses and the last row, in order, and their numbers."""
        rows = dict(sorted({**self._ends, **self.witnesses, **self._last}.items()))
        return list(rows), pa.chunked_array([list(rows.values())], pa.large_string())

    def _dissenter(self, texts: pa.ChunkedArray) -> int | None:
        """A row at which the outcome changes."""
        witnesses = list(self.witnesses.values())

        def outcome(rows: int) -> Hashable:
            """All about the readings that can decide this column's type or another one's."""
            readings = self.reader.readings(both := _behind(witnesses, texts[:rows]))
            first, *others = readings.values.values()
            kinds = tuple((key, values.type) for key, values in readings.values.items())
            agree = all(first.equals(other) for other in others)
            return readings.option, readings.usual, kinds, agree, first is both

        agreed = outcome(0)
        if outcome(len(texts)) == agreed:
            return None
        reach = 1
        while outcome(reach) == agreed:
            reach *= 8
        rows = range(min(reach, len(texts)))
        return bisect_left(rows, True, reach // 8, key=lambda row: outcome(row + 1) != agreed)


def _behind(witnesses: list[str], texts: pa.ChunkedArray) -> pa.ChunkedArray:
    return pa.chunked_array([pa.array(witnesses, texts.type), *texts.chunks])


def _mixed_types(name: str) -> UnclearFileError:
    return UnclearFileError(
        f"the fields of column {name!r} are not all of one type. Give it in schema_overrides"
    )
