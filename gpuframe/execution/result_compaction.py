"""Copying a small result out of the memory that it shares with its inputs, so they can be freed."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa

from gpuframe.columns.arrow.compaction import compacted
from gpuframe.columns.arrow.fixed_width import upload_fixed
from gpuframe.columns.arrow.text import as_text_type
from gpuframe.columns.column import Column
from gpuframe.columns.dictionary import ArrowDictionary, TextDictionary
from gpuframe.columns.encoding import encoded
from gpuframe.columns.movement import decoded
from gpuframe.columns.table import Table
from gpuframe.targets.base import Buffer
from planner.errors import OutOfMemoryError
from planner.ir.machine import TEXT
from planner.ir.source import Layout
from planner.ir.types import List, String
from planner.physical.abi import HEAP_HEADER_BYTES
from planner.physical.device import kernels

SMALL_BYTES = 1 << 18
"""Keeping so many alive costs less than the launches and the wait that would free them."""
MAX_OVERHEAD = 8
"""A result may keep so many times its own size alive."""

_VIEW_BYTES = TEXT.nbytes
_GUESSED_BYTES_A_ROW = 64


def compact_result(result: Table, inputs: Collection[Table] = ()) -> Table:
    """`result`, with copies of whatever it uses only a small part of."""
    sharing = {name: each for name, each in result.columns.items() if _shares_much(each)}
    if not sharing:
        return result
    untouched = {column for table in inputs for column in table.columns.values()}
    untouched.update(each for each in sharing.values() if each.untouched_as is not None)
    columns = {name: each for name, each in sharing.items() if each not in untouched}
    is_few = any(MAX_OVERHEAD * result.rows < table.rows for table in inputs)
    kept = {id(heap) for each in sharing.values() if each in untouched for heap in each.heaps}
    # Without room for a copy, the result is still right.
    with suppress(OutOfMemoryError):
        columns = {name: _without_spare_values(each, is_few) for name, each in columns.items()}
        columns |= _with_own_heaps({n: each for n, each in columns.items() if each.heaps}, kept)
    return Table(result.target, result.columns | columns, result.rows, result.metadata)


def _shares_much(column: Column) -> bool:
    dictionary = column.layout.dictionary
    if isinstance(dictionary, TextDictionary):
        # An Enum's entries belong to its type.
        has_spares = column.layout.dtype == String and MAX_OVERHEAD * column.length < len(
            dictionary
        )
        entries = dictionary.entries
        return has_spares and _VIEW_BYTES * entries.length + _bytes(entries.heaps) > SMALL_BYTES
    return column.host is not None or (bool(column.heaps) and _bytes(column.heaps) > SMALL_BYTES)


def _bytes(heaps: Iterable[Buffer]) -> int:
    return sum(heap.nbytes for heap in heaps)


def _without_spare_values(column: Column, is_few: bool) -> Column:
    if column.host is not None:
        return replace(column, host=_own_values(column.host, is_few))
    dictionary = column.layout.dictionary
    if not isinstance(dictionary, TextDictionary):
        return column
    if dictionary.imported is None:
        return decoded(column)
    return _with_own_dictionary(column, dictionary.imported.entries.type)


def _own_values(values: pa.ChunkedArray, is_few: bool) -> pa.ChunkedArray:
    """`nbytes` counts all of a dictionary, or of the bytes behind views, hence `is_few` rows."""
    shared = values.get_total_buffer_size()
    is_wasteful = shared > SMALL_BYTES and (is_few or shared > MAX_OVERHEAD * values.nbytes)
    return compacted(values) if is_wasteful else values


def _with_own_dictionary(column: Column, value_type: pa.DataType) -> Column:
    """It came as one of Arrow's dictionaries, and must be exported as one."""
    codes = encoded(decoded(column), least_limit=column.length)
    dictionary = codes.layout.dictionary
    if not isinstance(dictionary, TextDictionary):
        return column
    positions = upload_fixed(column.target, pa.chunked_array([np.arange(len(dictionary))]))
    dictionary.imported = ArrowDictionary(as_text_type(dictionary.texts, value_type), positions)
    return replace(codes, field=column.field)


def _with_own_heaps(columns: Mapping[str, Column], kept: set[int]) -> dict[str, Column]:
    """`kept` are the heaps that the result's other columns hold in any case."""
    heaps = {id(heap): heap for column in columns.values() for heap in column.heaps}
    limit = _bytes(heap for key, heap in heaps.items() if key not in kept) // MAX_OVERHEAD
    views = _VIEW_BYTES * sum(column.length for column in columns.values())
    if limit <= SMALL_BYTES // MAX_OVERHEAD or views > limit:
        return {}
    # Texts share a heap, and so one wait. A column of lists needs its own, of aligned items.
    texts = {name: each for name, each in columns.items() if each.layout.dtype == String}
    copies = dict(zip(texts, _copied(list(texts.values()), limit), strict=False))
    for name in columns.keys() - texts.keys():
        copies[name] = _copied_lists(columns[name], limit)
    return copies


def _copied_lists(column: Column, limit: int) -> Column:
    if not (copies := _copied([column], limit)):
        return column
    (lists,) = copies
    if column.layout.dtype != List(String):
        return lists
    target, (content,) = column.target, lists.heaps
    items = Column(target, Layout(String, TEXT, False), content.nbytes // _VIEW_BYTES, content)
    if not (copies := _copied([items], limit)):
        return column
    assert copies[0].data is not None
    target.copy(copies[0].data, content)
    return replace(lists, heaps=(content, *copies[0].heaps))


def _copied(columns: Sequence[Column], limit: int) -> list[Column]:
    """The columns, pointing into one new heap, or none if that would outgrow `limit` bytes."""
    if not columns:
        return []
    target = columns[0].target
    views = [target.allocate(_VIEW_BYTES * column.length) for column in columns]
    capacity = min(limit, _GUESSED_BYTES_A_ROW * sum(column.length for column in columns))
    while capacity <= limit:
        heap = target.filled(HEAP_HEADER_BYTES + capacity)
        for column, out in zip(columns, views, strict=True):
            if rows := column.length:
                arguments = column.data, column.validity, rows, heap, capacity, out
                target.run(kernels.string.copies.copy_texts, rows, *arguments)
        (needed,) = target.read_words(heap.part(0, 8))
        if needed <= capacity:
            heaps = (heap.part(HEAP_HEADER_BYTES, needed),)
            pairs = zip(columns, views, strict=True)
            return [replace(column, data=out, heaps=heaps) for column, out in pairs]
        capacity = needed
    return []
