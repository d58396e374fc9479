"""Files as the source of a query: schema, pruning and parallel decoding, for every format."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple, TypeVar

import pyarrow as pa

from gpuframe.columns.arrow.types import dtype_of_field, has_unlisted_categories
from gpuframe.columns.table import Table
from gpuframe.io.files import Input, UnclearFileError, stamp_of
from gpuframe.io.listing import hive
from gpuframe.io.listing.paths import Listing
from gpuframe.io.metadata import Metadata, result_metadata
from gpuframe.io.splits import (
    BoundSplit,
    Conversion,
    Decoder,
    FileRange,
    KernelRead,
    Split,
    Wanted,
    decoded_splits,
    fixed_bytes,
    upload_splits,
)
from gpuframe.io.unification import StoredSchema, difference, unified_columns, widening_schema
from gpuframe.targets.base import Target
from gpuframe.threads import in_parallel
from planner.errors import FileError, InvalidOperationError, OutOfMemoryError
from planner.ir.constants import unit_of
from planner.ir.expr import TRUE
from planner.ir.source import Source
from planner.ir.types import DataType, Enum, Float, Integer, String
from planner.optimizer.scan_pruning import ScanHint, ZoneMap, ZoneMaps, may_hold
from planner.repeated_names import real_name

_Found = TypeVar("_Found")

_ALL_ROWS = ScanHint()
_RANGE_BYTES = 64 << 20


class Request(NamedTuple):
    """A scan of one file, with its projection and its pruning predicate pushed down."""

    file: Input
    handle: pa.NativeFile
    scanned: StoredSchema
    """The file's columns when it was scanned."""
    names: Sequence[str]
    """The wanted ones among them."""
    is_wanted: Callable[[ZoneMaps], bool] | None
    """Takes statistics in the file's own types. Without it, all rows are wanted."""
    max_bytes: int | None
    """If this is given, splits know their rows and bytes, can be pickled, and keep no handle."""
    is_estimate: bool
    """Whether only the sums of rows and bytes count, so that a few splits may be a sample."""
    limit: int | None
    """No row is wanted after so many of the file's."""


