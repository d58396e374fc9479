"""Arrow's types: the logical type of each, the reverse, and traversal of nested ones."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import lru_cache

import pyarrow as pa

from planner.errors import SchemaError
from planner.ir import types
from planner.ir.machine import BIT, Machine, float_machine
from planner.ir.types import DataType
from planner.repeated_names import distinct_names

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


_CATEGORIES_KEYS = (b"_PL_ENUM_VALUES2", b"_PL_ENUM_VALUES")
"""Polars' field metadata for an Enum, and its older name. Each category is `<bytes>;<text>`."""


OFFSET_TYPES = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
"""For each view type, the type that holds the same values by offsets."""
LIST_VIEWS = (pa.ListViewType, pa.LargeListViewType)


def dtype_of_field(field: pa.Field) -> DataType:
    """As `dtype_of`, but a dictionary whose field lists its categories is an Enum."""
    if _is_text_dictionary(field.type) and (metadata := field.metadata):
        for key in _CATEGORIES_KEYS:
            if key in metadata:
                return _parsed_enum(field.name, metadata[key])
    return dtype_of(field.type)


def field_of(name: str, dtype: DataType) -> pa.Field:
    """The field that a computed column of this type is exported under."""
    field = pa.field(name, arrow_type_of(dtype))
    return with_categories(field, dtype) if isinstance(dtype, types.Enum) else field


def has_unlisted_categories(field: pa.Field) -> bool:
    """Whether this is an Enum whose categories are in its dictionaries, not in its metadata."""
    is_ordered = _is_text_dictionary(field.type) and field.type.ordered
    return is_ordered and dtype_of_field(field) == types.String


def with_categories(field: pa.Field, dtype: types.Enum) -> pa.Field:
    return field.with_metadata({**(field.metadata or {}), _CATEGORIES_KEYS[0]: _serialized(dtype)})


def _is_text_dictionary(arrow_type: pa.DataType) -> bool:
    is_dictionary = isinstance(arrow_type, pa.DictionaryType)
    return is_dictionary and _DTYPES.get(arrow_type.value_type.id) == types.String


@lru_cache(maxsize=32)
def _serialized(dtype: types.Enum) -> bytes:
    return b"".join(b"%d;%b" % (len(text), text) for text in map(str.encode, dtype.categories))


@lru_cache(maxsize=32)
def _parsed_enum(name: str, listing: bytes) -> types.Enum:
    categories, start = [], 0
    try:
        while start < len(listing):
            separator = listing.index(b";", start)
            start = separator + 1 + int(listing[start:separator])
            if not separator < start <= len(listing):
                raise ValueError(start)
            categories.append(listing[separator + 1 : start].decode())
    except ValueError:
        raise SchemaError(
            f"Column {name!r} has a damaged list of categories. Remove its field's metadata."
        ) from None
    return types.Enum(categories)


def dtype_of(arrow_type: pa.DataType) -> DataType:
    """The logical type of an Arrow type: `Unsupported` if there are no kernels for it."""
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
    if _is_text_dictionary(arrow_type):
        return types.String
    if pa.types.is_list(arrow_type) or pa.types.is_large_list(arrow_type):
        inner, items = dtype_of_field(arrow_type.value_field), arrow_type.value_type
        if isinstance(inner, types.Enum) or not (
            not inner.is_comparable() or inner == types.Null or pa.types.is_dictionary(items)
        ):
            return types.List(inner)
    return types.Unsupported(str(arrow_type), arrow_type)


def is_host_type(arrow_type: pa.DataType) -> bool:
    """Whether values of this type are imported as a host column."""
    return not dtype_of(arrow_type).is_comparable()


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
            return pa.large_list(field_of("item", inner))
        case types.Enum(categories=categories):
            # Signed, as pandas reads no other indices.
            bits = next(bits for bits in (8, 16, 32) if len(categories) <= 1 << bits - 1)
            return pa.dictionary(f"int{bits}", pa.large_string(), ordered=True)
        case types.Unsupported(arrow_type=arrow_type):
            return arrow_type
    return _ARROW_TYPES[dtype]


def schema_of(schema: pa.Schema) -> dict[str, DataType]:
    """Columns that share a name get distinct ones here, which export undoes."""
    return dict(zip(distinct_names(schema.names), map(dtype_of_field, schema), strict=True))


def index_type_for(arrow_type: pa.DictionaryType, indices: types.Bounds) -> pa.DataType:
    """Several chunks' dictionaries can together outgrow the index type that each one fitted."""
    fits = indices.within(Machine(str(arrow_type.index_type)).limits)
    return arrow_type.index_type if fits else pa.int32()


def value_storage(arrow_type: pa.DataType) -> Machine:
    """The storage that matches the value buffer of a fixed-width Arrow type; `bit` for Booleans."""
    if pa.types.is_boolean(arrow_type):
        return BIT
    if pa.types.is_floating(arrow_type):
        return float_machine(arrow_type.bit_width)
    return Machine("u" * pa.types.is_unsigned_integer(arrow_type) + f"int{arrow_type.bit_width}")


def is_view(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string_view(kind) or pa.types.is_binary_view(kind))


def types_within(arrow_type: pa.DataType) -> Iterator[pa.DataType]:
    """The type itself, and every type below it."""
    yield arrow_type
    if isinstance(arrow_type, pa.BaseExtensionType):
        yield from types_within(arrow_type.storage_type)
    elif pa.types.is_dictionary(arrow_type):
        yield from types_within(arrow_type.value_type)
    else:
        for index in range(arrow_type.num_fields):
            yield from types_within(arrow_type.field(index).type)


def map_fields(field: pa.Field, change: Callable[[pa.Field], pa.Field]) -> pa.Field:
    """Applies `change` to the fields within structs, lists and maps, and then to their parent."""
    kind = field.type

    def children() -> list[pa.Field]:
        return [map_fields(kind.field(index), change) for index in range(kind.num_fields)]

    if pa.types.is_struct(kind):
        kind = pa.struct(children())
    elif pa.types.is_list(kind):
        kind = pa.list_(*children())
    elif pa.types.is_large_list(kind):
        kind = pa.large_list(*children())
    elif pa.types.is_fixed_size_list(kind):
        kind = pa.list_(*children(), kind.list_size)
    elif pa.types.is_map(kind):
        kind = pa.map_(*children()[0].type, kind.keys_sorted)
    return change(field.with_type(kind))
