"""Walking nested Arrow types."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import pyarrow as pa

OFFSET_TYPES = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
"""For each view type, the type that holds the same values by offsets."""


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
