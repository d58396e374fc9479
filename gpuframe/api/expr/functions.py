"""The functions that start an expression."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial

from gpuframe.api.expr.arguments import (
    IntoDataType,
    IntoExpr,
    IntoExprs,
    PythonLiteral,
    as_conditions,
    as_dtype,
    as_expression,
    as_expressions,
    as_value,
    flattened,
)
from gpuframe.api.expr.expression import Expr, When
from gpuframe.api.expr.reductions import reduced
from gpuframe.api.expr.selection import Selector, Selectors, selected
from gpuframe.api.expr.unbound import (
    EVERY_COLUMN,
    ExprScope,
    Node,
    UnboundExpr,
    called,
    combined,
    constant,
)
from planner.bind.checks import non_negative
from planner.bind.expressions import aggregates, horizontal, rolling, strings, windows
from planner.errors import InvalidOperationError
from planner.functions import aggregate, call
from planner.ir.expr import Named
from planner.ir.types import Int64


def col(name: Selectors, *more_names: Selector) -> Expr:
    """The named column, or several: later methods then apply to each. "*" is every column.

    A name such as "^sales_.*$" is a regular expression, and a type stands for its columns.

    >>> sales.select(gf.col("units", "price").max()).rows()
    [(5, 4.0)]
    """
    return Expr(selected(flattened((name, *more_names))))


def all() -> Expr:
    """Every column; in `agg`, every column but the keys."""
    return Expr(EVERY_COLUMN)


def exclude(columns: Selectors, *more_columns: Selector) -> Expr:
    """Short for `all().exclude(...)`."""
    return all().exclude(columns, *more_columns)


def lit(value: PythonLiteral | None, dtype: IntoDataType | None = None) -> Expr:
    """A constant, named "literal". With no `dtype`, a number takes the other operand's type."""
    return Expr(as_value(value, None if dtype is None else as_dtype("lit", dtype)))


def when(*predicates: IntoExprs, **constraints: IntoExpr) -> When:
    """Start a conditional. A branch runs only on the rows that take it.

    >>> size = gf.when(gf.col("units") > 2).then(gf.lit("big")).otherwise(gf.lit("small"))
    >>> sales.select(size).to_series().to_list()
    ['big', 'big', 'small', 'small']
    """
    return When((), as_conditions(predicates, constraints))


def len() -> Expr:
    """How many rows the frame or the group has, named "len"."""
    return Expr(constant("len", "len", aggregate("len")))


def sum(*names: str) -> Expr:
    """Short for `col(*names).sum()`."""
    return col(flattened(names)).sum()


def mean(*names: str) -> Expr:
    """Short for `col(*names).mean()`."""
    return col(flattened(names)).mean()


def min(*names: str) -> Expr:
    """Short for `col(*names).min()`."""
    return col(flattened(names)).min()


def max(*names: str) -> Expr:
    """Short for `col(*names).max()`."""
    return col(flattened(names)).max()


def corr(a: IntoExpr, b: IntoExpr) -> Expr:
    """Pearson's correlation, over the rows where neither is null."""
    return Expr(reduced("corr", as_expression(a), as_expression(b)))


def cov(a: IntoExpr, b: IntoExpr, *, ddof: int = 1) -> Expr:
    """The covariance, over the rows where neither is null."""
    options = (non_negative("cov", "ddof", ddof),)
    return Expr(reduced("cov", as_expression(a), as_expression(b), options=options))


def rolling_corr(
    a: IntoExpr, b: IntoExpr, *, window_size: int, min_samples: int | None = None
) -> Expr:
    """Pearson's correlation over the `window_size` rows up to each, where neither is null."""
    inputs = as_expression(a), as_expression(b)
    build = rolling.by_rows("corr", window_size, min_samples, center=False, options=())
    return Expr(combined("rolling_corr", build, inputs, window_size))


def rolling_cov(
    a: IntoExpr, b: IntoExpr, *, window_size: int, min_samples: int | None = None, ddof: int = 1
) -> Expr:
    """The covariance over the `window_size` rows up to each, where neither is null."""
    inputs = as_expression(a), as_expression(b)
    options = (non_negative("rolling_cov", "ddof", ddof),)
    build = rolling.by_rows("cov", window_size, min_samples, center=False, options=options)
    return Expr(combined("rolling_cov", build, inputs, window_size))


