"""How each step of a plan will be split, in words. Sizes decide the rest as it runs."""

from __future__ import annotations

from planner.distributed import groups, ordered
from planner.distributed.aggregates import has_two_phases
from planner.distributed.scans import simplified
from planner.ir import plan as plans
from planner.ir.expr import Aggregate, Expr, Over, Window, WindowCall, walk
from planner.optimizer.driver import inputs_first


def describe_splitting(root: plans.Plan) -> list[str]:
    """A line for each step but those that take each row by itself, inputs first."""
    lines = []
    for plan in inputs_first(root):
        if not (ways := [*_of_windows(plan), *filter(None, [_of_step(plan)])]):
            continue
        label = f" {plan.source.label}" if isinstance(plan, plans.Scan) else ""
        lines.append(f"{type(plan).__name__}{label}: {'; '.join(ways)}")
    return lines


def _of_step(plan: plans.Plan) -> str | None:
    match plan:
        case plans.Scan():
            return "batch by batch"
        case plans.GroupBy() if has_two_phases(plan):
            return "partial results of each batch, merged"
        case plans.GroupBy() if plan.keys:
            return "partitioned by key"
        case plans.GroupBy():
            name = groups.unmergeable(plan)
            return f"{name} needs all rows at once" if name else "held on the host, for more passes"
        case plans.Regression():
            passes = "" if plan.model.cov == "classical" else ", and a second pass for the errors"
            by_key = "; partitioned by key if groups are many" * bool(plan.keys)
            return f"sums of each batch, merged{passes}{by_key}"
        case plans.Sort(limit=int()):
            return "the best of each batch, merged"
        case plans.Sort():
            return "partitioned by range"
        case plans.Join() | plans.AsofJoin() | plans.Gather():
            return "streams past a small side, and otherwise both are partitioned"
        case plans.Spool():
            return "held on the host"
        case plans.Slice(offset=offset):
            return "stops once it has its rows" if offset >= 0 else "held on the host"
    return None


def _of_windows(plan: plans.Plan) -> list[str]:
    exprs = () if isinstance(plan, plans.GroupBy) else plan.expressions
    parts = walk(*map(simplified, exprs))
    return list(dict.fromkeys(filter(None, map(_of_window, parts))))


def _of_window(window: Expr) -> str | None:
    if not isinstance(window, Over):
        return None
    if isinstance(node := window.operand, Aggregate):
        return "aggregates first, and then joined to the rows"
    assert isinstance(node, WindowCall)
    if window.window != Window():
        return f"windows partitioned by {'key' if window.keys else 'range'}"
    match ordered.kind_of(node):
        case ordered.Indivisible(function):
            return f"{function} needs all rows at once"
        case ordered.Carried():
            return "a carry between batches"
    return "batches overlap"
