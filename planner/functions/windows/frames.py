"""A row's frame, and the reduction of any mergeable state over it.

Sliding-window aggregation by van Herk and Gil-Werman: rows are split into blocks as wide as a
frame, in rows or in order values. A frame is then a suffix of one block and a prefix of the next,
so one scan each way and one merge give every row's result. That costs the same for any width, and
no row outside a frame takes part in it.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from planner.functions.aggregates.sums import row_count
from planner.functions.windows.range_frames import Offset, OrderKeys
from planner.functions.windows.registry import WindowContext
from planner.ir.expr import Direction
from planner.ir.machine import INT32, INT64, TUPLE
from planner.ir.types import Int64
from planner.physical import values
from planner.physical.device import DeviceFunction, kernels
from planner.physical.operand import Operand
from planner.physical.values import (
    NO,
    ROW,
    YES,
    Apply,
    BufferRef,
    Constant,
    Load,
    Value,
    all_of,
    any_of,
    apply,
    binary,
    compare,
    convert,
    integer,
    load,
    select,
)

_operators = kernels.scan.operators
Fields = tuple[Value, ...]

_ZERO, _ONE = Constant(INT64, 0), Constant(INT64, 1)
_BEYOND_ANY_ROW = 1 << 60


@dataclass(frozen=True)
class WindowFrame:
    """The rows from `start` through `end`, each an offset from this row, or None for no limit.

    A frame never leaves its group, and is empty if it would end before it starts.
    """

    start: Offset | None
    end: Offset | None
    order: Direction | None = None
    """None if offsets count rows. Otherwise they are added to an order value, by which the rows
    are sorted in this direction. From a null, any offset reaches the other nulls and no further."""

    def __repr__(self) -> str:
        """Short, as plans and errors show it, yet complete, as nodes are compared by it."""
        descending, nulls_last = self.order or Direction()
        unit = "values" if self.order else "rows"
        way = " descending" * descending + " nulls last" * nulls_last
        return f"{unit} {self.start or 'start'} to {self.end or 'end'}{way}"

    @property
    def holds_own_row(self) -> bool:
        starts_by = self.start is None or max(self.start) <= 0
        return starts_by and (self.end is None or min(self.end) >= 0)


class Frames:
    """Every row's frame: the places from `start` up to, but not including, `end`."""

    def __init__(self, ctx: WindowContext, frame: WindowFrame, by: Operand | None) -> None:
        self.ctx, self._frame = ctx, frame
        self._keys = OrderKeys(ctx, by, frame.order) if by and frame.order else None
        self.start = ctx.first if frame.start is None else self._start(frame.start)
        self._last = _before(ctx.end) if frame.end is None else self._last_place(frame.end)
        self.end = binary("+", self._last, _ONE)
        self._has_rows = YES if frame.holds_own_row else compare("<", self.start, self.end)

    @cached_property
    def width(self) -> int | None:
        """The most rows in a frame, if its offsets say."""
        start, end = self._frame.start, self._frame.end
        if self._keys or start is None or end is None:
            return None
        return max(_rows(end) - _rows(start) + 1, 1)

    def count(self, when: Value) -> Value:
        """How many of the frame's rows `when` holds for."""
        if when == YES:
            # The start is recomputed here, so that it holds no register across a reduction's loads.
            offset = None if self._keys else self._frame.start
            start = self._start(offset) if offset else self.start
            return select(self._has_rows, binary("-", self.end, start), _ZERO)
        ctx = self.ctx
        (counts,) = ctx.materialize(row_count(ctx, ctx.running(_operators.add, _ONE, _ZERO, when)))
        follows_some = all_of(self._has_rows, compare(">", self.start, ctx.first))
        through = load(counts, self._last, self._has_rows)
        return convert(binary("-", through, load(counts, _before(self.start), follows_some)), INT64)

    def reduce(
        self, operator: DeviceFunction, terms: Fields, identity: Fields, when: Value
    ) -> Fields:
        """The merge of the frame's `terms` where `when` holds, by an operator that commutes.

        The arguments are those of `WindowContext.running`, with a tuple even for a single field.
        """
        state = _State(self.ctx, operator, terms, identity, when)
        start, last, has_rows = self.start, self._last, self._has_rows
        if self._frame.start is None:
            return state.prefix(NO, last, has_rows)
        if self._frame.end is None:
            return state.suffix(NO, start, has_rows)

        opens, closes = self._block_edges
        if self._keys:
            heads = state.store_with(opens, row_count(self.ctx, self._head_scan))
            head = load(heads, last, has_rows)
        else:
            head = _larger(binary("-", last, self._within_block(last)), self.ctx.first)
        early = state.suffix(closes, start, all_of(has_rows, compare("!=", start, head)))
        if self._keys and not self._keys.is_regular(self._frame.start, self._frame.end):
            middle = state.prefix(opens, _before(head), self._spans_three_blocks(heads, head))
            early = state.merged(early, middle)
        # Only the end of a group can cut a frame off from the start of its last block.
        reaches_head = has_rows if last == ROW else all_of(has_rows, compare("<=", start, head))
        late = state.prefix(opens, last, reaches_head)
        return state.merged(early, late)

    def _start(self, offset: Offset) -> Value:
        if self._keys:
            return self._keys.place_of(offset, after_ties=False)
        return _larger(binary("+", ROW, integer(_rows(offset))), self.ctx.first)

    def _last_place(self, offset: Offset) -> Value:
        if self._keys:
            return _before(self._keys.place_of(offset, after_ties=True))
        if offset == Offset(0):
            return ROW
        last = binary("+", ROW, integer(_rows(offset)))
        return apply(_operators.smaller, INT64, last, _before(self.ctx.end))

    @cached_property
    def _block_rows(self) -> Value:
        assert self.width is not None
        return integer(min(self.width, self.ctx.row_limit))

    def _within_block(self, place: Value) -> Value:
        if self.ctx.row_limit < 1 << 31:
            return apply(kernels.numeric.division.remainder32, INT32, place, self._block_rows)
        return apply(kernels.numeric.division.floor_remainder, INT64, place, self._block_rows)

    @cached_property
    def _block_edges(self) -> tuple[Value, Value]:
        """Whether this row is the first of its block, and whether the last."""
        if self._keys:
            assert self._frame.start is not None
            assert self._frame.end is not None
            return self._keys.block_edges(self._frame.start, self._frame.end)
        within = self._within_block(ROW)
        edges = values.zero(within.machine), convert(_before(self._block_rows), within.machine)
        return compare("==", within, edges[0]), compare("==", within, edges[1])

    @cached_property
    def _head_scan(self) -> Value:
        """The place where this row's block starts."""
        opens = any_of(self._block_edges[0], self.ctx.starts_group)
        return self.ctx.running(_operators.larger, ROW, _ZERO, opens)

    def _spans_three_blocks(self, heads: BufferRef, head: Value) -> Value:
        """Frames of uneven widths get blocks as wide as the narrowest, and may hold a whole one."""
        start, ctx = self.start, self.ctx
        spans_two = all_of(self._has_rows, compare("<", start, head))
        second = load(heads, _before(head), spans_two)
        spans_three = all_of(spans_two, compare("<", start, second))
        spans_four = all_of(
            spans_three, compare("<", start, load(heads, _before(second), spans_three))
        )
        inside = all_of(self._has_rows, compare(">", start, head), compare("<", self.end, ctx.end))
        stops_short = all_of(inside, compare("!=", load(heads, self.end, inside), self.end))
        ctx.fail_if(
            any_of(spans_four, stops_short),
            "rounding or the calendar changes the frame's width by too great a share. "
            "Widen the frame, or order by whole numbers.",
        )
        return spans_three


