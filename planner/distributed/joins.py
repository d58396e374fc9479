"""Rewrites into joins whose probe side can be streamed, one partition at a time."""

from __future__ import annotations

from dataclasses import replace

from planner.distributed.rows import by_bucket
from planner.functions import aggregate, call, case, cast, conjunction, literal, window_call
from planner.functions.scalar.require import require
from planner.ir.expr import TRUE, Column, Expr, RowIndex
from planner.ir.helper_names import helper_columns, helper_name
from planner.ir.plan import (
    AsofJoin,
    Filter,
    Gather,
    GroupBy,
    Join,
    Plan,
    Project,
    Spool,
    unused_name,
)
from planner.ir.types import Int64


def with_lighter_right(join: Join, right: Plan) -> Join:
    """Pre-filter a partition of the build side: drop null keys, and a semi join's duplicates."""
    if join.right_keys and not join.nulls_equal:
        right = Filter(right, conjunction([call("is_not_null", key) for key in join.right_keys]))
    only_tests_keys = join.how in ("semi", "anti") and join.condition == TRUE
    if only_tests_keys and join.right_keys and not join.right_repeats_error:
        right = GroupBy(right, helper_columns("key", join.right_keys, join.left.schema), ())
        return replace(join, right=right, right_keys=right.column_refs)
    return replace(join, right=right)


def gather_as_join(rows: Plan, positions: Plan) -> Plan:
    number, count, index = (unused_name(stem, rows.schema) for stem in ("row", "count", "index"))
    index = helper_name(index, literal(0))
    shared = Spool(rows.append_columns(((number, RowIndex()),)))
    (given,) = positions.column_refs
    sizes = GroupBy(shared, (), ((count, aggregate("len")),))
    both = Join(Project(positions, ((index, cast(given, Int64)),)), sizes, "inner")
    at, height = both.column(index), both.column(count)
    row = case([(call("lt", at, literal(0)), call("add", at, height))], at)
    inside = call("and", call("ge", row, literal(0)), call("lt", row, height))
    checked = require(inside, Gather.OUT_OF_RANGE, shown=[at], noun="index")
    wanted = Project(both, ((index, case([(checked, row)], None)),))
    return Join(wanted, shared, "left", (at,), (shared.column(number),)).select(rows.schema)


ASOF_OVERLAP = 4
"""Two times' worth of `asof_candidates`."""


def asof_candidates(join: AsofJoin, right: Plan) -> Plan:
    """In order of time, the first and the last row of each time: no other can be matched."""
    time = join.right_time
    rows = Filter(right, call("is_not_null", time)).sort_by(time)
    edges = [call("ne_missing", time, window_call("shift", time, options=(n,))) for n in (1, -1)]
    return Filter(rows, call("or", *edges))


def by_time(join: AsofJoin, left: Plan, marks: Plan, number: str, stride: int) -> Plan:
    """Range-partition by time. The splitters, `marks`, are the last of each `stride` candidates."""
    time, row = (unused_name(stem, left.schema) for stem in ("time", "mark"))
    marks = Project(marks, ((time, join.right_time), (row, marks.column(number))))
    found = AsofJoin(left, marks, join.left_time, marks.column(time))
    passed: Expr = call("add", Column(Int64, row), literal(1, Int64))
    bucket = call("coalesce", call("floordiv", passed, literal(stride, Int64)), literal(0, Int64))
    bucketed = by_bucket(found, bucket)
    return bucketed.select([*left.schema, list(bucketed.schema)[-1]])
