"""Enums from and to Arrow's ordered dictionaries."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import pyarrow as pa

from gpuframe.columns.arrow.fixed_width import download_fixed, upload_fixed
from gpuframe.columns.arrow.types import has_unlisted_categories, index_type_for, with_categories
from gpuframe.columns.column import Column
from gpuframe.targets.base import Target
from planner.errors import SchemaError
from planner.ir.types import Enum


def enum_of(name: str, dictionaries: Iterable[pa.Array]) -> Enum:
    """Merges the ordered dictionaries of a column's chunks by a topological sort."""
    lists: dict[tuple[str, ...], None] = {}
    previous = None
    for dictionary in dictionaries:
        if previous is None or not dictionary.equals(previous):
            lists[_texts(previous := dictionary)] = None
    if len(lists) <= 1:
        return Enum(next(iter(lists), ()))
    sorter: TopologicalSorter[str] = TopologicalSorter({each[0]: () for each in lists if each})
    neighbours = {pair for texts in lists for pair in pairwise(texts)}
    for earlier, later in sorted(neighbours):
        sorter.add(later, earlier)
    try:
        order = list(sorter.static_order())
        # A topological order is unique only if an edge joins every two neighbours.
        unclear = next((pair for pair in pairwise(order) if pair not in neighbours), None)
    except CycleError as error:
        unclear = error.args[1][:2]
    if unclear:
        raise SchemaError(
            f"Column {name!r} is an ordered dictionary, but its chunks do not agree on whether "
            f"{unclear[0]!r} comes before {unclear[1]!r}. Cast it to pyarrow.string() before "
            "loading it, and then to a gf.Enum."
        )
    return Enum(order)


def schema_with_categories(
    schema: pa.Schema, dictionaries_of: Callable[[int], Iterable[pa.Array]]
) -> pa.Schema:
    """The schema, with the categories of each ordered dictionary in its field's metadata."""
    for place, field in enumerate(schema):
        if has_unlisted_categories(field):
            dtype = enum_of(field.name, dictionaries_of(place))
            schema = schema.set(place, with_categories(field, dtype))
    return schema


def conformed(
    name: str, values: pa.ChunkedArray, dtype: Enum, *, checks_order: bool = False
) -> pa.ChunkedArray:
    """Re-encodes each chunk against the full list of categories, so that indices are codes."""
    index_type = index_type_for(values.type, dtype.limits)
    entries = _entries(dtype, values.type.value_type)
    chunks = []
    for chunk in values.chunks:
        indices = chunk.indices.cast(index_type)
        if not chunk.dictionary.equals(entries):
            _require_categories(name, _texts(chunk.dictionary), dtype, checks_order)
            texts = chunk.dictionary.to_pylist()
            codes = [None if text is None else dtype.code_of(text) for text in texts]
            indices = pa.array(codes, index_type).take(indices)
        chunks.append(pa.DictionaryArray.from_arrays(indices, entries, ordered=True, safe=False))
    return pa.chunked_array(chunks, pa.dictionary(index_type, entries.type, ordered=True))


def upload_enum(target: Target, name: str, values: pa.ChunkedArray, dtype: Enum) -> Column:
    values = conformed(name, values, dtype)
    indices = pa.chunked_array([chunk.indices for chunk in values.chunks], values.type.index_type)
    codes = upload_fixed(target, indices)
    return replace(codes, layout=replace(codes.layout, dtype=dtype))


def download_enum(codes: Column, dtype: Enum, arrow_type: pa.DataType) -> pa.DictionaryArray:
    indices = download_fixed(codes, index_type_for(arrow_type, dtype.limits))
    entries = _entries(dtype, arrow_type.value_type)
    return pa.DictionaryArray.from_arrays(indices, entries, ordered=True, safe=False)


@lru_cache(maxsize=32)
def _entries(dtype: Enum, arrow_type: pa.DataType) -> pa.Array:
    return pa.array(dtype.categories, arrow_type)


def _texts(dictionary: pa.Array) -> tuple[str, ...]:
    return tuple(text for text in dict.fromkeys(dictionary.to_pylist()) if text is not None)


def _require_categories(name: str, texts: Sequence[str], dtype: Enum, checks_order: bool) -> None:
    codes = [code for text in texts if (code := dtype.code_of(text)) is not None]
    if len(codes) < len(texts):
        problem = f"also has {next(text for text in texts if dtype.code_of(text) is None)!r}"
    elif checks_order and codes != sorted(codes):
        problem = "has them in another order"
    else:
        return
    raise SchemaError(
        f"Column {name!r} is {dtype}, but a part of it {problem}. Read the files one by one, or "
        "with pyarrow as pyarrow.string(), and cast each to one gf.Enum."
    )
