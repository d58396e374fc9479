"""Columns that are spelled in folders' names, as in `year=2024/origin=JFK/part.parquet`."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from urllib.parse import unquote

import pyarrow as pa

from gpuframe.columns.arrow_types import arrow_type_of, dtype_of
from gpuframe.io.files import Input
from planner.errors import FileError, unknown_column
from planner.functions import literal
from planner.rules.skipping import Summary
from planner.types import DataType, String

_NULL = "__HIVE_DEFAULT_PARTITION__"
_INFERRED = {
    pa.int64(): r"-?\d+",
    pa.float64(): r"-?\d{1,15}(\.\d+)?",
    pa.bool_(): r"(?i:true|false)",
    pa.date32(): r"\d{4}-\d\d-\d\d",
    pa.timestamp("us"): r"\d{4}-\d\d-\d\d[ T][\d:.]+",
}


def partition_columns(
    files: Sequence[Input], folders: Sequence[Sequence[str]], dtypes: Mapping[str, DataType]
) -> dict[str, pa.Array]:
    """Each key, with a value for each file. `folders` has the names above each file."""
    operation, keyed = files[0].operation, list(map(_keys_and_values, folders))
    for file, own in zip(files, keyed, strict=True):
        if own.keys() != keyed[0].keys():
            raise FileError(
                f"{operation}: {files[0].name} is partitioned by {list(keyed[0])}, and {file.name} "
                f"by {list(own)}. Read them apart, or pass hive_partitioning=False."
            )
    for name in dtypes.keys() - keyed[0].keys():
        raise unknown_column(f"{operation}: hive_schema", name, keyed[0])
    columns = {}
    for name in keyed[0]:
        texts = pa.array([own[name] for own in keyed], pa.large_string())
        try:
            columns[name] = _typed(texts, dtypes.get(name))
        except pa.ArrowException as error:
            raise FileError(
                f"{operation}: the folders' values of {name!r} do not fit {dtypes[name]}: {error}."
            ) from error
    return columns


def summary_of(value: pa.Scalar) -> Summary:
    if not value.is_valid:
        return Summary(has_values=False)
    dtype = dtype_of(value.type)
    if dtype == String:
        held = value.as_buffer().to_pybytes()
    elif pa.types.is_temporal(value.type):
        held = value.value
    else:
        held = literal(value.as_py(), dtype).value
    return Summary((held, held) if held == held else None, has_nulls=False)


def repeated(value: pa.Scalar, rows: int) -> pa.Array:
    if dtype_of(value.type) != String:
        return pa.repeat(value, rows)
    indices = pa.repeat(pa.scalar(0 if value.is_valid else None, pa.int8()), rows)
    return pa.DictionaryArray.from_arrays(indices, pa.repeat(value, 1).drop_null(), safe=False)


def _keys_and_values(folders: Sequence[str]) -> dict[str, str | None]:
    pairs = (map(unquote, name.split("=", 1)) for name in folders if "=" in name[1:])
    return {key: None if value == _NULL else value for key, value in pairs}


def _typed(texts: pa.Array, dtype: DataType | None) -> pa.Array:
    import pyarrow.compute as pc

    if dtype is not None:
        return texts.cast(arrow_type_of(dtype))
    for arrow_type, pattern in _INFERRED.items():
        if pc.all(pc.match_substring_regex(texts, f"^{pattern}$")).as_py():
            with contextlib.suppress(pa.ArrowInvalid):
                return texts.cast(arrow_type)
    return texts
