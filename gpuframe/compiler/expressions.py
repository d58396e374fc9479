"""Typing and emitting the operators of kernel text.

Operands are promoted as Numba promotes them: integers to 64 bits, or to 128 if either has that
many, and mixed numbers to float64. Integers wrap.
"""

from __future__ import annotations

import operator
import struct
from typing import TypeAlias

from gpuframe.compiler.instructions import (
    BITWISE,
    COMPARISONS,
    Compute,
    Instruction,
    Literal,
    Operand,
    Operation,
    Shape,
    Variable,
)
from planner.ir.machine import BOOLEAN, FLOAT32, FLOAT64, INT32, INT64, INT128, UINT64, Machine

Value: TypeAlias = Operand | list["Value"]
"""A list stands for a tuple."""

_FOLDED = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_KEPT_NARROW = {BOOLEAN: BITWISE, INT32: COMPARISONS}
_ZERO = Literal(INT64, 0)


class Emitter:
    def __init__(self) -> None:
        self.body: list[Instruction] = []

    def compute(self, name: str, machine: Machine, *operands: Operand) -> Variable:
        result = Variable(machine, True, 1)
        operation = Operation(name, tuple([each.machine for each in operands]))
        self.body.append(Compute(operation, (result,), operands))
        return result

    def cast(self, value: Operand, machine: Machine) -> Operand:
        if value.machine is machine:
            return value
        if isinstance(value, Literal) and (folded := _converted(value.value, machine)) is not None:
            return Literal(machine, folded)
        if machine is BOOLEAN:
            return self.binary("!=", value, _ZERO)
        return self.compute(machine, machine, value)

    def binary(self, symbol: str, left: Operand, right: Operand) -> Operand:
        machine = _promoted(left.machine, right.machine)
        if symbol not in _KEPT_NARROW.get(machine, ()):
            machine = machine if machine.is_float or machine is INT128 else INT64
            assert UINT64 not in (left.machine, right.machine), "convert it to a signed type first"
        left, right = self.cast(left, machine), self.cast(right, machine)
        if machine is INT64 and isinstance(right, Literal) and symbol in _FOLDED:
            # This removes the row arithmetic from a tile of one row a thread.
            if isinstance(left, Literal):
                return Literal(INT64, _wrapped(_FOLDED[symbol](left.value, right.value), INT64))
            if right.value == (symbol == "*"):
                return left
        return self.compute(symbol, BOOLEAN if symbol in COMPARISONS else machine, left, right)

    def negate(self, value: Operand) -> Operand:
        if isinstance(value, Literal) and value.machine.is_float:
            return Literal(value.machine, -value.value)
        return self.binary(
            "-", Literal(value.machine, -0.0) if value.machine.is_float else _ZERO, value
        )

    def select(self, condition: Operand, if_true: Value, if_false: Value) -> Value:
        if isinstance(if_true, list):
            assert isinstance(if_false, list)
            return [self.select(condition, *pair) for pair in zip(if_true, if_false, strict=True)]
        assert not isinstance(if_false, list)
        machine = _promoted(if_true.machine, if_false.machine)
        sides = self.cast(if_true, machine), self.cast(if_false, machine)
        return self.compute("select", machine, self.cast(condition, BOOLEAN), *sides)

    def load(self, pointer: Operand, index: Operand) -> Operand:
        return self.compute("load", pointer.machine.pointee, pointer, self.cast(index, INT64))

    def store(self, pointer: Operand, index: Operand, value: Operand) -> None:
        operands = pointer, self.cast(index, INT64), self.cast(value, pointer.machine.pointee)
        operation = Operation("store", (pointer.machine, INT64, pointer.machine.pointee))
        self.body.append(Compute(operation, (), operands))

    def copy(self, variable: Variable, value: Operand) -> None:
        value = self.cast(value, variable.machine)
        variable.writes += 1
        last = self.body[-1] if self.body else None
        if isinstance(last, Compute) and last.results == (value,) and last.results[0].is_temporary:
            self.body[-1] = Compute(last.operation, (variable,), last.operands)
        else:
            operation = Operation(variable.machine, (variable.machine,))
            self.body.append(Compute(operation, (variable,), (value,)))

    def call(self, operation: Operation, result: Shape, args: Value) -> Value:
        results = _temporaries(result)
        variables = tuple(each for each in flattened(results) if isinstance(each, Variable))
        self.body.append(Compute(operation, variables, tuple(flattened(args))))
        return results


def shape_of(value: Value) -> Shape:
    return tuple(map(shape_of, value)) if isinstance(value, list) else value.machine


def flattened(value: Value) -> list[Operand]:
    return (
        [leaf for part in value for leaf in flattened(part)] if isinstance(value, list) else [value]
    )


def _temporaries(shape: Shape) -> Value:
    return list(map(_temporaries, shape)) if isinstance(shape, tuple) else Variable(shape, True, 1)


def _promoted(left: Machine, right: Machine) -> Machine:
    if left is right:
        return left
    if left.is_float or right.is_float:
        return FLOAT64
    return INT128 if INT128 in (left, right) else INT64


def _converted(number: int | float, machine: Machine) -> int | float | None:
    """None where the conversion is left to the kernel."""
    if machine is BOOLEAN:
        return int(number != 0)
    if machine.is_float:
        return (
            struct.unpack("f", struct.pack("f", number))[0] if machine is FLOAT32 else float(number)
        )
    return _wrapped(number, machine) if isinstance(number, int) and machine.is_integer else None


def _wrapped(number: int, machine: Machine) -> int:
    low = machine.limits.low
    return (number - low) % (1 << 8 * machine.nbytes) + low
