"""Numbers, with either decimal mark and any mark between thousands."""

from __future__ import annotations

import contextlib
import math
import sys

import pyarrow as pa

from gpuframe.io.csv.patterns import Texts, all_match, matches
from gpuframe.io.csv.readings import Readings
from gpuframe.threads import by_shares, in_parallel, shares
from planner import arrow_compute as pc

_MINUS = r"\x{2212}"
_SIGN = rf"[-+{_MINUS}]?"
_GAPS = r" '\x{A0}\x{202F}\x{2009}\x{2019}"
_SPECIAL = rf"{_SIGN}(?i:nan|inf|infinity)"
_WHOLE = r"(0|[1-9]\d*)"
_PLAIN_INTEGER = rf"-?{_WHOLE}"
_TELEPHONE = r"\+[\d ]{8,}"
_OCTET = r"(25[0-5]|2[0-4]\d|1?\d?\d)"
_IP_ADDRESS = rf"{_OCTET}(\.{_OCTET}){{3}}"
_SAFE_DIGITS = 15
"""A float keeps any number of so many digits, within its range."""

CODE = rf"0\d+|{_TELEPHONE}|{_IP_ADDRESS}"
"""Digits that would lose something as a number."""


def number_pattern(decimal_comma: bool) -> str:
    mark, other = (",", r"\.") if decimal_comma else (r"\.", ",")
    whole = rf"({_WHOLE}|[1-9]\d{{0,2}}([{other}{_GAPS}]\d{{3}})+)"
    return rf"{_SIGN}({whole}({mark}\d*)?|{mark}\d+)([eE][-+]?\d+)?|{_SPECIAL}"


def read_numbers(
    texts: pa.ChunkedArray, decimal_comma: bool | None, separator: str, *, is_inferred: bool
) -> Readings | None:
    """An inferred column that would lose something as numbers is read as its texts."""
    if is_inferred and all_match(texts, _IP_ADDRESS):
        return Readings.certain(texts)
    if all_match(texts, _PLAIN_INTEGER):
        return Readings.certain(_integers(texts) or texts)
    values: dict[object, pa.ChunkedArray] = {}
    for comma in (False, True) if decimal_comma is None else (decimal_comma,):
        if all_match(texts, number_pattern(comma)):
            values[comma] = _numbers(texts, comma, is_inferred)
    if len(values) > 1 and all_match(texts, "[^.,]*"):
        return Readings.certain(values[False])
    # Files have semicolons because their numbers have commas, so there 1.234 is in doubt.
    usual = False if separator != ";" and len(values) > 1 and all_match(texts, "[^,]*") else None
    return Readings("decimal_comma", values, usual) if values else None


def plain_numbers(texts: pa.ChunkedArray, decimal_comma: bool) -> pa.ChunkedArray:
    """With a decimal point, an ASCII minus and no other marks, as pyarrow's casts want them."""

    def rewritten(share: Texts) -> Texts:
        marks = f"[{'.' if decimal_comma else ','}{_GAPS}]|^\\+"
        if not all_match(share, r"[-\d,eE]*" if decimal_comma else r"[-\d.eE]*"):
            share = pc.replace_substring_regex(share, marks, "")
            share = pc.replace_substring_regex(share, _MINUS, "-")
        return pc.replace_substring(share, ",", ".") if decimal_comma else share

    return by_shares(rewritten, texts)


def cast(texts: pa.ChunkedArray, arrow_type: pa.DataType) -> pa.ChunkedArray:
    return by_shares(lambda share: share.cast(arrow_type), texts)


def _numbers(texts: pa.ChunkedArray, decimal_comma: bool, is_inferred: bool) -> pa.ChunkedArray:
    # Some numbers in a column of telephones may lack the country's code.
    if all_match(texts, r"\+?[\d ]+") and pc.any(matches(texts, _TELEPHONE)).as_py():
        return texts
    plain = plain_numbers(texts, decimal_comma)
    if all_match(plain, r"-?\d+"):
        return _integers(plain) or texts
    floats = cast(plain, pa.float64())
    return texts if is_inferred and not _all_survive(plain, floats) else floats


def _all_survive(plain: pa.ChunkedArray, floats: pa.ChunkedArray) -> bool:
    """Whether each float, printed to its field's own digits, gives the field back."""

    def survives(share: Texts) -> bool:
        # Most long fields are their float's shortest spelling, which pyarrow prints.
        differs = pc.not_equal(share.cast(pa.float64()).cast(share.type), share)
        return all(map(_survives, share.filter(differs).to_pylist()))

    is_at_risk = pc.greater(pc.binary_length(plain), _SAFE_DIGITS)
    is_extreme = pc.or_(pc.is_inf(floats), pc.less(pc.abs(floats), sys.float_info.min))
    extremes = pc.unique(plain.filter(is_extreme))
    if not all(map(_survives, extremes.filter(matches(extremes, r".*\d.*")).to_pylist())):
        return False
    return all(in_parallel(survives, shares(plain.filter(is_at_risk))))


def _survives(field: str) -> bool:
    def digits(number: str) -> str:
        return number.lower().partition("e")[0].replace(".", "").strip("-0")

    own, value = digits(field), float(field)
    if not own or not math.isfinite(value):
        return not own
    return own == digits(f"{value:.{len(own) - 1}e}") or own == digits(repr(value))


def _integers(texts: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """None for identifiers too long for an integer, whose digits a float would lose."""
    for arrow_type in (pa.int64(), pa.uint64()):
        with contextlib.suppress(pa.ArrowInvalid):
            return cast(texts, arrow_type)
    return None
