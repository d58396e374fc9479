"""Parquet columns annotated ENUM or JSON: text, which pyarrow reads as other types."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from gpuframe.columns.arrow.nested_types import map_fields, types_within


def with_text_types(schema: pa.Schema, metadata: Any, leaves: Iterable[int]) -> pa.Schema:
    """`leaves` are the file's leaf columns that `schema` has, in order."""
    is_text = [metadata.schema.column(at).logical_type.type in ("ENUM", "JSON") for at in leaves]
    if not any(is_text):
        return schema
    remaining = iter(is_text)

    def retyped(field: pa.Field) -> pa.Field:
        kind = field.type
        is_list_view = pa.types.is_list_view(kind) or pa.types.is_large_list_view(kind)
        if kind.num_fields and not is_list_view:
            return field  # Its leaves were visited already.
        own = [next(remaining) for each in types_within(kind) if _is_leaf(each)]
        is_flat = not any(each.num_fields for each in types_within(kind))
        return field.with_type(pa.string()) if own == [True] and is_flat else field

    return pa.schema([map_fields(field, retyped) for field in schema], schema.metadata)


def _is_leaf(kind: pa.DataType) -> bool:
    return not (kind.num_fields or isinstance(kind, pa.BaseExtensionType | pa.DictionaryType))
