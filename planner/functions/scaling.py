"""Statistics of floats so large or small that their sums or powers leave Float64's range.

Lowering speculates that no value is. A kernel that finds otherwise has the program lowered again,
in a form that scales by powers of two, which is exact.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from planner.functions.literals import literal
from planner.functions.registry import CallContext, ScalarFunction, call, returning
from planner.functions.scalar.casts import as_float64, cast
from planner.ir.expr import Expr
from planner.ir.machine import BOOLEAN, FLOAT64
from planner.ir.types import Float64
from planner.physical.device import kernels
from planner.physical.operand import Operand
from planner.physical.values import (
    Constant,
    Value,
    all_of,
    any_of,
    apply,
    binary,
    compare,
    select,
    zero,
)

_moments = kernels.aggregate.moments
PLAIN_MOMENTS = "moments need no scaling or centring"
_NO_HUGE_VALUES = "no value is so large that a sum could overflow"
NO_UNIT: Value = Constant(FLOAT64, 1.0)
SHRINK = 2.0**-64
"""No sum of values that are multiplied by this overflows."""


class Guesses(Protocol):
    """A context that can lower speculatively."""

    def was_wrong(self, guess: str) -> bool:
        """Whether an earlier run disproved the guess."""
        ...

    def guess(self, guess: str, *, wrong_at_row: Value) -> None:
        """Have the program lowered again if the condition holds for a row of the input."""
        ...


def is_extreme(*inputs: Operand) -> Value:
    """Whether powers of the inputs' distances could overflow or underflow."""
    doubles = (x.value for x in inputs if x.dtype == Float64)
    return any_of(*(apply(_moments.is_extreme, BOOLEAN, value) for value in doubles))


def scales_moments(ctx: Guesses, when: Value, *inputs: Operand) -> bool:
    """Whether a window's moments of `inputs` must carry units. If not, that is a guess."""
    if all(x.dtype != Float64 for x in inputs):
        return False
    if ctx.was_wrong(PLAIN_MOMENTS):
        return True
    ctx.guess(PLAIN_MOMENTS, wrong_at_row=all_of(when, is_extreme(*inputs)))
    return False


def unscaled(value: Value, unit: Value = NO_UNIT, other: Value = NO_UNIT) -> Value:
    if unit == other == NO_UNIT:
        return value
    return apply(_moments.unscaled, FLOAT64, value, unit, other)


def is_finite(x: Value) -> Value:
    return compare("==", binary("-", x, x), zero(x.machine))


def shrunk(x: Value) -> Value:
    return binary("*", x, Constant(x.machine, SHRINK))


def restored_sum(total: Value, of_shrunk: Value) -> Value:
    """`total`, or where that overflowed on the way, the sum from shrunk values."""
    restored = binary("*", of_shrunk, Constant(total.machine, 1 / SHRINK))
    return select(is_finite(total), total, restored)


def restored_mean(mean: Value, of_shrunk: Value) -> Value:
    return apply(_moments.finite_mean, FLOAT64, mean, of_shrunk)


def has_huge_values(ctx: Guesses, x: Operand) -> bool:
    """Whether sums of `x` could overflow. If not, that is a guess."""
    if x.dtype != Float64:
        return False
    if ctx.was_wrong(_NO_HUGE_VALUES):
        return True
    is_huge = apply(_moments.is_huge, BOOLEAN, x.value)
    ctx.guess(_NO_HUGE_VALUES, wrong_at_row=all_of(x.valid, is_huge))
    return False


def windowed_sum(ctx: Guesses, x: Operand, sum_of: Callable[[Value], Value]) -> Value:
    if has_huge_values(ctx, x):
        return restored_sum(sum_of(x.value), sum_of(shrunk(x.value)))
    return sum_of(as_float64(x))


def windowed_mean(ctx: Guesses, x: Operand, mean_of: Callable[[Value], Value]) -> Value:
    if has_huge_values(ctx, x):
        return restored_mean(mean_of(x.value), mean_of(shrunk(x.value)))
    return mean_of(as_float64(x))


def finite_mean(mean_of: Callable[..., Expr], *inputs: Expr) -> Expr:
    """`restored_mean` as an expression, for means that are composed of sums."""
    if all(x.dtype != Float64 for x in inputs):
        return mean_of(*inputs)
    small = (call("mul", cast(x, Float64), literal(SHRINK, Float64)) for x in inputs)
    return call("restored_mean", mean_of(*inputs), mean_of(*small))


@ScalarFunction("restored_mean", returning(Float64))
def _restored_mean(_: CallContext, mean: Operand, of_shrunk: Operand) -> Operand:
    return Operand(Float64, restored_mean(mean.value, of_shrunk.value))


@ScalarFunction("restored_sum", lambda name, args, options: (args, args[0].dtype))
def _restored_sum(ctx: CallContext, total: Operand, of_shrunk: Operand) -> Operand:
    return Operand(ctx.dtype, restored_sum(total.value, of_shrunk.value))
