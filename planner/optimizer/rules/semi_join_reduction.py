"""Semi-join reduction: filter one side of a join early, by the keys of the other side."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from planner.ir.expr import TRUE, Column, Expr, substitute
from planner.ir.plan import Filter, GroupBy, Join, Plan, Project, unused_name
from planner.ir.predicates import Op, is_call
from planner.optimizer.cardinality import estimate_rows
from planner.optimizer.cardinality.joins import estimate_join
from planner.optimizer.cardinality.plans import join_input
from planner.optimizer.editing import (
    DROPS_UNMATCHED_LEFT,
    DROPS_UNMATCHED_RIGHT,
    checks_repeats,
    groups_are_independent,
)
from planner.optimizer.joins.costs import build_cost, grouping_cost, join_cost, probe_cost
from planner.optimizer.joins.graph import leads_to_reorderable
from planner.optimizer.joins.order import reordered
from planner.optimizer.lineage import trace
from planner.optimizer.rules.common_subplans import reuse_cost


class ProbePoint(NamedTuple):
    """The subplan, within one side of the join, that the semi join goes on top of."""

    path: list[Plan]
    """The nodes above it, the side's root first."""
    plan: Plan
    key: Expr


class Reducer(NamedTuple):
    saving: float
    point: ProbePoint
    keys: Plan
    """One column, which holds every key of the other side."""


def push_down_semi_join(join: Join) -> Plan | None:
    """Push a semi join below a group-by, if it is selective enough to pay for probing every row."""
    if join.how != "semi" or len(join.left_keys) != 1 or join.condition != TRUE:
        return None
    (key,), (right_key,) = join.left_keys, join.right_keys
    if checks_repeats(join) or join.nulls_equal or key.can_raise:
        return None
    point = _deepest_point(join.left, key)
    if not (avoidable := _grouping_cost(point)):
        return None
    dropped = 1 - estimate_rows(join) / estimate_rows(join.left)
    probing = estimate_rows(point.plan) * probe_cost(join_input(join.right, [right_key]))
    if dropped * avoidable <= probing:
        return None
    return _reduced(point, _keys_for(point, join.right, right_key))


def reduce_by_semi_join(join: Join) -> Plan | None:
    """Filter a side before it is grouped or built, if that saves more than the filter costs."""
    if checks_repeats(join) or join.nulls_equal or not join.left_keys:
        return None
    left, right = join_input(join.left, join.left_keys), join_input(join.right, join.right_keys)
    has_condition = join.condition != TRUE
    total = join_cost(left, right, join.how, has_condition=has_condition, stored=0)
    probing = left.estimate.rows * probe_cost(right)
    emptied = right._replace(estimate=right.estimate._replace(rows=1.0))
    building = total - join_cost(left, emptied, join.how, has_condition=has_condition, stored=0)

    options: list[tuple[str, Reducer]] = []
    for left_key, right_key in zip(join.left_keys, join.right_keys, strict=True):
        if join.how in DROPS_UNMATCHED_RIGHT:
            found = _reducers(join.right, right_key, join.left, left_key, building)
            options += [("right", each) for each in found]
        if join.how in DROPS_UNMATCHED_LEFT:
            found = _reducers(join.left, left_key, join.right, right_key, probing)
            options += [("left", each) for each in found]
    if not options:
        return None
    which, best = max(options, key=lambda option: option[1].saving)
    reduced = _reduced(best.point, best.keys)
    return replace(join, left=reduced) if which == "left" else replace(join, right=reduced)


def _reducers(
    plan: Plan, key: Expr, other: Plan, other_key: Expr, cost_in_join: float
) -> Iterator[Reducer]:
    """The profitable reductions. Keys may come from any subplan in the other key's lineage."""
    # Only a cast is traced: another function could turn an outer join's null into a key.
    column = other_key.args[0] if is_call(other_key, Op.CAST) else other_key
    if key.can_raise or other_key.can_raise or not isinstance(column, Column):
        return
    point = _deepest_point(plan, key)
    avoidable = cost_in_join + _grouping_cost(point)
    reduced = join_input(point.plan, [point.key])
    rows = reduced.estimate.rows
    for source, name in trace(other, column.name):
        source_key = substitute(other_key, {column.name: source.column(name)})
        keys = join_input(source, [source_key])
        cost = build_cost(keys) + rows * probe_cost(keys)
        if cost >= avoidable:
            continue
        dropped = 1 - estimate_join(reduced, keys, "semi", TRUE).rows / rows
        saving = dropped * avoidable - cost - reuse_cost(source)
        if saving > 0:
            yield Reducer(saving, point, _keys_for(point, source, source_key))


def _keys_for(point: ProbePoint, source: Plan, key: Expr) -> Plan:
    return Project(source, ((unused_name("key", point.plan.schema), key),))


def _grouping_cost(point: ProbePoint) -> float:
    return sum(grouping_cost(node) for node in point.path if isinstance(node, GroupBy))


def _deepest_point(plan: Plan, key: Expr) -> ProbePoint:
    """Below every group-by on the key, but above a scan's filters, which are cheaper."""
    point = ProbePoint([], plan, key)
    path: list[Plan] = []
    while isinstance(plan, Project | Filter | GroupBy):
        if not (groups_are_independent(plan) if isinstance(plan, GroupBy) else plan.is_row_local):
            break
        if not isinstance(plan, Filter):
            copies = dict(plan.keys if isinstance(plan, GroupBy) else plan.outputs)
            if not all(isinstance(copies.get(name), Column) for name in key.columns):
                break
            key = substitute(key, copies)
        path.append(plan)
        plan = plan.input
        if isinstance(path[-1], GroupBy) or isinstance(plan, Join):
            point = ProbePoint(list(path), plan, key)
    return point


def _reduced(point: ProbePoint, keys: Plan) -> Plan:
    ((_, key),) = keys.all_columns
    reorderable = leads_to_reorderable(point.plan)
    join = Join(point.plan, keys, "semi", (point.key,), (key,), ordered=not reorderable)
    plan = reordered(join) if reorderable else join
    for node in reversed(point.path):
        plan = node.with_inputs((plan,))
    return plan
