"""Least-squares fits, of frames and as expressions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any, Generic, NoReturn, Self, TypeVar

import gpuframe.regression  # noqa: F401
from gpuframe.api.expr.arguments import (
    IntoExpr,
    IntoExprs,
    as_expression,
    as_expressions,
    as_optional_expressions,
)
from gpuframe.api.expr.expression import Expr
from gpuframe.api.expr.unbound import ExprScope, Node, UnboundExpr, single
from gpuframe.api.frame.base import Immutable, Planned, plan_of
from gpuframe.api.missing import ExplainsMissing
from planner.bind.checks import require_name
from planner.errors import InvalidOperationError
from planner.functions import call, literal
from planner.ir.expr import Named
from planner.ir.plan import Filter, GroupBy, Plan, Project, Slice
from planner.regression import bind
from planner.regression.abi import COEFFICIENT_COLUMNS, FIT_COLUMNS
from planner.regression.model import Covariance, Model
from planner.regression.prediction import frame_aggregates, predictions

_Frame = TypeVar("_Frame", bound="Regressions")
_Other = TypeVar("_Other", bound=Planned)


class Formula:
    """A fit's arguments, before they meet a frame."""

    def __init__(
        self,
        operation: str,
        y: IntoExpr,
        xs: IntoExprs,
        weights: IntoExpr,
        intercept: bool,
        ridge: float,
    ) -> None:
        self.operation, self.intercept, self.ridge = operation, intercept, ridge
        self.weights = [] if weights is None else [single(as_expression(weights))]
        self.response, self.regressors = single(as_expression(y)), as_expressions([xs])

    def resolve(self, scope: ExprScope, cov: Covariance = "classical") -> tuple[Model, list[Node]]:
        """The model, and its regressors, its response and any weights."""
        regressors = scope.outputs(self.regressors)
        model = bind.model_of(self.operation, regressors, self.intercept, self.ridge, cov)
        variables = scope.nodes([*self.regressors, self.response, *self.weights])
        return model, [bind.as_number(self.operation, each) for each in variables]


class Regressions(Planned):
    def ols(
        self,
        y: IntoExpr,
        xs: IntoExprs,
        *,
        by: IntoExprs = None,
        weights: IntoExpr = None,
        intercept: bool = True,
        ridge: float = 0.0,
        cov: Covariance = "classical",
        cluster: IntoExpr = None,
    ) -> Fit[Self]:
        """Fit `y` to 1 to 64 regressors by least squares in Float64, for each group of `by`.

        Rows with a null, a NaN or a weight of zero are dropped and counted. Where regressors depend
        on one another, the fit has the shortest coefficients that are as good as any. `ridge` times
        the sum of the squared slopes is added to what is minimised. `cov` picks the standard
        errors, and "cluster" needs `cluster`.

        >>> fit = sales.ols("units", ["price"])
        >>> fit.coefficients.select("term", gf.col("estimate").round(3)).rows()
        [('intercept', 0.857), ('price', 1.857)]
        >>> fit.stats.select("n", "n_dropped", "status").rows()
        [(3, 1, 'ok')]
        """
        scope = ExprScope("ols", self._plan)
        formula = Formula("ols", y, xs, weights, intercept, ridge)
        model, variables = formula.resolve(scope, cov)
        grouping = as_optional_expressions(by)
        keys = scope.outputs(grouping)
        within = None if cluster is None else scope.nodes([single(as_expression(cluster))])[0]
        plan = bind.regression(scope.plan, model, variables, keys, within)
        found = frame_aggregates(scope.outputs(formula.regressors) + keys)
        named = tuple((str(number), each) for number, each in enumerate(found))
        constants = self._from_plan(GroupBy(scope.plan, (), named)) if found else None
        return Fit(self._from_plan(plan), model, formula.regressors, grouping, constants)


class Fit(Immutable, ExplainsMissing, Generic[_Frame]):
    """The result of `ols`. Its frames are lazy if the frame that was fitted is."""

    def __init__(
        self,
        results: _Frame,
        model: Model,
        regressors: Sequence[UnboundExpr],
        keys: Sequence[UnboundExpr],
        constants: _Frame | None,
    ) -> None:
        self._constants = constants
        self._frame, self._model, self._regressors, self._keys = results, model, regressors, keys
        self._key_names = results.columns[: -len(COEFFICIENT_COLUMNS) - len(FIT_COLUMNS)]

    def __repr__(self) -> str:
        return f"coefficients: {self.coefficients!r}\nstats: {self.stats!r}"

    def _repr_html_(self) -> str:
        frames: tuple[Any, ...] = self.coefficients, self.stats
        return "".join(frame._repr_html_() for frame in frames)

    def _way_to(self, name: str) -> str:
        return (
            "A fit has the frames coefficients and stats, and predict(). For residuals, select "
            "gf.ols(y, xs).residuals()."
        )

    def __reduce__(self) -> NoReturn:
        raise InvalidOperationError("A fit cannot be pickled. Pickle its coefficients and stats.")

    @cached_property
    def coefficients(self) -> _Frame:
        """A row for each term of each group: keys, term, estimate, std_error, t and p."""
        return self._frame._from_plan(self._with_keys(self._frame._plan, COEFFICIENT_COLUMNS))

    @cached_property
    def stats(self) -> _Frame:
        """A row for each group: keys, n, n_dropped, rank, df_resid, r2, adj_r2, sigma, status."""
        plan = self._frame._plan
        if not self._key_names:
            return self._frame._from_plan(Slice(self._with_keys(plan, FIT_COLUMNS), 0, 1))
        is_first = call("eq", plan.column("term"), literal(self._model.terms[0]))
        return self._frame._from_plan(self._with_keys(Filter(plan, is_first), FIT_COLUMNS))

    def predict(self, frame: _Other, *, name: str = "prediction") -> _Other:
        """`frame` with one more column: the value of each row's group's fit at its regressors.

        It is null where a regressor is, and for a group that has no estimates or was not fitted.
        An aggregate in a regressor, as in `x - x.mean()`, keeps its value from the fitted frame.

        >>> fit = sales.ols("units", ["price"])
        >>> round(fit.predict(gf.DataFrame({"price": [3.0]}))["prediction"].item(), 3)
        6.429
        """
        require_name("predict", name)
        scope = ExprScope("predict", plan_of("predict", frame))
        regressors, keys = scope.outputs(self._regressors), scope.outputs(self._keys)
        constants = None if self._constants is None else self._constants._plan
        results = self._with_keys(self._frame._plan, ["term", "estimate"])
        plan = predictions(scope.plan, results, constants, self._model, regressors, keys, name)
        return frame._from_plan(scope.without_attached(plan))

    def _with_keys(self, plan: Plan, names: Iterable[str]) -> Plan:
        return Project(plan, tuple((n, plan.column(n)) for n in (*self._key_names, *names)))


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
    formula = Formula("ols", y, xs, weights, intercept, ridge)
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
    return RollingFitExpressions(Formula("rolling_ols", y, xs, None, intercept, ridge), build)
