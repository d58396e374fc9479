"""The interpreter's forms of the built-in operations: those on values that fill their slots."""

from __future__ import annotations

from collections.abc import Iterator

from gpuframe.compiler.instructions import (
    ARITHMETIC,
    BITWISE,
    COMPARISONS,
    SHIFTS,
    Operation,
    Shape,
)
from planner.ir.machine import BOOLEAN, FLOAT32, FLOAT64, INT64, INT128, STORED, UINT64

_NUMBERS = INT64, INT128, FLOAT32, FLOAT64


def built_in_operations() -> Iterator[tuple[Operation, Shape]]:
    yield Operation("select", (BOOLEAN, INT64, INT64)), INT64
    for machine in _NUMBERS:
        symbols = ARITHMETIC if machine.is_float else (*ARITHMETIC[:-1], *BITWISE, *SHIFTS)
        yield from ((Operation(symbol, (machine, machine)), machine) for symbol in symbols)
        yield from ((Operation(symbol, (machine, machine)), BOOLEAN) for symbol in COMPARISONS)
    for source in (*_NUMBERS, UINT64):
        for goal in STORED:
            if INT128 not in (source, goal) or source.is_float == goal.is_float:
                yield Operation(goal, (source,)), goal
    for element in (*STORED, BOOLEAN):
        yield Operation("load", (element.pointer, INT64)), element
        yield Operation("store", (element.pointer, INT64, element)), ()
        yield Operation("advance", (element.pointer, INT64)), element.pointer
