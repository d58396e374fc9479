"""The texts of `str.join` in a window, made once for each group.

If each row made its own, they would take room that grows with the square of a group's size.
"""

from __future__ import annotations

from collections.abc import Sequence

from planner.functions.aggregates.registry import AggregateFunction
from planner.functions.registry import ScalarFunction
from planner.ir.expr import Aggregate, Call, Case, Expr, Over, walk
from planner.lowering.aggregate.group_table import GroupTable
from planner.lowering.expressions import evaluate
from planner.lowering.pipeline import PipelineBuilder
from planner.physical.operand import read
from planner.physical.values import YES
from planner.rewrites.window_normal_form import outermost, reads_only


def joins_of(
    pipeline: PipelineBuilder, exprs: Sequence[Expr], aggregates: Sequence[Over]
) -> list[Expr]:
    """The largest open parts of `exprs` that join lists of `aggregates`, and read nothing else."""
    lists = [
        each for each in aggregates if AggregateFunction.of(_aggregate_of(each)).yields == "list"
    ]

    def is_open(expr: Expr) -> bool:
        return isinstance(expr, Call | Case) and (expr, YES) not in pipeline.known

    def is_shared(expr: Expr) -> bool:
        return is_open(expr) and reads_only(expr, lists) and any(map(_is_join, walk(expr)))

    parts = walk(*exprs, into=lambda expr: is_open(expr) and not is_shared(expr))
    return list(filter(is_shared, parts)) if lists else []


def share(pipeline: PipelineBuilder, joins: Sequence[Expr], table: GroupTable) -> None:
    """Materialize `joins` for each slot of a new table of groups, for the rows to read."""
    slots = table.read_slots()
    for window in outermost(joins):
        slots.known[window, YES] = table.result(_aggregate_of(window))
    table.close()
    texts = table.builder.columns_of(slots, *[evaluate(slots, join) for join in joins])
    for join, text in zip(joins, texts, strict=True):
        pipeline.known[join, YES] = read(text, *table.index.find(table.keys))


def _aggregate_of(window: Expr) -> Aggregate:
    assert isinstance(window, Over) and isinstance(window.operand, Aggregate)
    return window.operand


def _is_join(expr: Expr) -> bool:
    return isinstance(expr, Call) and ScalarFunction.of(expr).scans_input
