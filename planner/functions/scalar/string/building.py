"""Functions that make new text: joining, padding, replacing and changing case."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from planner.functions.checked_int import as_int
from planner.functions.registry import CallContext, ScalarFunction, has_checks
from planner.functions.scalar.string.substrings import of_texts, valid_together
from planner.ir.machine import BOOLEAN, INT64, TEXT
from planner.ir.types import Bounds, String
from planner.physical import values
from planner.physical.abi import CASE_IGNORABLE, CASED
from planner.physical.device import DeviceFunction, kernels
from planner.physical.operand import Operand
from planner.physical.values import Blob, Constant, Heap, Value, all_of, apply, integer

_building = kernels.string.building
_WIDEST = 2**40
"""More than any device holds, so asking for it ends in an error and not in an overflow."""
_MAX_REPEATS = 2**31

Piece = tuple[DeviceFunction, tuple[Value, ...]]
"""A writer of `kernels/string/building.py`, and its arguments after the address and offset."""


def made(when: Value, *pieces: Piece) -> Value:
    """New text, written piece after piece for the rows where `when` holds."""

    def write(out: Value, condition: Value) -> Value:
        offset = values.zero(INT64)
        for writer, args in pieces:
            offset = apply(writer, INT64, out, offset, *args, when=condition)
        return offset

    size = write(values.zero(INT64), when)
    out = apply(_building.reserve, INT64, Heap(INT64.pointer), Heap(INT64), size)
    has_room = values.compare("!=", out, values.zero(INT64))
    return apply(_building.view_at, TEXT, out, write(out, all_of(when, has_room)))


def copy_of(text: Value) -> Piece:
    return _building.write_text, (text,)


def count_in(operand: Operand) -> Value:
    return as_int(operand).saturated(_WIDEST).held_in(INT64)


@ScalarFunction("concat", of_texts(String))
def _concat(ctx: CallContext, *texts: Operand) -> Operand:
    return Operand(String, made(valid_together(*texts), *(copy_of(text.value) for text in texts)))


@ScalarFunction("concat_present", of_texts(String), propagates_nulls=False)
def _concat_present(ctx: CallContext, separator: Operand, *texts: Operand) -> Operand:
    """The texts that are not null, with `separator` between them."""
    pieces, has_earlier, nothing = [], values.NO, values.zero(TEXT)
    for text in texts:
        between = values.select(all_of(has_earlier, text.valid), separator.value, nothing)
        pieces += [copy_of(between), copy_of(values.select(text.valid, text.value, nothing))]
        has_earlier = values.any_of(has_earlier, text.valid)
    return Operand(String, made(separator.valid, *pieces[1:]), separator.valid)


@ScalarFunction(
    "repeat", of_texts(String, integers=(1,)), can_raise=has_checks, sql=("repeat",), arity=2
)
def _repeat(ctx: CallContext, text: Operand, count: Operand) -> Operand:
    is_too_many = as_int(count).is_outside(Bounds(min(count.range.low, 0), _MAX_REPEATS))
    ctx.fail_if(is_too_many, f"repeat: the count is over {_MAX_REPEATS:,}", shown=[count])
    most = as_int(count).saturated(_MAX_REPEATS).held_in(INT64)
    piece = _building.write_repeated, (text.value, most)
    return Operand(String, made(valid_together(text, count), piece))


class PadOptions(NamedTuple):
    at_start: bool


@ScalarFunction("pad", of_texts(String, integers=(1,)), options=PadOptions)
def _pad(ctx: CallContext[PadOptions], text: Operand, width: Operand, fill: Operand) -> Operand:
    pieces = [
        copy_of(text.value),
        (_building.write_padding, (text.value, count_in(width), fill.value)),
    ]
    when = valid_together(text, width, fill)
    return Operand(String, made(when, *(reversed(pieces) if ctx.options.at_start else pieces)))


class ReplaceOptions(NamedTuple):
    limit: int | None


@ScalarFunction("replace_text", of_texts(String), options=ReplaceOptions)
def _replace(
    ctx: CallContext[ReplaceOptions], text: Operand, old: Operand, new: Operand
) -> Operand:
    most = _WIDEST if ctx.options.limit is None else min(ctx.options.limit, _WIDEST)
    args = text.value, old.value, new.value, integer(most)
    return Operand(String, made(valid_together(text, old, new), (_building.write_replaced, args)))


@cache
def _case_table(change: Callable[[str], str]) -> bytes:
    """As `kernels/string/cases.py` reads it. UTF-8 orders as code points do."""
    # Unicode has cased letters only in its first two planes.
    characters = map(chr, range(0x20000))
    return b"".join(
        struct.pack("<q8s", int.from_bytes(letter.encode()), change(letter).encode())
        for letter in characters
        if letter.lower() != letter.upper()
    )


@cache
def _case_classes() -> bytes:
    """Python exposes Cased and Case_Ignorable only through how it lowers a sigma."""

    def class_of(character: str) -> int:
        if not f"a{character}Σ".lower().endswith("ς"):
            return 0
        return CASED if f"{character}Σ".lower().endswith("ς") else CASE_IGNORABLE

    # Beyond the first two planes, only tags and variation selectors are either.
    codes = itertools.chain(range(0xD800), range(0xE000, 0x20001), range(0xE0000, 0xE01F1))
    return b"".join(
        struct.pack("<qq", int.from_bytes(next(run).encode()), kind)
        for kind, run in itertools.groupby(map(chr, codes), class_of)
    )


def simple_lower(text: str) -> str:
    """Unicode's simple case mapping: one character for each, whatever stands beside it."""
    return "".join(letter.lower()[0] for letter in text)


def _simple_upper(letter: str) -> str:
    # Unicode leaves ß alone, but utf8proc, on which DuckDB and Arrow rest, gives its capital.
    choices = letter.replace("ß", "ẞ").upper(), letter.title(), letter
    return next(choice for choice in choices if len(choice) == 1)


def _define_case(name: str, change: Callable[[str], str], *sql: str) -> None:
    @ScalarFunction(name, of_texts(String), sql=sql)
    def lower(ctx: CallContext, text: Operand) -> Operand:
        lowers = change("A") == "a"
        tables = _case_table(change), _case_classes() if change is str.lower else bytes(16)
        pairs = (
            arg for each in tables for arg in (Blob(INT64.pointer, each), integer(len(each) // 16))
        )
        args = text.value, *pairs, Constant(BOOLEAN, lowers)
        return Operand(String, made(text.valid, (kernels.string.cases.write_recased, args)))


_define_case("to_lowercase", str.lower)
_define_case("to_uppercase", str.upper)
_define_case("simple_lowercase", simple_lower, "lower", "lcase")
_define_case("simple_uppercase", _simple_upper, "upper", "ucase")
