"""As-of joins. The right side is sorted into a timeline for each key, which the left side searches.

The timelines lie end to end in one copy of the times. A directory cuts each into equal buckets of
time, so that a binary search starts a few rows from its goal: a GPU pays for every step with a
cache miss. Payload is materialized late: it is read at the match only if and when it is used.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from planner.functions.checked_int import as_int
from planner.ir.machine import FLOAT64, INT32, INT64
from planner.ir.plan import AsofJoin
from planner.ir.types import Bounds, Float, Int64
from planner.lowering.aggregate.key_index import KeyIndex
from planner.lowering.builder import ProgramBuilder, working_buffer
from planner.lowering.expressions import evaluate
from planner.lowering.join.recoding import comparable
from planner.lowering.keys import KeyEncoding
from planner.lowering.pipeline import PipelineBuilder, row_storage
from planner.lowering.sorting import sort_words
from planner.optimizer.cardinality import estimate_distinct
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.operand import Operand, read
from planner.physical.program import Allocation, Argsort, ReadLast, Size
from planner.physical.steps import TableFull
from planner.physical.values import (
    NO,
    ONE,
    ROW,
    YES,
    Address,
    Argument,
    BufferRef,
    RuntimeSize,
    Value,
    address,
    all_of,
    apply,
    binary,
    compare,
    convert,
    integer,
    load,
    select,
)

_asof = kernels.join.asof
# Every direct slot has cells in the directory, whether or not a row has its key.
_ALWAYS_DENSE = 1 << 16
_ROWS_PER_CELL = 16


def lower_asof_join(join: AsofJoin, builder: ProgramBuilder) -> PipelineBuilder:
    matchable, needed = builder.lower(join.right), (*join.right_keys, join.right_time)
    matchable.keep(all_of(*(evaluate(matchable, expr).valid for expr in needed)))
    right = builder.materialize(matchable)
    left, rows = builder.lower(join.left), right.scan()
    pairs = [
        comparable(builder, replace(evaluate(rows, built), valid=YES), evaluate(left, probe))
        for built, probe in zip(join.right_keys, join.left_keys, strict=True)
    ]
    keys = [built for built, _ in pairs]
    index = KeyIndex(keys, max(_ALWAYS_DENSE, right.max_rows))
    if not index.is_dense:
        inserts = rows.fork()
        inserts.check(index.insert(keys)[1], TableFull())
        sizing = index.sizing(round(estimate_distinct(join.right, join.right_keys)))
        builder.add(inserts.build("collect keys in a hash table", index.allocations(), sizing))
    slots = index.slot_key(keys, rows.max_rows)
    timelines = _timelines(builder, rows, slots, index.slots, evaluate(rows, join.right_time))

    time = evaluate(left, join.left_time)
    slot, found = index.find([probe for _, probe in pairs], time.valid)
    match = _Search(join, timelines, time, convert(slot, INT64), found).match()
    row = load(timelines.order, match.place, match.exists)
    left.set_columns(left.columns | right.at(row, match.exists))
    left.description.append(f"as-of join, {join.strategy}")
    left.is_costly = True
    return left


def _as_integer(time: Operand) -> Operand:
    """Integers that order as the times do."""
    if not isinstance(time.dtype, Float):
        return replace(time, value=as_int(time).value)
    key = apply(kernels.sort.normalized_keys.float_key, INT64, convert(time.value, FLOAT64))
    return Operand(Int64, key, YES, INT64.limits)


@dataclass(frozen=True)
class _Timelines:
    """Rows by slot and then time. The rows of cell `c` start at `directory[c]`."""

    order: BufferRef
    times: BufferRef
    directory: BufferRef
    bounds: Bounds
    buckets: Size
    """How many cells a slot has."""
    shift: Size
    """A cell spans 2**shift ticks."""

    def start_of(self, cell: Value, when: Value) -> Value:
        return convert(load(self.directory, cell, when), INT64)

    def bucket_of(self, time: Value) -> Value:
        """The nearest, for a time that is outside the bounds."""
        machine = self.times.layout.storage
        low, high = (integer(end, machine) for end in self.bounds)
        inside = select(compare("<", time, low), low, select(compare(">", time, high), high, time))
        args = convert(inside, machine), low, integer(self.shift)
        return apply(_asof.bucket_of, INT64, *args)


def _timelines(
    builder: ProgramBuilder, rows: PipelineBuilder, slot: Operand, slot_count: Size, time: Operand
) -> _Timelines:
    time, count = _as_integer(time), rows.rows
    (slots,) = sort_words(builder, rows.fork(), [KeyEncoding(slot)])
    (unordered,) = builder.columns_of(rows, time)
    order = _order(builder, rows, slots, unordered)

    times = working_buffer(values.machine_for(time.range))
    in_order = Operand(Int64, read(unordered, load(order, ROW)).value)
    builder.write(PipelineBuilder(count, rows.max_rows, {}, ["sorted times"]), {times: in_order})

    shift = builder.derive(partial(_shift_for, time.range), count, slot_count)
    buckets = builder.derive(partial(_bucket_count, time.range), shift)
    cells = builder.derive(lambda slots, buckets: slots * buckets + 1, slot_count, buckets)
    directory = working_buffer(row_storage(rows.max_rows))
    tables = address(order), address(slots), address(times)
    grid = integer(buckets), integer(time.range.low, times.layout.storage), integer(shift)
    start = apply(_asof.bucket_start, INT64, ROW, integer(count), *tables, *grid, when=YES)
    entries = PipelineBuilder(cells, rows.max_rows, {}, ["time buckets", "find where each starts"])
    builder.write(entries, {directory: Operand(Int64, start)})
    return _Timelines(order, times, directory, time.range, buckets, shift)


def _order(
    builder: ProgramBuilder, rows: PipelineBuilder, slots: BufferRef, times: BufferRef
) -> BufferRef:
    """Rows nearly always arrive in time order, and then a stable sort by slot alone will do."""
    flag, has_earlier = working_buffer(INT64), compare(">", ROW, values.zero(INT64))
    earlier = read(times, binary("-", ROW, ONE), has_earlier)
    goes_back = all_of(has_earlier, compare("<", read(times).value, earlier.value))
    bit = Address(INT32.pointer, flag), values.zero(INT64)
    checking = PipelineBuilder(rows.rows, rows.max_rows, {}, ["times"])
    checking.call(kernels.core.bitmap.ensure_bit, *bit, when=goes_back)
    builder.add(checking.build("see if they are in order", [Allocation(flag, 1, zeroed=True)]))
    builder.add(ReadLast(is_unsorted := RuntimeSize(), flag))

    to_sort = builder.derive(lambda count, needed: count * needed, rows.rows, is_unsorted)
    unsorted = PipelineBuilder(to_sort, rows.max_rows, {}, ["times, if out of order"])
    words = sort_words(builder, unsorted, [KeyEncoding(read(times))])
    used = builder.derive(lambda needed: 1 + needed * len(words), is_unsorted)
    builder.add(Argsort(order := working_buffer(INT64), (slots, *words), used))
    return order


def _bucket_count(times: Bounds, shift: int) -> int:
    return (times.high >> shift) - (times.low >> shift) + 1


def _shift_for(times: Bounds, rows: int, slots: int) -> int:
    # Times on both sides of zero need two buckets, however wide.
    most, shift = max(rows // (_ROWS_PER_CELL * slots), 2), 0
    while _bucket_count(times, shift) > most:
        shift += 1
    return shift


class _Candidate(NamedTuple):
    place: Value
    exists: Value


class _Search:
    """One left row's search in the timeline of `slot`, if it is `found`."""

    def __init__(
        self, join: AsofJoin, timelines: _Timelines, time: Operand, slot: Value, found: Value
    ) -> None:
        self._join, self._timelines, self._time, self._found = join, timelines, time, found
        self._key, buckets = _as_integer(time).value, integer(timelines.buckets)
        self._first_cell = binary("*", slot, buckets)
        self._start = timelines.start_of(self._first_cell, found)
        self._end = timelines.start_of(binary("+", self._first_cell, buckets), found)

    def match(self) -> _Candidate:
        join = self._join
        exact = join.allow_exact_matches
        if join.strategy == "backward":
            match = self._before(self._first_after(self._key, self._found, or_equal=not exact))
        elif join.strategy == "forward":
            match = self._at(self._first_after(self._key, self._found, or_equal=exact))
        else:
            match = self._nearest()
        if join.tolerance is None:
            return match
        tolerance = join.tolerance
        most = Argument(FLOAT64, tolerance) if isinstance(tolerance, float) else integer(tolerance)
        is_close = compare("<=", self._distance(match), most)
        return _Candidate(match.place, all_of(match.exists, is_close))

    def _nearest(self) -> _Candidate:
        """Of rows that are equally near, the last."""
        later = self._at(self._first_after(self._key, self._found, or_equal=False))
        if self._join.allow_exact_matches:
            earlier = self._before(later.place)
        else:
            earlier = self._before(self._first_after(self._key, self._found, or_equal=True))
        is_nearer = compare("<=", self._distance(later), self._distance(earlier))
        wins = all_of(later.exists, values.any_of(values.negation(earlier.exists), is_nearer))
        past_ties = self._first_after(self._key_at(later), wins, or_equal=False)
        place = select(wins, binary("-", past_ties, ONE), earlier.place)
        return _Candidate(place, values.any_of(earlier.exists, later.exists))

    def _first_after(self, key: Value, when: Value, *, or_equal: bool) -> Value:
        timelines = self._timelines
        cell = binary("+", self._first_cell, timelines.bucket_of(key))
        ends = (timelines.start_of(each, when) for each in (cell, binary("+", cell, ONE)))
        args = address(timelines.times), *ends, key, YES if or_equal else NO
        return apply(_asof.first_after, INT64, *args, when=when)

    def _at(self, place: Value) -> _Candidate:
        return _Candidate(place, all_of(self._found, compare("<", place, self._end)))

    def _before(self, place: Value) -> _Candidate:
        exists = all_of(self._found, compare(">", place, self._start))
        return _Candidate(binary("-", place, ONE), exists)

    def _key_at(self, candidate: _Candidate) -> Value:
        return load(self._timelines.times, *candidate)

    def _distance(self, candidate: _Candidate) -> Value:
        key, time = self._key_at(candidate), self._time
        if isinstance(time.dtype, Float):
            theirs = apply(kernels.sort.normalized_keys.float_from_key, time.value.machine, key)
            gap = convert(binary("-", time.value, theirs), FLOAT64)
            return apply(kernels.numeric.maths.fabs, FLOAT64, gap)
        span = time.range.union(self._timelines.bounds).size
        machine = values.machine_for(time.range.union(Bounds(-span, span)))
        gap = binary("-", convert(self._key, machine), key)
        return select(compare("<", gap, values.zero(INT32)), apply("negate", gap.machine, gap), gap)
