"""Functions of the whole frame's ordered rows, in terms of carried scans and near neighbours."""

from __future__ import annotations

from planner.functions.windows.registry import WindowFunction
from planner.ir.expr import Expr, Over, Window, WindowCall, transform
from planner.rewrites.window_normal_form import normalise


def simplified(root: Expr) -> Expr:
    """In normal form, with each function of the whole frame as simple as it gets."""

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
