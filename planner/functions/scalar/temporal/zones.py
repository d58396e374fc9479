"""Conversions between instants and a time zone's local (wall-clock) time."""

from __future__ import annotations

import itertools
from array import array
from dataclasses import dataclass, replace
from typing import NamedTuple

from planner.functions.checked_int import CheckedInt, as_int, checked, fixed
from planner.functions.literals import is_utc
from planner.functions.registry import (
    CallContext,
    ScalarFunction,
    Typed,
    as_requested,
    call,
    has_checks,
    returning,
)
from planner.ir.constants import SECONDS_PER_DAY, unit_of
from planner.ir.expr import Expr
from planner.ir.machine import BOOLEAN, INT32, INT64
from planner.ir.types import Bounds, DataType, Datetime, Int32
from planner.ir.zones import CYCLE_SECONDS, CYCLE_START, transitions_during
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.operand import Operand, exact
from planner.physical.values import (
    YES,
    Blob,
    Constant,
    Value,
    all_of,
    apply,
    compare,
    integer,
    negation,
)

_BEYOND_ANY_SECONDS = 2**62


def zone_of(dtype: DataType) -> str | None:
    """The type's time zone, unless its local time is the stored value itself."""
    return dtype.time_zone if isinstance(dtype, Datetime) and not is_utc(dtype) else None


def without_zone(dtype: DataType) -> DataType:
    return replace(dtype, time_zone=None) if isinstance(dtype, Datetime) else dtype


def local_time(time: Expr) -> Expr:
    """The local time, with no zone."""
    return time if without_zone(time.dtype) == time.dtype else call("local_time", time)


def _offset_at(zone: str, seconds: CheckedInt, when: Value) -> CheckedInt:
    transitions = transitions_during(zone, seconds.bounds)
    table = Blob(INT64.pointer, array("q", itertools.chain.from_iterable(transitions)).tobytes())
    cycle = Constant(INT64, CYCLE_START), Constant(INT64, CYCLE_SECONDS)
    moment = seconds.saturated(_BEYOND_ANY_SECONDS).held_in(INT64)
    offset = apply(
        kernels.temporal.zones.offset_at,
        INT32,
        moment,
        table,
        integer(len(transitions)),
        *cycle,
        when=when,
    )
    offsets = [transition.offset for transition in transitions]
    return CheckedInt(offset, Bounds(min(offsets), max(offsets)))


def utc_offset(time: Operand) -> CheckedInt:
    """In seconds, positive east of UTC."""
    if (zone := zone_of(time.dtype)) is None:
        return fixed(0)
    return _offset_at(zone, as_int(time).scaled(unit_of(time.dtype)), time.valid)


def as_local(time: Operand, offset: CheckedInt | None = None) -> Operand:
    """The local time, which may lie a little outside the type's range."""
    if zone_of(time.dtype) is None:
        return time
    ticks = as_int(time) + (offset or utc_offset(time)).scaled(1 / unit_of(time.dtype))
    return exact(without_zone(time.dtype), ticks.value, ticks.bounds, time.valid)


@dataclass(frozen=True)
class LocalTime:
    """A local time, and the UTC offsets in force a day `before` and a day `after` it."""

    dtype: DataType
    ticks: CheckedInt
    before: CheckedInt
    after: CheckedInt
    fits_before: Value
    fits_after: Value

    @classmethod
    def of(cls, dtype: DataType, ticks: CheckedInt, when: Value) -> LocalTime:
        zone, seconds, day = zone_of(dtype), ticks.scaled(unit_of(dtype)), fixed(SECONDS_PER_DAY)
        assert zone is not None, dtype
        offsets = [_offset_at(zone, moment, when) for moment in (seconds - day, seconds + day)]
        fits = [compare("==", _offset_at(zone, seconds - o, when).value, o.value) for o in offsets]
        return cls(dtype, ticks, offsets[0], offsets[1], fits[0], fits[1])

    @property
    def is_ambiguous(self) -> Value:
        differ = compare("!=", self.before.value, self.after.value)
        return all_of(self.fits_before, self.fits_after, differ)

    @property
    def is_skipped(self) -> Value:
        return negation(values.any_of(self.fits_before, self.fits_after))

    def instant(
        self, if_ambiguous_later: Value, if_skipped_earlier: Value = values.NO
    ) -> CheckedInt:
        is_after = values.select(
            self.fits_before,
            all_of(self.fits_after, if_ambiguous_later),
            values.any_of(self.fits_after, if_skipped_earlier),
        )
        offset = values.select(is_after, self.after.value, self.before.value)
        seconds = CheckedInt(offset, self.before.bounds.union(self.after.bounds))
        return self.ticks - seconds.scaled(1 / unit_of(self.dtype))

    def reached_from(self, origin: Operand) -> CheckedInt:
        """The instant, on the side of a DST transition that has the offset of `origin`."""
        offset = utc_offset(origin).value
        later, earlier = (compare("==", offset, side.value) for side in (self.after, self.before))
        return self.instant(later, earlier)

    def resolved(
        self, ctx: CallContext, ambiguous: str, non_existent: str, where: Value = YES
    ) -> tuple[CheckedInt, Value]:
        """The instant and its validity under the user's choices, which apply only `where`."""
        valid = YES
        repeated = "the clocks show a time twice. Pass ambiguous='earliest', 'latest' or 'null'"
        skipped = "the clocks skip a time. Use dt.replace_time_zone(..., non_existent='null')"
        for choice, condition, problem in (
            (ambiguous, all_of(where, self.is_ambiguous), repeated),
            (non_existent, all_of(where, self.is_skipped), skipped),
        ):
            if choice == "raise":
                ctx.fail_if(condition, f"in {zone_of(self.dtype)}, {problem}")
            elif choice == "null":
                valid = all_of(valid, negation(condition))
        return self.instant(values.Argument(BOOLEAN, ambiguous == "latest")), valid


@ScalarFunction("utc_offset", returning(Int32))
def _utc_offset(ctx: CallContext, time: Operand) -> Operand:
    return checked(ctx, utc_offset(time))


def _local_signature(name: str, args: tuple[Expr, ...], options: object) -> Typed:
    return args, without_zone(args[0].dtype)


@ScalarFunction("local_time", _local_signature, can_raise=has_checks)
def _local_time(ctx: CallContext, time: Operand) -> Operand:
    return checked(ctx, as_int(as_local(time)))


class ZoneOptions(NamedTuple):
    dtype: DataType
    ambiguous: str
    non_existent: str
    """Beside the user's choices, `later` moves a skipped time on by the length of the gap."""


@ScalarFunction("in_zone", as_requested, options=ZoneOptions, can_raise=has_checks)
def _in_zone(ctx: CallContext[ZoneOptions], clock: Operand) -> Operand:
    if zone_of(ctx.dtype) is None:
        return checked(ctx, as_int(clock))
    reading = LocalTime.of(ctx.dtype, as_int(clock), clock.valid)
    instant, valid = reading.resolved(ctx, ctx.options.ambiguous, ctx.options.non_existent)
    return checked(ctx, instant, where=valid)


@ScalarFunction("in_zone_of", lambda _name, args, _: (args, args[1].dtype), can_raise=has_checks)
def _in_zone_of(ctx: CallContext, clock: Operand, origin: Operand) -> Operand:
    """The instant for a local time that was derived from `origin`."""
    return checked(ctx, LocalTime.of(ctx.dtype, as_int(clock), clock.valid).reached_from(origin))
