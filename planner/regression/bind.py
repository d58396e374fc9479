"""Least-squares fits, as plans and as expressions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Real
from typing import get_args

from planner.bind.checks import (
    non_negative,
    require_all_rows,
    require_choice,
    require_distinct,
    require_flags,
    require_key,
)
from planner.bind.relations.columns import USE_ALIAS
from planner.errors import InvalidOperationError, SchemaError
from planner.functions import aggregate, call, cast, window_call
from planner.ir.display import show
from planner.ir.expr import Expr, Named
from planner.ir.plan import Plan
from planner.ir.types import Float64
from planner.regression.abi import MAX_REGRESSORS, RESULT_COLUMNS
from planner.regression.functions import GROUP_COEFFICIENT, WINDOW_COEFFICIENT
from planner.regression.model import Covariance, Model
from planner.regression.plan import Regression


def model_of(
    operation: str, regressors: Named, intercept: bool, ridge: float, cov: Covariance = "classical"
) -> Model:
    require_flags(operation, intercept=intercept)
    require_choice(operation, "cov", cov, get_args(Covariance))
    if not (isinstance(ridge, Real) and 0 <= ridge < math.inf):
        raise InvalidOperationError(
            f"{operation}: ridge must be a finite number, 0 or more, not {ridge!r}."
        )
    if ridge and cov != "classical":
        raise InvalidOperationError(
            f"{operation}: a ridge fit has no standard errors. Leave out cov or ridge."
        )
    if not regressors:
        raise InvalidOperationError(
            f"{operation}: give at least one regressor. For a mean, use mean()."
        )
    if len(regressors) > MAX_REGRESSORS:
        raise InvalidOperationError(
            f"{operation}: a fit takes at most {MAX_REGRESSORS} regressors, and this one has "
            f"{len(regressors)}. Leave some out."
        )
    model = Model(tuple(name for name, _ in regressors), bool(intercept), float(ridge), cov)
    require_distinct(operation, model.terms, USE_ALIAS, "terms")
    return model


def as_number(operation: str, expr: Expr) -> Expr:
    require_all_rows(operation, expr)
    if expr.dtype.is_text() or not (expr.dtype.is_numeric() or expr.dtype.is_exact()):
        raise SchemaError(
            f"{operation}: {show(expr)} is {expr.dtype}, not a number, a Boolean or a time. "
            "For a category, give one comparison for each level but the first."
        )
    return cast(expr, Float64)


def regression(
    plan: Plan, model: Model, variables: Sequence[Expr], keys: Named, cluster: Expr | None
) -> Regression:
    if (model.cov == "cluster") != (cluster is not None):
        raise InvalidOperationError("ols: cov='cluster' and cluster= go together. Give both.")
    for key in (*(expr for _, expr in keys), *([cluster] if cluster else [])):
        require_key("ols", key)
    names = [*(name for name, _ in keys), *RESULT_COLUMNS]
    require_distinct("ols", names, USE_ALIAS)
    return Regression(plan, model, tuple(variables), keys, cluster)


def group_coefficients(model: Model, variables: Sequence[Expr]) -> list[Expr]:
    if all(each.is_scalar for each in variables[: len(model.regressors)]):
        raise InvalidOperationError(
            "ols: no regressor differs from row to row. For a mean, use mean()."
        )
    terms = range(len(model.terms))
    return [aggregate(GROUP_COEFFICIENT, *variables, options=(model, term)) for term in terms]


def window_coefficients(
    model: Model, variables: Sequence[Expr], window_size: int | None, min_samples: int | None
) -> list[Expr]:
    if window_size is not None:
        window_size = non_negative("rolling_ols", "window_size", window_size)
    if min_samples is None:
        min_samples = len(model.terms) if window_size is None else window_size
    min_samples = non_negative("rolling_ols", "min_samples", min_samples)
    if window_size is not None and window_size < max(min_samples, 1):
        raise InvalidOperationError(
            f"rolling_ols: window_size={window_size} must be at least 1, and at least min_samples."
        )
    return [
        window_call(WINDOW_COEFFICIENT, *variables, options=(model, window_size, min_samples, term))
        for term in range(len(model.terms))
    ]


def fitted(model: Model, coefficients: Sequence[Expr], variables: Sequence[Expr]) -> Expr:
    """The model's value at each row: null where a regressor or the fit is."""
    slopes = zip(coefficients[model.intercept :], variables, strict=False)
    summands = [*coefficients[: model.intercept], *(call("mul", slope, x) for slope, x in slopes)]
    # Adding pairwise keeps a wide model's tree shallow.
    while len(summands) > 1:
        summands = [*summands[2:], call("add", *summands[:2])]
    return summands[0]