class FileSource(Source, ABC):
    """Files as one table. Their schemas are read now, and their rows for each query.

    A format says how to divide a file into splits. `batches` decodes those on several threads.
    """

    format: str
    load_splits = staticmethod(upload_splits)
    has_kernels = False
    """Whether `load_splits` decodes on the target."""

    def __init__(
        self, listing: Listing, schemas: Sequence[StoredSchema | None], metadata: Metadata | None
    ) -> None:
        """`schemas` has one for each file that could be read, and `metadata` is the first's."""
        self._files, self._partitions = listing.files, listing.partitions
        self._files_with: dict[StoredSchema, list[Input]] = {}
        for file, schema in zip(self._files, schemas, strict=True):
            if schema is not None:
                self._files_with.setdefault(schema, []).append(file)
        self._schemas = [schema or next(iter(self._files_with)) for schema in schemas]
        self._unified = unified_columns(list(self._files_with), self._are_all_null)
        fields = {name: column.field for name, column in self._unified.items()}
        if listing.path_column in fields:
            raise InvalidOperationError(
                f"{listing.operation}: the files already have a column {listing.path_column!r}. "
                "Give include_file_paths another name."
            )
        self._from_path: set[str] = set()
        for name, key in self._partitions.items():
            # Some writers also keep the key in the files, where its type is not a guess.
            if key.is_declared or name not in fields:
                fields[name] = pa.field(name, key.values.type)
                self._from_path.add(name)
        is_one_table = len(self._files) == 1 and not self._partitions
        self._fields = fields
        self._metadata = metadata if is_one_table else result_metadata(metadata)
        super().__init__({name: dtype_of_field(f) for name, f in fields.items()}, listing.label)

    @abstractmethod
    def _splits(self, request: Request) -> Iterator[Split]:
        """Divides a file, and calls `require_same_columns` if its schema may differ."""

    def _is_all_null(self, handle: pa.NativeFile, name: str) -> bool:
        """Whether a file is known to hold no value in this column."""
        return False

    def _are_all_null(self, schema: StoredSchema, name: str) -> bool:
        for file in self._files_with[schema]:
            try:
                with file.reading(self.format):
                    if not self._is_all_null(file.open(), name):
                        return False
            except FileError:
                return False  # Only a query that reads the column should fail.
        return True

    def arrow_schema(self, names: Iterable[str]) -> pa.Schema:
        """The types that export restores. Rows may come in others with the same meaning."""
        return pa.schema([self._fields[name].with_name(name) for name in names], self._metadata)

    def load(self, columns: Iterable[str], target: Target, wanted: ScanHint = _ALL_ROWS) -> Table:
        """These columns on the target, with at least the wanted rows."""
        names = list(columns)
        schema = self.arrow_schema(names)
        if wanted != _ALL_ROWS or names != list(self.schema):
            schema = pa.schema(list(schema), result_metadata(schema.metadata))
        try:
            splits = self._wanted_splits(names, wanted, None)
            table = self.load_splits(splits, Wanted(schema, self.label, wanted.limit), target)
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
        """The rows as the host decodes them."""
        return decoded_splits(self._wanted_splits(names, wanted, None), wanted.limit)

    def ranges(
        self, names: Sequence[str], wanted: ScanHint = _ALL_ROWS, max_bytes: int = _RANGE_BYTES
    ) -> list[FileRange]:
        """At least the wanted rows, in order. No range is smaller than one of the file's splits."""
        return list(self.iter_ranges(names, wanted, max_bytes))

    def iter_ranges(
        self, names: Sequence[str], wanted: ScanHint, max_bytes: int
    ) -> Generator[FileRange, None, None]:
        """`ranges`, opening each file only once it is reached."""
        constant_bytes = self._constant_bytes(names)
        for decoder, split, _ in self._wanted_splits(names, wanted, max_bytes):
            if split.rows:
                by_kernels = KernelRead(BoundSplit(decoder, split), self.load_splits)
                yield FileRange(
                    split.rows,
                    split.nbytes + constant_bytes * split.rows,
                    partial(decoder.decode, split),
                    split.is_held or decoder.file.is_in_memory,
                    by_kernels if self.has_kernels else None,
                )

    def decoded_on_host(self, names: Sequence[str], wanted: ScanHint) -> dict[str, str]:
        """The columns that a format's kernels leave, and why, as far as its metadata shows."""
        return {}

    def is_clustered(self, name: str) -> bool:
        """Whether a range of this column's values is likely to rule out part of the files."""
        return name in self._partitions

    def estimated_bytes(self, names: Sequence[str], wanted: ScanHint = _ALL_ROWS) -> int:
        """About what `ranges` would add up to."""
        found = self._wanted_splits(names, wanted, _RANGE_BYTES, is_estimate=wanted.limit is None)
        constant_bytes = self._constant_bytes(names)
        return sum(split.nbytes + constant_bytes * (split.rows or 0) for _, split, _ in found)

    def _constant_bytes(self, names: Sequence[str]) -> int:
        constants = (self._fields[name].type for name in names if name in self._from_path)
        return sum(fixed_bytes(each) or 1 for each in constants)

    def _wanted_splits(
        self,
        names: Sequence[str],
        wanted: ScanHint,
        max_bytes: int | None,
        is_estimate: bool = False,
    ) -> Iterator[BoundSplit]:
        numbers: Sequence[int] = range(len(self._files))
        if is_filtered := wanted.predicate != TRUE:
            numbers = [n for n in numbers if self._may_hold(wanted, n, _unknown)]
        unified = [name for name in names if name not in self._from_path]
        enums = {n: t for n in unified if isinstance(t := self.schema[n], Enum)}
        keys = {name: self._partitions[name] for name in names if name in self._partitions}
        plans: dict[StoredSchema, tuple[list[str], dict[str, Conversion]]] = {}
        for number in numbers:
            if (scanned := self._schemas[number]) not in plans:
                with self._files[number].reading(self.format):
                    conversions = self._conversions(scanned, unified)
                plans[scanned] = [name for name in unified if name in scanned.fields], conversions
        rows = 0
        for number in numbers:
            file, scanned = self._files[number], self._schemas[number]
            own, conversions = plans[scanned]
            is_wanted = partial(self._may_hold, wanted, number) if is_filtered else None
            with file.reading(self.format):
                constants = {n: self._key_value(n, number) for n in keys if n not in own}
                stored_keys = {n: k.texts[number] for n, k in keys.items() if n in own}
                handle = file.open()
                state = stamp_of(handle), handle.size()
                decoder = Decoder(
                    file, self.format, names, constants, stored_keys, conversions, enums, *state
                )
                left = None if wanted.limit is None else wanted.limit - rows
                request = Request(
                    file, handle, scanned, own, is_wanted, max_bytes, is_estimate, left
                )
                for split in self._splits(request):
                    yield BoundSplit(decoder, split, handle)
                    rows += split.rows or 0
                    if wanted.limit is not None and rows >= wanted.limit:
                        return

    def _conversions(self, scanned: StoredSchema, names: Sequence[str]) -> dict[str, Conversion]:
        """For the columns that files with this schema do not store in the unified type."""
        conversions = {}
        for name in names:
            column, field = self._unified[name], scanned.fields.get(name)
            kind = column.field.type
            if field is None:
                conversions[name] = Conversion(kind, is_all_null=True)
                continue
            if scanned in column.conflicts:
                raise UnclearFileError(
                    f"{self._difference(name, field, column.model)}. No type holds both: leave "
                    "the column out, or read the files apart, cast it, and combine them with "
                    "gf.concat"
                )
            is_all_null = scanned in column.all_null or pa.types.is_null(field.type)
            is_text = self.schema[name] == String or isinstance(self.schema[name], Enum)
            if is_all_null or not (is_text or field.type == kind):
                other = widening_schema(name, field, column, self._files_with)
                cause = self._difference(name, field, other)
                conversions[name] = Conversion(kind, is_all_null, cause)
        return conversions

    def _difference(self, name: str, field: pa.Field, other: StoredSchema) -> str:
        return difference(name, field, other.fields[name], self._files_with[other][0].name)

    def _key_value(self, name: str, number: int) -> pa.Scalar:
        key = self._partitions[name]
        if name in self._from_path:
            return key.values[number]
        try:
            return pa.scalar(key.texts[number], pa.large_string()).cast(self._fields[name].type)
        except pa.ArrowException:
            raise UnclearFileError(
                f"other files store {name!r} as {self.schema[name]}, but this one's partition "
                f"folder says {key.texts[number]!r}. Name {name!r} in hive_schema"
            ) from None

    def _may_hold(self, wanted: ScanHint, number: int, of_stored: ZoneMaps) -> bool:
        stored = self._schemas[number].dtypes

        def of_folder(name: str) -> ZoneMap:
            return hive.summary_as(self._partitions[name].texts[number], self.schema[name])

        def summary(name: str) -> ZoneMap:
            if name in self._from_path:
                return hive.summary_of(self._partitions[name].values[number])
            if name in stored:
                return _rescaled(of_stored(name), stored[name], self.schema[name])
            if name in self._partitions:
                return of_folder(name)
            # Not even this is certain until the file is open, since it may have changed.
            return ZoneMap() if of_stored is _unknown else ZoneMap(has_values=False)

        def summary_by_folder(name: str) -> ZoneMap:
            if name in self._partitions and name not in self._from_path:
                return of_folder(name)
            return summary(name)

        # Rows are skipped only if folder and file agree on it, so that a conflict is reported.
        return may_hold(wanted.predicate, summary) or (
            len(self._from_path) < len(self._partitions)
            and may_hold(wanted.predicate, summary_by_folder)
        )


