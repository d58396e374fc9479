"""The functions that read files.

A source is a path, a pattern such as "2024/*.csv", a folder, a URL, bytes, a binary file object,
or a list of any of these. `read_*` gives a DataFrame. `scan_*` starts a query, which uploads only
the columns that it uses.
"""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from typing import Any, TypedDict, Unpack

from gpuframe import io, progress
from gpuframe.api.expr.arguments import as_dtype
from gpuframe.api.frame.construction import DataTypes
from gpuframe.api.frame.dataframe import DataFrame
from gpuframe.api.frame.lazyframe import LazyFrame
from gpuframe.io.csv.options import require_names
from gpuframe.targets import current_target
from planner.bind.checks import non_negative, require_columns, require_distinct, require_flags
from planner.bind.relations.columns import cast_columns
from planner.bind.relations.rows import slice_rows
from planner.errors import InvalidOperationError, suggestion
from planner.ir.plan import scan
from planner.ir.types import DataType, Enum, String
from planner.optimizer.scan_pruning import ScanHint

_POLARS_CSV_OPTIONS = {
    "ignore_errors": "Read the column as gf.String, then cast it with strict=False.",
}


class FileOptions(TypedDict, total=False):
    """What every reader takes."""

    n_rows: int | None
    hive_partitioning: bool | None
    hive_schema: DataTypes | None
    include_file_paths: str | None
    storage_options: Mapping[str, Any] | None


class CsvOptions(FileOptions, total=False):
    """What the CSV readers take. Whatever is not given is detected."""

    separator: str | None
    quote_char: str | None
    encoding: str | None
    has_header: bool | None
    new_columns: Sequence[str]
    skip_rows: int | None
    skip_rows_after_header: int
    drop_empty_rows: bool | None
    null_values: str | Sequence[str] | None
    decimal_comma: bool | None
    date_order: io.DateOrder | None
    try_parse_dates: bool
    infer_schema: bool
    infer_schema_length: int | None
    schema: DataTypes | None
    spreadsheet_safe: bool
    schema_overrides: DataTypes | None


class JsonOptions(FileOptions, total=False):
    """What the JSON readers take."""

    schema: DataTypes | None
    schema_overrides: DataTypes | None
    infer_schema_length: int | None
    ignore_errors: bool


def read_ipc(
    source: io.Sources, *, columns: Sequence[str] | None = None, **options: Unpack[FileOptions]
) -> DataFrame:
    """Read Arrow IPC files or streams. The options are those of `read_parquet`."""
    return _read("read_ipc", io.IpcSource(_listing("read_ipc", source, options)), columns, options)


def scan_ipc(source: io.Sources, **options: Unpack[FileOptions]) -> LazyFrame:
    """Start a query on Arrow IPC files or streams. The options are those of `read_ipc`."""
    return _scan(io.IpcSource(_listing("scan_ipc", source, options)), options)


def read_parquet(
    source: io.Sources, *, columns: Sequence[str] | None = None, **options: Unpack[FileOptions]
) -> DataFrame:
    """Read Parquet files.

    Options: n_rows, hive_partitioning, hive_schema, include_file_paths, storage_options.
    """
    files = _parquet_source("read_parquet", source, options)
    return _read("read_parquet", files, columns, options)


def scan_parquet(source: io.Sources, **options: Unpack[FileOptions]) -> LazyFrame:
    """Start a query on Parquet files. It skips the row groups that its filters rule out."""
    return _scan(_parquet_source("scan_parquet", source, options), options)


def read_csv(
    source: io.Sources, *, columns: Sequence[str] | None = None, **options: Unpack[CsvOptions]
) -> DataFrame:
    """Read CSV files. The compression, separator, header and types are detected.

    Text is UTF-8, unless a byte order mark or `encoding` says otherwise.
    Where a file is ambiguous, the error names the option to pass. Options: separator,
    quote_char, encoding, has_header, new_columns, skip_rows, skip_rows_after_header, n_rows,
    null_values, decimal_comma, date_order, try_parse_dates, infer_schema, schema_overrides,
    schema, infer_schema_length, drop_empty_rows, spreadsheet_safe, hive_partitioning,
    hive_schema, include_file_paths, storage_options.

    >>> gf.read_csv(b"zip;price\\n01067;1,5\\n").rows()
    [('01067', 1.5)]
    """
    if columns is not None:
        require_names("read_csv", "columns", columns)
    return _read("read_csv", _csv_source("read_csv", source, options, columns), columns, options)


