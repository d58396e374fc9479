"""Lengths and substrings of text: slicing, stripping and searching."""

from __future__ import annotations

from typing import NamedTuple

from planner.functions.checked_int import as_int, fixed
from planner.functions.coercion import expect, expect_integers
from planner.functions.registry import CallContext, ScalarFunction, Signature, Typed, has_checks
from planner.functions.scalar.casts import cast
from planner.ir.expr import Expr
from planner.ir.machine import BOOLEAN, INT64, TEXT
from planner.ir.types import Bounds, DataType, Int64, String
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.operand import Operand, exact
from planner.physical.values import Constant, Value, all_of, apply, binary

_text = kernels.string.text
_substrings = kernels.string.substrings
WHITESPACE = "".join(filter(str.isspace, map(chr, [*range(0x1C), *range(0x20, 0x3001)])))
"""Unicode's, which lacks the four separators that Python counts."""
_LONGEST = 2**48
"""More bytes than an address space has."""


def as_text(operation: str, expr: Expr) -> Expr:
    expect(operation, expr, DataType.is_text, "text")
    return cast(expr, String)


def of_texts(result: DataType, integers: tuple[int, ...] = ()) -> Signature:
    """The signature of a function of texts, but for the arguments at `integers`."""

    def signature(name: str, args: tuple[Expr, ...], options: object) -> Typed:
        expect_integers(name, *(args[position] for position in integers))
        return tuple(x if i in integers else as_text(name, x) for i, x in enumerate(args)), result

    return signature


def valid_together(*operands: Operand) -> Value:
    return all_of(*(operand.valid for operand in operands))


def _byte_length(text: Operand) -> Value:
    return apply(_text.length_of, INT64, text.value)


@ScalarFunction("len_bytes", of_texts(Int64), sql=("strlen",))
def _byte_count(ctx: CallContext, text: Operand) -> Operand:
    return exact(Int64, _byte_length(text), Bounds(0, _LONGEST))


@ScalarFunction("len_chars", of_texts(Int64), sql=("char_length", "character_length"))
def _character_count(ctx: CallContext, text: Operand) -> Operand:
    count = apply(kernels.string.characters.character_count, INT64, text.value, when=text.valid)
    return exact(Int64, count, Bounds(0, _LONGEST))


@ScalarFunction(
    "str_slice",
    of_texts(String, integers=(1, 2)),
    propagates_nulls=False,
    can_raise=has_checks,
    label="str.slice",
)
def _slice(ctx: CallContext, text: Operand, offset: Operand, length: Operand) -> Operand:
    """In characters. A negative offset counts from the end, and a null length runs to it."""
    valid = all_of(text.valid, offset.valid)
    ctx.fail_if(all_of(valid, length.valid, as_int(length).is_negative()), "the length is negative")
    first, count = (as_int(n).saturated(_LONGEST).held_in(INT64) for n in (offset, length))
    count = values.select(length.valid, count, fixed(2 * _LONGEST).value)
    part = apply(kernels.string.characters.substring, TEXT, text.value, first, count, when=valid)
    return Operand(String, part, valid)


class StripOptions(NamedTuple):
    start: bool
    end: bool


@ScalarFunction("strip", of_texts(String), options=StripOptions)
def _strip(ctx: CallContext[StripOptions], text: Operand, characters: Operand) -> Operand:
    ends = (Constant(BOOLEAN, end) for end in ctx.options)
    when = valid_together(text, characters)
    return Operand(
        String,
        apply(_substrings.strip_chars, TEXT, text.value, characters.value, *ends, when=when),
    )


@ScalarFunction("count_text", of_texts(Int64))
def _count(ctx: CallContext, text: Operand, part: Operand) -> Operand:
    when = valid_together(text, part)
    count = apply(_substrings.count_matches, INT64, text.value, part.value, when=when)
    return exact(Int64, count, Bounds(0, _LONGEST))


@ScalarFunction("before_text", of_texts(String))
def _before(ctx: CallContext, text: Operand, part: Operand) -> Operand:
    """What precedes the first `part`, or null if there is none."""
    start, when = values.zero(INT64), valid_together(text, part)
    end = apply(kernels.string.matching.find_end, INT64, text.value, part.value, start, when=when)
    found = all_of(when, values.compare("<=", end, _byte_length(text)))
    stop = binary("-", end, _byte_length(part))
    return Operand(
        String, apply(_text.byte_slice, TEXT, text.value, start, stop, when=found), found
    )
