"""Aggregates, windows (`over`) and expression-level filters: what is not row-local.

Every constructor here keeps a `Filtered` node at the root of its result, so a caller only has to
inspect the root.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from planner.bind.checks import as_condition, non_negative, require_all_rows, require_key
from planner.errors import InvalidOperationError
from planner.functions import aggregate, call, case, conjunction, cumulative, literal, window_call
from planner.functions.aggregates.registry import AggregateFunction
from planner.functions.aggregates.row_selection import at_end_of, position_among
from planner.functions.windows.registry import WindowFunction
from planner.ir.display import show
from planner.ir.expr import (
    TRUE,
    Direction,
    Expr,
    Filtered,
    Over,
    RowIndex,
    Window,
    WindowCall,
    transform,
)
from planner.ir.types import Float


def split_filter(operation: str, exprs: Sequence[Expr]) -> tuple[Sequence[Expr], Expr]:
    """`exprs` without their filters, and the one predicate that they share (TRUE for none)."""
    if Filtered not in map(type, exprs):
        return exprs, TRUE
    first = next(expr for expr in exprs if isinstance(expr, Filtered))
    predicate = first.args[1]
    for expr in exprs:
        same_rows = expr.args[1] == predicate if isinstance(expr, Filtered) else expr.is_scalar
        if not same_rows:
            raise InvalidOperationError(
                f"{operation}: {show(first)} and {show(expr)} may differ in length. "
                "Give both the same filter, or filter the frame."
            )
    return [expr.args[0] if isinstance(expr, Filtered) else expr for expr in exprs], predicate


def row_wise(operation: str, function: Callable[..., Expr], *args: Expr) -> Expr:
    """A row-local `function` of arguments that may be filtered."""
    values, predicate = split_filter(operation, args)
    return with_filter(function(*values), predicate)


def filtered(value: Expr, *conditions: Expr) -> Expr:
    (value, *terms), earlier = split_filter("filter", (value, *conditions))
    _require_column("filter", value)
    terms = [as_condition("filter", term) for term in terms]
    return with_filter(value, conjunction(terms if earlier is TRUE else [earlier, *terms]))


def without_nulls(value: Expr) -> Expr:
    return filtered(value, row_wise("drop_nulls", partial(call, "is_not_null"), value))


def without_nans(value: Expr) -> Expr:
    return filtered(value, row_wise("drop_nans", is_number_or_null, value))


def is_number_or_null(value: Expr) -> Expr:
    """False at NaN, and true at any other value of any type."""
    if not isinstance(value.dtype, Float):
        return TRUE
    return call("ne_missing", call("is_nan", value), TRUE)


def arg_where(condition: Expr) -> Expr:
    require_all_rows("arg_where", condition)
    return with_filter(RowIndex(), as_condition("arg_where", condition))


def reduction(name: str, *inputs: Expr, options: tuple[Any, ...] = ()) -> Expr:
    values, predicate = split_filter(name, inputs)
    if predicate is TRUE:
        _require_column(name, x := values[0])
        if (
            isinstance(x, WindowCall)
            and WindowFunction.of(x).sorts
            and AggregateFunction.named(name).end
        ):
            end = aggregate(name, x.args[0])
            return at_end_of(end, list(zip(x.args[1:], x.options, strict=True)))
    return aggregate(name, *(() if name == "len" else values), where=predicate, options=options)


def running(name: str, operand: Expr, reverse: bool = False) -> Expr:
    (value,), predicate = split_filter(name, (operand,))
    if predicate is TRUE:
        _require_column(name, value)
        return cumulative(name, value, reverse=reverse)
    # A cumulative function skips nulls, so masking the dropped rows leaves the totals right.
    total = cumulative(name, case([(predicate, value)], None), reverse=reverse)
    return with_filter(total, predicate)


def bind_window(operation: str, function: Callable[..., Expr], *args: Expr) -> Expr:
    """A window `function` of arguments that may be filtered. The first must be a column.

    `function` returns a `WindowCall` node, alone or in an `Over` that refines its window.
    """
    values, predicate = split_filter(operation, args)
    if predicate is TRUE:
        _require_column(operation, values[0])
        return function(*values)
    # Partition by the predicate, so that the function never sees kept and dropped rows together.
    built = function(*(x if x.is_scalar else case([(predicate, x)], None) for x in values))
    split = built if isinstance(built, Over) else Window().around(built, refines=True)
    return with_filter(split.with_args((*split.args, predicate)), predicate)


def over(operand: Expr, keys: Sequence[Expr], order: Sequence[tuple[Expr, Direction]] = ()) -> Expr:
    window = Window(tuple(keys), tuple(order))
    if not window.expressions:
        raise InvalidOperationError("over: give at least one key to group or order the rows by.")
    require_all_rows("over", operand)
    require_key("over", *window.expressions)
    return operand if operand.is_row_local else window.around(nested_in(operand, window))


def nested_in(root: Expr, outer: Window) -> Expr:
    """Nest the windows in `root` inside `outer`: add its partition keys, and its order for ties."""

    def within_outer(key: Expr) -> Expr:
        return key if key.is_row_local else outer.around(key)

    def rewrite(expr: Expr) -> Expr | None:
        if not isinstance(expr, Over) or expr.refines:
            return None
        order = tuple((within_outer(key), way) for key, way in expr.window.order)
        keys = tuple(map(within_outer, expr.keys))
        return Window(keys + outer.keys, order + outer.order).around(expr.operand)

    return transform(root, rewrite)


def is_repeated(*keys: Expr) -> Expr:
    """Whether another row of the group has the same `keys`."""
    return call("gt", _partitioned_by("is_duplicated", aggregate("len"), keys), literal(1))


def is_first_or_last(key: Expr, *, last: bool) -> Expr:
    """Whether this row is the first, or the last, occurrence of its `key` in the group."""
    others = window_call("rows_after" if last else "rows_before")
    operation = "is_last_distinct" if last else "is_first_distinct"
    return call("eq", _partitioned_by(operation, others, [key]), literal(0))


def distinct(x: Expr) -> Expr:
    """The first occurrence of each distinct value."""
    (value,), where = split_filter("unique", (x,))
    _require_column("unique", value)
    keys = [value] if where == TRUE else [case([(where, value)], None), where]
    is_first = call("eq", _partitioned_by("unique", window_call("rows_before"), keys), literal(0))
    return with_filter(value, conjunction([where, is_first]))


def head_or_tail(x: Expr, n: int, *, last: bool) -> Expr:
    """The first or the last `n` values."""
    (value,), where = split_filter(operation := "tail" if last else "head", (x,))
    _require_column(operation, value)
    position, count = position_among(where), literal(non_negative(operation, "n", n))
    if last:
        is_kept = call("ge", position, call("sub", aggregate("len", where=where), count))
    else:
        is_kept = call("lt", position, count)
    return with_filter(value, conjunction([where, is_kept]))


def _partitioned_by(operation: str, operand: Expr, keys: Sequence[Expr]) -> Expr:
    require_key(operation, *keys)
    return Window(tuple(keys)).around(operand, refines=True)


def with_filter(value: Expr, predicate: Expr) -> Expr:
    return value if predicate == TRUE else Filtered(value.dtype, args=(value, predicate))


def _require_column(operation: str, value: Expr) -> None:
    # Polars would take the value as one row and SQL as every row, so either answer surprises.
    if value.is_scalar:
        raise InvalidOperationError(
            f"{operation}: {show(value)} is a single value, not a column. "
            "To repeat it for every row, add it with with_columns() first."
        )
