"""An expression's result in row code: its value, its validity and what is known about it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from planner.ir.expr import Literal, Scalar
from planner.ir.machine import BOOLEAN, HOST, INT32, TEXT, float_machine, narrowest_storage
from planner.ir.source import Dictionary, Layout
from planner.ir.types import Boolean, Bounds, DataType, Float, String
from planner.physical import values
from planner.physical.values import NO, ROW, YES, Address, Argument, BufferRef, Value


class Origin(NamedTuple):
    """An operand's provenance: a materialized column read at `row`, and null unless `present`."""

    buffer: BufferRef
    row: Value
    present: Value


class Codes(NamedTuple):
    """Marks an operand as dictionary-encoded. The entries are those of the column `buffer`."""

    dictionary: Dictionary
    buffer: BufferRef


@dataclass(frozen=True)
class Operand:
    """For a live row where `valid` is true, `value` is right and lies within `bounds`.

    Booleans have the machine type `boolean`. Other exact types, and codes, have any integer
    register that holds their bounds. `text` values are readable even where they are not valid.
    """

    dtype: DataType
    value: Value
    valid: Value = YES
    bounds: Bounds | None = None
    codes: Codes | None = None
    constant: Scalar = None
    """The value, if this is a non-null literal."""
    origin: Origin | None = None
    template: BufferRef | None = None
    """The stored column whose Arrow type and metadata this should be exported with."""

    @property
    def range(self) -> Bounds:
        assert self.bounds is not None, self.dtype
        return self.bounds

    @property
    def in_place(self) -> BufferRef | None:
        """The buffer that holds this already, at each row's own number."""
        origin = self.origin
        return origin.buffer if origin and origin.row == ROW and origin.present == YES else None

    def only_where(self, condition: Value) -> Operand:
        """Null wherever `condition` is false."""
        if condition == YES:
            return self
        valid = values.all_of(self.valid, condition)
        return replace(self, valid=valid, constant=None, origin=None)

    def decoded(self) -> Operand:
        """The same, but with text in place of dictionary codes."""
        if self.codes is None:
            return self
        entries = Address(TEXT.pointer, self.codes.buffer, "dictionary")
        return Operand(String, values.load(entries, self.value, self.valid), self.valid)

    @property
    def is_true(self) -> Value:
        return values.all_of(self.value, self.valid)

    @property
    def is_false(self) -> Value:
        return values.all_of(values.negation(self.value), self.valid)

    def layout(self) -> Layout:
        """The narrowest layout that can store this."""
        nullable = self.valid != YES
        if not self.dtype.is_comparable() and self.value.machine != TEXT:
            return Layout(self.dtype, HOST, nullable)
        if self.bounds is None:
            return Layout(self.dtype, self.value.machine, nullable)
        dictionary = self.codes.dictionary if self.codes else None
        return Layout(self.dtype, narrowest_storage(self.bounds), nullable, self.bounds, dictionary)


def boolean(value: Value, valid: Value = YES) -> Operand:
    return Operand(Boolean, value, valid, Bounds(0, 1))


def exact(dtype: DataType, value: Value, bounds: Bounds, valid: Value = YES) -> Operand:
    """An exact value that is known to lie within `bounds`, in the register that suits them."""
    machine = BOOLEAN if dtype == Boolean else values.machine_for(bounds)
    return Operand(dtype, values.convert(value, machine), valid, bounds)


def null(dtype: DataType) -> Operand:
    if isinstance(dtype, Float):
        return Operand(dtype, values.zero(float_machine(dtype.bits)), NO)
    if dtype == String:
        return Operand(dtype, values.zero(TEXT), NO)
    return exact(dtype, values.zero(INT32), Bounds(0, 0), NO)


def of_literal(literal: Literal) -> Operand:
    dtype, constant = literal.dtype, literal.value
    if constant is None:
        return null(dtype)
    if isinstance(constant, str):
        return Operand(dtype, values.text_constant(constant), constant=constant)
    if isinstance(dtype, Float):
        return Operand(
            dtype, Argument(float_machine(dtype.bits), float(constant)), constant=constant
        )
    if dtype == Boolean:
        return replace(boolean(YES if constant else NO), constant=constant)
    bounds = Bounds(int(constant), int(constant))
    return Operand(dtype, values.integer(int(constant), INT32), YES, bounds, constant=constant)


def read(buffer: BufferRef, row: Value = ROW, present: Value = YES) -> Operand:
    """A stored column at `row`. Nothing is read, and the result is null, unless `present`."""
    layout, origin = buffer.layout, Origin(buffer, row, present)
    valid = present
    if layout.nullable:
        valid = values.load_bit(values.validity(buffer), row, present)
    if layout.storage == HOST:
        return Operand(layout.dtype, NO, valid, origin=origin, template=buffer)
    value = values.load(buffer, row, present)
    if layout.bounds is not None:
        value = exact(layout.dtype, value, layout.bounds).value
    codes = None if layout.dictionary is None else Codes(layout.dictionary, buffer)
    return Operand(layout.dtype, value, valid, layout.bounds, codes, origin=origin, template=buffer)
