"""Least-squares fits as expressions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from gpuframe.api.expr.arguments import IntoExpr, IntoExprs
from gpuframe.api.expr.expression import Expr
from gpuframe.api.expr.unbound import ExprScope, Node, UnboundExpr
from gpuframe.api.missing import ExplainsMissing
from gpuframe.api.regression.fit import Formula
from planner.functions import call
from planner.ir.expr import Named
from planner.regression import bind
from planner.regression.model import Model


class FitExpressions(ExplainsMissing):
    """What `ols` and `rolling_ols` give. Follow a method with `over` for a fit in each group."""

    def __init__(
        self, formula: Formula, coefficients: Callable[[Model, Sequence[Node]], list[Node]]
    ) -> None:
        self._formula, self._coefficients = formula, coefficients

    def fitted(self) -> Expr:
        """The fit's value at each row, named after the response. It needs only the regressors."""
        return self._expression("fitted", self._fitted)

    def residuals(self) -> Expr:
        """The response less `fitted()`, unweighted, and named after the response."""

        def make(scope: ExprScope) -> Named:
            ((name, value),) = self._fitted(scope)
            model, variables = self._formula.resolve(scope)
            return ((name, call("sub", variables[len(model.regressors)], value)),)

        return self._expression("residuals", make)

    def _way_to(self, name: str) -> str:
        return (
            "Call fitted() or residuals() first, which give an expression. For coefficients and "
            "their errors, use frame.ols(y, xs, by=...)."
        )

    def _fitted(self, scope: ExprScope) -> Named:
        model, variables = self._formula.resolve(scope)
        ((name, _),) = scope.resolve(self._formula.response)
        return ((name, bind.fitted(model, self._coefficients(model, variables), variables)),)

    def _expression(self, method: str, make: Callable[[ExprScope], Named]) -> Expr:
        formula = self._formula
        inputs = (formula.response, *formula.regressors)
        return Expr(UnboundExpr(f"{formula.operation}.{method}", make, inputs))


class RollingFitExpressions(FitExpressions):
    """What `rolling_ols` gives."""

    def coefficients(self) -> Expr:
        """A column for each term, named after it. Tell them apart with `name.prefix`."""

        def make(scope: ExprScope) -> Named:
            model, variables = self._formula.resolve(scope)
            return tuple(zip(model.terms, self._coefficients(model, variables), strict=True))

        return self._expression("coefficients", make)


def ols(
    y: IntoExpr,
    xs: IntoExprs,
    *,
    weights: IntoExpr = None,
    intercept: bool = True,
    ridge: float = 0.0,
) -> FitExpressions:
    """A fit as `DataFrame.ols` makes it, for its `residuals()` or `fitted()` values.

    >>> sales.select(gf.ols("units", "price").residuals().round(2)).to_series().to_list()
    [-0.64, 0.43, None, 0.21]
    """
    formula = Formula.of("ols", y, xs, weights, intercept, ridge)
    return FitExpressions(formula, bind.group_coefficients)


def rolling_ols(
    y: IntoExpr,
    xs: IntoExprs,
    window_size: int | None,
    *,
    min_samples: int | None = None,
    intercept: bool = True,
    ridge: float = 0.0,
) -> RollingFitExpressions:
    """A fit to the `window_size` rows that end at each row, or to all rows so far if that is None.

    Results are null unless `min_samples` of those rows have no null or NaN: by default all of a
    window, or as many as there are terms in an expanding one.

    >>> fits = gf.rolling_ols("units", "price", 2)
    >>> sales.select(fits.coefficients().name.prefix("b_")).rows()[:2]
    [(None, None), (-3.0, 4.0)]
    """
    build = partial(bind.window_coefficients, window_size=window_size, min_samples=min_samples)
    return RollingFitExpressions(Formula.of("rolling_ols", y, xs, None, intercept, ridge), build)
