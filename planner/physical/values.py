"""The row IR (row code): a typed expression DAG of the machine values computed for each row.

Every operation is total. It may give nonsense for a dead row or a null value, but it never traps,
and it reads memory only under a guard. Nulls, overflow and branches are explicit Boolean values.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from planner.ir.machine import BOOLEAN, FLOAT32, FLOAT64, INT32, INT64, INT128, TEXT, UINT8, Machine
from planner.ir.node import Node, node
from planner.ir.source import Layout
from planner.ir.types import Bounds
from planner.physical.device import DeviceFunction, kernels

REGISTER_INTEGERS = (INT32, INT64, INT128)

HostFunction = Callable[[Any], Any]
"""From a pyarrow array to one of the same length."""

_serials = itertools.count()


@dataclass(frozen=True, eq=False)
class RuntimeSize:
    """A number that is known only once an earlier stage has run, such as a row count."""

    serial: int = field(default_factory=_serials.__next__)


@dataclass(frozen=True, eq=False, repr=False)
class BufferRef:
    """A column or a working table that exists while a program runs."""

    layout: Layout
    serial: int = field(default_factory=_serials.__next__)

    def __repr__(self) -> str:
        return f"<BufferRef {self.serial}>"


@node
class Value(Node):
    machine: Machine
    """An integer is one of `REGISTER_INTEGERS`, or UINT64 for a user's function."""

    @property
    def operands(self) -> tuple[Value, ...]:
        return ()


@node
class Constant(Value):
    """Inlined in the kernel's text, so it must never come from a user or the data."""

    value: bool | int | float


@node
class Argument(Value):
    """A kernel parameter. Equal ones are not merged, so the text never depends on their values."""

    value: bool | int | float | RuntimeSize
    serial: int = field(default_factory=_serials.__next__)


@node
class Address(Value):
    """Where a buffer's `data`, `validity` or `dictionary` starts."""

    buffer: BufferRef
    part: str = "data"


@node
class Blob(Value):
    """The address of constant bytes, which are uploaded once for the program."""

    content: bytes
    serial: int = field(default_factory=_serials.__next__)


@node
class Heap(Value):
    """The heap for the pipeline's new text: its address, as an `int64*`, or its size in bytes."""

    serial: int = field(default_factory=_serials.__next__)


@node
class Row(Value):
    """The row's position in the pipeline's source."""


@node
class Apply(Value):
    """An operator of `OPERATORS`, or a device function. `tuple` packs its args into one argument,
    and `array` is a pointer to a copy of them.

    The result is converted to `machine`. With `when`, the call is made only for live rows where
    that is true, and gives zero elsewhere: for calls that loop, follow a pointer or write.
    """

    operation: str | DeviceFunction
    args: tuple[Value, ...]
    when: Value | None = None
    loops: bool = True
    """Whether a call with `when` may hold a loop, which makes unrolling around it costly."""
    field: int | None = None
    """Which field to take, if the function returns a tuple."""

    @property
    def operands(self) -> tuple[Value, ...]:
        return self.args if self.when is None else (*self.args, self.when)


@node
class Load(Value):
    """`pointer[index]` for live rows where `when` is true, and zero elsewhere."""

    pointer: Value
    index: Value
    when: Value

    @property
    def operands(self) -> tuple[Value, ...]:
        return (self.pointer, self.index, self.when)


@node
class ScanOp(Node):
    """A segmented inclusive scan over the live rows. A segment starts where `restart` holds.

    The state is a number if there is one term, and otherwise a tuple.
    """

    operator: DeviceFunction
    """Takes an earlier state and a later one."""
    terms: tuple[Value, ...]
    identity: tuple[Value, ...]
    restart: Value
    commutes: bool
    serial: int = field(default_factory=_serials.__next__)

    @property
    def inputs(self) -> tuple[Value, ...]:
        return (*self.terms, *self.identity, self.restart)

    @property
    def results(self) -> tuple[Value, ...]:
        return tuple(ScanResult(term.machine, self, index) for index, term in enumerate(self.terms))


@node
class ScanResult(Value):
    """One field of a scan's state at this row."""

    op: ScanOp
    index: int


@node
class Position(Value):
    """The row's position after compaction: how many live rows come before it."""

    serial: int = field(default_factory=_serials.__next__)


_INFIX = ("+", "-", "*", "/", "&", "|", "^", "<<", ">>", "<", "<=", ">", ">=", "==", "!=")
OPERATORS = {
    "convert": "{0}",
    "select": "select({0}, {1}, {2})",
    "not": "not {0}",
    "negate": "-{0}",
    "invert": "~{0}",
    **{symbol: f"{{0}} {symbol} {{1}}" for symbol in _INFIX},
}
"""Machine operations: integers wrap, floats follow IEEE, and `/` is for floats only."""

