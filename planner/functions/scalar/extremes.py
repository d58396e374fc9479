"""The least or greatest of a row's operands, and clipping."""

from __future__ import annotations

from dataclasses import replace

from planner.functions.coercion import common_type, expect
from planner.functions.registry import CallContext, ScalarFunction, Typed
from planner.functions.scalar.casts import cast
from planner.functions.scalar.comparison import holds
from planner.functions.scalar.enums import require_one_order
from planner.functions.scalar.logic import alike, choose
from planner.ir.expr import Expr
from planner.ir.types import Bounds
from planner.physical.operand import Operand
from planner.physical.values import YES, all_of, any_of, compare, negation


def _extreme_signature(name: str, args: tuple[Expr, ...], options: object) -> Typed:
    require_one_order(name, args)
    return alike(name, args, options)


def _define(name: str, symbol: str) -> None:
    @ScalarFunction(name, _extreme_signature, propagates_nulls=False, reads_codes=True)
    def lower(ctx: CallContext, best: Operand, *others: Operand) -> Operand:
        for other in others:
            wins = all_of(other.valid, any_of(negation(best.valid), holds(symbol, other, best)))
            best = replace(choose(wins, other, best), valid=any_of(best.valid, other.valid))
        return best


_define("least", "<")
_define("greatest", ">")


def _clip_signature(name: str, args: tuple[Expr, ...], options: object) -> Typed:
    operand = args[0]
    expect(name, operand, lambda t: t.is_numeric() or t.is_temporal(), "a number or a time")
    common = common_type(name, args)
    dtype = operand.dtype if operand.dtype.is_numeric() or operand.dtype.is_temporal() else common
    return tuple(cast(arg, dtype) for arg in args), dtype


@ScalarFunction("clip", _clip_signature, propagates_nulls=False)
def _clip(ctx: CallContext, operand: Operand, low: Operand, high: Operand) -> Operand:
    """As in Polars, NaN passes through and bounds nothing, and `low` is tested first."""
    is_above = all_of(high.valid, compare(">", operand.value, high.value))
    is_below = all_of(low.valid, compare("<", operand.value, low.value))
    result = choose(is_below, low, choose(is_above, high, operand))
    bounds = result.bounds
    if bounds is not None and low.valid == high.valid == YES:
        limits = low.range.union(high.range)
        bounds = Bounds(max(bounds.low, limits.low), min(bounds.high, limits.high))
    return Operand(ctx.dtype, result.value, operand.valid, bounds)
