"""Schema unification: one schema for files whose columns have drifted apart, losing nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import pyarrow as pa

from gpuframe.columns.arrow.enums import enum_of
from gpuframe.columns.arrow.types import (
    dtype_of_field,
    field_of,
    has_unlisted_categories,
    schema_of,
)
from planner.errors import SchemaError
from planner.ir.types import Enum, String
from planner.repeated_names import real_name

_UNITS = ("s", "ms", "us", "ns")
_UTC = {"UTC", "Etc/UTC", "+00:00", "Z"}
_MAX_DIGITS = 38
_BINARIES = (pa.binary(), pa.large_binary(), pa.binary_view())


class StoredSchema:
    """A file's columns. Files with the same ones share an instance, and the work done on it."""

    def __init__(self, schema: pa.Schema) -> None:
        self.arrow, self.dtypes = schema, schema_of(schema)
        self.fields: dict[str, pa.Field] = dict(zip(self.dtypes, schema, strict=True))
        self.has_unlisted_categories = any(map(has_unlisted_categories, schema))


def stored_schema(schema: pa.Schema) -> StoredSchema:
    """The shared instance. It has no table metadata, which pandas varies from file to file."""
    bare = schema.remove_metadata()
    kept = _kept_schema(bare.serialize().to_pybytes())
    if not kept or kept[0].arrow != bare:  # An extension type may have been registered since.
        kept[:] = [StoredSchema(bare)]
    return kept[0]


@lru_cache(maxsize=64)
def _kept_schema(serialized: bytes) -> list[StoredSchema]:
    return []


class UnifiedColumn(NamedTuple):
    field: pa.Field
    model: StoredSchema
    """A schema that had a say in the type, for errors to name."""
    all_null: frozenset[StoredSchema] = frozenset()
    """The schemas whose own type for it does not count, since their files hold no value."""
    conflicts: frozenset[StoredSchema] = frozenset()
    """The schemas whose values do not fit the type. Reading it from their files is an error."""


def unified_columns(
    schemas: Sequence[StoredSchema], is_all_null: Callable[[StoredSchema, str], bool]
) -> dict[str, UnifiedColumn]:
    """Every column of the distinct `schemas`, in order of first appearance."""
    if len(schemas) == 1:
        return {name: UnifiedColumn(field, schemas[0]) for name, field in schemas[0].fields.items()}
    columns = {}
    for name in dict.fromkeys(name for schema in schemas for name in schema.fields):
        fields = {schema: schema.fields[name] for schema in schemas if name in schema.fields}
        column = _unified_column(name, fields, is_all_null)
        if len(fields) < len(schemas) or column.all_null:
            column = column._replace(field=column.field.with_nullable(True))
        columns[name] = column
    return columns


def _unified_column(
    name: str,
    fields: Mapping[StoredSchema, pa.Field],
    is_all_null: Callable[[StoredSchema, str], bool],
) -> UnifiedColumn:
    all_null: frozenset[StoredSchema] = frozenset()
    if (common := _common_field(list(fields.values()))) is None:
        # pandas stores a column without values as Float64, and DuckDB as Int32.
        all_null = frozenset(schema for schema in fields if is_all_null(schema, name))
        valued = {schema: field for schema, field in fields.items() if schema not in all_null}
        fields = valued or dict([next(iter(fields.items()))])
        common = _common_field(list(fields.values()))
    if common is not None:
        exact = (schema for schema, field in fields.items() if field.type == common.type)
        return UnifiedColumn(common, next(exact, next(iter(fields))), all_null)
    model = next(iter(fields))
    common, conflicts = fields[model], set()
    for schema, field in fields.items():
        if (wider := _common_field([common, field])) is None:
            conflicts.add(schema)
        else:
            common, model = wider, schema if wider.type == field.type != common.type else model
    return UnifiedColumn(common, model, all_null, frozenset(conflicts))


def widening_schema(
    name: str, own: pa.Field, column: UnifiedColumn, schemas: Iterable[StoredSchema]
) -> StoredSchema:
    """One that makes `own` take the column's type, which may be the type of no file."""
    for schema in chain([column.model], schemas):
        if name in schema.fields and schema not in column.all_null:
            common = _common_field([own, schema.fields[name]])
            is_same = schema.dtypes[name] == dtype_of_field(own)
            if common is not None and common.type == column.field.type and not is_same:
                return schema
    return column.model


