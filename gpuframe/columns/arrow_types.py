"""Which logical type each Arrow type has, and the reverse."""

from __future__ import annotations

import pyarrow as pa

from planner import types
from planner.repeated_names import distinct_names
from planner.types import DataType

_ARROW_TYPES: dict[DataType, pa.DataType] = {
    types.Null: pa.null(),
    types.Boolean: pa.bool_(),
    types.Int8: pa.int8(),
    types.Int16: pa.int16(),
    types.Int32: pa.int32(),
    types.Int64: pa.int64(),
    types.UInt8: pa.uint8(),
    types.UInt16: pa.uint16(),
    types.UInt32: pa.uint32(),
    types.UInt64: pa.uint64(),
    types.Float32: pa.float32(),
    types.Float64: pa.float64(),
    types.Date: pa.date32(),
    types.String: pa.large_string(),
}

# Keyed by type id, because extension types that are defined in Python cannot be hashed.
_DTYPES = {arrow_type.id: dtype for dtype, arrow_type in _ARROW_TYPES.items()} | {
    pa.string().id: types.String,
    pa.string_view().id: types.String,
    # A date64 counts milliseconds, and real files hold some that are not whole days.
    pa.date64().id: types.Datetime("ms"),
}


def dtype_of(arrow_type: pa.DataType) -> DataType:
    """The logical type of an Arrow type: `Foreign` if there are no kernels for it."""
    if arrow_type.id in _DTYPES:
        return _DTYPES[arrow_type.id]
    if pa.types.is_timestamp(arrow_type):
        return types.Datetime(arrow_type.unit, arrow_type.tz)
    if pa.types.is_duration(arrow_type):
        return types.Duration(arrow_type.unit)
    if (
        pa.types.is_decimal(arrow_type)
        and arrow_type.bit_width <= 128
        and 0 <= arrow_type.scale <= arrow_type.precision
    ):
        return types.Decimal(arrow_type.precision, arrow_type.scale)
    if pa.types.is_dictionary(arrow_type) and _DTYPES.get(arrow_type.value_type.id) == types.String:
        return types.String
    if pa.types.is_list(arrow_type) or pa.types.is_large_list(arrow_type):
        inner = dtype_of(items := arrow_type.value_type)
        if not (
            isinstance(inner, types.Opaque) or inner == types.Null or pa.types.is_dictionary(items)
        ):
            return types.List(inner)
    return types.Foreign(str(arrow_type), arrow_type)


def arrow_type_of(dtype: DataType) -> pa.DataType:
    """The Arrow type that a computed column of this type is exported as."""
    match dtype:
        case types.Datetime(time_unit=unit, time_zone=zone):
            return pa.timestamp(unit, zone)
        case types.Duration(time_unit=unit):
            return pa.duration(unit)
        case types.Decimal(precision=precision, scale=scale):
            return pa.decimal128(precision, scale)
        case types.List(inner=inner):
            return pa.large_list(arrow_type_of(inner))
        case types.Foreign(arrow_type=arrow_type):
            return arrow_type
    return _ARROW_TYPES[dtype]


def schema_of(schema: pa.Schema) -> dict[str, DataType]:
    return dict(zip(distinct_names(schema.names), map(dtype_of, schema.types), strict=True))


def value_storage(arrow_type: pa.DataType) -> str:
    """The storage that matches the value buffer of a fixed-width Arrow type; `bit` for Booleans."""
    if pa.types.is_boolean(arrow_type):
        return "bit"
    if pa.types.is_floating(arrow_type):
        return f"float{arrow_type.bit_width}"
    return f"{'u' if pa.types.is_unsigned_integer(arrow_type) else ''}int{arrow_type.bit_width}"
