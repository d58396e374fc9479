"""Overflow-checked integer arithmetic. Range analysis picks the narrowest register that will do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from planner.functions.registry import CallContext
from planner.ir.constants import ROUNDINGS, unit_of
from planner.ir.machine import BOOLEAN, FLOAT64, INT32, INT128, Machine
from planner.ir.types import Bounds, DataType
from planner.physical import values
from planner.physical.device import DeviceFunction, kernels
from planner.physical.operand import Operand, exact
from planner.physical.values import (
    NO,
    YES,
    Constant,
    Value,
    all_of,
    any_of,
    apply,
    compare,
    machine_for,
)

_WIDEST = INT128.limits
_QUOTIENTS = kernels.numeric.division.floor_quotient, kernels.numeric.int128.floor_quotient
_REMAINDERS = kernels.numeric.division.floor_remainder, kernels.numeric.int128.floor_remainder
_SURELY_TOO_LARGE = Constant(FLOAT64, 1.5e38)
"""Above every 38-digit number and below 2**127, both by far more than an estimate's error."""


@dataclass(frozen=True)
class CheckedInt:
    """An integer within `bounds`, except at rows where `overflowed` says that it left 128 bits."""

    value: Value
    bounds: Bounds
    overflowed: Value = NO

    def __add__(self, other: CheckedInt) -> CheckedInt:
        (a, b), (c, d) = self.bounds, other.bounds
        return self._combined("+", other, Bounds(a + c, b + d))

    def __sub__(self, other: CheckedInt) -> CheckedInt:
        (a, b), (c, d) = self.bounds, other.bounds
        return self._combined("-", other, Bounds(a - d, b - c))

    def __mul__(self, other: CheckedInt) -> CheckedInt:
        corners = [a * b for a in self.bounds for b in other.bounds]
        return self._combined("*", other, Bounds(min(corners), max(corners)))

    def __neg__(self) -> CheckedInt:
        return fixed(0) - self

    def _combined(self, symbol: str, other: CheckedInt, bounds: Bounds) -> CheckedInt:
        overflowed = any_of(self.overflowed, other.overflowed)
        if not bounds.within(_WIDEST):
            estimate = values.binary(symbol, self.as_float(), other.as_float())
            overflowed = any_of(overflowed, is_huge(estimate))
        machine = machine_for(bounds.union(self.bounds).union(other.bounds))
        value = values.binary(symbol, self.held_in(machine), other.held_in(machine))
        return CheckedInt(value, bounds.clamped(_WIDEST), overflowed)

    def held_in(self, machine: Machine) -> Value:
        return values.convert(self.value, machine)

    def as_float(self) -> Value:
        if (machine := machine_for(self.bounds)) == INT128:
            return apply(kernels.numeric.int128.to_float, FLOAT64, self.held_in(machine))
        return values.convert(self.held_in(machine), FLOAT64)

    def is_negative(self) -> Value:
        return NO if self.bounds.low >= 0 else compare("<", self.value, values.zero(INT32))

    def is_zero(self) -> Value:
        """Decided here, with no row code, if the bounds leave out zero."""
        may_be = self.bounds.low <= 0 <= self.bounds.high
        return compare("==", self.value, values.zero(INT32)) if may_be else NO

    def scaled(self, factor: Fraction, rounding: str = "floor") -> CheckedInt:
        """Times a factor that follows from types alone: an integer or its reciprocal."""
        if factor < 1:
            return self.quotient(fixed(factor.denominator), rounding)
        return self if factor == 1 else self * fixed(factor.numerator)

    def saturated(self, magnitude: int) -> CheckedInt:
        """Clamped to the range from `-magnitude` to `magnitude`."""
        limits, value = Bounds(-magnitude, magnitude), self.value
        if self.bounds.within(limits):
            return self
        for symbol, end in zip("<>", limits, strict=True):
            edge = fixed(end).value
            value = values.select(compare(symbol, value, edge), edge, value)
        return CheckedInt(value, self.bounds.clamped(limits), self.overflowed)

    def quotient(self, divisor: CheckedInt, rounding: str) -> CheckedInt:
        """Meaningless where `divisor` is 0. Only `floor` and `trunc` take a negative divisor."""
        value = self._floor_division(_QUOTIENTS, divisor)
        if (step_up := self._rounds_up(divisor, rounding, value)) != NO:
            value = values.binary("+", value, step_up)
        return CheckedInt(
            value,
            self._quotient_bounds(divisor, rounding),
            any_of(self.overflowed, divisor.overflowed),
        )

    def remainder(self, divisor: CheckedInt, rounding: str) -> CheckedInt:
        """What a `floor` or a `trunc` quotient leaves."""
        value = self._floor_division(_REMAINDERS, divisor)
        (low, high), most = divisor.bounds, max(divisor.bounds.magnitude - 1, 0)
        if rounding == "floor" and min(low, self.bounds.low) < 0:
            bounds = Bounds(min(low + 1, 0), max(high - 1, 0))
        else:
            bounds = self.bounds.union(Bounds(0, 0)).clamped(Bounds(-most, most))
            overshot = self._rounds_up(divisor, "trunc", value)
            value = values.select(overshot, values.binary("-", value, divisor.value), value)
        return CheckedInt(value, bounds, any_of(self.overflowed, divisor.overflowed))

    def _quotient_bounds(self, divisor: CheckedInt, rounding: str) -> Bounds:
        low, high = divisor.bounds
        extremes = [end for end in (low, high, -1, 1) if end and low <= end <= high] or [1]
        corners = [ROUNDINGS[rounding](Fraction(a, b)) for a in self.bounds for b in extremes]
        return Bounds(min(corners), max(corners))

    def _floor_division(self, functions: Sequence[DeviceFunction], divisor: CheckedInt) -> Value:
        needed = self._quotient_bounds(divisor, "floor").union(self.bounds).union(divisor.bounds)
        machine = machine_for(needed)
        function = functions[machine == INT128]
        return apply(function, machine, self.held_in(machine), divisor.held_in(machine))

    def _rounds_up(self, divisor: CheckedInt, rounding: str, floor: Value) -> Value:
        """Whether the rounded quotient is one more than `floor`."""
        if rounding == "floor":
            return NO
        below = self._floor_division(_REMAINDERS, divisor)
        is_inexact = compare("!=", below, values.zero(INT32))
        if rounding == "ceil":
            return is_inexact
        if rounding == "trunc":
            ours, theirs = self.is_negative(), divisor.is_negative()
            return all_of(is_inexact, ours if theirs == NO else values.binary("^", ours, theirs))
        if rounding == "half_to_even":
            wins_tie = values.convert(values.binary("&", floor, fixed(1).value), BOOLEAN)
        else:
            wins_tie = values.negation(self.is_negative())
        above = values.binary("-", divisor.value, below)
        return any_of(compare(">", below, above), all_of(compare("==", below, above), wins_tie))

    def is_outside(self, limits: Bounds) -> Value:
        """Tests only the ends that the bounds do not rule out."""
        tests = [self.overflowed]
        if self.bounds.low < limits.low:
            tests.append(compare("<", self.value, fixed(limits.low).value))
        if self.bounds.high > limits.high:
            tests.append(compare(">", self.value, fixed(limits.high).value))
        return any_of(*tests)


