"""How a message about data refers to a call and its values: in the user's terms, not the plan's."""

from __future__ import annotations

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from planner.ir.constants import python_value
from planner.ir.display import show, show_name
from planner.ir.expr import Aggregate, Call, Column, Expr, Literal, Over, WindowCall
from planner.ir.helper_names import is_helper, user_columns
from planner.ir.types import Datetime
from planner.ir.zones import find_zone

_AS_NAMED = (
    *("cast", "abs", "pow", "round", "floor", "ceil", "sum", "product", "cum_sum", "cum_prod"),
    *("rolling_sum", "rolling_mean", "rolling_min", "rolling_max", "rolling_var", "rolling_std"),
)
# A function that is missing here goes unnamed, which is better than by an internal name.
_OPERATIONS = {
    **{name: name for name in _AS_NAMED},
    **dict.fromkeys(("add", "add_days", "add_months"), "addition"),
    **dict.fromkeys(("truediv", "floordiv", "trunc_div"), "division"),
    **dict.fromkeys(("mod", "trunc_mod"), "remainder"),
    **dict.fromkeys(("from_text", "rounded_from_text", "to_text", "to_enum"), "cast"),
    "sub": "subtraction",
    "mul": "multiplication",
    "neg": "negation",
    "checked_product": "product",
    "make_date": "date",
    "time_from_text": "parsing",
    "list_get": "list.get",
    "str_slice": "str.slice",
    "regex_contains": "str.contains",
    "regex_count": "str.count_matches",
    "regex_find": "str.find",
    "regex_extract": "str.extract",
    "regex_replace": "str.replace",
}
_SQL_REGEX_OPERATIONS = {
    "regex_contains": "regexp_matches",
    "regex_extract": "regexp_extract",
    "regex_replace": "regexp_replace",
}
_USER_CODE = ("udf", "accumulate", "recurrence")


@dataclass(frozen=True)
class Spelled:
    """As a call's last option, the name that the user wrote for it."""

    name: str

    def __repr__(self) -> str:
        return self.name


def operation_of(expr: Call | Aggregate | WindowCall) -> str:
    """The name that the user knows the call by, if it has one."""
    if expr.function in _USER_CODE:
        names = ", ".join(map(show_name, user_columns(expr)))
        return f"{expr.options[0].name}({names})"
    if expr.function == "cast":
        # A sum in parts is computed in a wider type, and overflows only in the cast back.
        inner = expr.args[0].operand if isinstance(expr.args[0], Over) else expr.args[0]
        if isinstance(inner, Aggregate | WindowCall) and _reads_helpers(inner):
            return operation_of(inner)
    return operation_name(expr.function, expr.options)


def operation_name(function: str, options: tuple[Any, ...]) -> str:
    if options and isinstance(options[-1], Spelled):
        return options[-1].name
    # Only SQL gives a pattern as a plain string.
    if function in _SQL_REGEX_OPERATIONS and isinstance(options[0], str):
        return _SQL_REGEX_OPERATIONS[function]
    return _OPERATIONS.get(function, "")


def subject_of(expr: Call | Aggregate | WindowCall) -> str:
    """The operation with its columns, as in "sum of column 'price'"."""
    operation, columns = operation_of(expr), show_columns(expr)
    if expr.function in _USER_CODE or not (operation and columns):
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


def _reads_helpers(expr: Expr) -> bool:
    return any(map(is_helper, expr.columns))
