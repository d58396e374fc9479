"""The interpreter's own kernel text, which the front end compiles like any pipeline's.

Each operation is a case, with the expression that it has in a fused kernel, so the tiers agree.

A warp steps through the instructions together. A lane that has jumped ahead sits out until the
warp reaches its place, and after every jump the warp goes to the least place of any lane. So lanes
meet again after a branch, and ballots and barriers see whole warps.
"""

from __future__ import annotations

from collections.abc import Iterator

from gpuframe.compiler.instructions import BUILT_IN, Operation, Shape, leaves
from gpuframe.compiler.interpreter.bytecode import (
    BLOCK_SLOT,
    FIELD_BITS,
    FIELDS_PER_WORD,
    FRAME_SLOT,
    JUMP,
    OPCODE_BITS,
    UNIFORM,
    InstructionSet,
    fields_in_order,
)
from planner.ir.machine import FLOAT32, FLOAT64, INT128, Machine

_TEMPLATES = {
    "select": "select({}, {}, {})",
    "advance": "advance({}, {})",
    "load": "{}[{}]",
    "store": "{}[{}] = {}",
}
_CASE_INDENT = " " * 20


def interpreter_text(instruction_set: InstructionSet, frame_words: int) -> str:
    cases = [f"{_CASE_INDENT[4:]}case {JUMP}:", f"{_CASE_INDENT}at = at"]
    for operation, (opcode, result) in instruction_set.items():
        cases.append(f"{_CASE_INDENT[4:]}case {opcode}:")
        cases += (_CASE_INDENT + line for line in _case(operation, result, f"result{opcode}"))
    return f"""
RESIDENT_BLOCKS = 4

def kernel(block: Block, table: Pointer[int64], code: Pointer[int64], length: int):
    slots = registers({frame_words}, int64)
    slots[{BLOCK_SLOT}] = int64(block)
    slots[{FRAME_SLOT}] = int64(slots)
    uniforms = advance(table, -{UNIFORM})
    at = 0
    resume = 0
    while at < length:
        here = at
        word0 = load_if(True, code, here)
        at += word0 >> {OPCODE_BITS} & {(1 << FIELD_BITS - OPCODE_BITS) - 1}
        opcode = int32(word0 & {(1 << OPCODE_BITS) - 1})
        field1 = {_field(1)}
        field2 = {_field(2)}
        first = {_fetch("field1")}
        second = {_fetch("field2")}
        if opcode == {JUMP}:
            resume = select(resume > here, resume, select(first != 0, at, second))
            at = scan.lookback.warp_min(resume)
        elif resume <= here:
            match opcode:
""" + "\n".join(cases)


def _case(operation: Operation, result: Shape, name: str) -> Iterator[str]:
    reads = _word_count(operation.operands)
    numbers = range(reads + _word_count(result))
    order = fields_in_order(numbers[:reads], numbers[reads:], -1)
    for word in range(1, len(order) // FIELDS_PER_WORD + 1):
        yield f"word{word} = load_if(True, code, here + {word})"
    fields = [_field(1 + order.index(number)) for number in numbers]
    words = iter(["first", "second", *map(_fetch, fields[2:reads])])
    expression = _expression(
        operation.name, [_from_words(each, words) for each in operation.operands]
    )
    yield f"{name} = {expression}" if result else expression
    for field, text in zip(fields[reads:], _to_words(result, name), strict=True):
        yield f"slots[{field}] = {text}"


def _expression(name: str, args: list[str]) -> str:
    if name in _TEMPLATES:
        return _TEMPLATES[name].format(*args)
    is_infix = name in BUILT_IN and len(args) == 2
    return f" {name} ".join(args) if is_infix else f"{name}({', '.join(args)})"


def _word_count(shape: Shape) -> int:
    return sum(1 + (machine is INT128) for machine in leaves(shape))


def _field(number: int) -> str:
    word, place = divmod(number, FIELDS_PER_WORD)
    return f"uint16(word{word} >> {place * FIELD_BITS})"


def _fetch(field: str) -> str:
    return f"select({field} < {UNIFORM}, slots, uniforms)[{field}]"


def _from_words(shape: Shape, words: Iterator[str]) -> str:
    if isinstance(shape, tuple):
        return f"({''.join(f'{_from_words(part, words)}, ' for part in shape)})"
    word = next(words)
    if shape is INT128:
        return f"(int128(uint64({word})) | int128({next(words)}) << 64)"
    if shape.is_pointer:
        return f"pointer_to({word}, {shape.pointee})"
    if shape is FLOAT32:
        return f"reinterpret(int32({word}), float32)"
    return f"float_from({word})" if shape is FLOAT64 else f"{shape}({word})"


def _to_words(shape: Shape, text: str) -> list[str]:
    if not isinstance(shape, Machine):
        return [word for i, part in enumerate(shape) for word in _to_words(part, f"{text}[{i}]")]
    if shape.is_float:
        return [f"bits_of({text})" if shape is FLOAT64 else f"reinterpret({text}, int32)"]
    return [text, f"{text} >> 64"] if shape is INT128 else [text]