def scan_csv(source: io.Sources, **options: Unpack[CsvOptions]) -> LazyFrame:
    """Start a query on CSV files, read now for their types. The options are `read_csv`'s."""
    return _scan(_csv_source("scan_csv", source, options, None), options)


def read_ndjson(source: io.Sources, **options: Unpack[JsonOptions]) -> DataFrame:
    """Read JSON lines. A column whose values share no other type is read as text.

    Options: schema, schema_overrides, ignore_errors, infer_schema_length, n_rows,
    hive_partitioning, hive_schema, include_file_paths, storage_options.

    >>> gf.read_ndjson(b'{"id": 1}\\n{"id": 2, "tags": ["new"]}\\n').rows()
    [(1, None), (2, ['new'])]
    """
    return _read_json("read_ndjson", source, options)


def scan_ndjson(source: io.Sources, **options: Unpack[JsonOptions]) -> LazyFrame:
    """Start a query on JSON lines, read now for their types. The options are `read_ndjson`'s."""
    return scan_json("scan_ndjson", source, options)


def read_json(source: io.Sources, **options: Unpack[JsonOptions]) -> DataFrame:
    """Read JSON files that hold an array of objects, or objects. The options are `read_ndjson`'s.

    >>> gf.read_json(b'[{"price": 1}, {"price": 2.5}]').rows()
    [(1.0,), (2.5,)]
    """
    return _read_json("read_json", source, options)


def scan_json(operation: str, source: io.Sources, options: JsonOptions) -> LazyFrame:
    """Also for SQL's `read_json`, which Polars has no lazy form of."""
    files, dtypes = _json_source(operation, source, options, is_scan=True)
    plan = _scan(files, {"n_rows": options.get("n_rows")})._plan
    is_strict = not options.get("ignore_errors")
    return LazyFrame._from_plan(cast_columns(plan, dtypes, is_strict) if dtypes else plan)


def _read_json(operation: str, source: io.Sources, options: JsonOptions) -> DataFrame:
    files, dtypes = _json_source(operation, source, options, is_scan=False)
    frame = _read(operation, files, None, {"n_rows": options.get("n_rows")})
    if not dtypes:
        return frame
    return DataFrame._from_plan(cast_columns(frame._plan, dtypes, not options.get("ignore_errors")))


def _json_source(
    operation: str, source: io.Sources, options: JsonOptions, *, is_scan: bool
) -> tuple[io.FileSource, dict[str, DataType]]:
    """The files, and the casts that give their columns the declared types."""
    listing = _listing(operation, source, options, JsonOptions)
    require_flags(operation, ignore_errors=options.get("ignore_errors", False))
    if (length := options.get("infer_schema_length")) is not None:
        non_negative(operation, "infer_schema_length", length)
    schema = _declared(operation, "schema", options.get("schema"))
    declared = schema | _declared(operation, "schema_overrides", options.get("schema_overrides"))
    columns = None if options.get("schema") is None else list(schema)
    is_document = not operation.endswith("ndjson")
    with progress.Task(operation):
        checked = io.JsonOptions(is_document, is_scan, options.get("n_rows"), declared, columns)
        files = io.JsonSource(listing, checked)
    require_columns(operation, declared, files.schema)
    dtypes = _enums(options, files.schema) | declared
    return files, {name: dtype for name, dtype in dtypes.items() if dtype != files.schema[name]}


