"""Files as the source of a query: schema, pruning and parallel decoding, for every format."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from gpuframe.columns.arrow.types import dtype_of_field, has_unlisted_categories, schema_of
from gpuframe.columns.arrow.upload import upload_batches
from gpuframe.columns.table import Table
from gpuframe.io.files import Input, UnclearFileError, stamp_of
from gpuframe.io.listing import hive
from gpuframe.io.listing.paths import Listing
from gpuframe.io.metadata import result_metadata
from gpuframe.io.splits import Decoder, FileRange, Split, fixed_bytes
from gpuframe.targets.base import Target
from gpuframe.threads import in_parallel
from planner.errors import OutOfMemoryError
from planner.ir.source import Source
from planner.ir.types import Enum
from planner.optimizer.scan_pruning import ScanHint, ZoneMap, ZoneMaps, may_hold
from planner.repeated_names import real_name

_ALL_ROWS = ScanHint()
_RANGE_BYTES = 64 << 20


class Request(NamedTuple):
    """A scan of one file, with its projection and its pruning predicate pushed down."""

    file: Input
    handle: pa.NativeFile
    names: Sequence[str]
    is_wanted: Callable[[ZoneMaps], bool]
    max_bytes: int | None
    """If this is given, splits know their rows and bytes, can be pickled, and keep no handle."""
    is_estimate: bool
    """Whether only the sums of rows and bytes count, so that a few splits may be a sample."""


class FileSource(Source, ABC):
    """Files with the same columns. Their schema is read now, and their rows for each query.

    A format says how to divide a file into splits. `batches` decodes those on several threads.
    """

    format: str

    def __init__(self, listing: Listing, stored: pa.Schema) -> None:
        """`stored` is the first file's schema."""
        self._files, self._stored = listing.files, schema_of(stored)
        self._partitions = listing.partitions
        fields = dict(zip(self._stored, stored, strict=True))
        self._from_path: set[str] = set()
        for name, key in self._partitions.items():
            # Some writers also keep the key in the files, where its type is not a guess.
            if key.is_declared or name not in fields:
                fields[name] = pa.field(name, key.values.type)
                self._from_path.add(name)
        is_one_table = len(self._files) == 1 and not self._partitions
        self._fields = fields
        self._metadata = stored.metadata if is_one_table else result_metadata(stored.metadata)
        super().__init__({name: dtype_of_field(f) for name, f in fields.items()}, listing.label)

    @abstractmethod
    def _splits(self, request: Request) -> Iterator[Split]:
        """Divides a file, and calls `_require_same_columns` if its schema may differ."""

    def arrow_schema(self, names: Iterable[str]) -> pa.Schema:
        """The types that export restores. Rows may come in others with the same meaning."""
        return pa.schema([self._fields[name].with_name(name) for name in names], self._metadata)

    def load(self, columns: Iterable[str], target: Target, wanted: ScanHint = _ALL_ROWS) -> Table:
        """Upload these columns, with at least the wanted rows, while the rest are decoded."""
        names = list(columns)
        schema = self.arrow_schema(names)
        if wanted != _ALL_ROWS or names != list(self.schema):
            schema = pa.schema(list(schema), result_metadata(schema.metadata))
        try:
            with closing(self.batches(names, wanted)) as batches:
                table = upload_batches(schema, batches, target, self.label)
            return table.as_untouched() if wanted == _ALL_ROWS else table
        except OutOfMemoryError as error:
            cause = str(error)
        # Raised out here, so that no traceback keeps what was uploaded.
        raise OutOfMemoryError(
            f"{self._files[0].operation}: the rows of {self.label} do not fit on {target.name}. "
            f"{cause} Read fewer columns, or let a query on a scan take them batch by batch."
        )

    def batches(
        self, names: Sequence[str], wanted: ScanHint = _ALL_ROWS
    ) -> Generator[pa.Table, None, None]:
        """Checked rows, in order, a few batches ahead of the caller. Text has any Arrow type."""
        rows = 0
        splits = self._wanted_splits(names, wanted, None)
        with closing(in_parallel(lambda each: Decoder.decode(*each), splits)) as batches:
            for batch in batches:
                if wanted.limit is not None and rows + batch.num_rows >= wanted.limit:
                    yield batch.slice(0, wanted.limit - rows)
                    return
                rows += batch.num_rows
                yield batch

    def ranges(
        self, names: Sequence[str], wanted: ScanHint = _ALL_ROWS, max_bytes: int = _RANGE_BYTES
    ) -> list[FileRange]:
        """At least the wanted rows, in order. No range is smaller than one of the file's splits."""
        constant_bytes = self._constant_bytes(names)
        return [
            FileRange(
                split.rows,
                split.nbytes + constant_bytes * split.rows,
                partial(decoder.decode, split),
                split.is_held or decoder.file.is_in_memory,
            )
            for decoder, split, _ in self._wanted_splits(names, wanted, max_bytes)
            if split.rows
        ]

    def estimated_bytes(self, names: Sequence[str], wanted: ScanHint = _ALL_ROWS) -> int:
        """About what `ranges` would add up to."""
        found = self._wanted_splits(names, wanted, _RANGE_BYTES, is_estimate=wanted.limit is None)
        constant_bytes = self._constant_bytes(names)
        return sum(split.nbytes + constant_bytes * (split.rows or 0) for _, split, _ in found)

    def _constant_bytes(self, names: Sequence[str]) -> int:
        constants = (self._fields[name].type for name in names if name in self._from_path)
        return sum(fixed_bytes(each) or 1 for each in constants)

    def _require_same_columns(self, schema: pa.Schema) -> None:
        found = schema_of(schema)
        for name, field in zip(list(found), schema, strict=True):
            # Its categories are checked as its rows are decoded.
            if has_unlisted_categories(field) and isinstance(self._stored.get(name), Enum):
                found[name] = self._stored[name]
        for name in (*self._stored, *found):
            if self._stored.get(name) != found.get(name):
                raise UnclearFileError(
                    f"column {real_name(name)!r} is {found.get(name, 'absent')}, but was "
                    f"{self._stored.get(name, 'absent')} in {self._files[0].name} when it was "
                    "scanned. Scan a changed file again, and combine different ones with gf.concat"
                )

    def _wanted_splits(
        self,
        names: Sequence[str],
        wanted: ScanHint,
        max_bytes: int | None,
        is_estimate: bool = False,
    ) -> Iterator[tuple[Decoder, Split, pa.NativeFile]]:
        stored_names = [name for name in names if name not in self._from_path]
        enums = {n: t for n in stored_names if isinstance(t := self.schema[n], Enum)}
        rows = 0
        for number, file in enumerate(self._files):
            is_wanted = partial(self._may_hold, wanted, number)
            if not is_wanted(lambda _: ZoneMap()):
                continue
            keys = {name: self._partitions[name] for name in names if name in self._partitions}
            constants = {n: k.values[number] for n, k in keys.items() if n in self._from_path}
            stored_keys = {n: k.texts[number] for n, k in keys.items() if n not in constants}
            with file.reading(self.format):
                handle = file.open()
                decoder = Decoder(
                    file, self.format, tuple(names), constants, stored_keys, enums, stamp_of(handle)
                )
                request = Request(file, handle, stored_names, is_wanted, max_bytes, is_estimate)
                for split in self._splits(request):
                    yield decoder, split, handle
                    rows += split.rows or 0
                    if wanted.limit is not None and rows >= wanted.limit:
                        return

    def _may_hold(self, wanted: ScanHint, number: int, of_stored: ZoneMaps) -> bool:
        def summary(name: str) -> ZoneMap:
            if name in self._from_path:
                return hive.summary_of(self._partitions[name].values[number])
            return of_stored(name)

        def summary_by_folder(name: str) -> ZoneMap:
            if name in self._partitions and name not in self._from_path:
                return hive.summary_as(self._partitions[name].texts[number], self.schema[name])
            return summary(name)

        # Rows are skipped only if folder and file agree on it, so that a conflict is reported.
        return may_hold(wanted.predicate, summary) or (
            len(self._from_path) < len(self._partitions)
            and may_hold(wanted.predicate, summary_by_folder)
        )


def positions_of(names: Iterable[str], available: Iterable[str]) -> list[int]:
    """Where a file's columns, or their leaves, have the real names of `names`."""
    wanted = set(map(real_name, names))
    return [position for position, name in enumerate(available) if name in wanted]
