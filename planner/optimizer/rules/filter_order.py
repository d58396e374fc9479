"""Conjunct ordering by rank, cost / (1 - selectivity). Kernels load columns only for live rows.

The order never depends on a literal's value, so that a new threshold needs no new kernel.
"""

from __future__ import annotations

from collections import defaultdict

from planner.functions import conjunction
from planner.ir.expr import Call, conjuncts
from planner.ir.plan import Filter, Plan
from planner.optimizer.joins.costs import term_cost

_SELECTIVITY = {
    **dict.fromkeys(("eq", "eq_missing", "is_null", "is_nan"), 0.1),
    "is_in": 0.25,
    **dict.fromkeys(("ne", "ne_missing", "is_not_null", "is_finite", "not"), 0.9),
}
_DEFAULT_SELECTIVITY = 0.5


def order_filter_terms(plan: Filter) -> Plan | None:
    """Sort the conjuncts by rank. One that can raise stays after all that preceded it."""
    terms = conjuncts(plan.predicate)
    if len(terms) < 2 or not plan.predicate.is_row_local:
        return None
    # Equal-cost conjuncts on the same columns, such as a range's two ends, share their loads.
    groups = [(term.columns, term_cost(term, plan.input)) for term in terms]
    kept: dict[tuple[frozenset[str], float], float] = defaultdict(lambda: 1.0)
    for term, group in zip(terms, groups, strict=True):
        function = term.function if isinstance(term, Call) else ""
        kept[group] *= _SELECTIVITY.get(function, _DEFAULT_SELECTIVITY)
    ranks: list[float] = []
    for term, group in zip(terms, groups, strict=True):
        rank = group[1] / (1 - kept[group])
        ranks.append(max([rank, *ranks]) if term.can_raise else rank)
    ordered = [terms[index] for index in sorted(range(len(terms)), key=ranks.__getitem__)]
    return None if ordered == terms else Filter(plan.input, conjunction(ordered))