def _listing(
    operation: str, source: io.Sources, options: FileOptions, known: type = FileOptions
) -> io.Listing:
    for name in options.keys() - known.__annotations__.keys():
        advice = _POLARS_CSV_OPTIONS.get(name) if known is CsvOptions else None
        hint = advice or suggestion(name, known.__annotations__)
        raise InvalidOperationError(f"{operation}: there is no option {name!r}. {hint}")
    if (rows := options.get("n_rows")) is not None:
        non_negative(operation, "n_rows", rows)
    hive_schema = _dtypes(operation, "hive_schema", options.get("hive_schema"))
    is_hive, path_column = options.get("hive_partitioning"), options.get("include_file_paths")
    storage_options = options.get("storage_options")
    return io.list_files(operation, source, is_hive, hive_schema, path_column, storage_options)


def _parquet_source(operation: str, source: io.Sources, options: FileOptions) -> io.FileSource:
    from gpuframe.io.parquet.reader import ParquetSource  # With Thrift, it is slow to import.

    return ParquetSource(_listing(operation, source, options))


def _csv_source(
    operation: str, source: io.Sources, options: CsvOptions, columns: Sequence[str] | None
) -> io.CsvSource:
    listing = _listing(operation, source, options, CsvOptions)
    given: dict[str, Any] = {
        key: value
        for key, value in options.items()
        if key == "n_rows" or key not in FileOptions.__annotations__
    }
    overrides = given.pop("schema_overrides", None)
    dtypes = _dtypes(operation, "schema_overrides", overrides)
    if (schema := given.pop("schema", None)) is not None:
        declared = _dtypes(operation, "schema", schema)
        given["schema_names"], dtypes = list(declared), declared | dtypes
        if given.get("has_header") is False:
            given.setdefault("new_columns", list(declared))
    # Every row has a say in its column's type, so only a length of zero changes anything.
    if (length := given.pop("infer_schema_length", None)) is not None:
        non_negative(operation, "infer_schema_length", length)
        if length == 0:
            given["infer_schema"] = False
    with progress.Task(operation):
        checked = io.CsvOptions(operation, schema_overrides=dtypes, **given)
        return io.CsvSource(listing, checked, columns, is_scan=operation == "scan_csv")


def _declared(operation: str, argument: str, given: DataTypes | None) -> dict[str, DataType]:
    if not isinstance(given, Mapping | None):
        raise InvalidOperationError(f"{operation}: {argument} must map column names to types.")
    return {name: as_dtype(operation, dtype) for name, dtype in (given or {}).items()}


def _dtypes(operation: str, argument: str, given: DataTypes | None) -> dict[str, DataType]:
    dtypes = _declared(operation, argument, given)
    return {name: String if isinstance(dtype, Enum) else dtype for name, dtype in dtypes.items()}


def _enums(options: Mapping[str, Any], names: Container[str]) -> dict[str, DataType]:
    """The columns that are declared as Enums. They are read as text, and a kernel casts them."""
    declared = (options.get(key) or {} for key in ("hive_schema", "schema", "schema_overrides"))
    given = {name: dtype for each in declared for name, dtype in each.items()}
    return {name: t for name, t in given.items() if isinstance(t, Enum) and name in names}


def _read(
    operation: str, source: io.FileSource, columns: Sequence[str] | None, options: FileOptions
) -> DataFrame:
    if columns is not None:
        require_names(operation, "columns", columns)
        require_columns(operation, columns, source.schema)
        require_distinct(operation, columns, "List it once.", "columns")
    names = source.schema if columns is None else columns
    wanted = ScanHint(limit=options.get("n_rows"))
    with progress.Task(operation):
        frame = DataFrame._from_table(source.load(names, current_target(), wanted))
    enums = _enums(options, names)
    return DataFrame._from_plan(cast_columns(frame._plan, enums)) if enums else frame


def _scan(source: io.FileSource, options: FileOptions) -> LazyFrame:
    plan, rows = scan(source), options.get("n_rows")
    rows_read = plan if rows is None else slice_rows(plan, 0, rows)
    enums = _enums(options, source.schema)
    return LazyFrame._from_plan(cast_columns(rows_read, enums) if enums else rows_read)
