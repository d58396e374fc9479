"""Applying a fit's coefficients to other rows."""

from __future__ import annotations

from planner.bind.checks import require_key
from planner.errors import SchemaError
from planner.functions import aggregate, call, literal, unify
from planner.ir.display import show
from planner.ir.expr import Aggregate, Expr, Named, Over, walk
from planner.ir.plan import GroupBy, Join, Plan, Project, unused_name
from planner.regression.bind import as_number, fitted
from planner.regression.model import Model


def frame_aggregates(inputs: Named) -> list[Aggregate]:
    """The outermost aggregates over the whole frame, such as the mean in `x - x.mean()`."""
    exprs = (expr for _, expr in inputs)
    parts = walk(*exprs, into=lambda part: not isinstance(part, Aggregate | Over))
    return [part for part in parts if isinstance(part, Aggregate)]


def with_fitted_aggregates(rows: Plan, inputs: Named, constants: Plan) -> tuple[Plan, Named]:
    """Read each of `frame_aggregates` from `constants`, one row of them over the fitted frame.

    Centring on the new rows' own mean, say, would shift every prediction.
    """
    found = frame_aggregates(inputs)
    if [each.dtype for each in found] != list(constants.schema.values()):
        raise SchemaError(
            f"predict: {', '.join(map(show, found)) or 'an aggregate'} has another type here "
            "than in the fitted frame. Cast the columns to the types that were fitted."
        )
    names = [unused_name(f"aggregate{number}", rows.schema) for number in range(len(found))]
    both = Join(rows, constants.rename_columns(names), "inner")
    fixed: dict[Expr, Expr] = dict(zip(found, map(both.column, names), strict=True))

    def replaced(expr: Expr) -> Expr:
        if expr not in fixed:
            fixed[expr] = expr if isinstance(expr, Over) else expr.map_args(replaced)
        return fixed[expr]

    return both, tuple((name, replaced(expr)) for name, expr in inputs)


def predictions(
    rows: Plan,
    results: Plan,
    constants: Plan | None,
    model: Model,
    regressors: Named,
    keys: Named,
    name: str,
) -> Plan:
    """`results` has the fit's keys, then term and estimate. `constants` has its aggregates."""
    fitted_keys = results.all_columns[:-2]
    wanted = [*model.regressors, *(key for key, _ in fitted_keys)]
    if (found := [each for each, _ in (*regressors, *keys)]) != wanted:
        raise SchemaError(
            f"predict: the fit has the regressors and keys {wanted}, and this frame gives {found}. "
            "Select the columns that were fitted."
        )

    kept = dict(rows.all_columns)
    if constants is not None:
        rows, inputs = with_fitted_aggregates(rows, regressors + keys, constants)
        regressors, keys = inputs[: len(regressors)], inputs[len(regressors) :]

    def apart(stem: str, columns: Named) -> Named:
        pairs = enumerate(columns)
        return tuple((unused_name(f"{stem}{i}", rows.schema), expr) for i, (_, expr) in pairs)

    def estimate(term: str) -> Named:
        is_term = call("eq", results.column("term"), literal(term))
        return ((term, aggregate("max", results.column("estimate"), where=is_term)),)

    for _, key in keys:
        require_key("predict", key)
    # What reads other rows is computed before the join, whose keys must be row-local.
    xs = apart("x", tuple((each, as_number("predict", x)) for each, x in regressors))
    own_keys, group_keys = apart("key", keys), apart("group", fitted_keys)
    estimates = apart("estimate", sum(map(estimate, model.terms), ()))
    left = Project(rows, rows.all_columns + xs + own_keys)
    right = GroupBy(results, group_keys, estimates)
    pairs = [
        unify("predict", [left.column(ours), right.column(theirs)])
        for (ours, _), (theirs, _) in zip(own_keys, group_keys, strict=True)
    ]
    left_keys, right_keys = (tuple(pair[side] for pair in pairs) for side in (0, 1))
    both = Join(left, right, "left" if keys else "inner", left_keys, right_keys, nulls_equal=True)
    value = fitted(model, *([both.column(each) for each, _ in part] for part in (estimates, xs)))
    return Project(both, tuple((kept | {name: value}).items()))
