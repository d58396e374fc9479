"""Rewrites of the group-bys that do not merge as they are written."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from planner.distributed.aggregates import aggregates_of
from planner.distributed.rows import named, with_columns
from planner.distributed.windows import fit_of, hoisted, is_within, replaced
from planner.functions import aggregate, call, case, literal
from planner.functions.aggregates.registry import AggregateFunction
from planner.ir.expr import TRUE, Aggregate, Expr, Over, RowIndex, walk
from planner.ir.plan import GroupBy, Plan, Regression
from planner.rewrites.window_normal_form import normalise, outermost

Rewrite = Callable[[GroupBy], Plan]


def looks_beyond_groups(plan: GroupBy) -> bool:
    """Whether a group's result depends on other groups' rows."""
    return not all(key.is_row_local for _, key in plan.keys) or bool(_beyond_groups(plan))


def within_groups(plan: GroupBy) -> Plan:
    """With whatever depends on other groups' rows computed first."""
    if all(key.is_row_local for _, key in plan.keys):
        return hoisted(plan, _beyond_groups(plan))
    # The keys alone: the same expression inside an aggregate is evaluated within its group.
    own = named("key", (key for _, key in plan.keys), plan.input.schema)
    rows = with_columns(plan.input, own)
    keys = zip(dict(plan.keys), map(rows.column, dict(own)), strict=True)
    return replace(plan, input=rows, keys=tuple(keys))


def _beyond_groups(plan: GroupBy) -> list[Expr]:
    keys = [key for _, key in plan.keys]
    parts = walk(*(expr for _, expr in plan.aggregates))
    return [
        part
        for part in parts
        if isinstance(part, RowIndex)
        or (isinstance(part, Over) and not part.refines and not is_within(part, keys))
    ]


def unmergeable(plan: GroupBy) -> str | None:
    """The name of an aggregate that needs all of a group's rows at once."""
    for part in aggregates_of(plan):
        function = AggregateFunction.of(part)
        if not (function.is_mergeable or function.expand or function.decompose):
            return part.function
    return None


def in_mergeable_terms(plan: GroupBy) -> Plan:
    """Aggregates that merge, of columns that windows compute. The keys are row-local."""
    keys = tuple(dict.fromkeys(key for _, key in plan.keys))
    parts = aggregates_of(plan)
    is_one_fit = len(set(map(fit_of, parts))) == 1 and fit_of(parts[0]) is not None
    if is_one_fit and all(arg.is_row_local for arg in parts[0].args):
        return _from_regression(plan, parts)

    def mergeable(window: Expr) -> Expr:
        node = window.args[0]
        assert isinstance(node, Aggregate)
        decompose = AggregateFunction.of(node).decompose
        return decompose(node, keys) if decompose and not is_one_fit else node

    results = [normalise(expr, keys) for _, expr in plan.aggregates]
    changes = {window: mergeable(window) for window in outermost(results)}
    outputs = zip(dict(plan.aggregates), (replaced(each, changes) for each in results), strict=True)
    groups = replace(plan, aggregates=tuple(outputs))
    return hoisted(groups, outermost([arg for part in aggregates_of(groups) for arg in part.args]))


def _from_regression(plan: GroupBy, coefficients: list[Aggregate]) -> Plan:
    model, (first, *others) = coefficients[0].options.model, coefficients[0].inputs
    if (where := coefficients[0].where) != TRUE:
        first, *others = (case([(where, each)], None) for each in (first, *others))
    keys = named("key", (key for _, key in plan.keys))
    fits = Regression(plan.input, model, (first, *others), keys)

    def estimate(node: Aggregate) -> Expr:
        is_term = call("eq", fits.column("term"), literal(model.terms[node.options.term]))
        return aggregate("nan_max", fits.column("estimate"), where=is_term)

    changes: dict[Expr, Expr] = {node: estimate(node) for node in coefficients}
    return GroupBy(
        fits,
        tuple(
            (name, fits.column(own)) for (name, _), (own, _) in zip(plan.keys, keys, strict=True)
        ),
        tuple((name, replaced(expr, changes)) for name, expr in plan.aggregates),
    )
