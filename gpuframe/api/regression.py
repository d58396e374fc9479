"""Least-squares fits."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import Generic, Self, TypeVar

from gpuframe.api.arguments import IntoExpr, IntoExprs, as_expression, as_expressions
from gpuframe.api.base import Planned
from gpuframe.api.recipes import Scope, single
from planner.build.regression import regression
from planner.plan import COEFFICIENT_COLUMNS, FIT_COLUMNS, Project, Slice

_Frame = TypeVar("_Frame", bound="Regressions")


class Regressions(Planned):
    def ols(self, y: IntoExpr, xs: IntoExprs, *, intercept: bool = True) -> Fit[Self]:
        """Fit `y` to 1 to 64 regressors by least squares, in Float64.

        Rows with a null or NaN are dropped and counted. Where regressors depend on one another,
        the fit has the shortest coefficients that are as good as any.

        >>> fit = sales.ols("units", ["price"])
        >>> fit.coefficients.select("term", gf.col("estimate").round(3)).rows()
        [('intercept', 0.857), ('price', 1.857)]
        >>> fit.stats.select("n", "n_dropped", "status").rows()
        [(3, 1, 'ok')]
        """
        scope = Scope("ols", self._plan)
        (response,) = scope.nodes([single(as_expression(y))])
        regressors = scope.outputs(as_expressions([xs]))
        return Fit(self._from_plan(regression(scope.plan, response, regressors, intercept)))

    def _corner(self, names: Iterable[str], rows: int | None = None) -> Self:
        """These columns, cut to their first `rows`."""
        plan = Project(self._plan, tuple((name, self._plan.column(name)) for name in names))
        return self._from_plan(plan if rows is None else Slice(plan, 0, rows))


class Fit(Generic[_Frame]):
    """The result of `ols`. Its frames are lazy if the frame that was fitted is."""

    def __init__(self, terms_and_stats: _Frame) -> None:
        self._frame = terms_and_stats

    def __repr__(self) -> str:
        return f"coefficients: {self.coefficients!r}\nstats: {self.stats!r}"

    @cached_property
    def coefficients(self) -> _Frame:
        """A row for each term, the intercept first: term, estimate, std_error, t and p."""
        return self._frame._corner(COEFFICIENT_COLUMNS)

    @cached_property
    def stats(self) -> _Frame:
        """One row: n, n_dropped, rank, df_resid, r2, adj_r2, sigma and status."""
        return self._frame._corner(FIT_COLUMNS, 1)
