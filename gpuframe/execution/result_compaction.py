"""Copying a small result out of the memory that it shares with its inputs, so they can be freed."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from operator import attrgetter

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
from gpuframe.execution.run import data_of
from gpuframe.targets.base import Buffer
from planner.errors import OutOfMemoryError
from planner.ir.machine import TEXT
from planner.ir.source import Layout
from planner.ir.types import List, String
from planner.physical.abi import HEAP_HEADER_BYTES
from planner.physical.device import kernels

SMALL_BYTES = 1 << 18
"""Keeping this much alive costs less than the launch and synchronization that would free it."""
MAX_OVERHEAD = 8
"""A result may keep this many times its own size alive."""

_VIEW_BYTES = TEXT.nbytes
_GUESSED_BYTES_A_ROW = 64
_NBYTES = attrgetter("nbytes")


def compact_result(result: Table, inputs: Collection[Table] = ()) -> Table:
    """`result`, with copies of whatever it uses only a small part of.

    Its computed columns, which nothing else has seen yet, are changed in place.
    """
    sharing = {name: each for name, each in result.columns.items() if _shares_much(each)}
    if not sharing:
        return result
    given = {column for table in inputs for column in table.columns.values()}
    kept: set[Buffer] = set()
    with_heaps: dict[Column, None] = {}
    # Without room for a copy, the result is still right.
    with suppress(OutOfMemoryError):
        for name, column in sharing.items():
            if column in given or column.untouched_as is not None:
                kept.update(column.heaps)
                continue
            if column.host is not None:
                is_few = any(MAX_OVERHEAD * result.rows < table.rows for table in inputs)
                column.host = _own_values(column.host, is_few)
            elif isinstance(dictionary := column.layout.dictionary, TextDictionary):
                result.columns[name] = column = _without_unused_entries(column, dictionary)
            if column.heaps:
                with_heaps[column] = None
        _compact_heaps(with_heaps, kept)
    return result


def _shares_much(column: Column) -> bool:
    dictionary = column.layout.dictionary
    if not isinstance(dictionary, TextDictionary):
        return column.host is not None or _bytes(column.heaps) > SMALL_BYTES
    entries = dictionary.entries
    return (
        MAX_OVERHEAD * column.length < entries.length
        and _VIEW_BYTES * entries.length + _bytes(entries.heaps) > SMALL_BYTES
        and column.layout.dtype == String  # An Enum's entries belong to its type.
    )


def _bytes(heaps: Iterable[Buffer]) -> int:
    return sum(map(_NBYTES, heaps))


def _own_values(values: pa.ChunkedArray, is_few: bool) -> pa.ChunkedArray:
    """`nbytes` counts all of a dictionary, or of the bytes behind views, hence `is_few` rows."""
    shared = values.get_total_buffer_size()
    is_wasteful = shared > SMALL_BYTES and (is_few or shared > MAX_OVERHEAD * values.nbytes)
    return compacted(values) if is_wasteful else values


def _without_unused_entries(column: Column, old: TextDictionary) -> Column:
    if old.imported is None:
        return decoded(column)
    # It came as one of Arrow's dictionaries, and must be exported as one.
    value_type = old.imported.entries.type
    codes = encoded(decoded(column), least_limit=column.length)
    dictionary = codes.layout.dictionary
    if not isinstance(dictionary, TextDictionary):
        return column
    positions = upload_fixed(column.target, pa.chunked_array([np.arange(len(dictionary))]))
    dictionary.imported = ArrowDictionary(as_text_type(dictionary.texts, value_type), positions)
    return replace(codes, field=column.field)


def _compact_heaps(columns: Collection[Column], kept: set[Buffer]) -> None:
    """`kept` are the heaps that the result's other columns hold in any case."""
    limit = _bytes({heap for column in columns for heap in column.heaps} - kept) // MAX_OVERHEAD
    views = _VIEW_BYTES * sum([column.length for column in columns])
    if limit <= SMALL_BYTES // MAX_OVERHEAD or views > limit:
        return
    # Texts share a heap, and so one launch. A column of lists needs its own, of aligned items.
    if texts := [column for column in columns if column.layout.dtype == String]:
        _move_to_new_heap(texts, limit)
    for column in columns:
        if column not in texts:
            _compact_lists(column, limit)


def _compact_lists(column: Column, limit: int) -> None:
    lists = replace(column)
    if not _move_to_new_heap([lists], limit):
        return
    if column.layout.dtype == List(String):
        (content,), layout = lists.heaps, Layout(String, TEXT, False)
        items = Column(column.target, layout, content.nbytes // _VIEW_BYTES, content)
        if not _move_to_new_heap([items], limit):
            return
        column.target.copy(data_of(items), content)
        lists.heaps += items.heaps
    column.data, column.heaps = lists.data, lists.heaps


def _move_to_new_heap(columns: Sequence[Column], limit: int) -> bool:
    """One launch for columns of one length. They stay as they are if they outgrow `limit` bytes."""
    target, rows = columns[0].target, columns[0].length
    count = rows * len(columns)
    addresses = [each.address if each else 0 for c in columns for each in (c.data, c.validity)]
    # One upload gives the kernel its columns, and zeroes the header of the heap that follows them.
    prefix = np.array(addresses + [0] * (HEAP_HEADER_BYTES // 8), np.int64).view(np.uint8)
    views, capacity = target.allocate(_VIEW_BYTES * count), min(limit, _GUESSED_BYTES_A_ROW * count)
    while capacity <= limit:
        memory = target.allocate(prefix.nbytes + capacity)
        target.upload([prefix], memory)
        header = memory.part(8 * len(addresses), 8)
        arguments = memory, rows, count, header, capacity, views
        target.run(kernels.string.copies.copy_texts, count, *arguments)
        (needed,) = target.read_words(header)
        if needed <= capacity:
            heaps, nbytes = (memory.part(prefix.nbytes, needed),), _VIEW_BYTES * rows
            for number, column in enumerate(columns):
                column.data, column.heaps = views.part(number * nbytes, nbytes), heaps
            return True
        capacity = needed
    return False
