"""Window functions without keys, in terms of prefix scans and bounded frames."""

from __future__ import annotations

from planner.functions.windows.registry import WindowFunction
from planner.ir.expr import Expr, Over, Window, WindowCall, transform
from planner.rewrites.window_normal_form import normalise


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
