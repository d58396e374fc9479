"""Logical types: what the user sees, whatever storage the engine picks.

The rest of the engine asks a type for its properties, and tests its class only for what is
particular to that class.
"""

from __future__ import annotations

import datetime as dt
import decimal
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from hashlib import blake2b
from typing import Any, NamedTuple

from planner.errors import SchemaError

MAX_PRECISION = 38
TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_MAX_SHOWN_CATEGORIES = 12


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


@dataclass(frozen=True, eq=False, repr=False)
class DataType:
    """The type of a column or an expression.

    A type equals its class, so `dtype == Datetime` holds for every unit and zone.
    """

    scale = 0
    """The digits after the point, which only a Decimal has."""

    def __eq__(self, other: object) -> bool:
        if self is other:
            return True
        if isinstance(other, DataType):
            return type(self) is type(other) and self._parameters == other._parameters
        if type(other).__module__.startswith("polars.datatypes") or hasattr(other, "num_buffers"):
            raise SchemaError(
                f"Cannot compare {self} with {other}, which is another library's type. "
                "Use gpuframe's own, such as gf.Int64."
            )
        return other is type(self)

    def __hash__(self) -> int:
        # Equal objects must hash alike, or `dtype in {Datetime}` would always be false.
        return hash(type(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, each.name) for each in fields(self))

    @cached_property
    def _parameters(self) -> tuple[object, ...]:
        return tuple(getattr(self, each.name) for each in fields(self) if each.compare)

    def __repr__(self) -> str:
        return type(self).__name__.lstrip("_")

    def is_exact(self) -> bool:
        """Whether the physical value is an integer."""
        return isinstance(self, _Exact)

    def is_numeric(self) -> bool:
        return isinstance(self, (Integer, Float, Decimal))

    def is_integer(self) -> bool:
        return isinstance(self, Integer)

    def is_float(self) -> bool:
        return isinstance(self, Float)

    def is_temporal(self) -> bool:
        return isinstance(self, _Temporal)

    def is_instant(self) -> bool:
        """Whether a value is a point on the calendar."""
        return isinstance(self, (_Date, Datetime))

    def is_text(self) -> bool:
        return isinstance(self, (_String, Enum))

    def is_comparable(self) -> bool:
        """Whether values can be compared, hashed and computed on. Others are only moved."""
        return not isinstance(self, (List, Unsupported))

    @property
    def limits(self) -> Bounds:
        """The range of an exact type's physical values."""
        raise TypeError(f"{self} is not an exact type.")

    @property
    def tick_nanoseconds(self) -> int:
        """The length of one step of a temporal type."""
        raise TypeError(f"{self} is not a temporal type.")

    def to_python(self, value: int) -> Any:
        """The Python value of a physical one. Times lose their nanoseconds, and come in UTC."""
        return value


class _Exact(DataType):
    pass


class _Null(_Exact):
    limits = Bounds(0, 0)


class _Boolean(_Exact):
    limits = Bounds(0, 1)


class _String(DataType):
    pass


@dataclass(frozen=True, eq=False, repr=False)
class Integer(_Exact):
    bits: int
    signed: bool

    def __hash__(self) -> int:
        return 2 * self.bits + self.signed

    @cached_property
    def limits(self) -> Bounds:
        return integer_bounds(self.bits, self.signed)

    def __repr__(self) -> str:
        return f"{'' if self.signed else 'U'}Int{self.bits}"


@dataclass(frozen=True, eq=False, repr=False)
class Float(DataType):
    bits: int

    def __repr__(self) -> str:
        return f"Float{self.bits}"


@dataclass(frozen=True, eq=False)
class Decimal(_Exact):
    """An exact number of `precision` digits, `scale` of them after the point."""

    precision: int = MAX_PRECISION
    scale: int = 0

    def __post_init__(self) -> None:
        if not (1 <= self.precision <= MAX_PRECISION and 0 <= self.scale <= self.precision):
            raise SchemaError(
                f"Decimal({self.precision}, {self.scale}): the precision must be 1 to "
                f"{MAX_PRECISION}, and the scale 0 to the precision."
            )

    @cached_property
    def limits(self) -> Bounds:
        return Bounds(1 - 10**self.precision, 10**self.precision - 1)

    def to_python(self, value: int) -> decimal.Decimal:
        return decimal.Decimal(f"{value}e-{self.scale}")