YES: Value = Constant(BOOLEAN, True)
NO: Value = Constant(BOOLEAN, False)
ONE: Value = Constant(INT64, 1)
ROW: Value = Row(INT64)


def reached_from(*roots: Value) -> Iterator[Value]:
    """The values and their transitive operands. It does not look inside scans."""
    seen, stack = set(roots), list(roots)
    while stack:
        yield (value := stack.pop())
        stack += [operand for operand in value.operands if operand not in seen]
        seen.update(value.operands)


def machine_for(bounds: Bounds) -> Machine:
    """The narrowest register that holds `bounds`, or the widest if none does."""
    fitting = (name for name in REGISTER_INTEGERS if bounds.within(name.limits))
    return next(fitting, INT128)


def apply(
    operation: str | DeviceFunction, machine: Machine, *args: Value, when: Value | None = None
) -> Value:
    return Apply(machine, operation, args, when)


def convert(value: Value, machine: Machine) -> Value:
    """A machine conversion. Floats must be in the integer's range, and never meet `int128`."""
    if value.machine == machine:
        return value
    if isinstance(value, Constant) and machine != INT128:
        return Constant(machine, value.value)
    return apply("convert", machine, value)


def bits_of(real: Value) -> Value:
    return apply(kernels.primitives.bits_of, INT64, real)


def float_from(word: Value) -> Value:
    return apply(kernels.primitives.float_from, FLOAT64, word)


def zero(machine: Machine) -> Value:
    """False, 0, 0.0 or the empty text."""
    return Constant(machine, 0) if machine != BOOLEAN else NO


def _alike(left: Value, right: Value) -> tuple[Value, Value]:
    order = (BOOLEAN, *REGISTER_INTEGERS, FLOAT32, FLOAT64, TEXT)
    machine = max(left.machine, right.machine, key=order.index)
    return convert(left, machine), convert(right, machine)


def binary(symbol: str, left: Value, right: Value) -> Value:
    """Arithmetic or a bit operation, in the wider of the operands' machine types."""
    left, right = _alike(left, right)
    return apply(symbol, left.machine, left, right)


def compare(symbol: str, left: Value, right: Value) -> Value:
    return apply(symbol, BOOLEAN, *_alike(left, right))


def select(condition: Value, if_true: Value, if_false: Value) -> Value:
    if_true, if_false = _alike(if_true, if_false)
    if isinstance(condition, Constant) or if_true == if_false:
        return if_false if condition == NO else if_true
    return apply("select", if_true.machine, condition, if_true, if_false)


def negation(condition: Value) -> Value:
    if isinstance(condition, Constant):
        return NO if condition.value else YES
    return apply("not", BOOLEAN, condition)


def all_of(*conditions: Value) -> Value:
    return _chain("&", YES, NO, conditions)


def any_of(*conditions: Value) -> Value:
    return _chain("|", NO, YES, conditions)


def _chain(symbol: str, neutral: Value, decisive: Value, conditions: tuple[Value, ...]) -> Value:
    if decisive in conditions:
        return decisive
    result = neutral
    for condition in dict.fromkeys(conditions):
        if condition != neutral:
            result = condition if result == neutral else apply(symbol, BOOLEAN, result, condition)
    return result


def integer(value: int | RuntimeSize, machine: Machine = INT64) -> Value:
    """An integer passed at launch, in `machine` or a wider register if it needs one."""
    if isinstance(value, int):
        needed = machine_for(Bounds(value, value))
        machine = max(machine, needed, key=REGISTER_INTEGERS.index)
    return Argument(machine, value)


def text_constant(text: str) -> Value:
    content = text.encode()
    return apply(
        kernels.string.text.text_at, TEXT, Blob(UINT8.pointer, content), integer(len(content))
    )


def address(buffer: BufferRef) -> Value:
    return Address(buffer.layout.storage.pointer, buffer)


def validity(buffer: BufferRef) -> Address:
    return Address(INT32.pointer, buffer, "validity")


def load(source: Value | BufferRef, index: Value, when: Value = YES) -> Value:
    pointer = address(source) if isinstance(source, BufferRef) else source
    storage = pointer.machine.pointee
    return Load(
        machine_for(storage.limits) if storage.is_integer else storage, pointer, index, when
    )


def load_bit(bitmap: Value | BufferRef, index: Value, when: Value = YES) -> Value:
    """Bit `index` of a bitmap of `int32` words; false where nothing is loaded."""
    word = load(bitmap, binary(">>", index, Constant(INT32, 5)), when)
    return apply(kernels.core.bitmap.bit_of, BOOLEAN, word, index)
