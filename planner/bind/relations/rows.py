"""Plans that select or reorder rows: filter, slice, sort, top-k, unique and gather."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal as OneOf
from typing import get_args

from planner.bind.checks import (
    as_condition,
    as_integer,
    non_negative,
    require_all_rows,
    require_choice,
    require_key,
)
from planner.bind.expressions.aggregates import is_number_or_null
from planner.bind.relations.columns import cast_columns
from planner.errors import InvalidOperationError, SchemaError
from planner.functions import aggregate, call, conjunction, literal
from planner.ir.expr import TRUE, Expr, Ordering, Over, RowIndex
from planner.ir.plan import Filter, Gather, GroupBy, Plan, Slice, Sort, SortKey
from planner.ir.types import Int64, Integer, Null

Keep = OneOf["any", "first", "last", "none"]


def predicate_of(operation: str, conditions: Sequence[Expr]) -> Expr:
    require_all_rows(operation, *conditions)
    return conjunction([as_condition(operation, condition) for condition in conditions])


def filter_rows(plan: Plan, conditions: Sequence[Expr]) -> Plan:
    predicate = predicate_of("filter", conditions)
    return plan if predicate == TRUE else Filter(plan, predicate)


def drop_nulls(plan: Plan, subset: Sequence[Expr]) -> Plan:
    require_all_rows("drop_nulls", *subset)
    return filter_rows(plan, [call("is_not_null", expr) for expr in subset])


def drop_nans(plan: Plan, subset: Sequence[Expr]) -> Plan:
    require_all_rows("drop_nans", *subset)
    return filter_rows(plan, [test for test in map(is_number_or_null, subset) if test != TRUE])


def gather_every(plan: Plan, n: int, offset: int) -> Plan:
    start = literal(non_negative("gather_every", "offset", offset))
    if not (step := non_negative("gather_every", "n", n)):
        raise InvalidOperationError("gather_every: n must be at least 1.")
    beyond = call("mod", call("sub", RowIndex(), start), literal(step))
    return filter_rows(plan, [call("ge", RowIndex(), start), call("eq", beyond, literal(0))])


def reverse(plan: Plan) -> Plan:
    return Sort(plan, (SortKey(RowIndex(), descending=True),))


def slice_rows(plan: Plan, offset: int, length: int | None) -> Plan:
    count = None if length is None else non_negative("slice", "length", length)
    return Slice(plan, as_integer("slice", "offset", offset), count)


def python_slice(plan: Plan, key: slice, height: int) -> Plan:
    """The rows that `key` would take from a list of `height` items."""
    try:
        taken = range(height)[key]
    except (TypeError, ValueError):
        raise InvalidOperationError(
            f"A slice of rows needs whole numbers and a step other than 0, not {key}."
        ) from None
    forward = taken if taken.step > 0 else taken[::-1]
    part = Slice(plan, forward[0], forward[-1] + 1 - forward[0]) if taken else Slice(plan, 0, 0)
    spaced = part if forward.step == 1 else gather_every(part, forward.step, 0)
    return spaced if taken.step > 0 else reverse(spaced)


def sort(plan: Plan, order: Ordering, operation: str = "sort") -> Sort:
    require_sort_keys(operation, [key for key, _ in order])
    return Sort(plan, tuple(SortKey(key, *direction) for key, direction in order))


def top_k(operation: str, plan: Plan, k: int, order: Ordering) -> Plan:
    return Sort(plan, sort(plan, order, operation).keys, non_negative(operation, "k", k))


def unique(plan: Plan, keys: Sequence[Expr], keep: Keep) -> Plan:
    """One row, or none, for each distinct value of `keys`, in the input's order."""
    require_choice("unique", "keep", keep, get_args(Keep))
    if not keys:
        raise InvalidOperationError("unique: there are no columns to compare. Name some in subset.")
    require_key("unique", *keys)
    if keep in ("any", "first") and set(keys) == set(plan.column_refs):
        return GroupBy(plan, plan.all_columns, (), maintain_order=True)
    if keep == "none":
        return Filter(plan, call("eq", Over(Int64, args=(aggregate("len"), *keys)), literal(1)))
    kept_row = aggregate("max" if keep == "last" else "min", RowIndex())
    return Filter(plan, call("eq", RowIndex(), Over(Int64, args=(kept_row, *keys))))


def gather(plan: Plan, positions: Plan) -> Plan:
    dtypes = list(positions.schema.values())
    if dtypes == [Null]:
        positions = cast_columns(positions, dict.fromkeys(positions.schema, Int64))
    elif len(dtypes) != 1 or not isinstance(dtypes[0], Integer):
        raise SchemaError(
            f"gather: the indices must be one column of integers, not {dict(positions.schema)}. "
            "To choose rows by a condition, use filter()."
        )
    return Gather(plan, positions)


def require_sort_keys(operation: str, keys: Sequence[Expr]) -> None:
    if not keys:
        raise InvalidOperationError(f"{operation}: give at least one key to order the rows by.")
    require_key(operation, *keys)