def as_int(operand: Operand) -> CheckedInt:
    value = operand.value
    return CheckedInt(values.convert(value, machine_for(operand.range)), operand.range)


def in_unit_of(dtype: DataType, operand: Operand) -> CheckedInt:
    """The operand counted in the digits, days or ticks of `dtype`, rounded down."""
    return as_int(operand).scaled(unit_of(operand.dtype) / unit_of(dtype))


def fixed(number: int) -> CheckedInt:
    """A compile-time constant. It must follow from types alone, or new values would recompile."""
    bounds = Bounds(number, number)
    machine = machine_for(bounds)
    return CheckedInt(
        values.integer(number) if machine == INT128 else Constant(machine, number), bounds
    )


def is_huge(estimate: Value) -> Value:
    """Whether a float estimate of an integer says that no type holds it."""
    return compare(">", apply(kernels.numeric.maths.fabs, FLOAT64, estimate), _SURELY_TOO_LARGE)


def checked(
    ctx: CallContext,
    number: CheckedInt,
    *,
    strict: bool = True,
    where: Value = YES,
    shown: Sequence[Operand] | None = None,
) -> Operand:
    """`number` as the call's result, which is null unless `where`.

    A number that does not fit is an error, or null if not `strict`.
    """
    limits = ctx.dtype.limits
    result = exact(ctx.dtype, number.value, number.bounds.clamped(limits), where)
    if (misfit := number.is_outside(limits)) == NO:
        return result
    if not strict:
        return result.only_where(values.negation(misfit))
    ctx.fail_if(
        all_of(where, misfit), f"overflow: a value does not fit in {ctx.dtype}", shown=shown
    )
    return result
