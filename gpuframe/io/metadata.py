"""Metadata in which other programs describe a table's columns or rows.

Their readers trust it over the data, so it must not outlive a query that changes either.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

import pyarrow as pa

from gpuframe.columns.arrow.types import map_fields

Metadata = Mapping[bytes, bytes]

# Spark's other entries say which calendar the values are in, which a query does not change.
_TABLE_KEYS = re.compile(
    rb"pandas|PANDAS_ATTRS|r|huggingface|content_defined_chunking|writer\.model\.name|"
    rb"org\.apache\.spark\.sql\..*|org\.apache\.hudi\..*|hoodie[._].*|__POLARS.*|"
    rb"parquet\.(avro|proto|thrift)\..*|(avro|thrift|pig|hive|iceberg|delta|gdal)[.:].*|"
    rb"com\.databricks\..*|spatialpandas|(.*[.:])schema(\.json)?",
    re.DOTALL,
)
_FIELD_KEYS = re.compile(rb"PARQUET:field_id|(?i:iceberg|delta|avro|parquet\.field)[.:].*")
_GEOPARQUET = b"geo"


def result_metadata(source: Metadata | None) -> dict[bytes, bytes] | None:
    """What stays true of a table after any query."""
    if not source:
        return None
    kept = {key: value for key, value in source.items() if not _TABLE_KEYS.fullmatch(key)}
    return _with_geometries(kept, _without_extent) or None


def written_schema(schema: pa.Schema) -> pa.Schema:
    """For a table whose columns or rows have changed. Field ids belong to the old table."""
    binary = (pa.binary(), pa.large_binary(), pa.binary_view())
    names = {
        field.name
        for field in schema
        if field.type in binary or field.type.num_fields or hasattr(field.type, "storage_type")
    }
    metadata = _with_geometries(
        result_metadata(schema.metadata) or {}, lambda name, entry: entry if name in names else None
    )
    return pa.schema([map_fields(field, _without_ids) for field in schema], metadata or None)


def _without_ids(field: pa.Field) -> pa.Field:
    kept = {k: v for k, v in (field.metadata or {}).items() if not _FIELD_KEYS.fullmatch(k)}
    return field.with_metadata(kept) if kept else field.remove_metadata()


def _without_extent(_name: str, entry: dict[str, Any]) -> dict[str, Any]:
    """The encoding and the coordinate system stay. An empty list of types means any."""
    kept = {key: value for key, value in entry.items() if key not in ("bbox", "covering")}
    return kept | {"geometry_types": []}


def _with_geometries(
    metadata: Metadata, change: Callable[[str, dict[str, Any]], dict[str, Any] | None]
) -> dict[bytes, bytes]:
    """Changes or drops each column's entry in GeoParquet's metadata."""
    try:
        geo = json.loads(metadata[_GEOPARQUET])
        changed = {name: change(name, entry) for name, entry in geo["columns"].items()}
    except (KeyError, TypeError, ValueError, AttributeError):
        return dict(metadata)  # There is none, or the key is the user's own.
    others = {key: value for key, value in metadata.items() if key != _GEOPARQUET}
    if not (columns := {name: entry for name, entry in changed.items() if entry is not None}):
        return others
    primary = geo.get("primary_column")
    geo |= {"columns": columns, "primary_column": primary if primary in columns else min(columns)}
    return others | {_GEOPARQUET: json.dumps(geo).encode()}