@dataclass(frozen=True)
class _State:
    """The scans of one reduction. Where `wanted` is false, reading one gives the identity."""

    ctx: WindowContext
    operator: DeviceFunction
    terms: Fields
    identity: Fields
    when: Value

    def prefix(self, opens: Value, place: Value, wanted: Value) -> Fields:
        fields = self._scan(opens, reverse=False)
        if place != ROW:
            buffers = self.ctx.materialize(*(Operand(Int64, field) for field in fields))
            fields = tuple(load(buffer, place, wanted) for buffer in buffers)
        return tuple(select(wanted, *pair) for pair in zip(fields, self.identity, strict=True))

    def suffix(self, closes: Value, place: Value, wanted: Value) -> Fields:
        fields = []
        for field, nothing in zip(self._scan(closes, reverse=True), self.identity, strict=True):
            assert isinstance(field, Load), "a reversed scan is stored"
            loaded = load(field.pointer, place, wanted)
            # A load that is not wanted gives zero already.
            is_zero = nothing == values.zero(nothing.machine)
            fields.append(loaded if is_zero else select(wanted, loaded, nothing))
        return tuple(fields)

    def store_with(self, opens: Value, other: Operand) -> BufferRef:
        """Store `other` in the pipeline that stores the prefixes."""
        fields = self._scan(opens, reverse=False)
        return self.ctx.materialize(other, *(Operand(Int64, field) for field in fields))[0]

    def merged(self, earlier: Fields, later: Fields) -> Fields:
        if len(earlier) == 1:
            return (apply(self.operator, earlier[0].machine, *earlier, *later),)
        pair = apply("tuple", TUPLE, *earlier), apply("tuple", TUPLE, *later)
        return tuple(
            Apply(field.machine, self.operator, pair, field=index)
            for index, field in enumerate(earlier)
        )

    def _scan(self, restart: Value, *, reverse: bool) -> Fields:
        return self.ctx.running(
            self.operator, self.terms, self.identity, self.when, restart=restart, reverse=reverse
        )


def _rows(offset: Offset) -> int:
    return max(min(int(offset.amount), _BEYOND_ANY_ROW), -_BEYOND_ANY_ROW)


def _before(place: Value) -> Value:
    return binary("-", place, _ONE)


def _larger(left: Value, right: Value) -> Value:
    return apply(_operators.larger, INT64, convert(left, INT64), convert(right, INT64))
