"""RANGE frames, which are measured in order values: their bounds, and their blocks."""

from __future__ import annotations

from typing import NamedTuple

from planner.functions.checked_int import CheckedInt, as_int, in_unit_of
from planner.functions.windows.registry import WindowContext
from planner.ir.constants import ticks_per_day
from planner.ir.expr import Direction
from planner.ir.machine import FLOAT64, INT32, INT64
from planner.ir.types import Bounds, Date, Float, Int64
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.operand import Operand, exact, read
from planner.physical.values import (
    ROW,
    YES,
    Argument,
    Constant,
    Value,
    any_of,
    apply,
    binary,
    compare,
    convert,
    integer,
    negation,
    select,
)

_FLOAT_KEYS = Bounds(-(0x7FF1 << 48), 0x7FF1 << 48)
"""Holds the range of `normalized_keys.float_key`."""
_BEYOND_ANY_MONTHS = 1 << 40
# A frame of floats is never quite its stated width, and a block must not be the wider.
_FLOAT_BLOCK_SHARE = 0.75


class Offset(NamedTuple):
    """A distance along the rows' order, negative toward earlier rows."""

    amount: int | float
    """Rows; or the order value's own days, ticks or decimal digits; a float only for floats."""
    months: int = 0
    """Calendar months, which are added first."""

    def __repr__(self) -> str:
        return f"{self.months:+}mo{self.amount:+}" if self.months else repr(self.amount)


class OrderKeys:
    """Order values in memory, as ascending integer keys. Nulls take a key beyond the others."""

    def __init__(self, ctx: WindowContext, by: Operand, direction: Direction) -> None:
        self._ctx, self._by, self._sign = ctx, by, -1 if direction.descending else 1
        self._is_float = isinstance(by.dtype, Float)
        key = self._key(Offset(0))
        self._range = key.bounds
        self._null = _passed(self._range.high + 1 if direction.nulls_last else self._range.low - 1)
        if self._is_float or direction.descending or by.valid != YES:
            value = select(by.valid, key.value, self._null.value)
            by = exact(Int64, value, self._range.union(self._null.bounds))
        (self._buffer,) = ctx.materialize(by)

    def place_of(self, offset: Offset, *, after_ties: bool) -> Value:
        """The first place whose key reaches this row's plus `offset`, or that passes it."""
        key, null = self._key(offset), self._null
        if after_ties:
            key, null = key + _passed(1), null + _passed(1)
        bound = key.value
        if self._by.valid != YES:
            for symbol, limit in ("<", self._range.low), (">", self._range.high + 1):
                edge = integer(limit)
                bound = select(compare(symbol, bound, edge), edge, bound)
            bound = select(self._by.valid, bound, null.value)
        group = convert(self._ctx.first, INT64), convert(self._ctx.end, INT64)
        keys = values.address(self._buffer)
        return apply(kernels.window.frames.gallop, INT64, keys, *group, ROW, bound, when=YES)

    def is_regular(self, start: Offset, end: Offset) -> bool:
        """Whether every frame spans the same number of keys."""
        return not (self._is_float or start.months or end.months)

    def block_edges(self, start: Offset, end: Offset) -> tuple[Value, Value]:
        """Whether this row's block differs from the previous row's, and from the next one's."""
        width = self._block_width(start, end)
        own = self._block(ROW, YES, width)

        def differs(step: str, at_edge: Value) -> Value:
            other = self._block(binary(step, ROW, Constant(INT64, 1)), negation(at_edge), width)
            return any_of(*(compare("!=", *pair) for pair in zip(own, other, strict=True)))

        return differs("-", self._ctx.starts_group), differs("+", self._ctx.ends_group)

    def _block(self, place: Value, exists: Value, width: Value) -> list[Value]:
        key = read(self._buffer, place, exists)
        if self._is_float:
            real = apply(kernels.sort.normalized_keys.float_from_key, FLOAT64, key.value)
            block = apply(kernels.window.frames.float_block, INT64, real, width)
        else:
            divisor = CheckedInt(width, Bounds(1, width.machine.limits.high))
            block = as_int(key).quotient(divisor, "floor").value
        if self._by.valid == YES:
            return [block]
        return [block, convert(compare("==", key.value, self._null.value), INT32)]

    def _block_width(self, start: Offset, end: Offset) -> Value:
        """No wider than the narrowest frame."""
        width = end.amount - start.amount
        if self._is_float:
            return Argument(FLOAT64, max(width, 0.0) * _FLOAT_BLOCK_SHARE)
        if start.months or end.months:
            months = end.months - start.months
            days = min(28 * months, 31 * months) - 3 * bool(start.months and end.months)
            width += days * ticks_per_day(self._by.dtype)
        return integer(max(int(width) + 1, 1))

    def _key(self, offset: Offset) -> CheckedInt:
        by = self._by
        if self._is_float:
            real = binary(
                "+", by.value, Argument(by.value.machine, self._sign * float(offset.amount))
            )
            order = apply(kernels.sort.normalized_keys.float_key, INT64, convert(real, FLOAT64))
            # The key is negated and not the value, as NaN has no sign to change.
            return CheckedInt(
                order if self._sign > 0 else apply("negate", INT64, order), _FLOAT_KEYS
            )
        key = as_int(by)
        if offset.months:
            months = self._sign * max(min(offset.months, _BEYOND_ANY_MONTHS), -_BEYOND_ANY_MONTHS)
            args = in_unit_of(Date, by).held_in(INT64), integer(months)
            days = apply(kernels.temporal.calendar.days_in_months_from, INT64, *args)
            most = 31 * abs(months) + 3
            key += CheckedInt(days, Bounds(-most, most)) * _passed(ticks_per_day(by.dtype))
        key = key if self._sign > 0 else -key
        return key + _passed(int(offset.amount))


def _passed(number: int) -> CheckedInt:
    return CheckedInt(integer(number), Bounds(number, number))
