"""Typed instructions, which the front end makes of a kernel's text and both back ends read."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from planner.ir.machine import Machine

Shape: TypeAlias = Machine | tuple["Shape", ...]
"""The type of a number, a pointer or a nested tuple of those. An empty tuple is no value."""

ARITHMETIC = ("+", "-", "*", "/")
BITWISE = ("&", "|", "^")
SHIFTS = ("<<", ">>")
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
BUILT_IN = frozenset((*ARITHMETIC, *BITWISE, *SHIFTS, *COMPARISONS, *Machine)) | {
    "select",
    "load",
    "store",
    "advance",
    "reinterpret",
}
"""The operations that the back ends implement. A machine type names the conversion to it."""


class Operation(NamedTuple):
    name: str
    """One of `BUILT_IN`, or an expression over `gpuframe.kernels` that gives a device function."""
    operands: tuple[Shape, ...]


class DeviceCode(NamedTuple):
    """A device function as Numba compiled it for one `Operation`."""

    symbol: str
    result: Shape
    modules: tuple[str, ...]
    """LLVM IR. The first defines `symbol`."""


@dataclass(slots=True, eq=False)
class Variable:
    machine: Machine
    is_temporary: bool = False
    """A temporary is written once, and read only by the statement that writes it."""
    writes: int = 0


class Literal(NamedTuple):
    machine: Machine
    value: int | float


Operand = Variable | Literal


class Compute(NamedTuple):
    """Tuples are flattened, in the results and in the operands."""

    operation: Operation
    results: tuple[Variable, ...]
    operands: tuple[Operand, ...]


class Array(NamedTuple):
    """Points `result` at uninitialised memory of the thread's own."""

    result: Variable
    length: int


class Label:
    """A place to jump to. Only the end of a loop jumps backwards."""


class Jump(NamedTuple):
    to: Label
    unless: Operand | None = None


class Switch(NamedTuple):
    """Jumps to the case whose index is `subject`, which must exist."""

    subject: Operand
    cases: tuple[Label, ...]


Instruction = Compute | Array | Label | Jump | Switch


class Kernel(NamedTuple):
    parameters: tuple[Variable, ...]
    body: list[Instruction]
    resident_blocks: int | None
    """How many blocks a processor should hold at once, which caps a thread's registers."""


def leaves(shape: Shape) -> Iterator[Machine]:
    if isinstance(shape, tuple):
        for part in shape:
            yield from leaves(part)
    else:
        yield shape
