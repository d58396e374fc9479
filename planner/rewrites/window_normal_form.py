"""The normal form of expressions that read other rows.

In it each aggregate and each window function stands directly inside an `Over` that specifies its
window completely, so that any subexpression means the same wherever it is evaluated.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from planner.functions.aggregates.registry import AggregateFunction
from planner.ir.expr import (
    Aggregate,
    Call,
    Case,
    Column,
    Expr,
    Over,
    RowIndex,
    Window,
    WindowCall,
    walk,
)

_WHOLE_FRAME = Window()


def normalise(root: Expr, keys: tuple[Expr, ...] = ()) -> Expr:
    """`root` within groups of `keys`, which are in normal form."""
    # Not functools.cache: some releases of Python allow few levels of recursion through C.
    done: dict[tuple[Expr, Window], Expr] = {}

    def visit(expr: Expr, window: Window) -> Expr:
        if expr.is_row_local:
            return expr
        if (expr, window) not in done:
            done[expr, window] = visit_anew(expr, window)
        return done[expr, window]

    def visit_anew(expr: Expr, window: Window) -> Expr:
        if isinstance(expr, Over):
            return visit_over(expr, window)
        expr = expr.map_args(lambda arg: visit(arg, window))
        if isinstance(expr, Aggregate):
            return visit_aggregate(expr, window)
        return window.around(expr) if isinstance(expr, WindowCall) else expr

    def visit_over(expr: Over, outer: Window) -> Expr:
        outer = outer if expr.refines else _WHOLE_FRAME
        keys = (*outer.keys, *(visit(key, outer) for key in expr.keys))
        order = (*((visit(key, outer), way) for key, way in expr.window.order), *outer.order)
        window = Window(tuple(dict.fromkeys(keys)), order)
        if not expr.refines:
            return visit(expr.operand, window)
        args = tuple(visit(arg, outer) for arg in expr.operand.args)
        return window.around(expr.operand.with_args(args))

    def visit_aggregate(expr: Aggregate, window: Window) -> Expr:
        groups, function = Window(window.keys), AggregateFunction.of(expr)
        if window.order and function.with_order:
            return visit(function.with_order(expr, window), groups)
        if function.expand:
            return visit(function.expand(expr, window.keys), groups)
        return groups.around(expr)

    return visit(root, Window(keys))


def outermost(
    exprs: Sequence[Expr], is_known: Callable[[Expr], bool] = lambda _: False
) -> list[Expr]:
    """The parts of normalised expressions that read other rows, and are inside no such part."""

    def is_open(expr: Expr) -> bool:
        return not (expr.is_row_local or is_known(expr))

    entered = walk(*exprs, into=lambda expr: isinstance(expr, Call | Case) and is_open(expr))
    return [expr for expr in entered if is_open(expr) and not isinstance(expr, Call | Case)]


def aggregate_of(window: Expr) -> Aggregate:
    assert isinstance(window, Over) and isinstance(window.operand, Aggregate)
    return window.operand


def reads_only(expr: Expr, members: Sequence[Over]) -> bool:
    """Whether `expr` is computed from `members` and constants, and cannot raise."""
    parts = walk(expr, into=lambda part: isinstance(part, Call | Case))
    return not expr.is_row_local and all(
        part in members if isinstance(part, Over) else _is_harmless(part) for part in parts
    )


def _is_harmless(expr: Expr) -> bool:
    return not (isinstance(expr, Column | RowIndex) or (isinstance(expr, Call) and expr.fallible))
