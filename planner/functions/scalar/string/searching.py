"""Stripping text, and finding one text in another."""

from __future__ import annotations

from typing import NamedTuple

from planner.functions.registry import CallContext, ScalarFunction
from planner.functions.scalar.string.building import valid_together
from planner.functions.scalar.string.slicing import of_texts
from planner.ir.machine import BOOLEAN, INT64, TEXT
from planner.ir.types import Bounds, Int64, String
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.operand import Operand, exact
from planner.physical.values import Constant, apply, binary

_text = kernels.string.text
_substrings = kernels.string.substrings
WHITESPACE = "".join(filter(str.isspace, map(chr, [*range(0x1C), *range(0x20, 0x3001)])))
"""Unicode's, which lacks the four separators that Python counts."""

_OFFSETS = Bounds(0, 2**48)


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
    count = apply(
        _substrings.count_matches,
        INT64,
        text.value,
        part.value,
        when=valid_together(text, part),
    )
    return exact(Int64, count, _OFFSETS)


@ScalarFunction("before_text", of_texts(String))
def _before(ctx: CallContext, text: Operand, part: Operand) -> Operand:
    """What precedes the first `part`, or null if there is none."""
    start, when = values.zero(INT64), valid_together(text, part)
    end = apply(kernels.string.matching.find_end, INT64, text.value, part.value, start, when=when)
    found = values.all_of(
        when, values.compare("<=", end, apply(_text.length_of, INT64, text.value))
    )
    stop = binary("-", end, apply(_text.length_of, INT64, part.value))
    return Operand(
        String, apply(_text.byte_slice, TEXT, text.value, start, stop, when=found), found
    )
