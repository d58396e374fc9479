"""Converts users' arguments to expressions, literals, names and types."""

from __future__ import annotations

import datetime
import decimal
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from gpuframe.api.expr import interning
from gpuframe.api.expr.unbound import UnboundExpr, aliased, called, columns_named, constant
from planner.errors import InvalidOperationError
from planner.ir import types
from planner.ir.types import DataType
from planner.sql import Role


class ExprOrSeries:
    __slots__ = ("_unbound",)
    _unbound: UnboundExpr


PythonLiteral: TypeAlias = (
    bool | int | float | str | decimal.Decimal | datetime.date | datetime.timedelta | np.generic
)
IntoExpr: TypeAlias = ExprOrSeries | PythonLiteral | None
IntoExprs: TypeAlias = IntoExpr | Iterable[IntoExpr]
IntoDataType: TypeAlias = DataType | type

_TYPE_SHORTHANDS: dict[type, DataType] = {
    bool: types.Boolean,
    int: types.Int64,
    float: types.Float64,
    str: types.String,
    datetime.date: types.Date,
    datetime.datetime: types.Datetime(),
    datetime.timedelta: types.Duration(),
    types.Datetime: types.Datetime(),
    types.Duration: types.Duration(),
}


def as_value(value: IntoExpr, dtype: DataType | None = None) -> UnboundExpr:
    """Convert an operand, reading a string as literal text."""
    if isinstance(value, ExprOrSeries):
        return value._unbound
    return constant("lit", "literal", interning.literal(value, dtype), (value,))


def as_expression(value: IntoExpr, role: Role = "value") -> UnboundExpr:
    """Convert an operand, reading a string as a column name or else as SQL."""
    if isinstance(value, str):
        return UnboundExpr("col", lambda scope: scope.column_or_sql(value, role), (), (value,))
    return as_value(value)


def as_expressions(
    positional: Iterable[IntoExprs], named: Mapping[str, IntoExpr] | None = None
) -> list[UnboundExpr]:
    unbound_exprs = list(map(as_expression, flattened(positional)))
    if named:
        unbound_exprs += [aliased(as_expression(value), name) for name, value in named.items()]
    return unbound_exprs


def as_optional_expressions(values: IntoExprs, role: Role = "value") -> list[UnboundExpr]:
    """An argument where None means no expressions, not a null."""
    return [] if values is None else [as_expression(each, role) for each in flattened([values])]


def as_conditions(
    predicates: Iterable[IntoExprs], constraints: Mapping[str, IntoExpr], role: Role = "value"
) -> list[UnboundExpr]:
    """`predicates`, and `column == value` for each of `constraints`."""
    conditions = flattened(predicates)
    if len(conditions) > 1 and all(isinstance(each, bool | np.bool_) for each in conditions):
        raise InvalidOperationError(
            "A list or array of Booleans is not a condition. Make it a column with gf.Series()."
        )
    return [as_expression(each, role) for each in conditions] + [
        called("eq", columns_named([name]), as_value(value)) for name, value in constraints.items()
    ]


def flattened(values: Iterable[object]) -> list[Any]:
    """Flatten arguments that may be given singly or in lists."""
    items: list[Any] = []
    for value in values:
        if isinstance(value, (str, ExprOrSeries, bytes)) or not isinstance(value, Iterable):
            items.append(value)
        else:
            items.extend(value)
    return items


def as_dtype(operation: str, dtype: IntoDataType) -> DataType:
    if isinstance(dtype, DataType):
        return dtype
    if isinstance(dtype, type) and dtype in _TYPE_SHORTHANDS:
        return _TYPE_SHORTHANDS[dtype]
    raise InvalidOperationError(
        f"{operation}: {dtype!r} is not a gpuframe type. "
        "Pass one such as gf.Int64 or gf.Decimal(15, 2)."
    )
