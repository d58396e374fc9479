"""Range k-th smallest queries over each row's frame: a wavelet matrix, or direct selection."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from planner.functions.windows.frames import Frames
from planner.ir.expr import Direction
from planner.ir.machine import FLOAT64, INT64, UINT32, Machine
from planner.ir.source import Layout
from planner.ir.types import Float, Int64
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.operand import Operand, read
from planner.physical.values import (
    BufferRef,
    RuntimeSize,
    Value,
    address,
    apply,
    convert,
    integer,
    select,
)

_wavelet = kernels.window.wavelet
Picker = Callable[[Value, Value], Value]
"""Takes a rank and whether it is wanted, and gives the place of the row that has it."""

# Comparing all pairs of a frame this wide costs about a quarter of building a wavelet matrix.
_WIDEST_DIRECT = 24
_NULL_KEY = INT64.limits.high
_MAX_CHUNKS, _MIN_CHUNK_ROWS = 8192, 4096
_MAX_LEVELS = 32


def in_frame_order(frames: Frames, x: Operand) -> Callable[[Value, Value], Operand]:
    """Gives the frame's non-null value of a rank where that is wanted, and null elsewhere."""
    has_keys = isinstance(x.dtype, Float) or (
        x.bounds is not None and -_NULL_KEY < x.bounds.low <= x.bounds.high < _NULL_KEY
    )
    is_narrow = frames.width is not None and frames.width <= _WIDEST_DIRECT
    (column,) = frames.ctx.materialize(x)
    pick = (_directly if has_keys and is_narrow else _by_wavelet)(frames, read(column))
    return lambda rank, wanted: read(column, pick(rank, wanted), wanted)


def _directly(frames: Frames, x: Operand) -> Picker:
    key = x.value
    if isinstance(x.dtype, Float):
        key = apply(kernels.sort.normalized_keys.float_key, INT64, convert(key, FLOAT64))
    (keys,) = frames.ctx.materialize_as(INT64, select(x.valid, key, integer(_NULL_KEY)))
    frame = address(keys), frames.start, frames.end
    return lambda rank, wanted: apply(
        kernels.window.frames.select_by_counting, INT64, *frame, rank, when=wanted
    )


def _by_wavelet(frames: Frames, x: Operand) -> Picker:
    ctx, rows = frames.ctx, frames.ctx.rows

    def table(storage: Machine, size: int | RuntimeSize) -> BufferRef:
        return ctx.allocate(Layout(Int64, storage, False, storage.limits), size)

    order = ctx.sorted_places([(x, Direction(nulls_last=True))])
    levels = ctx.derive(lambda count: max(count - 1, 1).bit_length(), rows)
    chunks = ctx.derive(lambda count: min(count // _MIN_CHUNK_ROWS + 1, _MAX_CHUNKS), rows)
    words = ctx.derive(lambda count, bits: bits * (count // 32 + 1), rows, levels)
    ranks = table(UINT32, ctx.derive(lambda count: 2 * count, rows))
    ones, matrix = table(INT64, chunks), table(INT64, words)
    ctx.launch(_wavelet.rank_rows, rows, rows, levels, order, ranks)
    for bit in reversed(range(levels if isinstance(levels, int) else _MAX_LEVELS)):
        items = ctx.derive(partial(_rows_if_level_exists, bit), rows, levels)
        ctx.launch(_wavelet.count_ones, items, rows, bit, ranks, chunks, ones)
        ctx.launch(_wavelet.build_level, items, rows, bit, ranks, chunks, ones, matrix)
    frame = address(matrix), integer(levels), integer(rows), frames.start, frames.end

    def pick(rank: Value, wanted: Value) -> Value:
        overall = apply(_wavelet.range_quantile, INT64, *frame, rank, when=wanted)
        return values.load(order, overall, wanted)

    return pick


def _rows_if_level_exists(bit: int, rows: int, levels: int) -> int:
    return rows if bit < levels else 0