def arctan2(y: IntoExpr, x: IntoExpr) -> Expr:
    """The angle of the point (x, y), in radians."""
    return Expr(called("arctan2", as_expression(y), as_expression(x)))


def coalesce(exprs: IntoExprs, *more_exprs: IntoExpr) -> Expr:
    """In each row, the first of the values that is not null."""
    return _across("coalesce", partial(call, "coalesce"), (exprs, *more_exprs))


def concat_str(
    exprs: IntoExprs, *more_exprs: IntoExpr, separator: str = "", ignore_nulls: bool = False
) -> Expr:
    """Concatenate each row's values as text. A null gives null unless `ignore_nulls`."""
    join = partial(strings.concatenated, separator=separator, ignore_nulls=ignore_nulls)
    return _across("concat_str", join, (exprs, *more_exprs))


def _across(operation: str, function: Callable[..., Node], exprs: Iterable[IntoExprs]) -> Expr:
    """One row-local `function` of all the columns that `exprs` stand for."""
    inputs = as_expressions(exprs)

    def make(scope: ExprScope) -> Named:
        if not (operands := scope.outputs(inputs)):
            raise InvalidOperationError(f"{operation}: give at least one column.")
        names, nodes = zip(*operands, strict=True)
        return ((names[0], aggregates.row_wise(operation, function, *nodes)),)

    return Expr(UnboundExpr(operation, make, inputs))


def int_range(
    start: int | IntoExpr = 0,
    end: int | IntoExpr = None,
    step: int = 1,
    *,
    dtype: IntoDataType = Int64,
) -> Expr:
    """Integers from `start` up to `end`, or from 0 up to `start`: one for each row of the group.

    >>> sales.select(gf.int_range(gf.len()).over("shop")).to_series().to_list()
    [0, 0, 1, 0]
    """
    bounds = [as_expression(each) for each in ((0, start) if end is None else (start, end))]
    numbers = partial(windows.int_range, step=step, dtype=as_dtype("int_range", dtype))
    return Expr(combined("int_range", numbers, bounds))


def arg_where(condition: IntoExpr) -> Expr:
    """The positions of the rows where `condition` is true.

    >>> sales.select(gf.arg_where(gf.col("units") > 2)).to_series().to_list()
    [0, 1]
    """
    return Expr(combined("arg_where", aggregates.arg_where, (as_expression(condition),)))


def sum_horizontal(*exprs: IntoExprs, ignore_nulls: bool = True) -> Expr:
    """The sum in each row. A null counts as zero, or gives null if not `ignore_nulls`.

    >>> sales.select(gf.sum_horizontal("units", "price")).to_series().to_list()
    [4.5, 7.0, 4.0, 2.5]
    """
    return _across("sum_horizontal", partial(horizontal.total, ignore_nulls=ignore_nulls), exprs)


def mean_horizontal(*exprs: IntoExprs, ignore_nulls: bool = True) -> Expr:
    """The mean in each row. A null is skipped, or gives null if not `ignore_nulls`."""
    return _across("mean_horizontal", partial(horizontal.mean, ignore_nulls=ignore_nulls), exprs)


def min_horizontal(*exprs: IntoExprs) -> Expr:
    """The least value in each row. Nulls and NaN are skipped."""
    return _across("min_horizontal", partial(horizontal.extreme, greatest=False), exprs)


def max_horizontal(*exprs: IntoExprs) -> Expr:
    """The greatest value in each row. Nulls and NaN are skipped."""
    return _across("max_horizontal", partial(horizontal.extreme, greatest=True), exprs)


def any_horizontal(*exprs: IntoExprs) -> Expr:
    """The values joined by `|`."""
    return _across("any_horizontal", partial(horizontal.logical, operator="or"), exprs)


def all_horizontal(*exprs: IntoExprs) -> Expr:
    """The values joined by `&`."""
    return _across("all_horizontal", partial(horizontal.logical, operator="and"), exprs)
