"""Semi-join reduction: one side of a join drops, early, the keys that the other side lacks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from planner.ir.expr import TRUE, Call, Column, Expr, substitute
from planner.ir.plan import Filter, GroupBy, Join, Plan, Project, unused_name
from planner.optimizer.cardinality import estimate_rows
from planner.optimizer.cardinality.joins import joined, side
from planner.optimizer.cardinality.plans import estimate_of
from planner.optimizer.editing import (
    DROPS_UNMATCHED_LEFT,
    DROPS_UNMATCHED_RIGHT,
    checks_repeats,
    groups_are_independent,
    is_row_local,
)
from planner.optimizer.joins.costs import build_cost, grouping_cost, join_cost, probe_cost
from planner.optimizer.joins.graph import leads_to_reorderable
from planner.optimizer.joins.order import reordered
from planner.optimizer.lineage import trace
from planner.optimizer.rules.common_subplans import repeating_cost


class Target(NamedTuple):
    """The place within a side where rows are dropped."""

    path: list[Plan]
    """The nodes above it, the side's root first."""
    plan: Plan
    key: Expr


class Reduction(NamedTuple):
    saving: float
    target: Target
    keys: Plan
    """One column, which holds every key of the other side."""


def semi_join_before_group_by(join: Join) -> Plan | None:
    """Test rows in place of their groups, if few enough pass to pay for the extra probes."""
    if join.how != "semi" or len(join.left_keys) != 1 or join.condition != TRUE:
        return None
    (key,), (right_key,) = join.left_keys, join.right_keys
    if checks_repeats(join) or join.nulls_equal or key.can_raise:
        return None
    target = _deepest_target(join.left, key)
    if not (at_stake := _grouping_cost(target)):
        return None
    dropped = 1 - estimate_rows(join) / estimate_rows(join.left)
    probing = estimate_rows(target.plan) * probe_cost(side(estimate_of(join.right), [right_key]))
    if dropped * at_stake <= probing:
        return None
    return _reduced(target, _keys_for(target, join.right, right_key))


def reduce_by_semi_join(join: Join) -> Plan | None:
    """Filter a side before it is grouped or built, if that saves more than the filter costs."""
    if checks_repeats(join) or join.nulls_equal or not join.left_keys:
        return None
    left = side(estimate_of(join.left), join.left_keys)
    right = side(estimate_of(join.right), join.right_keys)
    has_condition = join.condition != TRUE
    whole = join_cost(left, right, join.how, has_condition=has_condition, stored=0)
    probing = left.estimate.rows * probe_cost(right)
    emptied = right._replace(estimate=right.estimate._replace(rows=1.0))
    building = whole - join_cost(left, emptied, join.how, has_condition=has_condition, stored=0)

    options: list[tuple[str, Reduction]] = []
    for left_key, right_key in zip(join.left_keys, join.right_keys, strict=True):
        if join.how in DROPS_UNMATCHED_RIGHT:
            found = _reductions(join.right, right_key, join.left, left_key, building)
            options += [("right", each) for each in found]
        if join.how in DROPS_UNMATCHED_LEFT:
            found = _reductions(join.left, left_key, join.right, right_key, probing)
            options += [("left", each) for each in found]
    if not options:
        return None
    which, best = max(options, key=lambda option: option[1].saving)
    reduced = _reduced(best.target, best.keys)
    return replace(join, left=reduced) if which == "left" else replace(join, right=reduced)


def _reductions(
    plan: Plan, key: Expr, other: Plan, other_key: Expr, cost_in_join: float
) -> Iterator[Reduction]:
    """Those that pay. The keys may come from any subplan that the other side's come from."""
    # Another function could make a key out of a null that an outer join adds later.
    is_cast = isinstance(other_key, Call) and other_key.function == "cast"
    column = other_key.args[0] if is_cast else other_key
    if key.can_raise or other_key.can_raise or not isinstance(column, Column):
        return
    target = _deepest_target(plan, key)
    at_stake = cost_in_join + _grouping_cost(target)
    reduced = side(estimate_of(target.plan), [target.key])
    rows = reduced.estimate.rows
    for source, name in trace(other, column.name):
        source_key = substitute(other_key, {column.name: source.column(name)})
        keys = side(estimate_of(source), [source_key])
        cost = build_cost(keys) + rows * probe_cost(keys)
        if cost >= at_stake:
            continue
        dropped = 1 - joined(reduced, keys, "semi", TRUE).rows / rows
        saving = dropped * at_stake - cost - repeating_cost(source)
        if saving > 0:
            yield Reduction(saving, target, _keys_for(target, source, source_key))


def _keys_for(target: Target, source: Plan, key: Expr) -> Plan:
    return Project(source, ((unused_name("key", target.plan.schema), key),))


def _grouping_cost(target: Target) -> float:
    return sum(grouping_cost(node) for node in target.path if isinstance(node, GroupBy))


def _deepest_target(plan: Plan, key: Expr) -> Target:
    """Below every group-by on the key, but above the filters of a scan, which cost less."""
    target = Target([], plan, key)
    path: list[Plan] = []
    while isinstance(plan, Project | Filter | GroupBy):
        if not (groups_are_independent(plan) if isinstance(plan, GroupBy) else is_row_local(plan)):
            break
        if not isinstance(plan, Filter):
            copies = dict(plan.keys if isinstance(plan, GroupBy) else plan.outputs)
            if not all(isinstance(copies.get(name), Column) for name in key.columns):
                break
            key = substitute(key, copies)
        path.append(plan)
        plan = plan.input
        if isinstance(path[-1], GroupBy) or isinstance(plan, Join):
            target = Target(list(path), plan, key)
    return target


def _reduced(target: Target, keys: Plan) -> Plan:
    ((_, key),) = keys.all_columns
    is_free = leads_to_reorderable(target.plan)
    join = Join(target.plan, keys, "semi", (target.key,), (key,), ordered=not is_free)
    plan = reordered(join) if is_free else join
    for node in reversed(target.path):
        plan = node.with_inputs((plan,))
    return plan
