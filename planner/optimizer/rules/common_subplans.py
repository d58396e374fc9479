"""Common subplan elimination: a subplan that occurs several times is spooled, and runs once.

That saves work, and keeps the copies equal: a float sum or a first row can differ between runs.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from planner.ir.plan import (
    AsofJoin,
    Extension,
    Filter,
    GroupBy,
    Join,
    Plan,
    Project,
    Scan,
    Sort,
    Spool,
    bottom_up,
    inputs_first,
)
from planner.optimizer.joins.costs import materialize_cost, scan_cost

_MAX_REPEATED_SCANS = 8
"""A subplan with more scans is always spooled, or nested repeats would grow exponentially."""


def spool_common_subplans(plan: Plan) -> Plan:
    """Runs before pushdown, which would specialize each copy to its parent and make them differ."""
    return _share(plan, lambda _: False)


def spool_common_scans(plan: Plan) -> Plan:
    """Also spool a filtered scan that is cheaper to materialize than to recompute."""
    return _share(plan, lambda repeated: materialize_cost(repeated) < scan_cost(repeated))


def reuse_cost(plan: Plan) -> float:
    """The cost of one more use of a subplan, once these rules have run."""
    source = plan
    while isinstance(source, Filter | Project) and source.is_row_local:
        source = source.input
    if not isinstance(source, Scan | Spool):
        return materialize_cost(plan)
    return min(materialize_cost(plan), scan_cost(plan))


def _share(root: Plan, is_worth_storing: Callable[[Plan], bool]) -> Plan:
    order = inputs_first(root)
    if sum(len(plan.inputs) for plan in order) < len(order):
        return root  # A tree.
    expensive: dict[Plan, bool] = {}
    scans: dict[Plan, int] = {}
    unfiltered: dict[Plan, bool] = {}
    for plan in order:
        inputs = () if isinstance(plan, Spool) else plan.inputs
        expensive[plan] = _is_expensive(plan) or any(expensive[child] for child in inputs)
        scans[plan] = sum(scans[child] for child in inputs) or 1
        unfiltered[plan] = _is_cross_join(plan) or (
            isinstance(plan, Join | Project) and any(unfiltered[child] for child in inputs)
        )

    runs, shared = Counter([root]), set()
    for plan in reversed(order):
        if runs[plan] > 1 and not isinstance(plan, Spool):
            # A cross join's filters are above it, and could not reach it through `Spool`.
            pays = not unfiltered[plan] and (expensive[plan] or is_worth_storing(plan))
            if pays or scans[plan] > _MAX_REPEATED_SCANS:
                shared.add(plan)
        for child in plan.inputs:
            runs[child] += 1 if plan in shared or isinstance(plan, Spool) else runs[plan]

    def visit(plan: Plan, original: Plan) -> Plan:
        if isinstance(plan, Spool) and isinstance(plan.input, Spool):
            return plan.input
        return Spool(plan) if original in shared else plan

    return bottom_up(root, visit)


def _is_expensive(plan: Plan) -> bool:
    return isinstance(plan, Join | AsofJoin | GroupBy | Sort | Extension) or not plan.is_row_local


def _is_cross_join(plan: Plan) -> bool:
    if not (isinstance(plan, Join) and plan.how == "inner" and not plan.left_keys):
        return False
    is_broadcast = isinstance(plan.right, GroupBy) and not plan.right.keys
    return not (plan.condition.columns or is_broadcast)
