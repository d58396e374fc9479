"""Polars' rolling functions, as window functions over ROWS or RANGE frames."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

from planner.bind.checks import non_negative, require_choice
from planner.bind.expressions.aggregates import bind_window, row_wise
from planner.errors import InvalidOperationError, SchemaError
from planner.functions import call, case, literal
from planner.functions.aggregates.moments import VarianceOptions
from planner.functions.literals import check_utc
from planner.functions.windows.frames import WindowFrame
from planner.functions.windows.range_frames import Offset
from planner.functions.windows.rolling import framed
from planner.ir.display import show
from planner.ir.durations import Span, check_span, parse_span
from planner.ir.expr import Direction, Expr, Window
from planner.ir.types import Duration, Integer


def by_rows(
    name: str, size: int, min_samples: int | None, center: bool, options: tuple[Any, ...]
) -> Callable[..., Expr]:
    """Check the arguments of a ROWS frame now, and return the function that binds its inputs."""
    operation = f"rolling_{name}"
    size = non_negative(operation, "window_size", size)
    minimum = size if min_samples is None else non_negative(operation, "min_samples", min_samples)
    if minimum > size:
        raise InvalidOperationError(
            f"{operation}: min_samples={minimum} is more than window_size={size}. Lower it."
        )
    last = (size - 1) // 2 if center else 0
    frame = WindowFrame(Offset(last - size + 1), Offset(last))
    reduce = partial(framed, name, frame=frame, min_samples=minimum, options=options)
    if name != "cov" or max(minimum, 1) > VarianceOptions(*options).ddof:
        return partial(bind_window, operation, reduce)

    def count_pairs(x: Expr, y: Expr) -> Expr:
        return framed("count", case([(call("is_not_null", y), x)], None), frame=frame)

    def nan_if_too_few(covariance: Expr, pairs: Expr) -> Expr:
        """With no more than ddof pairs, Polars has NaN where the reduction has SQL's null."""
        has_enough = call("ge", pairs, literal(max(minimum, 1)))
        return call("coalesce", covariance, case([(has_enough, literal(math.nan))], None))

    def bind(x: Expr, y: Expr) -> Expr:
        covariance, pairs = (bind_window(operation, each, x, y) for each in (reduce, count_pairs))
        return row_wise(operation, nan_if_too_few, covariance, pairs)

    return bind


def by_value(
    name: str, size: object, min_samples: int, closed: str, options: tuple[Any, ...]
) -> Callable[[Expr, Expr], Expr]:
    """As `by_rows`, for a RANGE frame. The inputs are the values and their order key."""
    operation = f"rolling_{name}_by"
    require_choice(operation, "closed", closed, ("left", "right", "both", "none"))
    span = parse_span(operation, "window_size", size)
    if span.sign <= 0:
        raise InvalidOperationError(f"{operation}: window_size must be positive, not {size!r}.")
    minimum = non_negative(operation, "min_samples", min_samples)
    reduce = partial(framed, name, min_samples=minimum, options=options, needs_order_value=True)

    def bind(x: Expr, by: Expr) -> Expr:
        ticks = ticks_of(operation, "window_size", span, by)
        start = math.ceil(-ticks) if closed in ("left", "both") else math.floor(-ticks) + 1
        end = 0 if closed in ("right", "both") else -1
        frame = WindowFrame(Offset(start, -span.months), Offset(end), Direction())
        return sorted_by(operation, lambda value, key: reduce(value, frame=frame, by=key), x, by)

    return bind


def sorted_by(operation: str, function: Callable[[Expr, Expr], Expr], x: Expr, by: Expr) -> Expr:
    """A window function of `x` and `by`, with its partition ordered by `by`."""

    def build(value: Expr, key: Expr) -> Expr:
        return Window((), ((key, Direction()),)).around(function(value, key), refines=True)

    return bind_window(operation, build, x, by)


def ticks_of(operation: str, argument: str, span: Span, by: Expr) -> Fraction:
    """`span` without its months, in the units of `by`. Raises if the two are incompatible."""
    if not (isinstance(by.dtype, Integer) or by.dtype.is_temporal()):
        raise SchemaError(
            f"{operation}: {show(by)} is {by.dtype}, and by takes a date, a time or an integer. "
            "Cast it first."
        )
    check_span(operation, argument, span, by.dtype)
    if isinstance(by.dtype, Integer):
        return Fraction(span.indexes)
    if span.months and isinstance(by.dtype, Duration):
        raise InvalidOperationError(
            f"{operation}: {show(by)} is a Duration, which has no calendar. "
            f"Give {argument} in days."
        )
    if span.follows_calendar:
        check_utc(operation, by)
    return Fraction(span.fixed_nanoseconds, by.dtype.tick_nanoseconds)
