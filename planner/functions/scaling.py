"""Statistics of floats so large or small that their sums or powers leave Float64's range.

A program is first lowered on the guess that no value is. A kernel that finds otherwise has it
lowered again, in a form that scales by powers of two, which is exact.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from planner.expr import Expr
from planner.functions.casts import as_float64, cast
from planner.functions.literals import literal
from planner.functions.registry import Site, call, returning, scalar_function
from planner.operand import Operand
from planner.types import Float64
from planner.values import NO, Constant, Value, all_of, any_of, apply, binary

PLAIN_MOMENTS = "moments need no scaling or centring"
PLAIN_MEANS = "the sums behind means are finite"
NO_UNIT: Value = Constant("float64", 1.0)
_SHRINK = 2.0**-64
"""No sum of values that are multiplied by this overflows. `moments.finite_mean` undoes it."""


class Guesses(Protocol):
    """A site that can lower speculatively."""

    def was_wrong(self, guess: str) -> bool:
        """Whether an earlier run disproved the guess."""
        ...

    def guess(self, guess: str, *, wrong_at_row: Value) -> None:
        """Have the program lowered again if the condition holds for a row of the input."""
        ...


def is_extreme(*inputs: Operand) -> Value:
    """Whether powers of the inputs' distances could overflow or underflow."""
    return any_of(
        *(
            apply("moments.is_extreme", "boolean", x.value) if x.dtype == Float64 else NO
            for x in inputs
        )
    )


def scales_moments(site: Guesses, when: Value, *inputs: Operand) -> bool:
    """Whether a window's moments of `inputs` must carry units. If not, that is a guess."""
    if all(x.dtype != Float64 for x in inputs):
        return False
    if site.was_wrong(PLAIN_MOMENTS):
        return True
    site.guess(PLAIN_MOMENTS, wrong_at_row=all_of(when, is_extreme(*inputs)))
    return False


def unscaled(value: Value, unit: Value = NO_UNIT, other: Value = NO_UNIT) -> Value:
    if unit == other == NO_UNIT:
        return value
    return apply("moments.unscaled", "float64", value, unit, other)


def with_shrunk_mean(x: Operand, mean_of: Callable[[Value], Value]) -> Value:
    """`mean_of(x)`, or where its sum overflows, the same from shrunk values."""
    shrunk = binary("*", x.value, Constant("float64", _SHRINK))
    return apply("moments.finite_mean", "float64", mean_of(x.value), mean_of(shrunk))


def windowed_mean(site: Guesses, x: Operand, mean_of: Callable[[Value], Value]) -> Value:
    if x.dtype == Float64:
        if site.was_wrong(PLAIN_MEANS):
            return with_shrunk_mean(x, mean_of)
        is_huge = apply("moments.is_huge", "boolean", x.value)
        site.guess(PLAIN_MEANS, wrong_at_row=all_of(x.valid, is_huge))
    return mean_of(as_float64(x))


def finite_mean(mean_of: Callable[..., Expr], *inputs: Expr) -> Expr:
    """`with_shrunk_mean` as an expression, for means that are composed of sums."""
    if all(x.dtype != Float64 for x in inputs):
        return mean_of(*inputs)
    shrunk = (call("mul", cast(x, Float64), literal(_SHRINK, Float64)) for x in inputs)
    return call("finite_mean", mean_of(*inputs), mean_of(*shrunk))


@scalar_function("finite_mean", returning(Float64))
def _finite_mean(_: Site, mean: Operand, shrunk: Operand) -> Operand:
    return Operand(Float64, apply("moments.finite_mean", "float64", mean.value, shrunk.value))
