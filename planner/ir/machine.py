"""Machine types: what a register or a buffer holds."""

from __future__ import annotations

from enum import StrEnum
from functools import cached_property

from planner.ir.types import Bounds, integer_bounds


class Machine(StrEnum):
    """Each value is the type's name in kernel text, and in NumPy if it has the type."""

    BOOLEAN = "boolean"
    INT8 = "int8"
    UINT8 = "uint8"
    INT16 = "int16"
    UINT16 = "uint16"
    INT32 = "int32"
    UINT32 = "uint32"
    INT64 = "int64"
    UINT64 = "uint64"
    INT128 = "int128"
    FLOAT32 = "float32"
    FLOAT64 = "float64"
    TEXT = "text"
    """An address and a length, 8 bytes each."""
    BIT = "bit"
    """Arrow's packing of Booleans, which is used only for import and export."""
    HOST = "host"
    """A column whose values stay on the host."""
    VOID = "void"
    """The result of a call that is made for its effect."""
    TUPLE = "tuple"
    BOOLEAN_POINTER = "boolean*"
    INT8_POINTER = "int8*"
    UINT8_POINTER = "uint8*"
    INT16_POINTER = "int16*"
    UINT16_POINTER = "uint16*"
    INT32_POINTER = "int32*"
    UINT32_POINTER = "uint32*"
    INT64_POINTER = "int64*"
    UINT64_POINTER = "uint64*"
    INT128_POINTER = "int128*"
    FLOAT32_POINTER = "float32*"
    FLOAT64_POINTER = "float64*"
    TEXT_POINTER = "text*"

    __repr__ = str.__repr__  # Node digests use `repr`, and Enum's is slow.

    @cached_property
    def is_integer(self) -> bool:
        return "int" in self and not self.is_pointer

    @cached_property
    def is_float(self) -> bool:
        return self in (FLOAT32, FLOAT64)

    @cached_property
    def is_pointer(self) -> bool:
        return self.endswith("*")

    @cached_property
    def pointer(self) -> Machine:
        return Machine(f"{self}*")

    @cached_property
    def pointee(self) -> Machine:
        return Machine(self.removesuffix("*"))

    @cached_property
    def nbytes(self) -> int:
        if self.is_integer or self.is_float:
            return int(self.lstrip("uintfloa")) // 8
        return {TEXT: 16, BOOLEAN: 1}.get(self, 0)

    @cached_property
    def limits(self) -> Bounds:
        """The range of an integer type."""
        assert self.is_integer, self
        return integer_bounds(8 * self.nbytes, signed=self.startswith("int"))


INT8, INT16, INT32, INT64 = Machine.INT8, Machine.INT16, Machine.INT32, Machine.INT64
UINT8, UINT16, UINT32, UINT64 = Machine.UINT8, Machine.UINT16, Machine.UINT32, Machine.UINT64
INT128, FLOAT32, FLOAT64 = Machine.INT128, Machine.FLOAT32, Machine.FLOAT64
BOOLEAN, TEXT, BIT, HOST = Machine.BOOLEAN, Machine.TEXT, Machine.BIT, Machine.HOST
VOID, TUPLE = Machine.VOID, Machine.TUPLE
INTEGERS = tuple(machine for machine in Machine if machine.is_integer)
STORED = (*INTEGERS, FLOAT32, FLOAT64)


def float_machine(bits: int) -> Machine:
    return FLOAT32 if bits == 32 else FLOAT64


def narrowest_storage(bounds: Bounds) -> Machine:
    return next(machine for machine in INTEGERS if bounds.within(machine.limits))
