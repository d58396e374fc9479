"""As-of joins, with Polars' rules for names and tolerances."""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Sequence
from fractions import Fraction
from numbers import Integral, Real
from typing import get_args

from planner.bind.checks import require_choice
from planner.bind.relations.columns import rename
from planner.bind.relations.joins import JoinSides, comparable_keys, joined_columns, key_names
from planner.errors import InvalidOperationError, SchemaError
from planner.ir.display import show
from planner.ir.durations import check_span, fixed_ticks, parse_span
from planner.ir.expr import Expr
from planner.ir.plan import AsofJoin, AsofStrategy, Plan, projected
from planner.ir.types import DataType, Float, Integer

Tolerance = str | int | float | dt.timedelta | None

_MAX_TOLERANCE = (1 << 127) - 1


def join_asof(
    sides: JoinSides,
    times: tuple[Expr, Expr],
    left_keys: Sequence[Expr],
    right_keys: Sequence[Expr],
    *,
    strategy: AsofStrategy,
    tolerance: Tolerance,
    allow_exact_matches: bool,
    coalesce: bool,
) -> Plan:
    """`times` are the left's and the right's. Each expression is over its own side's names."""
    require_choice("join_asof", "strategy", strategy, get_args(AsofStrategy))
    if len(left_keys) != len(right_keys):
        raise InvalidOperationError(
            f"join_asof: by_left has {len(left_keys)} keys and by_right has {len(right_keys)}. "
            "Give one for each."
        )
    for time in times:
        if not (time.dtype.is_numeric() or time.dtype.is_temporal()):
            raise SchemaError(
                f"join_asof: {show(time)} is {time.dtype}, not a number or a time. "
                "To match it exactly, put it in by."
            )
    pairs = list(zip(left_keys, right_keys, strict=True))
    lefts, rights = comparable_keys("join_asof", [times, *pairs], sides)
    joined = AsofJoin(
        sides.left,
        rename(sides.right, sides.new_names),
        lefts[0],
        rights[0],
        lefts[1:],
        rights[1:],
        strategy,
        None if tolerance is None else _physical_tolerance(tolerance, lefts[0].dtype),
        bool(allow_exact_matches),
    )
    # As in Polars, time columns with different names are both kept: the right's dates the match.
    merged = [(a, b) for a, b in key_names([times]) if coalesce and a == b] + key_names(pairs)
    return projected(joined, joined_columns("join_asof", sides, "left", merged))


def _physical_tolerance(tolerance: Tolerance, dtype: DataType) -> int | float:
    """The tolerance as a float for a float column, and otherwise in the column's physical units."""
    if isinstance(tolerance, Real):
        if not float(tolerance) >= 0:
            raise _bad_tolerance(tolerance, "Give 0 or more.")
        if isinstance(dtype, Float):
            return float(tolerance)
        if math.isinf(tolerance):
            return _MAX_TOLERANCE
        amount = int(tolerance) if isinstance(tolerance, Integral) else Fraction(str(tolerance))
        return min(math.floor(amount * 10**dtype.scale), _MAX_TOLERANCE)
    span = parse_span("join_asof", "tolerance", tolerance)
    if not (dtype.is_temporal() or isinstance(dtype, Integer)):
        raise _bad_tolerance(tolerance, f"Give a number for a {dtype} column.")
    check_span("join_asof", "tolerance", span, dtype)
    if span.sign < 0:
        raise _bad_tolerance(tolerance, "Give 0 or more.")
    if span.months:
        raise _bad_tolerance(tolerance, "Months differ in length: give it in days.")
    return min(fixed_ticks(span, dtype), _MAX_TOLERANCE)


def _bad_tolerance(tolerance: object, advice: str) -> InvalidOperationError:
    return InvalidOperationError(f"join_asof: tolerance cannot be {tolerance!r}. {advice}")
