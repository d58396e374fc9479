"""Order elimination: drop the sorts and order guarantees that no operator above depends on."""

from __future__ import annotations

import operator
from dataclasses import replace

from planner.functions.aggregates.registry import AggregateFunction
from planner.ir.expr import Aggregate, Call, Case, Column, Expr, Literal, Over, walk
from planner.ir.plan import (
    AsofJoin,
    Concat,
    Extension,
    Filter,
    Gather,
    GroupBy,
    Join,
    Plan,
    Project,
    Sort,
    Spool,
)
from planner.optimizer.driver import Descent, top_down


def relax_row_order(plan: Plan) -> Plan:
    return top_down(plan, True, _relax, operator.or_)


def observes_order(plan: Plan, observed: bool) -> list[bool]:
    """Whether each input's row order matters, given whether the node's output order does."""
    return [is_observed for _, is_observed in _relax(plan, observed).inputs]


def _relax(plan: Plan, observed: bool) -> Descent[bool]:
    """`observed` says whether the order of this node's rows can change the query's result."""
    reads_order = any(map(_reads_order, plan.expressions))
    match plan:
        case Sort(limit=None) if not observed:
            return Descent([(plan.input, False)], lambda inputs: inputs[0])
        case Join():
            if plan.ordered and not observed:
                plan = replace(plan, ordered=False)
            below = [plan.ordered, plan.ordered and plan.how not in ("semi", "anti")]
        case GroupBy():
            if plan.maintain_order and not observed:
                plan = replace(plan, maintain_order=False)
            below = [reads_order or (plan.maintain_order and bool(plan.keys))]
        case Extension(order_sensitive=False):
            below = [reads_order]
        case AsofJoin():
            below = [observed, True]
        case Gather():
            below = [True, observed]
        case Project() | Filter() | Spool() | Concat():
            below = [observed or reads_order] * len(plan.inputs)
        case _:
            below = [True] * len(plan.inputs)
    return Descent(list(zip(plan.inputs, below, strict=True)), plan.with_inputs)


def _reads_order(expr: Expr) -> bool:
    return not expr.is_row_local and any(
        AggregateFunction.of(part).with_order is not None
        if isinstance(part, Aggregate)
        else not isinstance(part, Column | Literal | Call | Case | Over)
        for part in walk(expr)
    )
