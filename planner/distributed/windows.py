"""Decomposing window expressions into layers, each of which splits by one strategy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from planner.distributed.ordered import kind_of
from planner.functions.aggregates.registry import joint_of
from planner.functions.windows.registry import WindowFunction
from planner.ir.expr import Column, Expr, Named, Over, RowIndex, Window, WindowCall, transform, walk
from planner.ir.helper_names import helper_columns
from planner.ir.plan import GroupBy, Join, Plan, Project, Spool
from planner.optimizer.editing import with_expressions
from planner.rewrites.window_normal_form import aggregate_of, normalise, outermost


def simplified(root: Expr) -> Expr:
    """In normal form, with each window function without keys fully decomposed."""

    def rewrite(expr: Expr) -> Expr | None:
        if (
            isinstance(expr, Over)
            and isinstance(expr.operand, WindowCall)
            and expr.window == Window()
        ):
            simpler = WindowFunction.of(expr.operand).decompose(expr.operand)
            return simpler and simplified(simpler)
        return None

    return transform(normalise(root), rewrite)


def replaced(root: Expr, changes: Mapping[Expr, Expr]) -> Expr:
    """With the outermost occurrences of each of `changes` replaced."""

    @cache
    def visit(expr: Expr) -> Expr:
        if expr in changes or expr.is_row_local:
            return changes.get(expr, expr)
        return expr.map_args(visit)

    return visit(root)


def _as_columns(outputs: Named) -> dict[Expr, Expr]:
    return {expr: Column(expr.dtype, name) for name, expr in outputs}


def hoisted(plan: Plan, parts: Sequence[Expr]) -> Plan:
    """A node of one input, with these subexpressions computed as columns before it."""
    (rows,) = plan.inputs
    outputs = helper_columns("window", dict.fromkeys(parts), rows.schema)
    changes = _as_columns(outputs)
    wider = plan.with_inputs((rows.append_columns(outputs),))
    return with_expressions(wider, lambda expr: replaced(expr, changes)).select(plan.schema)


def with_windows_first(plan: Plan) -> Plan:
    """A filter, a sort or an extension whose own expressions are row-local."""
    plan = with_expressions(plan, normalise)
    return hoisted(plan, outermost(plan.expressions))


def is_within(expr: Expr, keys: Sequence[Expr]) -> bool:
    """Whether a row's value depends only on rows with the same keys."""
    return not any(
        isinstance(part, RowIndex) or (isinstance(part, Over) and not set(keys) <= set(part.keys))
        for part in walk(normalise(expr))
    )


class Layer(NamedTuple):
    """Window expressions of a projection that one strategy computes together, before the others."""

    outputs: Named
    window: Window | None
    """Partition keys that they all stay within, or else the order that they all have. Without it
    they are the row index, aggregates with the same keys, or whole-frame functions of one kind."""
    rest: Named
    """The projection, reading `outputs` as columns."""


def first_layer(plan: Project) -> Layer:
    exprs = [simplified(expr) for expr in plan.expressions]
    parts, window = _computed_first(exprs)
    outputs = helper_columns("window", parts, plan.input.schema)
    changes = _as_columns(outputs)
    rest = zip(plan.schema, (replaced(expr, changes) for expr in exprs), strict=True)
    return Layer(outputs, window, tuple(rest))


def _computed_first(exprs: Sequence[Expr]) -> tuple[list[Expr], Window | None]:
    parts = list(walk(*exprs, into=lambda part: not part.is_row_local))
    if RowIndex() in parts:
        return [RowIndex()], None
    windows = [part for part in parts if isinstance(part, Over)]
    for window in windows:
        is_partitioned = isinstance(window.operand, WindowCall) and window.window != Window()
        if is_partitioned and _shares(window, window.window):
            shared = Window(window.keys) if window.keys else window.window
            return _sharing(exprs, window.window), shared

    def kind(window: Over) -> object:
        if isinstance(node := window.operand, WindowCall):
            return kind_of(node)
        joint = joint_of(node)
        return window.keys, joint and joint.key(aggregate_of(window))

    ready = [
        window
        for window in windows
        if all(part.is_row_local for part in (*window.operand.args, *window.window.expressions))
    ]
    return [window for window in ready if kind(window) == kind(ready[0])], None


def _sharing(exprs: Sequence[Expr], window: Window) -> list[Expr]:
    parts = walk(*exprs, into=lambda part: not _shares(part, window))
    return [part for part in parts if _shares(part, window)]


def _shares(expr: Expr, window: Window) -> bool:
    if not isinstance(expr, Over):
        return False
    if window.keys:
        return all(key.is_row_local for key in window.keys) and is_within(expr, window.keys)
    return all(part.window == window for part in walk(expr) if isinstance(part, Over))


def without(expr: Expr, window: Window) -> Expr:
    """A normalised expression for rows that have one value of the keys, or are in the order."""

    @cache
    def visit(part: Expr) -> Expr:
        if part.is_row_local:
            return part
        if not isinstance(part, Over):
            return part.map_args(visit)
        keys = tuple(visit(key) for key in part.keys if key not in window.keys)
        order = tuple((visit(key), way) for key, way in part.window.order) if window.keys else ()
        return Window(keys, order).around(visit(part.operand))

    return visit(expr)


def with_aggregates(rows: Plan, outputs: Named) -> Plan:
    """Aggregates over the same keys, as a group-by that each row is joined to."""
    (keys,) = {window.keys for _, window in outputs if isinstance(window, Over)}
    rows, own = Spool(rows), helper_columns("key", keys, rows.schema, dict(outputs))
    groups = GroupBy(rows, own, tuple((name, window.args[0]) for name, window in outputs))
    paired = tuple(groups.column(name) for name, _ in own)
    joint = joint_of(outputs[0][1].args[0])
    planned = joint.as_plan(groups) if joint else groups
    joined = Join(rows, planned, "left" if keys else "inner", keys, paired, nulls_equal=bool(keys))
    return joined.select([*rows.schema, *dict(outputs)])
