"""Logical types: what the user sees, whatever storage the engine picks."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from planner.errors import SchemaError

MAX_PRECISION = 38
TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class Bounds(NamedTuple):
    """The closed range of an exact value: an integer, days, ticks, or a decimal's digits."""

    low: int
    high: int

    def within(self, other: Bounds) -> bool:
        return other.low <= self.low and self.high <= other.high

    def union(self, other: Bounds) -> Bounds:
        return Bounds(min(self.low, other.low), max(self.high, other.high))

    def clamped(self, limits: Bounds) -> Bounds:
        return Bounds(*(min(max(end, limits.low), limits.high) for end in self))

    @property
    def magnitude(self) -> int:
        return max(abs(self.low), abs(self.high))

    @property
    def size(self) -> int:
        return self.high - self.low + 1


def integer_bounds(bits: int, signed: bool = True) -> Bounds:
    return Bounds(-(1 << bits - 1), (1 << bits - 1) - 1) if signed else Bounds(0, (1 << bits) - 1)


@dataclass(frozen=True)
class DataType:
    """The type of a column or an expression."""

    @property
    def _limits(self) -> Bounds | None:
        return None


@dataclass(frozen=True, repr=False)
class Simple(DataType):
    """A type with no parameters."""

    name: str
    limits: Bounds | None = None

    @property
    def _limits(self) -> Bounds | None:
        return self.limits

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True, repr=False)
class Integer(DataType):
    bits: int
    signed: bool

    @property
    def _limits(self) -> Bounds:
        return integer_bounds(self.bits, self.signed)

    def __repr__(self) -> str:
        return f"{'' if self.signed else 'U'}Int{self.bits}"


@dataclass(frozen=True, repr=False)
class Float(DataType):
    bits: int

    def __repr__(self) -> str:
        return f"Float{self.bits}"


@dataclass(frozen=True)
class Decimal(DataType):
    """An exact number of `precision` digits, `scale` of them after the point."""

    precision: int = MAX_PRECISION
    scale: int = 0

    def __post_init__(self) -> None:
        if not (1 <= self.precision <= MAX_PRECISION and 0 <= self.scale <= self.precision):
            raise SchemaError(
                f"Decimal({self.precision}, {self.scale}): the precision must be 1 to "
                f"{MAX_PRECISION}, and the scale 0 to the precision."
            )

    @property
    def _limits(self) -> Bounds:
        return Bounds(1 - 10**self.precision, 10**self.precision - 1)


@dataclass(frozen=True)
class _Ticks(DataType):
    time_unit: str = "us"

    def __post_init__(self) -> None:
        if self.time_unit not in TICKS_PER_SECOND:
            raise SchemaError(f"time_unit must be 's', 'ms', 'us' or 'ns', not {self.time_unit!r}.")

    @property
    def _limits(self) -> Bounds:
        return integer_bounds(64)


@dataclass(frozen=True)
class Datetime(_Ticks):
    """Ticks since 1970-01-01, in UTC if there is a time zone."""

    time_zone: str | None = None


@dataclass(frozen=True)
class Duration(_Ticks):
    """A length of time, in ticks."""


@dataclass(frozen=True, repr=False)
class Opaque(DataType):
    """A type whose values are carried along, but not compared or computed with."""


@dataclass(frozen=True, repr=False)
class List(Opaque):
    """Any number of numbers, times or texts, which the `list` methods can take apart."""

    inner: DataType

    def __repr__(self) -> str:
        return f"List({self.inner!r})"


@dataclass(frozen=True, repr=False)
class Foreign(Opaque):
    """An Arrow type that has no kernels. Its columns ride along on the host."""

    name: str
    arrow_type: object = field(compare=False)

    def __repr__(self) -> str:
        return f"Arrow({self.name})"


Null = Simple("Null", Bounds(0, 0))
Boolean = Simple("Boolean", Bounds(0, 1))
Date = Simple("Date", integer_bounds(32))
String = Simple("String")
Int8, Int16, Int32, Int64 = (Integer(bits, True) for bits in (8, 16, 32, 64))
UInt8, UInt16, UInt32, UInt64 = (Integer(bits, False) for bits in (8, 16, 32, 64))
Float32, Float64 = Float(32), Float(64)

Schema = Mapping[str, DataType]


def is_exact(dtype: DataType) -> bool:
    """Whether kernels hold the type as a whole number."""
    return dtype._limits is not None


def limits_of(dtype: DataType) -> Bounds:
    """The range of an exact type."""
    limits = dtype._limits
    assert limits is not None, dtype
    return limits


def is_numeric(dtype: DataType) -> bool:
    return isinstance(dtype, Integer | Float | Decimal)


def is_instant(dtype: DataType) -> bool:
    return dtype == Date or isinstance(dtype, Datetime)


def is_temporal(dtype: DataType) -> bool:
    return dtype == Date or isinstance(dtype, Datetime | Duration)


def scale_of(dtype: DataType) -> int:
    return dtype.scale if isinstance(dtype, Decimal) else 0
