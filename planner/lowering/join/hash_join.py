"""Hash joins. The right side builds a table of row numbers, which the left side's pipeline probes.

Payload is materialized late: a match gives a row number, and columns are read at it only if and
when they are used. `Expand` is here too, as it copies rows the way a repeated key does.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import replace

from planner.errors import OutOfMemoryError
from planner.ir.expr import TRUE, Expr
from planner.ir.machine import BOOLEAN, INT32, INT64
from planner.ir.plan import Expand, Join, unused_name, walk_plan
from planner.ir.predicates import conjuncts
from planner.ir.types import Int64
from planner.lowering.aggregate.key_index import KeyIndex
from planner.lowering.builder import ProgramBuilder, working_buffer
from planner.lowering.expressions import evaluate
from planner.lowering.join.recoding import comparable
from planner.lowering.keys import integer_key
from planner.lowering.pipeline import MAX_ROWS, Materialized, PipelineBuilder, row_storage
from planner.lowering.sorting import partition
from planner.lowering.strategies import forced
from planner.optimizer.cardinality import estimate_rows, seems_unique
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.operand import Operand, read
from planner.physical.program import Allocation, ReadLast, Size
from planner.physical.steps import Evidence, Failure, Problem, TableFull, WrongGuess
from planner.physical.values import (
    ROW,
    YES,
    BufferRef,
    RuntimeSize,
    Value,
    apply,
    binary,
    integer,
    load,
)
from planner.rewrites.operators import by_row_number, without_right_outer

# A dense slot costs one cleared bit, and four bytes that are touched only if its key occurs.
_DENSE_SLOTS_PER_ROW = 4
_MAX_DENSE_SLOTS = 1 << 33


def lower_join(join: Join, builder: ProgramBuilder) -> PipelineBuilder:
    if join.left_repeats_error:
        left = builder.lower(join.left)
        keys = _Keys(builder, join, join.left_keys, left, left)
        _build_unique(builder, keys, Failure(join.left_repeats_error))
        join = replace(join, left_repeats_error=None)
    if join.how in ("right", "full"):
        return builder.lower(without_right_outer(join))
    tests_presence = join.how in ("semi", "anti") and join.condition == TRUE
    if not join.left_keys and join.how == "inner":
        return _keyless(builder, join)
    if tests_presence and not join.right_repeats_error:
        return _presence(builder, join)
    if problem := _if_repeated(builder, join):
        return _one_match(builder, join, problem)
    if join.how != "inner" and join.condition != TRUE:
        return builder.lower(by_row_number(join))
    return _many_matches(builder, join)


def _if_repeated(builder: ProgramBuilder, join: Join) -> Problem | None:
    """What to report at a duplicate build key, or None if the build must allow duplicates."""
    if join.right_repeats_error:
        return Failure(join.right_repeats_error)
    build = " ".join(node.digest for node in (join.right, *join.right_keys))
    # A wrong guess costs one more lowering, once; a right one keeps the probe in its pipeline.
    if (looks_unique := forced().unique_keys) is None:
        looks_unique = seems_unique(join.right, join.right_keys)
    return (
        WrongGuess(build) if looks_unique and build not in builder.program.wrong_guesses else None
    )


class _Keys:
    """The build keys and their index, and the probe keys in the same encoding."""

    def __init__(
        self,
        builder: ProgramBuilder,
        join: Join,
        exprs: Sequence[Expr],
        rows: PipelineBuilder,
        left: PipelineBuilder,
    ) -> None:
        self.rows, self._join = rows, join
        probes = [evaluate(left, key) for key in join.left_keys]
        built = [evaluate(rows, expr) for expr in exprs]
        pairs = [comparable(builder, *pair) for pair in zip(built, probes, strict=True)]
        self.built, self.probes = ([pair[side] for pair in pairs] for side in (0, 1))
        if not join.nulls_equal:
            rows.keep(values.all_of(*(key.valid for key in self.built)))
            self.built = [replace(key, valid=YES) for key in self.built]
        # A table as large as the right side's largest intermediate result adds little to its cost.
        largest = round(max(map(estimate_rows, walk_plan(join.right))))
        touched = min(rows.max_rows, largest) + round(estimate_rows(join.left))
        limit = max(builder.profile.cheap_dense_slots, _DENSE_SLOTS_PER_ROW * touched)
        self.index = KeyIndex(self.built, min(limit, _MAX_DENSE_SLOTS))

    def insert(self) -> Value:
        slot, is_full = self.index.insert(self.built)
        self.rows.check(is_full, TableFull())
        return slot

    def finish(self, builder: ProgramBuilder, sink: str, allocations: list[Allocation]) -> None:
        expected = round(estimate_rows(self._join.right)) if self.rows.is_filtered else None
        allocations = self.index.allocations() + allocations
        sink = f"{sink} in {self.index.strategy}"
        builder.add(self.rows.build(sink, allocations, self.index.sizing(expected)))


def _sides(
    builder: ProgramBuilder, join: Join, right: PipelineBuilder
) -> tuple[PipelineBuilder, _Keys]:
    left = builder.lower(join.left)
    left.description.append(f"{join.how} join")
    left.is_costly = True
    return left, _Keys(builder, join, join.right_keys, right, left)


def _presence(builder: ProgramBuilder, join: Join) -> PipelineBuilder:
    left, keys = _sides(builder, join, builder.lower(join.right))
    built, (slot, found) = keys.insert(), keys.index.find(keys.probes)
    allocations = []
    if keys.index.is_dense:
        bitmap = working_buffer(INT32)
        keys.rows.call(kernels.core.bitmap.ensure_bit, values.address(bitmap), built)
        allocations.append(Allocation(bitmap, keys.index.slots, bits_per_row=1, zeroed=True))
        found = values.load_bit(bitmap, slot, found)
    keys.finish(builder, "mark keys", allocations)
    left.keep(found if join.how == "semi" else values.negation(found))
    return left


def _build_unique(
    builder: ProgramBuilder, keys: _Keys, if_repeated: Problem
) -> tuple[Value, Value, BufferRef]:
    """Build the table. Gives a probe's slot, whether its key is there, and each slot's row."""
    rows, slots, built = keys.rows, keys.index.slots, keys.insert()
    bitmap, numbers = working_buffer(INT32), working_buffer(row_storage(rows.max_rows))
    was_set = apply(kernels.core.bitmap.set_bit, BOOLEAN, values.address(bitmap), built, when=YES)
    if isinstance(if_repeated, Failure):
        # The message names the keys as they were before the join gave them a suffix.
        evidence = tuple(Evidence(key, "") for key in keys.built)
        if_repeated = replace(if_repeated, evidence=evidence)
    rows.check(was_set, if_repeated)
    rows.store(numbers, built, ROW)
    marks = Allocation(bitmap, slots, bits_per_row=1, zeroed=True)
    keys.finish(builder, "index unique keys", [marks, Allocation(numbers, slots)])
    slot, found = keys.index.find(keys.probes)
    if keys.index.is_dense:
        found = values.load_bit(bitmap, slot, found)
    return slot, found, numbers


def _one_match(builder: ProgramBuilder, join: Join, if_repeated: Problem) -> PipelineBuilder:
    right = builder.lower(join.right)
    if len(right.in_place) < len(right.columns):
        right = builder.materialize(right).scan()
    payload = Materialized(right.rows, right.max_rows, right.in_place)
    left, keys = _sides(builder, join, right)
    slot, found, numbers = _build_unique(builder, keys, if_repeated)
    if join.how in ("inner", "semi"):
        left.keep(found)
        found = YES
    return _paired(join, left, payload, load(numbers, slot, found), found)


def _paired(
    join: Join, left: PipelineBuilder, right: Materialized, row: Value, found: Value
) -> PipelineBuilder:
    """Finish a join in which each left row has at most the one candidate `row`."""
    own = left.columns
    left.set_columns(own | right.at(row, found))
    if join.how in ("inner", "semi"):
        for term in conjuncts(join.condition):
            left.keep(evaluate(left, term).is_true)
    else:
        found = values.all_of(found, evaluate(left, join.condition, found).is_true)
    if join.how == "anti":
        left.keep(values.negation(found))
    left.set_columns(own if join.how in ("semi", "anti") else own | right.at(row, found))
    return left


def _many_matches(builder: ProgramBuilder, join: Join) -> PipelineBuilder:
    """Count each left row's matches, then start a new pipeline with a row for every pair."""
    right = builder.materialize(builder.lower(join.right))
    left, keys = _sides(builder, join, right.scan())
    if not keys.index.is_dense:
        before = keys.rows.fork()
        keys.insert()
        keys.finish(builder, "collect keys", [])
        keys.rows = before
    numbered, index = keys.rows, keys.index
    numbered.columns = {"slot": index.slot_key(keys.built, right.max_rows)}
    if numbered.is_filtered:
        numbered.columns["row"] = integer_key(ROW, right.max_rows)
    keyed = builder.materialize(numbered)
    grouped = partition(builder, keyed, "slot", index.slots)

    slot, found = keys.index.find(keys.probes)
    found = values.load_bit(grouped.occupied, slot, found)
    if join.how == "inner":
        left.keep(found)
        found = YES
    end = load(grouped.ends, slot, found)
    matches = values.select(found, binary("-", end, load(grouped.starts, slot, found)), integer(1))
    pairs, offset, found = _expand(builder, left, matches, end, found, right.max_rows)
    row = load(grouped.order, binary("+", ROW, offset), found)
    if "row" in keyed.buffers:
        row = read(keyed.buffers["row"], row, found).value
    return _paired(join, pairs, right, row, found)


