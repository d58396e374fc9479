"""Partitioned writes. The engine sorts the rows by their keys, and finds where each key ends."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import KW_ONLY, dataclass
from typing import IO, Any

import pyarrow as pa

from gpuframe import execution, io
from gpuframe.columns import table_to_arrow
from gpuframe.columns.arrow.upload import upload_table
from gpuframe.execution.sources import common_target, sources_of
from gpuframe.io.chunks import of_one_schema
from gpuframe.io.listing.hive import folder_names
from gpuframe.io.partitioned_output import Piece, write_partitions
from gpuframe.targets.base import Target
from planner.bind.checks import require_choice, require_columns
from planner.bind.relations.rows import sort
from planner.errors import InvalidOperationError, SchemaError
from planner.functions.aggregates.registry import aggregate
from planner.ir.expr import Direction
from planner.ir.plan import GroupBy, Plan, scan
from planner.ir.types import Duration, Enum, List, Null, String


@dataclass(frozen=True)
class PartitionBy:
    """A sink's destination: Hive folders such as `year=2024` under `base_path`.

    The files also hold the keys, and so their types, unless `include_key` is False.
    """

    base_path: str | os.PathLike[str]
    _: KW_ONLY
    key: str | Sequence[str]
    include_key: bool | None = None


def sink_partitions(
    operation: str,
    plan: Plan,
    destination: PartitionBy,
    suffix: str,
    write: Callable[[Iterable[pa.Table], IO[bytes]], None],
) -> None:
    keys = _checked_keys(operation, plan, destination)
    ordered = sort(plan, tuple((plan.column(key), Direction()) for key in keys), operation)
    target, includes_keys = common_target(sources_of(plan)), destination.include_key is not False
    places = [list(plan.schema).index(key) for key in keys]
    kept = [at for at in range(len(plan.schema)) if includes_keys or at not in places]
    are_texts = [plan.schema[key] == String or isinstance(plan.schema[key], Enum) for key in keys]

    def pieces(batches: Iterable[pa.Table]) -> Iterator[Piece]:
        for batch in of_one_schema(batches, keeps_dictionaries=suffix == ".parquet")[1]:
            *values, counts = _runs(batch.select(places), target).columns
            names = [
                folder_names(operation, key, each, is_stored=includes_keys)
                for key, each in zip(keys, values, strict=True)
            ]
            rows, start = batch.select(kept), 0
            for *folders, count in zip(*names, counts.to_pylist(), strict=True):
                yield tuple(folders), rows.slice(start, count)
                start += count

    def write_own_rows(rows: Iterable[pa.Table], file: IO[bytes]) -> None:
        origins, writes_buffers = [None] * len(kept), suffix != ".parquet"
        write(
            (io.rows_for_file(each, origins, writes_buffers=writes_buffers) for each in rows), file
        )

    with closing(execution.stream(ordered)) as batches:
        write_partitions(
            operation, destination.base_path, suffix, are_texts, pieces(batches), write_own_rows
        )


def _runs(keys: pa.Table, target: Target) -> pa.Table:
    """Each distinct row of sorted keys, in order, and how often it occurs."""
    names = [f"key_{at}" for at in range(keys.num_columns)]
    rows = scan(upload_table(keys.rename_columns(names), target, "keys"))
    groups = GroupBy(rows, rows.all_columns, (("len", aggregate("len")),), maintain_order=True)
    return table_to_arrow(execution.collect(groups))


def _checked_keys(operation: str, plan: Plan, destination: PartitionBy) -> list[str]:
    if not isinstance(destination.base_path, str | os.PathLike):
        raise InvalidOperationError(f"{operation}: partitions need a folder's path, not a file.")
    require_choice(operation, "include_key", destination.include_key, (True, False, None))
    given: Any = destination.key
    keys = list(given) if isinstance(given, list | tuple) else [given]
    require_columns(operation, keys, plan.schema)
    if not keys or "" in keys or len(set(keys)) < len(keys):
        raise InvalidOperationError(
            f"{operation}: partition by one or more distinct, named columns, not {keys}."
        )
    for key in keys:
        dtype = plan.schema[key]
        if not dtype.is_comparable() or isinstance(dtype, Duration | List) or dtype == Null:
            raise SchemaError(
                f"{operation}: {key!r} is {dtype}, which a folder's name cannot hold. "
                "Partition by text, numbers, Booleans, dates or datetimes."
            )
    if destination.include_key is False and len(keys) == len(plan.schema):
        raise InvalidOperationError(
            f"{operation}: every column is a key, so the files need include_key=True."
        )
    return keys
