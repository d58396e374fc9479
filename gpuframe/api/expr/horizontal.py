"""The functions that reduce several columns to one, row by row."""

from __future__ import annotations

from functools import partial

from gpuframe.api.expr.arguments import IntoExprs
from gpuframe.api.expr.expression import Expr
from gpuframe.api.expr.functions import across
from planner.bind.expressions import horizontal


def sum_horizontal(*exprs: IntoExprs, ignore_nulls: bool = True) -> Expr:
    """The sum in each row. A null counts as zero, or gives null if not `ignore_nulls`.

    >>> sales.select(gf.sum_horizontal("units", "price")).to_series().to_list()
    [4.5, 7.0, 4.0, 2.5]
    """
    return across("sum_horizontal", partial(horizontal.total, ignore_nulls=ignore_nulls), exprs)


def mean_horizontal(*exprs: IntoExprs, ignore_nulls: bool = True) -> Expr:
    """The mean in each row. A null is skipped, or gives null if not `ignore_nulls`."""
    return across("mean_horizontal", partial(horizontal.mean, ignore_nulls=ignore_nulls), exprs)


def min_horizontal(*exprs: IntoExprs) -> Expr:
    """The least value in each row. Nulls and NaN are skipped."""
    return across("min_horizontal", partial(horizontal.extreme, greatest=False), exprs)


def max_horizontal(*exprs: IntoExprs) -> Expr:
    """The greatest value in each row. Nulls and NaN are skipped."""
    return across("max_horizontal", partial(horizontal.extreme, greatest=True), exprs)


def any_horizontal(*exprs: IntoExprs) -> Expr:
    """The values joined by `|`."""
    return across("any_horizontal", partial(horizontal.logical, operator="or"), exprs)


def all_horizontal(*exprs: IntoExprs) -> Expr:
    """The values joined by `&`."""
    return across("all_horizontal", partial(horizontal.logical, operator="and"), exprs)
