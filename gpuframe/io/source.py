"""Files as the source of a query: what is the same for every format."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from gpuframe.columns.arrow_types import dtype_of, schema_of
from gpuframe.columns.table import Table
from gpuframe.columns.text import without_views
from gpuframe.columns.threads import in_parallel
from gpuframe.columns.upload import upload_batches
from gpuframe.columns.validation import defect_of
from gpuframe.io import hive
from gpuframe.io.files import DamagedFileError, Input, UnclearFileError
from gpuframe.io.listing import Listing
from gpuframe.targets.base import Target
from planner.repeated_names import distinct_names, real_name
from planner.rules.skipping import Summaries, Summary, WantedRows, may_hold
from planner.source import Source

_ALL_ROWS = WantedRows()


class Piece(NamedTuple):
    """Consecutive rows of one file, which any thread can decode."""

    read: Callable[[], pa.Table]
    """Gives at least the columns that were asked for, and with any of them all its namesakes."""
    rows: int | None = None


class FileSource(Source, ABC):
    """Files with the same columns. Their schema is read now, and their rows for each query.

    A format says how to cut a file into pieces. `batches` decodes those on several threads.
    """

    format: str

    def __init__(self, listing: Listing, stored: pa.Schema) -> None:
        """`stored` is the first file's schema."""
        self._files, self._stored = listing.files, schema_of(stored)
        self._partitions = listing.partitions
        fields = dict(zip(self._stored, stored, strict=True))
        for name, values in self._partitions.items():
            # Some writers also keep the key in the files, where its type is not a guess.
            fields.setdefault(name, pa.field(name, values.type))
        self._fields, self._metadata = fields, stored.metadata
        super().__init__({name: dtype_of(f.type) for name, f in fields.items()}, listing.label)

    @abstractmethod
    def _pieces(
        self, file: Input, names: Sequence[str], is_wanted: Callable[[Summaries], bool]
    ) -> Iterator[Piece]:
        """Opens a file, and calls `_require_same_columns` if it may have other ones."""

    def load(self, columns: Iterable[str], target: Target, wanted: WantedRows = _ALL_ROWS) -> Table:
        """Upload these columns, with at least the wanted rows, while the rest are decoded."""
        names = list(columns)
        schema = pa.schema([self._fields[name].with_name(name) for name in names], self._metadata)
        with closing(self.batches(names, wanted)) as batches:
            return upload_batches(schema, batches, target, self.label)

    def batches(
        self, names: Sequence[str], wanted: WantedRows = _ALL_ROWS
    ) -> Generator[pa.Table, None, None]:
        """Checked rows, in order, a few batches ahead of the caller. Text has any Arrow type."""
        rows = 0
        decode = partial(self._decoded, names)
        with closing(in_parallel(decode, self._wanted_pieces(names, wanted))) as batches:
            for batch in batches:
                if wanted.limit is not None and rows + batch.num_rows >= wanted.limit:
                    yield batch.slice(0, wanted.limit - rows)
                    return
                rows += batch.num_rows
                yield batch

    def _require_same_columns(self, schema: pa.Schema) -> None:
        found = schema_of(schema)
        for name in (*self._stored, *found):
            if self._stored.get(name) != found.get(name):
                raise UnclearFileError(
                    f"column {real_name(name)!r} is {found.get(name, 'absent')}, but was "
                    f"{self._stored.get(name, 'absent')} in {self._files[0].name} when it was "
                    "scanned. Scan a changed file again, and combine different ones with gf.concat"
                )

    def _wanted_pieces(
        self, names: Sequence[str], wanted: WantedRows
    ) -> Iterator[tuple[int, Piece]]:
        stored_names = [name for name in names if name in self._stored]
        rows = 0
        for number, file in enumerate(self._files):
            is_wanted = partial(self._may_hold, wanted, number)
            if not is_wanted(lambda _: Summary()):
                continue
            with file.reading(self.format):
                for piece in self._pieces(file, stored_names, is_wanted):
                    yield number, piece
                    rows += piece.rows or 0
                    if wanted.limit is not None and rows >= wanted.limit:
                        return

    def _may_hold(self, wanted: WantedRows, number: int, of_stored: Summaries) -> bool:
        def summary(name: str) -> Summary:
            if name in self._stored:
                return of_stored(name)
            return hive.summary_of(self._partitions[name][number])

        return may_hold(wanted.predicate, summary)

    def _decoded(self, names: Sequence[str], numbered: tuple[int, Piece]) -> pa.Table:
        number, piece = numbered
        with self._files[number].reading(self.format):
            table = piece.read()
            if defect := defect_of(table):
                raise DamagedFileError(defect)
            if not names:
                return table.select([])
            stored = dict(zip(distinct_names(table.column_names), table.columns, strict=True))
            columns = [
                without_views(stored[name])
                if name in self._stored
                else hive.repeated(self._partitions[name][number], table.num_rows)
                for name in names
            ]
        return pa.table(columns, names=list(names))


def positions_of(names: Iterable[str], available: Iterable[str]) -> list[int]:
    """Where a file's columns, or their leaves, have the real names of `names`."""
    wanted = set(map(real_name, names))
    return [position for position, name in enumerate(available) if name in wanted]