def lower_expand(plan: Expand, builder: ProgramBuilder) -> PipelineBuilder:
    rows = builder.lower(plan.input)
    times = rows.columns[plan.times]
    copies, offset, _ = _expand(builder, rows, times.value, times.value, YES, times.range.high)
    copies.columns[plan.times] = integer_key(binary("+", ROW, offset), times.range.high)
    copies.description = ["repeated rows"]
    return copies


def _expand(
    builder: ProgramBuilder,
    left: PipelineBuilder,
    matches: Value,
    end: Value,
    found: Value,
    max_matches: int,
) -> tuple[PipelineBuilder, Value, Value]:
    """A pipeline that repeats each left row `matches` times.

    Adding the offset that it gives to a row's number yields its place in the range ending at `end`.
    """
    total = left.prefix_sum(values.convert(matches, INT64))
    names = [unused_name(stem, left.columns) for stem in ("total", "offset")]
    left.columns[names[0]] = Operand(Int64, total, YES, INT64.limits)
    left.columns[names[1]] = Operand(Int64, binary("-", end, total), found, INT64.limits)
    materialized = builder.materialize(left)
    totals, offsets = (materialized.buffers.pop(name) for name in names)
    builder.add(ReadLast(count := RuntimeSize(), totals))
    args = values.address(totals), integer(materialized.rows), ROW
    left_row = apply(kernels.core.search.upper_bound, INT64, *args, when=YES)
    offset = read(offsets, left_row)
    return _pairs(builder, count, materialized, left_row, max_matches), offset.value, offset.valid


