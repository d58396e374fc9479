"""The layout of bytecode, which the assembler writes and the interpreter reads.

An instruction is 16-bit fields, four to a word: a header, two operands, a result, and then any
other operands and any other results. The header is the opcode and the length in words.

A field is the number of a 64-bit slot in the thread's frame. From `UNIFORM` up, it is instead a
word of the launch's table of arguments and constants, which all threads share. An integer is
extended to fill its slot, a float is held as its bits, and an int128 takes two fields.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from gpuframe.compiler.instructions import Operation, Shape

FIELD_BITS, FIELDS_PER_WORD = 16, 4
OPCODE_BITS = 11
UNIFORM = 1 << 15

JUMP = 0
"""This opcode jumps to its second operand unless its first is true."""
BLOCK_SLOT, FRAME_SLOT, RESERVED_SLOTS = range(3)
"""The first slots hold the kernel's `Block`, and the frame's own address."""

InstructionSet = dict[Operation, tuple[int, Shape]]
"""Each operation's opcode and the type of its result."""

_Field = TypeVar("_Field")


def fields_in_order(
    operands: Sequence[_Field], results: Sequence[_Field], unused: _Field
) -> list[_Field]:
    """The fields that follow an instruction's header."""
    first_word = [*operands, unused, unused][:2] + [*results, unused][:1]
    return [*first_word, *operands[2:], *results[1:]]
