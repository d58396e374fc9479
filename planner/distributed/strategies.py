"""How each plan node runs on partitions. The executor follows this, and `explain` prints it."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum

from planner.distributed import windows
from planner.distributed.aggregates import aggregates_of, has_two_phases
from planner.distributed.ordered import Carried, Indivisible, Overlapping, kind_of
from planner.functions.aggregates.registry import AggregateFunction
from planner.ir import plan as plans
from planner.ir.expr import Over, WindowCall
from planner.ir.helper_names import helper_columns
from planner.ir.plan import inputs_first


class Strategy(Enum):
    """Each value is its text in `explain`. Sizes decide the rest at run time."""

    SCAN = "batch by batch"
    PIPELINED = "each batch by itself"
    TWO_PHASE = "partial results of each batch, merged"
    MULTI_PASS = "materialized on the host, for more passes"
    HASH_PARTITIONED = "hash partitioned"
    RANGE_PARTITIONED = "range partitioned"
    TOP_K = "the best of each batch, merged"
    EXTENSION = "as the node describes"
    JOIN = "broadcast if one side is small, and otherwise both are hash partitioned"
    MATERIALIZED = "materialized on the host"
    LIMIT = "stops once it has its rows"
    NUMBERED = "row numbers continue between batches"
    AGGREGATE_JOIN = "aggregated first, and then joined to the rows"

    def __str__(self) -> str:
        return self.value


def strategy_of(plan: plans.Plan) -> Strategy | Indivisible:
    """Any windows in the expressions of a node other than a group-by are computed first."""
    match plan:
        case plans.Scan():
            return Strategy.SCAN
        case plans.GroupBy() if has_two_phases(plan):
            return Strategy.TWO_PHASE
        case plans.GroupBy():
            return Strategy.HASH_PARTITIONED if plan.keys else one_group_strategy(plan)
        case plans.Extension():
            return Strategy.EXTENSION
        case plans.Sort():
            return Strategy.RANGE_PARTITIONED if plan.limit is None else Strategy.TOP_K
        case plans.Join() | plans.AsofJoin() | plans.Gather():
            return Strategy.JOIN
        case plans.Slice() if plan.offset >= 0:
            return Strategy.LIMIT
        case plans.Slice() | plans.Spool():
            return Strategy.MATERIALIZED
    return Strategy.PIPELINED


def one_group_strategy(plan: plans.GroupBy) -> Strategy | Indivisible:
    """For a group that is too large for one task."""
    for part in aggregates_of(plan):
        function = AggregateFunction.of(part)
        if not (function.is_mergeable or function.expand or function.decompose):
            return Indivisible(part.function)
    return Strategy.MULTI_PASS


def window_strategy(layer: windows.Layer) -> Strategy | Carried | Overlapping | Indivisible:
    if layer.window is not None:
        return Strategy.HASH_PARTITIONED if layer.window.keys else Strategy.RANGE_PARTITIONED
    _, first = layer.outputs[0]
    if not isinstance(first, Over):
        return Strategy.NUMBERED
    node = first.operand
    return kind_of(node) if isinstance(node, WindowCall) else Strategy.AGGREGATE_JOIN


def describe_strategies(root: plans.Plan) -> Iterator[str]:
    """A line for each node that is not simply pipelined, inputs first."""
    for plan in inputs_first(root):
        own = plan.describe_partitioning() if isinstance(plan, plans.Extension) else None
        used = dict.fromkeys([*_window_strategies(plan), own or strategy_of(plan)])
        if shown := [str(s) for s in used if s is not Strategy.PIPELINED]:
            label = f" {plan.source.label}" if isinstance(plan, plans.Scan) else ""
            yield f"{type(plan).__name__}{label}: {'; '.join(shown)}"


def _window_strategies(plan: plans.Plan) -> Iterator[object]:
    if isinstance(plan, plans.Unary) and not isinstance(plan, plans.GroupBy):
        project = plans.Project(plan.input, helper_columns("value", plan.expressions))
        while not project.is_row_local:
            layer = windows.first_layer(project)
            yield window_strategy(layer)
            project = plans.Project(plan.input, layer.rest)