def _pairs(
    builder: ProgramBuilder, count: Size, left: Materialized, left_row: Value, max_matches: int
) -> PipelineBuilder:
    max_rows = min(left.max_rows * max(max_matches, 1), MAX_ROWS)
    rows = builder.derive(_checked_pairs, count)
    return PipelineBuilder(rows, max_rows, left.at(left_row), ["the join's pairs"], is_costly=True)


def _checked_pairs(count: int) -> int:
    if count > MAX_ROWS:
        raise OutOfMemoryError(
            f"join: the result has {count:,} rows, which no query can go through. "
            "Check the keys for duplicates, or filter first."
        )
    return count


def _keyless(builder: ProgramBuilder, join: Join) -> PipelineBuilder:
    right_rows = builder.lower(join.right)
    is_single = right_rows.rows == 1 and not right_rows.is_filtered
    right = builder.materialize(right_rows)
    if is_single:
        return _paired(join, builder.lower(join.left), right, values.zero(INT32), YES)
    left, count = builder.materialize(builder.lower(join.left)), integer(right.rows)
    left_row = apply(kernels.numeric.division.unsigned_div, INT64, ROW, count)
    rows = builder.derive(operator.mul, left.rows, right.rows)
    pairs = _pairs(builder, rows, left, left_row, right.max_rows)
    return _paired(join, pairs, right, binary("-", ROW, binary("*", left_row, count)), YES)
