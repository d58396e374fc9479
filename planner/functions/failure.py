"""Whether a call can fail, found by a dry run of its lowering on the widest possible operands.

A function's checks are thus written once, and what the optimizer is told cannot drift from them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from planner.functions.registry import ScalarFunction
from planner.ir.expr import Call, Column, Expr, Literal
from planner.ir.types import Bounds, DataType
from planner.physical import values
from planner.physical.operand import Operand, exact, null, of_literal
from planner.physical.values import NO, Argument, HostFunction, Value


@dataclass
class _DryRun:
    dtype: DataType
    options: tuple[Any, ...]
    is_checked: bool = False
    bounds: Bounds | None = None

    def fail_if(
        self,
        condition: Value,
        problem: str,
        *,
        shown: Sequence[Operand] | None = None,
        noun: str = "value",
    ) -> None:
        self.is_checked |= condition != NO

    warn_if = fail_if

    def on_host(self, function: HostFunction, x: Operand, dtype: DataType) -> Operand:
        return _widest(Column(dtype, ""))


def has_checks(call: Call) -> bool:
    return _dry_run(call.function, call.dtype, call.options, call.args).is_checked


@lru_cache(maxsize=4096)
def _dry_run(
    name: str, dtype: DataType, options: tuple[Any, ...], args: tuple[Expr, ...]
) -> _DryRun:
    ctx = _DryRun(dtype, options)
    ctx.bounds = ScalarFunction.named(name).lower(ctx, *map(_widest, args)).bounds
    return ctx


def _widest(expr: Expr) -> Operand:
    dtype = expr.dtype
    if isinstance(expr, Literal):
        return of_literal(expr)
    if not dtype.is_exact():
        return Operand(dtype, Argument(null(dtype).value.machine, 0))
    bounds = None
    # Decimal results all declare 38 digits, so only their operands show that they need fewer.
    if isinstance(expr, Call) and ScalarFunction.of(expr).can_raise is has_checks:
        bounds = _dry_run(expr.function, dtype, expr.options, expr.args).bounds
    return exact(dtype, values.integer(0), bounds or dtype.limits)
