"""Typed instructions to bytecode.

A GPU keeps each thread's frame in its first-level cache, so the fewer slots, the faster. Variables
share slots by linear-scan allocation, and a conversion that keeps a slot's bits costs nothing.
"""

from __future__ import annotations

import heapq
import struct
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from gpuframe.compiler.front_end import parse
from gpuframe.compiler.instructions import (
    BUILT_IN,
    Array,
    Compute,
    Jump,
    Kernel,
    Label,
    Literal,
    Operand,
    Operation,
    Variable,
)
from gpuframe.compiler.interpreter.bytecode import (
    BLOCK_SLOT,
    FIELDS_PER_WORD,
    FRAME_SLOT,
    JUMP,
    OPCODE_BITS,
    RESERVED_SLOTS,
    UNIFORM,
    InstructionSet,
    fields_in_order,
)
from planner.ir.machine import BOOLEAN, FLOAT32, INT64, INT128, UINT64, Machine

_WORD = (1 << 64) - 1
_LAST_FIELD = 2 * UNIFORM - 1
_COPY, _ADD = Operation(INT64, (INT64,)), Operation("+", (INT64, INT64))
_SELECT = Operation("select", (BOOLEAN, INT64, INT64))
_SCHEDULING_HINT = "primitives.issue_loads"


class NotInterpretableError(Exception):
    """The kernel calls what the instruction set lacks, or does not fit in a frame."""


class Bytecode(NamedTuple):
    constants: bytes
    """In the launch's table, these follow the arguments."""
    code: bytes
    instructions: int


def assemble(text: str, instruction_set: InstructionSet, frame_words: int) -> Bytecode:
    try:
        kernel = parse(text, lambda operation: instruction_set[operation][1])
        return _Assembler(kernel, instruction_set, frame_words).bytecode()
    except KeyError as error:
        if not isinstance(operation := error.args[0], Operation):
            raise
        raise NotInterpretableError(f"the interpreter lacks {operation}") from None


@dataclass(slots=True, eq=False)
class _Word:
    """A word of a variable, and the instructions between which it is live."""

    field: int = -1
    first: int = -1
    last: int = -1
    is_steady: bool = True
    """Whether at most one instruction writes it."""


