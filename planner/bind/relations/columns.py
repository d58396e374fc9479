"""Projections: plans that select, compute or rename columns."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import cache

from planner.bind.checks import (
    non_negative,
    require_all_rows,
    require_columns,
    require_distinct,
    require_name,
)
from planner.bind.expressions import scalars
from planner.bind.expressions.aggregates import split_filter
from planner.errors import SchemaError
from planner.functions import aggregate, call, cast, literal
from planner.ir.expr import TRUE, Call, Case, Column, Expr, Literal, Named, RowIndex
from planner.ir.helper_names import helper_name
from planner.ir.plan import Filter, GroupBy, Plan, Project, Rows, projected, unused_name
from planner.ir.types import DataType, HasTimeUnit, String

USE_ALIAS = "Rename one with alias()."


def select(plan: Plan, outputs: Named) -> Plan:
    if not outputs:
        return Rows(0)
    names, exprs = zip(*outputs, strict=True)
    require_distinct("select", names, USE_ALIAS)
    values, predicate = split_filter("select", exprs)
    if predicate is not TRUE:
        return _select_where(plan, names, values, predicate)
    if not all(expr.is_scalar for expr in exprs):
        return projected(plan, outputs)
    if all(expr.is_row_local for expr in exprs):
        return Project(Rows(1), outputs)
    return GroupBy(plan, (), outputs)


def with_columns(plan: Plan, outputs: Named) -> Plan:
    require_distinct("with_columns", [name for name, _ in outputs], USE_ALIAS)
    for _, expr in outputs:
        require_all_rows("with_columns", expr)
    return projected(plan, dict(plan.all_columns + outputs).items())


def drop(plan: Plan, names: Collection[str], strict: bool = True) -> Plan:
    if strict:
        require_columns("drop", names, plan.schema)
    return projected(plan, tuple(pair for pair in plan.all_columns if pair[0] not in names))


def rename(plan: Plan, new_names: Mapping[str, str], strict: bool = True) -> Plan:
    if strict:
        require_columns("rename", new_names, plan.schema)
    for name in new_names.values():
        require_name("rename", name)
    outputs = tuple((new_names.get(name, name), column) for name, column in plan.all_columns)
    require_distinct("rename", [name for name, _ in outputs], "Choose another name.")
    return projected(plan, outputs)


def cast_columns(plan: Plan, dtypes: Mapping[str, DataType], strict: bool = True) -> Plan:
    require_columns("cast", dtypes, plan.schema)
    casts = ((name, cast(plan.column(name), dtypes[name], strict=strict)) for name in dtypes)
    return with_columns(plan, tuple(casts))


def with_row_index(plan: Plan, name: str, offset: int) -> Plan:
    require_name("with_row_index", name)
    require_distinct("with_row_index", [name, *plan.schema], "Pass another name.")
    start = non_negative("with_row_index", "offset", offset)
    index = call("add", RowIndex(), literal(start)) if start else RowIndex()
    return Project(plan, ((name, index), *plan.all_columns))


def fill_null(plan: Plan, value: Expr) -> Plan:
    """Fill the columns that hold the same kind of thing as `value`: numbers, text, dates..."""
    require_all_rows("fill_null", value)
    filled = (
        (name, call("coalesce", column, value))
        for name, column in plan.all_columns
        if _is_same_kind(column.dtype, value.dtype)
    )
    return with_columns(plan, tuple(filled))


def fill_nan(plan: Plan, value: Expr) -> Plan:
    require_all_rows("fill_nan", value)
    filled = ((name, scalars.fill_nan(column, value)) for name, column in plan.all_columns)
    return projected(plan, filled)


def summary(plan: Plan, function: str, options: tuple[object, ...]) -> Plan:
    """One aggregate of every column. A column of a type that it does not accept gives null."""

    def of(column: Expr) -> Expr:
        try:
            return aggregate(function, column, options=options)
        except SchemaError:
            if not column.dtype.is_comparable():
                raise
            return Literal(column.dtype, None)

    return select(plan, tuple((name, of(column)) for name, column in plan.all_columns))


def _is_same_kind(one: DataType, other: DataType) -> bool:
    if other == String:
        return one.is_text()
    if isinstance(one, HasTimeUnit):
        return type(one) is type(other)
    return other.is_numeric() if one.is_numeric() else one == other


def _select_where(
    plan: Plan, names: Sequence[str], values: Sequence[Expr], predicate: Expr
) -> Plan:
    """`values` at the rows that `predicate` keeps.

    Aggregates and windows must see every row, so they are computed before the filter. The rest is
    computed after it, where a dropped row cannot make it raise.
    """
    early: dict[str, Expr] = {}
    # The function below is in a reference cycle, so it must not hold the plan and its tables.
    taken = list(plan.schema)

    @cache
    def after_filter(expr: Expr) -> Expr:
        if expr.is_row_local:
            return expr
        if isinstance(expr, Call | Case):
            return expr.map_args(after_filter)
        name = unused_name(helper_name(f"unfiltered_{len(early)}", expr), taken)
        early[name] = expr
        return Column(expr.dtype, name)

    outputs = tuple(zip(names, map(after_filter, values), strict=True))
    return Project(Filter(with_columns(plan, tuple(early.items())), predicate), outputs)
