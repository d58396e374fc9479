"""Type inference: the narrowest Arrow type that every value at a place in the records survives."""

from __future__ import annotations

import math
from collections import defaultdict
from enum import Enum, auto
from typing import Any

import pyarrow as pa

from planner import arrow_compute as pc

MAX_EXACT_INTEGER = 2**53
"""Beyond it, a Float64 holds only some integers."""
_MAX_DIGITS = 38


class Number(str):
    """A number as the file spells it, since its column's type is not known yet."""

    __slots__ = ()


class Kind(Enum):
    BOOLEAN = auto()
    SMALL_INTEGER = auto()
    INT64 = auto()
    WIDE_INTEGER = auto()
    FLOAT = auto()
    TEXT = auto()
    ARRAY = auto()
    OBJECT = auto()


_SCALAR_TYPES: tuple[tuple[set[Kind], pa.DataType], ...] = (
    (set(), pa.null()),
    ({Kind.BOOLEAN}, pa.bool_()),
    ({Kind.SMALL_INTEGER, Kind.INT64}, pa.int64()),
    ({Kind.SMALL_INTEGER, Kind.INT64, Kind.WIDE_INTEGER}, pa.decimal128(_MAX_DIGITS, 0)),
    ({Kind.SMALL_INTEGER, Kind.FLOAT}, pa.float64()),
)


class Shape:
    """The kinds of value that were seen at one place, and at the places within it."""

    def __init__(self) -> None:
        self.kinds: set[Kind] = set()
        self.members: defaultdict[str | None, Shape] = defaultdict(Shape)
        """By key, in order of first appearance. An array's items are under None."""

    def arrow_type(self) -> pa.DataType:
        if self.kinds == {Kind.OBJECT}:
            return pa.struct(self.fields())
        if self.kinds == {Kind.ARRAY}:
            return pa.list_(self.members[None].arrow_type())
        return next((kind for holds, kind in _SCALAR_TYPES if self.kinds <= holds), pa.string())

    def fields(self) -> list[pa.Field]:
        return [pa.field(name, member.arrow_type()) for name, member in self.members.items()]

    def depth(self) -> int:
        return max((1 + member.depth() for member in self.members.values()), default=0)

    def merge(self, other: Shape) -> None:
        self.kinds |= other.kinds
        for name, member in other.members.items():
            self.members[name].merge(member)

    def add_value(self, value: Any) -> None:
        if isinstance(value, Number):
            self.kinds.add(_kind_of_number(value))
        elif isinstance(value, dict):
            self.kinds.add(Kind.OBJECT)
            for name, member in value.items():
                self.members[name].add_value(member)
        elif isinstance(value, list):
            self.kinds.add(Kind.ARRAY)
            for item in value:
                self.members[None].add_value(item)
        elif value is not None:
            self.kinds.add(Kind.BOOLEAN if isinstance(value, bool) else Kind.TEXT)

    def add_array(self, values: pa.Array) -> None:
        """Takes what pyarrow inferred, and raises `ArrowInvalid` if it may have rounded."""
        kind = values.type
        if pa.types.is_struct(kind):
            self.kinds.add(Kind.OBJECT)
            for field, member in zip(kind, values.flatten(), strict=True):
                self.members[field.name].add_array(member)
        elif pa.types.is_list(kind):
            self.kinds.add(Kind.ARRAY)
            self.members[None].add_array(values.flatten())
        elif pa.types.is_integer(kind):
            is_small = _magnitude(values) <= MAX_EXACT_INTEGER
            self.kinds.add(Kind.SMALL_INTEGER if is_small else Kind.INT64)
        elif pa.types.is_floating(kind):
            if _magnitude(values) >= MAX_EXACT_INTEGER:
                raise pa.ArrowInvalid("a float may stand for an integer")
            self.kinds.add(Kind.FLOAT)
        elif not pa.types.is_null(kind):
            # pyarrow's timestamps were text, and have lost their offsets.
            self.kinds.add(Kind.BOOLEAN if pa.types.is_boolean(kind) else Kind.TEXT)


def _magnitude(values: pa.Array) -> float:
    extremes: dict[str, float | None] = pc.min_max(values).as_py()
    return max(abs(each or 0) for each in extremes.values())


def _kind_of_number(text: Number) -> Kind:
    digits = text.removeprefix("-")
    if not digits.isdecimal():
        overflows = math.isinf(float(text)) and digits != "Infinity"
        return Kind.TEXT if overflows else Kind.FLOAT
    if len(digits) > _MAX_DIGITS:
        return Kind.TEXT
    if int(digits) <= MAX_EXACT_INTEGER:
        return Kind.SMALL_INTEGER
    return Kind.INT64 if -(2**63) <= int(text) < 2**63 else Kind.WIDE_INTEGER
