"""LIKE, and finding one text in another."""

from __future__ import annotations

import sys
from functools import partial
from typing import NamedTuple

from planner.errors import InvalidOperationError
from planner.functions.registry import CallContext, ScalarFunction, Typed
from planner.functions.scalar.comparison import holds
from planner.functions.scalar.string.substrings import of_texts
from planner.ir.expr import Expr, Literal
from planner.ir.machine import BOOLEAN, INT64, UINT8
from planner.ir.types import Boolean, String
from planner.physical import values
from planner.physical.abi import ANY_CHARACTER, ANY_RUN
from planner.physical.device import DeviceFunction, kernels
from planner.physical.operand import Operand, boolean, of_literal
from planner.physical.values import YES, Blob, Value, all_of, apply

_matching = kernels.string.matching
_ANY_RUN, _ANY_CHARACTER = bytes([ANY_RUN]), bytes([ANY_CHARACTER])
_MAX_SEARCHES = 4
"""A pattern with more pieces goes to the general matcher, so that the kernel's text stays short."""
_SURROGATES = range(0xD800, 0xE000)


class LikeOptions(NamedTuple):
    pattern: str
    escape: str | None


_texts_signature = of_texts(Boolean)
_search = partial(ScalarFunction, arity=2, selectivity=0.05, scans_input=True)


def _like_signature(name: str, args: tuple[Expr, ...], options: LikeOptions) -> Typed:
    _encoded(*options)
    return _texts_signature(name, args, options)


def _encoded(pattern: str, escape: str | None) -> bytes:
    """The pattern in UTF-8, with its escapes undone and its wildcards marked."""
    if escape and len(escape) > 1:
        raise InvalidOperationError(f"like: the escape must be one character, not {escape!r}.")
    wildcards = {"%": _ANY_RUN, "_": _ANY_CHARACTER}
    pieces, characters = [], iter(pattern)
    for character in characters:
        if character != escape:
            pieces.append(wildcards.get(character) or character.encode())
        elif escaped := next(characters, ""):
            pieces.append(escaped.encode())
        else:
            raise InvalidOperationError(
                f"like: the pattern {pattern!r} ends with its escape. Double it to match it."
            )
    return b"".join(pieces)


def _constant(text: str) -> Operand:
    return of_literal(Literal(String, text))


def _first_text_after(prefix: str) -> str | None:
    """The least text that sorts after everything starting with `prefix`, if there is one."""
    if not (stem := prefix.rstrip(chr(sys.maxunicode))):
        return None
    following = ord(stem[-1]) + 1
    return stem[:-1] + chr(_SURROGATES.stop if following in _SURROGATES else following)


def _test(function: DeviceFunction, text: Operand, part: Operand) -> Value:
    args, wanted = (text.decoded().value, part.decoded().value), all_of(text.valid, part.valid)
    return apply(function, BOOLEAN, *args, when=wanted)


def _has_prefix(text: Operand, prefix: Operand) -> Value:
    # In a sorted dictionary, the texts with one prefix have a range of codes.
    if text.codes and isinstance(prefix.constant, str):
        end = _first_text_after(prefix.constant)
        is_before_end = YES if end is None else holds("<", text, _constant(end))
        return all_of(holds(">=", text, prefix), is_before_end)
    return _test(_matching.starts_with, text, prefix)


@_search("starts_with", _texts_signature, reads_codes=True, sql=("starts_with", "prefix"))
def _starts_with(ctx: CallContext, text: Operand, prefix: Operand) -> Operand:
    return boolean(_has_prefix(text, prefix))


@_search("ends_with", _texts_signature, sql=("ends_with", "suffix"))
def _ends_with(ctx: CallContext, text: Operand, suffix: Operand) -> Operand:
    return boolean(_test(_matching.ends_with, text, suffix))


@_search("contains", _texts_signature, sql=("contains",))
def _contains(ctx: CallContext, text: Operand, part: Operand) -> Operand:
    return boolean(_test(_matching.contains, text, part))


@_search("like", _like_signature, options=LikeOptions, reads_codes=True)
def _like(ctx: CallContext[LikeOptions], text: Operand) -> Operand:
    pattern = _encoded(*ctx.options)
    if _ANY_CHARACTER in pattern or pattern.count(_ANY_RUN) > _MAX_SEARCHES + 1:
        args = text.decoded().value, Blob(UINT8.pointer, pattern), values.integer(len(pattern))
        return boolean(apply(_matching.like, BOOLEAN, *args, when=text.valid))
    pieces = [piece.decode() for piece in pattern.split(_ANY_RUN)]
    if len(pieces) == 1:
        return boolean(holds("==", text, _constant(pieces[0])))
    return boolean(_has_pieces(text, pieces))


def _has_pieces(text: Operand, pieces: list[str]) -> Value:
    """Whether the text starts with the first piece, ends with the last and has the rest in order.

    Taking each piece at its earliest place leaves the most room for the others, so one pass does.
    """
    prefix, *middle, suffix = pieces
    matches = _has_prefix(text, _constant(prefix)) if prefix else YES
    if suffix:
        matches = all_of(matches, _test(_matching.ends_with, text, _constant(suffix)))
    if not any(middle) and not (prefix and suffix):
        return matches
    whole_text, position = text.decoded().value, values.integer(len(prefix.encode()))
    for piece in filter(None, middle):
        args = whole_text, _constant(piece).value, position
        position = apply(_matching.find_end, INT64, *args, when=all_of(text.valid, matches))
    needed = values.binary("+", position, values.integer(len(suffix.encode())))
    return all_of(
        matches,
        values.compare("<=", needed, apply(kernels.string.text.length_of, INT64, whole_text)),
    )
