"""Conjunct ordering by rank, cost / (1 - selectivity). Kernels load columns only for live rows.

The order never depends on a literal's value, so that a new threshold needs no new kernel.
"""

from __future__ import annotations

from collections import defaultdict

from planner.functions import conjunction
from planner.functions.registry import ScalarFunction
from planner.ir.expr import Call
from planner.ir.plan import Filter, Plan
from planner.ir.predicates import conjuncts
from planner.optimizer.joins.costs import term_cost


def order_filter_terms(plan: Filter) -> Plan | None:
    """Sort the conjuncts by rank. One that can raise stays after all that preceded it."""
    terms = conjuncts(plan.predicate)
    if len(terms) < 2 or not plan.predicate.is_row_local:
        return None
    # Equal-cost conjuncts on the same columns, such as a range's two ends, share their loads.
    groups = [(term.columns, term_cost(term, plan.input)) for term in terms]
    kept: dict[tuple[frozenset[str], float], float] = defaultdict(lambda: 1.0)
    for term, group in zip(terms, groups, strict=True):
        kept[group] *= ScalarFunction.of(term).selectivity if isinstance(term, Call) else 0.5
    ranks: list[float] = []
    for term, group in zip(terms, groups, strict=True):
        rank = group[1] / (1 - kept[group])
        ranks.append(max([rank, *ranks]) if term.can_raise else rank)
    ordered = [terms[index] for index in sorted(range(len(terms)), key=ranks.__getitem__)]
    return None if ordered == terms else Filter(plan.input, conjunction(ordered))