class _Assembler:
    def __init__(self, kernel: Kernel, instruction_set: InstructionSet, frame_words: int) -> None:
        self._opcodes = instruction_set
        block, *arguments = kernel.parameters
        self._words = {each: [_Word(UNIFORM + i)] for i, each in enumerate(arguments)}
        self._words[block] = [_Word(BLOCK_SLOT)]
        self._first_constant = UNIFORM + len(arguments)
        self._constants: dict[int | Label, _Word] = {}
        self._allocated: list[_Word] = []
        self._code: list[tuple[int, Sequence[_Word], Sequence[_Word]]] = []
        self._places: dict[Label, int] = {}
        self._room = frame_words
        for instruction in kernel.body:
            match instruction:
                case Compute():
                    self._compute(instruction)
                case Label():
                    self._places[instruction] = len(self._code)
                case Jump():
                    self._jump(instruction)
                case Array(result, length):
                    # Arrays fill the frame from its end, on 16-byte boundaries.
                    self._room -= 2 * -(-length * result.machine.pointee.nbytes // 16)
                    offset = self._constant(8 * self._room & _WORD)
                    self._emit(_ADD, [_Word(FRAME_SLOT), offset], self._written(result))

    def _compute(self, instruction: Compute) -> None:
        operation, results, operands = instruction
        name, words = operation.name, [word for each in operands for word in self._read(each)]
        if name not in BUILT_IN:
            if name != _SCHEDULING_HINT:
                self._emit(operation, words, [w for each in results for w in self._written(each)])
        elif name == "select":
            for index, word in enumerate(written := self._written(results[0]), 1):
                self._emit(_SELECT, [words[0], *words[index :: len(written)]], [word])
        elif name == "reinterpret" or _keeps_bits(operation):
            self._copy(results[0], words[: 1 + (results[0].machine is INT128)])
        else:
            self._emit(_on_words(operation), words, self._written(results[0]) if results else ())

    def _copy(self, result: Variable, words: list[_Word]) -> None:
        """The result shares the source's slots, unless either could change while it is needed."""
        if result.is_temporary or (result.writes == 1 and words[0].is_steady):
            self._words[result] = words
        else:
            for word, written in zip(words, self._written(result), strict=True):
                self._emit(_COPY, [word], [written])

    def _jump(self, jump: Jump) -> None:
        condition = self._read(jump.unless or Literal(BOOLEAN, 0))[0]
        condition.last = here = len(self._code)
        self._code.append((JUMP, [condition, self._constant(jump.to)], ()))
        if (head := self._places.get(jump.to)) is not None:
            # What a loop reads from before it must outlast all of its rounds.
            for word in self._allocated:
                if word.first < head <= word.last:
                    word.last = here

    def _emit(
        self, operation: Operation, operands: Sequence[_Word], results: Sequence[_Word]
    ) -> None:
        for word in (*operands, *results):
            word.last = len(self._code)
        self._code.append((self._opcodes[operation][0], operands, results))

    def _constant(self, content: int | Label) -> _Word:
        if content not in self._constants:
            self._constants[content] = _Word(self._first_constant + len(self._constants))
        return self._constants[content]

    def _read(self, operand: Operand) -> list[_Word]:
        if isinstance(operand, Variable):
            return self._words[operand]
        machine, value = operand
        if machine.is_float:
            packed = struct.pack("f" if machine is FLOAT32 else "d", value)
            return [self._constant(int.from_bytes(packed, "little"))]
        shifts = (0, 64) if machine is INT128 else (0,)
        return [self._constant(int(value) >> shift & _WORD) for shift in shifts]

    def _written(self, variable: Variable) -> list[_Word]:
        if variable not in self._words:
            here, count = len(self._code), 1 + (variable.machine is INT128)
            words = [_Word(-1, here, here, variable.writes == 1) for _ in range(count)]
            self._words[variable] = words
            self._allocated += words
        return self._words[variable]

    def _allocate(self) -> int:
        """Gives the number of slots. An instruction reads all its operands before it writes."""
        size, free = RESERVED_SLOTS, list[int]()
        live: list[tuple[int, int]] = []
        for word in self._allocated:
            while live and live[0][0] <= word.first:
                free.append(heapq.heappop(live)[1])
            if not free:
                free, size = [size], size + 1
            word.field = free.pop()
            heapq.heappush(live, (max(word.last, word.first + 1), word.field))
        return size

    def bytecode(self) -> Bytecode:
        is_too_wide = self._first_constant + len(self._constants) > _LAST_FIELD
        if (size := self._allocate()) > min(self._room, UNIFORM) or is_too_wide:
            raise NotInterpretableError(
                f"a row needs {size} slots, and its arrays leave {self._room}"
            )
        fields, starts, unused = array("H"), [], _Word(BLOCK_SLOT)
        for opcode, operands, results in self._code:
            starts.append(len(fields) // FIELDS_PER_WORD)
            ordered = [word.field for word in fields_in_order(operands, results, unused)]
            length = len(ordered) // FIELDS_PER_WORD + 1
            fields.append(opcode | length << OPCODE_BITS)
            fields.extend(ordered + [0] * (length * FIELDS_PER_WORD - 1 - len(ordered)))
        starts.append(len(fields) // FIELDS_PER_WORD)
        words = (starts[self._places[c]] if isinstance(c, Label) else c for c in self._constants)
        return Bytecode(array("Q", words).tobytes(), fields.tobytes(), len(self._code))


@cache
def _keeps_bits(operation: Operation) -> bool:
    """Whether the operation is a conversion whose result is its operand's first words."""
    source, goal = operation.operands[0], operation.name
    if not isinstance(goal, Machine) or not isinstance(source, Machine):
        return False
    if source is goal:
        return True
    if source.is_float or goal.is_float or goal is INT128:
        return False
    if goal.is_pointer or goal.nbytes == INT64.nbytes or source is BOOLEAN:
        return True
    return source.limits.within(goal.limits)


@cache
def _on_words(operation: Operation) -> Operation:
    """The built-in operation that does the same to values that fill their slots."""
    if operation.name in ("load", "store", "advance"):
        return operation
    operands = (
        each if each in (INT128, UINT64) or (isinstance(each, Machine) and each.is_float) else INT64
        for each in operation.operands
    )
    return Operation(operation.name, tuple(operands))
