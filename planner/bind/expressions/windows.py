"""Window functions, which depend on the order of rows. Each accepts filtered arguments."""

from __future__ import annotations

from functools import partial

from planner.bind.checks import as_integer, non_negative, require_all_rows
from planner.bind.expressions.aggregates import bind_window, row_wise, split_filter, with_filter
from planner.bind.relations.rows import require_sort_keys
from planner.errors import InvalidOperationError, SchemaError
from planner.functions import aggregate, call, case, cast, literal, window_call
from planner.functions.aggregates.row_selection import value_at
from planner.functions.scalar.require import require
from planner.ir.display import show
from planner.ir.expr import TRUE, Direction, Expr, Ordering, Window
from planner.ir.types import (
    Boolean,
    DataType,
    Decimal,
    Float,
    Float64,
    Int16,
    Int32,
    Int64,
    Integer,
    Null,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
)

_SIGNED: dict[DataType, DataType] = {UInt8: Int16, UInt16: Int32, UInt32: Int64, UInt64: Int64}


def window_named(name: str, *args: Expr, options: tuple[object, ...] = ()) -> Expr:
    return bind_window(name, partial(window_call, name, options=options), *args)


def shift(x: Expr, *fill: Expr, n: int, operation: str = "shift") -> Expr:
    for value in fill:
        _require_scalar(operation, "fill_value", value)
    options = (as_integer(operation, "n", n),)
    return bind_window(operation, partial(window_call, "shift", options=options), x, *fill)


def diff(x: Expr, n: int) -> Expr:
    def signed(value: Expr) -> Expr:
        if value.dtype == Boolean:
            raise SchemaError(f"diff: {show(value)} is Boolean. Cast it to an integer first.")
        return cast(value, _SIGNED.get(value.dtype, value.dtype))

    x = row_wise("diff", signed, x)
    return row_wise("diff", partial(call, "sub"), x, shift(x, n=n, operation="diff"))


def pct_change(x: Expr, n: int) -> Expr:
    def change(value: Expr, earlier: Expr) -> Expr:
        if not (value.dtype.is_numeric() or value.dtype == Null):
            raise SchemaError(f"pct_change: {show(value)} is {value.dtype}. Cast it to a number.")
        if not isinstance(value.dtype, Float):
            value, earlier = cast(value, Float64), cast(earlier, Float64)
        return call("truediv", call("sub", value, earlier), earlier)

    return row_wise("pct_change", change, x, shift(x, n=n, operation="pct_change"))


def fill_nulls(x: Expr, strategy: str, limit: int | None) -> Expr:
    if strategy in ("forward", "backward"):
        name = f"{strategy}_fill"
        options = () if limit is None else (non_negative(name, "limit", limit),)
        return window_named(name, x, options=options)
    if limit is not None:
        raise InvalidOperationError("fill_null: limit needs the strategy 'forward' or 'backward'.")
    (value,), where = split_filter("fill_null", (x,))
    if strategy in ("zero", "one"):
        if not (x.dtype.is_numeric() or x.dtype == Boolean):
            raise SchemaError(f"fill_null: {show(x)} is {x.dtype}, which has no {strategy}.")
        filler: Expr = literal(int(strategy == "one"))
    else:
        filler = aggregate(strategy, value, where=where)
    return with_filter(call("coalesce", value, cast(filler, x.dtype)), where)


def interpolate(x: Expr) -> Expr:
    require_all_rows("interpolate", x)
    if not x.dtype.is_numeric():
        raise SchemaError(f"interpolate: {show(x)} is {x.dtype}. Cast it to a number.")
    value = x if isinstance(x.dtype, Float | Decimal) else cast(x, Float64)
    here = window_call("rows_before")
    known = case([(call("is_not_null", x), here)], None)
    (low, high), (start, end) = (
        [window_named(fill, each) for fill in ("forward_fill", "backward_fill")]
        for each in (value, known)
    )
    rise, run, steps = call("sub", high, low), call("sub", end, start), call("sub", here, start)
    if isinstance(x.dtype, Decimal):
        # Dividing last rounds only once. The run is 0 at a row that has a value.
        share = call("truediv", call("mul", rise, steps), call("greatest", run, literal(1)))
        between = call("add", low, share)
    else:
        # Halving is exact, and keeps the width of a range like ±1e308 finite.
        one, half = literal(1.0, value.dtype), literal(0.5, value.dtype)
        scale = case([(call("is_finite", rise), one)], half)
        low, high = call("mul", low, scale), call("mul", high, scale)
        share = call("mul", call("truediv", call("sub", high, low), run), steps)
        between = call("truediv", call("add", low, share), scale)
    return call("coalesce", value, cast(between, value.dtype))


def rank(x: Expr, method: str, descending: bool) -> Expr:
    """The rank from 1 among the group's values, and null where `x` is."""

    def ranked(value: Expr) -> Expr:
        by_value = Window(order=((value, Direction(descending, nulls_last=True)),))
        return by_value.around(window_call("rank", value, options=(method,)), refines=True)

    return bind_window("rank", ranked, x)


def sort_by(x: Expr, order: Ordering) -> Expr:
    keys = [key for key, _ in order]
    require_sort_keys("sort_by", split_filter("sort_by", keys)[0])
    return window_named("sort_by", x, *keys, options=tuple(direction for _, direction in order))


def get(x: Expr, index: Expr) -> Expr:
    _require_integer("get", "the index", index)
    (value,), where = split_filter("get", (x,))
    if where == TRUE and value.is_scalar:
        raise InvalidOperationError(f"get: {show(x)} is a single value, not a column.")
    return value_at(value, index, where)


def int_range(start: Expr, end: Expr, step: int, dtype: DataType) -> Expr:
    for bound in (start, end):
        _require_integer("int_range", "a bound", bound)
    if not as_integer("int_range", "step", step) or not isinstance(dtype, Integer):
        raise InvalidOperationError("int_range: give a step other than 0 and an integer type.")
    index, rows = window_call("rows_before"), aggregate("len")
    if (start, end, step) == (literal(0), rows, 1):
        return cast(index, dtype)
    start, end, stride = cast(start, Int64), cast(end, Int64), literal(step)
    length = call("neg", call("floordiv", call("sub", start, end), stride))
    problem = "int_range must give one value for each row. Write its bounds with len()."
    fits = require(call("eq_missing", length, rows), problem)
    return cast(case([(fits, call("add", start, call("mul", index, stride)))], None), dtype)


def _require_scalar(operation: str, argument: str, value: Expr) -> None:
    if not value.is_scalar:
        raise InvalidOperationError(
            f"{operation}: {argument} must be a single value, and {show(value)} has one for each "
            "row. Give a constant or an aggregate."
        )


def _require_integer(operation: str, argument: str, value: Expr) -> None:
    _require_scalar(operation, argument, value)
    if not (isinstance(value.dtype, Integer) or value.dtype == Null):
        raise SchemaError(f"{operation}: {argument} must be an integer, not {value.dtype}.")