def difference(name: str, one: pa.Field, other: pa.Field, other_file: str) -> str:
    """For an error in the file that has `one`."""
    kinds = one.type, other.type
    differs_in_zone = all(map(pa.types.is_timestamp, kinds)) and kinds[0].tz != kinds[1].tz
    return (
        f"column {real_name(name)!r} is {dtype_of_field(one)}, but {dtype_of_field(other)} in "
        f"{other_file}{', so their time zones differ' if differs_in_zone else ''}"
    )


def _common_field(fields: Sequence[pa.Field]) -> pa.Field | None:
    """A field that holds the values of all, whatever their order, if there is one."""
    nullable = any(field.nullable for field in fields)
    typed = [field for field in fields if not pa.types.is_null(field.type)] or fields
    first, dtypes = typed[0].with_nullable(nullable), list(map(dtype_of_field, typed))
    if all(f.type == first.type and t == dtypes[0] for f, t in zip(typed, dtypes, strict=True)):
        return first
    if enums := [dtype for dtype in dtypes if isinstance(dtype, Enum)]:
        try:
            merged = enum_of(first.name, (pa.array(each.categories, pa.utf8()) for each in enums))
        except SchemaError:
            return None
        # As text, an Enum would lose its order.
        return field_of(first.name, merged) if len(enums) == len(typed) else None
    if all(dtype == String for dtype in dtypes):
        return first.with_type(pa.large_string())
    kinds = [f.type.value_type if pa.types.is_dictionary(f.type) else f.type for f in typed]
    return None if (kind := _common_type(kinds)) is None else first.with_type(kind)


def _common_type(kinds: Sequence[pa.DataType]) -> pa.DataType | None:
    """Some values do not fit it: large integers a float, or far dates a finer unit."""

    def all_are(*tests: Callable[[pa.DataType], bool]) -> bool:
        return all(any(test(kind) for test in tests) for kind in kinds)

    def finest_unit() -> str:
        return max((getattr(kind, "unit", "ms") for kind in kinds), key=_UNITS.index)

    types = pa.types
    if all_are(types.is_list, types.is_large_list):
        items = _common_field([kind.value_field for kind in kinds])
        return None if items is None else pa.large_list(items)
    if all_are(types.is_struct):
        return _common_struct(kinds)
    if all(kind == kinds[0] for kind in kinds):
        return kinds[0]
    if all_are(types.is_integer):
        signed = any(map(types.is_signed_integer, kinds))
        bits = max(k.bit_width << (signed and types.is_unsigned_integer(k)) for k in kinds)
        if bits <= 64:
            return pa.type_for_alias(f"{'' if signed else 'u'}int{bits}")
    if all_are(types.is_integer, types.is_decimal):
        scale = max(getattr(kind, "scale", 0) for kind in kinds)
        digits = scale + max(map(_whole_digits, kinds))
        return pa.decimal128(digits, scale) if digits <= _MAX_DIGITS else None
    if all_are(types.is_integer, types.is_floating):
        is_narrow = all(kind.bit_width << types.is_integer(kind) <= 32 for kind in kinds)
        return pa.float32() if is_narrow else pa.float64()
    if all_are(types.is_timestamp, types.is_date):
        zones = {"UTC" if (zone := getattr(k, "tz", None)) in _UTC else zone for k in kinds}
        return pa.timestamp(finest_unit(), zones.pop()) if len(zones) == 1 else None
    if all_are(types.is_duration):
        return pa.duration(finest_unit())
    if all_are(types.is_time):
        return max(kinds, key=lambda kind: _UNITS.index(kind.unit))
    return pa.large_binary() if all(kind in _BINARIES for kind in kinds) else None


def _common_struct(kinds: Sequence[pa.StructType]) -> pa.DataType | None:
    if any(len({field.name for field in kind}) < kind.num_fields for kind in kinds):
        return None
    members = [{field.name: field for field in kind} for kind in kinds]
    fields = [
        _common_field([own.get(name, pa.field(name, pa.null())) for own in members])
        for name in dict.fromkeys(name for own in members for name in own)
    ]
    return None if any(field is None for field in fields) else pa.struct(fields)


def _whole_digits(kind: pa.DataType) -> int:
    if pa.types.is_decimal(kind):
        return int(kind.precision - kind.scale)
    return len(str(2 ** (kind.bit_width - pa.types.is_signed_integer(kind))))
