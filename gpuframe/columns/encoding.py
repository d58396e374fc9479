"""Dictionary encoding of text. Kernels hash the rows, and the host sorts the distinct entries."""

from __future__ import annotations

from dataclasses import replace
from itertools import accumulate

import numpy as np
import pyarrow as pa

from gpuframe.columns.arrow.buffers import nonempty_chunks
from gpuframe.columns.arrow.fixed_width import upload_fixed
from gpuframe.columns.arrow.text import as_text_type, download_text
from gpuframe.columns.column import Column, bytes_for
from gpuframe.columns.dictionary import ArrowDictionary, TextDictionary
from gpuframe.columns.movement import look_up, look_up_by_runs, narrowed
from gpuframe.targets.base import Target
from planner import arrow_compute as pc
from planner.ir.machine import INT32, TEXT, narrowest_storage
from planner.ir.source import Layout
from planner.ir.types import Bounds, Int32, String
from planner.physical.device import kernels


def dictionary_limit(rows: int) -> int:
    """The most distinct texts that are worth a dictionary. Zero turns encoding off."""
    return min(max(1024, rows // 16), 2**21)


def encoded(column: Column, least_limit: int = 0) -> Column:
    """A column of `text` storage as codes, or itself if it has too many distinct texts.

    The codes keep no reference to the column's heaps.
    """
    target, rows = column.target, column.length
    if (limit := max(dictionary_limit(rows), least_limit)) == 0:
        return column
    limit = min(limit, rows)
    capacity = 2 * limit
    found, distinct = target.filled(8), target.allocate(bytes_for(TEXT, limit))
    numbers, slots = target.filled(4 * capacity), target.allocate(4 * rows)
    target.run(
        kernels.string.columns.dictionary_encode,
        rows,
        column.data,
        column.validity,
        rows,
        target.filled(16 * capacity),
        capacity,
        limit,
        found,
        distinct,
        numbers,
        slots,
    )
    [count] = target.read_words(found)
    if count > limit:
        return column

    texts = download_text(Column(target, Layout(String, TEXT, False), count, distinct))
    order = pc.sort_indices(texts).cast(pa.int64())
    # Numbers start at 1, and the slots that no text took hold 0.
    ranks = pa.chunked_array([pa.array([0]), pc.inverse_permutation(order)])
    code_of_number = upload_fixed(target, ranks)
    number_of_slot = Column(target, Layout(Int32, INT32, False), capacity, numbers)
    slot_layout = Layout(Int32, INT32, column.layout.nullable)
    slot_of_row = Column(target, slot_layout, rows, slots, column.validity)
    codes = look_up(look_up(code_of_number, number_of_slot), slot_of_row)
    return _as_text(codes, TextDictionary(target, texts.take(order)))


def encoded_entries(target: Target, entries: pa.LargeStringArray) -> Column:
    """Some dictionaries' entries as codes. There is at least one, and none is null."""
    texts = entries.unique().sort()
    bounds = Bounds(0, len(texts) - 1)
    storage = narrowest_storage(bounds)
    positions = np.frombuffer(pc.index_in(entries, texts).buffers()[1], np.int32, len(entries))
    codes = target.uploaded(positions.astype(f"u{storage.nbytes}").view(np.uint8))
    layout = Layout(String, storage, False, bounds=bounds, dictionary=TextDictionary(target, texts))
    return Column(target, layout, len(entries), codes)


def upload_dictionary(target: Target, values: pa.ChunkedArray) -> Column:
    """Valid Arrow dictionaries of text, as sorted codes. The original is kept for export."""
    entries, indices = _unified(target, values)
    plain = entries.cast(pa.large_string())
    texts = plain.unique().drop_null().sort()
    code_of_entry = upload_fixed(target, pa.chunked_array([pc.index_in(plain, texts)]))
    positions = upload_fixed(target, pa.chunked_array([pc.index_in(texts, plain)]))
    codes = narrowed(look_up(code_of_entry, indices))
    column = _as_text(codes, TextDictionary(target, texts, ArrowDictionary(entries, positions)))
    return column if len(texts) == len(entries) else replace(column, arrow_indices=indices)


def _unified(target: Target, values: pa.ChunkedArray) -> tuple[pa.Array, Column]:
    """One dictionary for all the chunks, and their indices into it.

    pyarrow's own unification refuses null entries, and more entries than the index type holds.
    """
    arrow_type = values.type
    chunks = nonempty_chunks(values) or values.chunks[:1]
    first = chunks[0].dictionary if chunks else pa.array([], arrow_type.value_type)
    own_indices = pa.chunked_array([chunk.indices for chunk in chunks], arrow_type.index_type)
    indices = upload_fixed(target, own_indices)
    if all(chunk.dictionary.equals(first) for chunk in chunks):
        return first, indices

    joined = pa.concat_arrays([chunk.dictionary.cast(pa.large_string()) for chunk in chunks])
    merged = joined.dictionary_encode(null_encoding="encode")
    origins = accumulate((len(chunk.dictionary) for chunk in chunks), initial=0)
    runs = list(zip(map(len, chunks), origins, strict=False))
    new_indices = upload_fixed(target, pa.chunked_array([merged.indices]))
    entries = as_text_type(merged.dictionary, arrow_type.value_type)
    return entries, narrowed(look_up_by_runs(new_indices, indices, runs))


def _as_text(codes: Column, dictionary: TextDictionary) -> Column:
    return replace(codes, layout=replace(codes.layout, dtype=String, dictionary=dictionary))
