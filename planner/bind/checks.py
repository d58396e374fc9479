"""Checks on arguments and expressions that several operations share."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Collection, Iterable
from typing import SupportsIndex

from planner.errors import InvalidOperationError, SchemaError, unknown_column
from planner.functions import cast
from planner.ir.display import show
from planner.ir.expr import Expr, Filtered
from planner.ir.types import Boolean, Int64, Null, Schema


def as_integer(operation: str, argument: str, value: SupportsIndex) -> int:
    if not isinstance(value, SupportsIndex) or abs(operator.index(value)) > Int64.limits.high:
        raise InvalidOperationError(
            f"{operation}: {argument} must be an integer that fits Int64, not {value!r}."
        )
    return operator.index(value)


def non_negative(operation: str, argument: str, value: SupportsIndex) -> int:
    number = as_integer(operation, argument, value)
    if number < 0:
        raise InvalidOperationError(f"{operation}: {argument} must be 0 or more, not {number}.")
    return number


def position_in(operation: str, index: SupportsIndex, count: int, items: str) -> int:
    """`index`, which counts from the end if negative, as a position from the start."""
    position = as_integer(operation, "the index", index)
    if not -count <= position < count:
        raise InvalidOperationError(
            f"{operation}: index {position} is outside the {count} {items}."
        )
    return position % count


def require_choice(operation: str, argument: str, value: object, known: Collection[object]) -> None:
    if value not in tuple(known):
        choices = ", ".join(map(repr, known))
        raise InvalidOperationError(
            f"{operation}: {argument} must be one of {choices}, not {value!r}."
        )


def require_flags(operation: str, **flags: object) -> None:
    """Require real Booleans: any non-empty string is truthy, even "no" and "false"."""
    for argument, value in flags.items():
        require_choice(operation, argument, value, (True, False))


def require_name(operation: str, name: object) -> None:
    if not isinstance(name, str):
        raise InvalidOperationError(f"{operation}: a column name must be a string, not {name!r}.")


def require_columns(operation: str, names: Iterable[str], schema: Schema) -> None:
    for name in names:
        require_name(operation, name)
        if name not in schema:
            raise unknown_column(operation, name, schema)


def require_distinct(
    operation: str, names: Collection[str], remedy: str, items: str = "output columns"
) -> None:
    if len(set(names)) < len(names):
        name = Counter(names).most_common(1)[0][0]
        raise SchemaError(f"{operation}: two {items} would be named {name!r}. {remedy}")


def require_all_rows(operation: str, *exprs: Expr) -> None:
    for expr in exprs:
        if isinstance(expr, Filtered):
            raise InvalidOperationError(
                f"{operation}: {show(expr)} has fewer rows than the frame. "
                "Aggregate it, use when().then(), or filter the frame."
            )


def require_key(operation: str, *exprs: Expr) -> None:
    """Require expressions that rows can be grouped, joined or sorted by."""
    for expr in exprs:
        require_all_rows(operation, expr)
        if not expr.dtype.is_comparable():
            raise SchemaError(
                f"{operation}: {show(expr)} is {expr.dtype}, which cannot be compared. "
                "Choose other columns as keys."
            )


def as_condition(operation: str, expr: Expr) -> Expr:
    if expr.dtype == Boolean:
        return expr
    if expr.dtype == Null:
        return cast(expr, Boolean)
    raise SchemaError(
        f"{operation}: the condition {show(expr)} is {expr.dtype}, not Boolean. "
        "Compare it with a value."
    )
