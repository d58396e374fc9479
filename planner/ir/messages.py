"""How a message about data refers to a call and its values: in the user's terms, not the plan's."""

from __future__ import annotations

import datetime as dt
from collections.abc import Sequence

from planner.ir.constants import python_value
from planner.ir.display import show
from planner.ir.expr import Column, Expr, FunctionCall, Literal
from planner.ir.function import Function
from planner.ir.helper_names import is_helper, user_columns
from planner.ir.types import Datetime
from planner.ir.zones import find_zone


def operation_of(expr: FunctionCall) -> str:
    """The name that the user knows the call by, if it has one."""
    label = Function.of(expr).label
    return label if isinstance(label, str) else label(expr)


def subject_of(expr: FunctionCall) -> str:
    """The operation with its columns, as in "sum of column 'price'"."""
    operation, columns = operation_of(expr), show_columns(expr)
    # A UDF's label, such as "f(price)", lists its columns already.
    if operation.endswith(")") or not (operation and columns):
        return operation or columns
    return f"{operation} of {columns}"


def source_of(expr: Expr) -> str:
    """Where a value of `expr` comes from. Empty for a constant."""
    columns = show_columns(expr)
    is_stored = isinstance(expr, Column) and not is_helper(expr.name)
    return columns if is_stored or not columns else f"from {columns}"


def show_value(value: Literal) -> str:
    """A time is in its own zone. Text is quoted, escaped and cut."""
    if value.value is None or not value.dtype.is_temporal():
        return show(value)
    try:
        time = python_value(value)
        if isinstance(time, dt.datetime) and isinstance(value.dtype, Datetime):
            return _show_datetime(time, value.dtype, int(value.value))
    except OverflowError:
        return show(value)
    return str(time)


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))


def _show_datetime(time: dt.datetime, dtype: Datetime, ticks: int) -> str:
    if dtype.time_zone:
        time = time.astimezone(find_zone("time zone", dtype.time_zone))
    if dtype.time_unit != "ns" or not ticks % 1000:
        return str(time)
    return f"{time.replace(tzinfo=None).isoformat(' ', 'microseconds')}{ticks % 1000:03}{time:%z}"


def show_columns(expr: Expr) -> str:
    names = list(map(repr, user_columns(expr)))
    return f"column{'s' * (len(names) > 1)} {listed(names)}" if names else ""
