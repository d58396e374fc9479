"""Row-local expressions that are made of several scalar functions."""

from __future__ import annotations

import math
from collections.abc import Sequence

from planner.bind.checks import require_choice
from planner.errors import InvalidOperationError
from planner.functions import call, case, cast, common_type, literal
from planner.functions.scalar.require import require
from planner.ir.expr import Expr, Literal
from planner.ir.types import DataType, Datetime, Float, Int64

_BOUND_TESTS = {
    "both": ("ge", "le"),
    "left": ("ge", "lt"),
    "right": ("gt", "le"),
    "none": ("gt", "lt"),
}
_LOGARITHMS: dict[float, str] = {math.e: "log", 2: "log2", 10: "log10"}
# Each replacement is a branch in the generated kernel.
_MAX_REPLACEMENTS = 64


def between(value: Expr, low: Expr, high: Expr, closed: str) -> Expr:
    require_choice("is_between", "closed", closed, _BOUND_TESTS)
    above, below = _BOUND_TESTS[closed]
    return call("and", call(above, value, low), call(below, value, high))


def is_in(value: Expr, items: tuple[Literal, ...], nulls_equal: bool) -> Expr:
    found = call("is_in", value, options=items)
    if not nulls_equal:
        return found
    return call("coalesce", found, literal(any(item.value is None for item in items)))


def fill_nan(value: Expr, replacement: Expr) -> Expr:
    if not isinstance(value.dtype, Float):
        return value
    return case([(call("is_nan", value), replacement)], value)


def replace_strict(
    value: Expr,
    default: Expr | None = None,
    *,
    pairs: Sequence[tuple[object, object]],
    dtype: DataType | None,
    operation: str = "replace_strict",
) -> Expr:
    """Each of `pairs` is an old value and its new one. Other values raise, without a `default`."""
    olds = [old for old, _ in pairs]
    if len(set(olds)) < len(olds) or len(olds) > _MAX_REPLACEMENTS:
        raise InvalidOperationError(
            f"{operation}: the old values must differ, and be at most {_MAX_REPLACEMENTS}. "
            "For a longer table, use join()."
        )
    news: list[Expr] = [literal(new, Int64 if type(new) is int else None) for _, new in pairs]
    if isinstance(dtype, Datetime):
        for new in filter(lambda new: isinstance(new.dtype, Datetime), news):
            common_type(operation, [Literal(dtype, None), new])  # refuses to add or drop a zone
    if dtype is not None:
        news, default = [cast(new, dtype) for new in news], default and cast(default, dtype)
    tests = [call("eq_missing", value, literal(old)) for old in olds]
    branches = list(zip(tests, news, strict=True))
    if default is None:
        problem = "replace_strict found a value with no replacement. Add it, or pass a default."
        branches.append((require(call("is_null", value), problem), literal(None)))
    return case(branches, default)


def replace(value: Expr, pairs: Sequence[tuple[object, object]]) -> Expr:
    if not pairs:
        return value
    return replace_strict(value, value, pairs=pairs, dtype=value.dtype, operation="replace")


def when_then(*operands: Expr) -> Expr:
    """CASE, from the operands value, condition, value, condition, ..., and last the default."""
    return case(list(zip(operands[1::2], operands[:-1:2], strict=True)), operands[-1])


def logarithm(value: Expr, base: float) -> Expr:
    if not (isinstance(base, int | float) and base > 0):
        raise InvalidOperationError(f"log: the base must be a number above 0, not {base!r}.")
    if base in _LOGARITHMS:
        return call(_LOGARITHMS[base], value)
    return call("truediv", call("log", value), literal(math.log(base)))
