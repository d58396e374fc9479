"""Two-phase regression: partial normal equations of each partition, which are merged and solved.

Robust errors take a second pass, in which each partition sums its scores under that fit.
"""

from __future__ import annotations

from planner.distributed.aggregates import aggregates_of
from planner.distributed.windows import replaced
from planner.functions import aggregate, call, case, cumulative, literal
from planner.ir.expr import TRUE, Aggregate, Expr, Named
from planner.ir.helper_names import helper_columns
from planner.ir.plan import GroupBy, Join, Plan, Project
from planner.regression.plan import MergedFits, PartialRegression, Regression, ScoreSums


def _keys(plan: Regression | GroupBy) -> Named:
    return helper_columns("key", (key for _, key in plan.keys))


def groups(plan: Regression, rows: Plan) -> Plan:
    return GroupBy(rows, _keys(plan), ())


def equations(plan: Regression, rows: Plan) -> Plan:
    return PartialRegression(rows, plan.model, plan.variables, _keys(plan), plan.cluster)


def keys_of(partials: Plan) -> list[Expr]:
    return [column for name, column in partials.all_columns if name != "word"]


def score_sums(plan: Regression, rows: Plan, partials: Plan) -> Plan:
    """The rows are of one group."""
    cluster = (("cluster", plan.cluster),) if plan.cluster else ()
    inputs = Project(rows, helper_columns("variable", plan.variables) + cluster)
    return ScoreSums(inputs, partials.select(["word"]), plan.model)


def merged(plan: Regression, partials: Plan, scores: Plan | None = None) -> Plan:
    """`partials` has every partition's rows for its groups, in order."""
    keys = tuple(pair for pair in partials.all_columns if pair[0] != "word")
    sizes: Plan = GroupBy(partials, keys, (("end", aggregate("len")),))
    if order := keys_of(partials):
        partials, sizes = partials.sort_by(*order), sizes.sort_by(*order)
    each: Plan = Project(sizes, (*keys, ("end", cumulative("cum_sum", sizes.column("end")))))
    if scores:
        totals = tuple((name, aggregate("sum", column)) for name, column in scores.all_columns)
        each = Join(each, GroupBy(scores, (), totals), "inner")
    fits = MergedFits(partials.select(["word"]), each, plan.model, tuple(dict(keys)))
    return fits.rename_columns(plan.schema)


def as_regression(plan: GroupBy) -> Plan:
    """A group-by of one fit's coefficients, as a `Regression` whose terms are pivoted."""
    coefficients = aggregates_of(plan)
    model, (first, *others) = coefficients[0].options.model, coefficients[0].inputs
    if (where := coefficients[0].where) != TRUE:
        first, *others = (case([(where, each)], None) for each in (first, *others))
    fits = Regression(plan.input, model, (first, *others), _keys(plan))

    def estimate(node: Aggregate) -> Expr:
        is_term = call("eq", fits.column("term"), literal(model.terms[node.options.term]))
        return aggregate("nan_max", fits.column("estimate"), where=is_term)

    changes: dict[Expr, Expr] = {node: estimate(node) for node in coefficients}
    keys = zip(plan.keys, fits.keys, strict=True)
    outputs = tuple((name, replaced(expr, changes)) for name, expr in plan.aggregates)
    return GroupBy(fits, tuple((name, fits.column(own)) for (name, _), (own, _) in keys), outputs)
