"""Parquet types that pyarrow misreads: Spark's and Hive's INT96 times, and ENUM and JSON text."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from gpuframe.columns.arrow.types import LIST_VIEWS, map_fields, types_within
from gpuframe.io.files import UnclearFileError
from planner import arrow_compute as pc
from planner.ir.types import DataType, Date, Datetime, Decimal, Duration, Integer

_TIME_UNITS = {"milliseconds": "ms", "microseconds": "us", "nanoseconds": "ns"}
_MAX_MILLISECONDS = 2**63 // 10**6
_INT96_ADVICE = (
    "Leave it out, or pass gf.from_arrow() the result of "
    "pyarrow.parquet.read_table(path, coerce_int96_timestamp_unit='us')"
)


def counts_as_stored(column: Any, dtype: DataType) -> bool:
    """Whether a leaf's integers are the type's own, with no change of unit."""
    if isinstance(dtype, Datetime):
        unit = json.loads(column.logical_type.to_json()).get("timeUnit")
        return _TIME_UNITS.get(unit) == dtype.time_unit
    return dtype == Date or isinstance(dtype, Integer | Decimal | Duration)


def has_far_times(milliseconds: pa.Array) -> bool:
    """Whether an INT96 leaf, read as milliseconds, has a time that nanoseconds cannot count."""
    counts = _leaf_values(milliseconds).cast(pa.int64())
    return bool((pc.max(pc.abs(counts)).as_py() or 0) >= _MAX_MILLISECONDS)


def require_nanoseconds_fit(name: str, milliseconds: pa.ChunkedArray) -> None:
    """pyarrow reads INT96 as nanoseconds, and would wrap 9999-12-31 around to 1816 silently."""
    if any(map(has_far_times, milliseconds.chunks)):
        raise UnclearFileError(
            f"column {name!r} has INT96 times outside the years 1678 to 2261, which do not fit "
            f"nanoseconds. {_INT96_ADVICE}"
        )


def require_whole_microseconds(
    name: str, microseconds: pa.ChunkedArray, nanoseconds: pa.ChunkedArray
) -> None:
    """Both sides wrap around alike, so they differ only where digits were dropped."""
    scaled = pc.multiply(microseconds.cast(pa.int64()), 1000)
    if not scaled.equals(nanoseconds.cast(pa.int64())):
        raise UnclearFileError(
            f"column {name!r} has INT96 times with nanoseconds, and others outside the years 1678 "
            f"to 2261. No unit holds both. {_INT96_ADVICE}"
        )


def _leaf_values(values: pa.Array) -> pa.Array:
    """Only one leaf was read, so each level of nesting has one child."""
    while not pa.types.is_timestamp(values.type):
        if isinstance(values, pa.ExtensionArray):
            values = values.storage
        else:
            values = values.flatten()[0] if pa.types.is_struct(values.type) else values.flatten()
    return values


def with_text_types(schema: pa.Schema, metadata: Any, leaves: Iterable[int]) -> pa.Schema:
    """`leaves` are the file's leaf columns that `schema` has, in order."""
    is_text = [metadata.schema.column(at).logical_type.type in ("ENUM", "JSON") for at in leaves]
    if not any(is_text):
        return schema
    remaining = iter(is_text)

    def retyped(field: pa.Field) -> pa.Field:
        kind = field.type
        if kind.num_fields and not isinstance(kind, LIST_VIEWS):
            return field  # Its leaves were visited already.
        own = [next(remaining) for each in types_within(kind) if _is_leaf(each)]
        is_flat = not any(each.num_fields for each in types_within(kind))
        return field.with_type(pa.string()) if own == [True] and is_flat else field

    return pa.schema([map_fields(field, retyped) for field in schema], schema.metadata)


def _is_leaf(kind: pa.DataType) -> bool:
    return not (kind.num_fields or isinstance(kind, pa.BaseExtensionType | pa.DictionaryType))
