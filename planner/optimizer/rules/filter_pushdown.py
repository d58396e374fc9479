"""Predicate pushdown: each conjunct (`term`) of a filter moves as far down as it can.

One that can raise moves only where it sees no new rows, and never overtakes an earlier conjunct.
"""

from __future__ import annotations

from collections.abc import Sequence

from planner.ir.expr import Expr, Named
from planner.ir.plan import AsofJoin, Concat, Filter, GroupBy, Join, Plan, Project, Sort, Spool
from planner.ir.predicates import conjuncts
from planner.ir.types import Float
from planner.optimizer.driver import Descent, top_down
from planner.optimizer.editing import checks_repeats, filtered, groups_are_independent, is_small
from planner.optimizer.joins.filters import split_at_join
from planner.optimizer.rules.constant_folding import inline
from planner.optimizer.rules.disjunctions import factored_terms

Terms = tuple[Expr, ...]


def push_down_filters(plan: Plan) -> Plan:
    return top_down(plan, Terms(), _push)


def _push(plan: Plan, terms: Terms) -> Descent[Terms]:
    """`terms` are row-local, and are to be tested in order on the node's output."""
    match plan:
        case Filter(predicate=predicate) if predicate.is_row_local:
            below = _deduplicated([*factored_terms(predicate), *terms])
            if not plan.input.inputs and list(below) == conjuncts(predicate):
                return _descend(plan, [()], ())
            return Descent([(plan.input, below)], lambda inputs: inputs[0])
        case Join() if not checks_repeats(plan):
            split = split_at_join(plan, terms)
            return _descend(split.join, [split.left, split.right], split.above)
        case AsofJoin() if terms:
            # Left side only: removing a right row could change which row is the closest match.
            return _push_through(plan, plan.left.all_columns, terms)
        case Concat() if all(map(_is_one_row, plan.inputs)):
            pass  # A filter per one-row input would cost a launch and a synchronization each.
        case Sort(limit=None) | Concat() if plan.is_row_local:
            return _descend(plan, [terms] * len(plan.inputs), ())
        case Project() if terms and plan.is_row_local:
            return _push_through(plan, plan.outputs, terms)
        case GroupBy() if terms and groups_are_independent(plan):
            # 0.0 and -0.0 fall in one group, and a predicate could tell them apart.
            keys = tuple((name, key) for name, key in plan.keys if not isinstance(key.dtype, Float))
            return _push_through(plan, keys, terms)
    return _descend(plan, [()] * len(plan.inputs), terms)


def _is_one_row(plan: Plan) -> bool:
    while isinstance(plan, Project | Spool):
        plan = plan.input
    return isinstance(plan, GroupBy) and not plan.keys


def _push_through(plan: Plan, outputs: Named, terms: Terms) -> Descent[Terms]:
    """Push the conjuncts that read only `outputs` into the node's first input."""
    definitions = dict(outputs)
    below: list[Expr] = []
    above: list[Expr] = []
    for term, inlined in zip(terms, inline(terms, definitions), strict=True):
        if (
            term.columns <= definitions.keys()
            and not (term.can_raise and above)
            and (is_small(inlined) or not any(definitions[name].args for name in term.columns))
        ):
            below += factored_terms(inlined)
        else:
            above.append(term)
    return _descend(plan, [below, *[()] * len(plan.inputs[1:])], above)


def _descend(plan: Plan, below: Sequence[Sequence[Expr]], above: Sequence[Expr]) -> Descent[Terms]:
    requests = list(zip(plan.inputs, map(_deduplicated, below), strict=True))
    return Descent(requests, lambda inputs: filtered(plan.with_inputs(inputs), above))


def _deduplicated(terms: Sequence[Expr]) -> Terms:
    return tuple(dict.fromkeys(terms))
