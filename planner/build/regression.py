"""The plan of a least-squares fit."""

from __future__ import annotations

from planner.build.checks import require_all_rows, require_choice, require_distinct
from planner.build.columns import USE_ALIAS
from planner.display import show
from planner.errors import InvalidOperationError, SchemaError
from planner.expr import Expr, Named
from planner.functions import cast
from planner.plan import Plan, Regression
from planner.types import Float64, is_exact, is_numeric

MOST_REGRESSORS = 64


def regression(plan: Plan, response: Expr, regressors: Named, intercept: bool) -> Regression:
    require_choice("ols", "intercept", intercept, (True, False))
    if not regressors:
        raise InvalidOperationError("ols: give at least one regressor. For a mean, use mean().")
    if len(regressors) > MOST_REGRESSORS:
        raise InvalidOperationError(
            f"ols: a fit takes at most {MOST_REGRESSORS} regressors, and this one has "
            f"{len(regressors)}. Leave some out."
        )
    numbers = tuple((name, _as_number(expr)) for name, expr in regressors)
    fit = Regression(plan, _as_number(response), numbers, bool(intercept))
    require_distinct("ols", fit.terms, USE_ALIAS, "terms")
    return fit


def _as_number(expr: Expr) -> Expr:
    require_all_rows("ols", expr)
    if not (is_numeric(expr.dtype) or is_exact(expr.dtype)):
        raise SchemaError(
            f"ols: {show(expr)} is {expr.dtype}, not a number, a Boolean or a time. "
            "For a category, give one comparison for each level but the first."
        )
    return cast(expr, Float64)
