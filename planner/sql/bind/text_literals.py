"""Text literals that DuckDB reads as values, in the spelling that the expression API reads."""

from __future__ import annotations

import decimal
import re
import string

from planner.ir.expr import Literal
from planner.ir.types import (
    MAX_PRECISION,
    Boolean,
    DataType,
    Datetime,
    Decimal,
    Float,
    Integer,
    String,
)

TRUTH_WORDS = ("true", "t", "yes", "y", "1"), ("false", "f", "no", "n", "0")
_TRUTHS = {word: words[0] for words in TRUTH_WORDS for word in words}
_TIME = re.compile(
    r"(\d{4})([-/])(\d\d?)\2(\d\d?)(?:([ T](?:[01]\d|2[0-3]):[0-5]\d[\d:.]*) ?(Z|[-+][\d:]+)?)?"
)
_SEPARATOR = re.compile(r"(?<=\d)_(?=\d)")


def respelled(constant: Literal, dtype: DataType) -> Literal:
    """A text literal that DuckDB would cast, normalized to a spelling that `cast` accepts.

    Text that is not recognized is left as it is, for the cast to accept or refuse.
    """
    text = constant.value
    if not isinstance(text, str):
        return constant
    if dtype == Boolean:
        text = _TRUTHS.get(text.lower(), text)
    elif isinstance(dtype, Float):
        text = _without_separators(text)
    elif isinstance(dtype, Integer | Decimal):
        text = _without_separators(text)
        # A negative fraction does not fit an unsigned type, even if it would round to zero.
        if dtype.limits.low < 0 or not text.startswith("-"):
            text = _rounded_text(text, dtype.scale)
    elif dtype.is_instant():
        text = _time_text(text, dtype)
    return Literal(String, text)


def _without_separators(number: str) -> str:
    return _SEPARATOR.sub("", number.strip(string.whitespace))


def _rounded_text(text: str, places: int) -> str:
    # Python also reads the digits of other scripts, and skips an underscore wherever it is.
    if not text.isascii() or "_" in text:
        return text
    ties_away = decimal.Context(MAX_PRECISION, decimal.ROUND_HALF_UP)
    try:
        number = ties_away.quantize(decimal.Decimal(text), decimal.Decimal(f"1e-{places}"))
    except ArithmeticError:
        return text
    return f"{number:f}" if number.is_finite() else text


def _time_text(text: str, dtype: DataType) -> str:
    """A time of day or an offset that the type cannot hold is dropped, not applied."""
    if not (found := _TIME.fullmatch(text.strip())):
        return text
    year, _, month, day, clock, offset = found.groups("")
    date = f"{year}-{month:0>2}-{day:0>2}"
    if not isinstance(dtype, Datetime):
        return date
    return date + clock + (offset if dtype.time_zone else "")