class _Temporal(_Exact):
    def to_python(self, value: int) -> Any:
        return dt.timedelta(microseconds=value * self.tick_nanoseconds // 1000)


class _Date(_Temporal):
    """Days since 1970-01-01."""

    limits = integer_bounds(32)
    tick_nanoseconds = 86400 * 10**9

    def to_python(self, value: int) -> Any:
        return dt.date(1970, 1, 1) + super().to_python(value)


@dataclass(frozen=True, eq=False)
class HasTimeUnit(_Temporal):
    limits = integer_bounds(64)

    time_unit: str = "us"

    def __post_init__(self) -> None:
        if self.time_unit not in TICKS_PER_SECOND:
            raise SchemaError(f"time_unit must be 's', 'ms', 'us' or 'ns', not {self.time_unit!r}.")

    @property
    def tick_nanoseconds(self) -> int:
        return 10**9 // TICKS_PER_SECOND[self.time_unit]


@dataclass(frozen=True, eq=False)
class Datetime(HasTimeUnit):
    """Ticks since 1970-01-01, in UTC if there is a time zone."""

    time_zone: str | None = None

    def to_python(self, value: int) -> Any:
        epoch = dt.datetime(1970, 1, 1, tzinfo=dt.UTC if self.time_zone else None)
        return epoch + super().to_python(value)


@dataclass(frozen=True, eq=False)
class Duration(HasTimeUnit):
    """A length of time, in ticks."""


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Enum(_Exact):
    """Text from a fixed list of `categories`, which compares and sorts in the order of that list.

    >>> risk = gf.Series("risk", ["high", "low"], gf.Enum(["low", "medium", "high"]))
    >>> (risk >= "medium").to_list()
    [True, False]
    """

    categories: tuple[str, ...]

    def __init__(self, categories: Iterable[str]) -> None:
        is_ordered = isinstance(categories, Iterable) and not isinstance(
            categories, str | set | frozenset
        )
        given = tuple(categories) if is_ordered else ()
        if not (is_ordered and all(isinstance(each, str) for each in given)):
            raise SchemaError(
                f"Enum: expected a list of texts in their order, with no nulls, not "
                f"{categories!r:.80}."
            )
        if len(set(given)) < len(given):
            repeated = Counter(given).most_common(1)[0][0]
            raise SchemaError(f"Enum: the category {repeated!r} is listed twice. List it once.")
        # NumPy's texts and the members of a StrEnum become plain ones.
        object.__setattr__(self, "categories", tuple(map(str.__str__, given)))

    @cached_property
    def _codes(self) -> dict[str, int]:
        """The physical value is a code: its position among the categories."""
        return {category: code for code, category in enumerate(self.categories)}

    @cached_property
    def limits(self) -> Bounds:
        return Bounds(0, max(len(self.categories) - 1, 0))

    def code_of(self, text: str) -> int | None:
        """The position of `text` among the categories, if it is one."""
        return self._codes.get(text)

    def to_python(self, value: int) -> str:
        return self.categories[value]

    @cached_property
    def _description(self) -> str:
        if len(self.categories) <= _MAX_SHOWN_CATEGORIES:
            return f"Enum(categories={list(self.categories)})"
        # Nodes are identified by their types' reprs, so the omitted categories must still count.
        digest = blake2b(ascii(self.categories).encode(), digest_size=12).hexdigest()
        first = ", ".join(map(repr, self.categories[:3]))
        return f"Enum({len(self.categories)} categories: {first}, ... #{digest})"

    def __repr__(self) -> str:
        return self._description


@dataclass(frozen=True, eq=False, repr=False)
class List(DataType):
    """Any number of numbers, times or texts, which the `list` methods can take apart."""

    inner: DataType

    def __repr__(self) -> str:
        return f"List({self.inner!r})"


@dataclass(frozen=True, eq=False, repr=False)
class Unsupported(DataType):
    """An Arrow type that has no kernels. Its values stay in a host column."""

    name: str
    arrow_type: object = field(compare=False)

    def __repr__(self) -> str:
        return f"Arrow({self.name})"


Null, Boolean, Date, String = _Null(), _Boolean(), _Date(), _String()
Int8, Int16, Int32, Int64 = (Integer(bits, True) for bits in (8, 16, 32, 64))
UInt8, UInt16, UInt32, UInt64 = (Integer(bits, False) for bits in (8, 16, 32, 64))
Float32, Float64 = Float(32), Float(64)

Schema = Mapping[str, DataType]