def _unknown(_name: str) -> ZoneMap:
    return ZoneMap()


def _rescaled(zone_map: ZoneMap, stored: DataType, unified: DataType) -> ZoneMap:
    """A file's statistics on the scale of the unified type."""
    if stored == unified or zone_map.extremes is None:
        return zone_map
    low, high = zone_map.extremes
    if isinstance(unified, Float) and isinstance(stored, Integer | Float):
        return zone_map._replace(extremes=(float(low), float(high)))
    if stored.is_exact() and unified.is_exact():
        factor = unit_of(stored) / unit_of(unified)
        return zone_map._replace(extremes=(low * factor, high * factor))
    return zone_map._replace(extremes=None)


def inspect_files(
    files: Sequence[Input], content: str, inspect: Callable[[pa.NativeFile], _Found]
) -> tuple[_Found, list[_Found | None]]:
    """What `inspect` finds in the first file, and in each, on several threads.

    A later file that cannot be read gives None. It fails the queries that do not skip it.
    """

    def attempt(file: Input) -> _Found | None:
        try:
            with file.reading(content):
                return inspect(file.open())
        except FileError:
            return None

    with files[0].reading(content):
        first = inspect(files[0].open())
    # A task for each file would cost more than a local footer does.
    step = len(files) // (2 * pa.cpu_count()) + 1
    shares = (files[start : start + step] for start in range(1, len(files), step))
    found = in_parallel(lambda share: list(map(attempt, share)), shares)
    return first, [first, *chain.from_iterable(found)]


def require_same_columns(scanned: StoredSchema, now: StoredSchema) -> None:
    if now is scanned:
        return
    for name in (*scanned.dtypes, *now.dtypes):
        before, found = scanned.dtypes.get(name, "absent"), now.dtypes.get(name, "absent")
        # Its categories are checked as its rows are decoded.
        is_unlisted = name in now.fields and has_unlisted_categories(now.fields[name])
        if before != found and not (is_unlisted and isinstance(before, Enum)):
            raise UnclearFileError(
                f"column {real_name(name)!r} is {found}, but was {before} when the files were "
                "scanned. Scan them again"
            )


def positions_of(names: Iterable[str], available: Iterable[str]) -> list[int]:
    """Where a file's columns, or their leaves, have the real names of `names`."""
    wanted = set(map(real_name, names))
    return [position for position, name in enumerate(available) if name in wanted]
