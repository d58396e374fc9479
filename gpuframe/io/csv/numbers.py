"""Numbers, with either decimal mark and any mark between thousands."""

from __future__ import annotations

import contextlib

import pyarrow as pa

from gpuframe.io.csv.patterns import Texts, all_match
from gpuframe.io.csv.readings import Readings
from gpuframe.threads import by_shares
from planner import arrow_compute as pc

_MINUS = r"\x{2212}"
_SIGN = rf"[-+{_MINUS}]?"
_GAPS = r" '\x{A0}\x{202F}\x{2009}\x{2019}"
_SPECIAL = rf"{_SIGN}(?i:nan|inf|infinity)"
_WHOLE = r"(0|[1-9]\d*)"
_PLAIN_INTEGER = rf"-?{_WHOLE}"
_TELEPHONE = r"\+[\d ]{8,}"
CODE = rf"0\d+|{_TELEPHONE}"
"""Digits that would lose something as a number."""


def number_pattern(decimal_comma: bool) -> str:
    mark, other = (",", r"\.") if decimal_comma else (r"\.", ",")
    whole = rf"({_WHOLE}|[1-9]\d{{0,2}}([{other}{_GAPS}]\d{{3}})+)"
    return rf"{_SIGN}({whole}({mark}\d*)?|{mark}\d+)([eE][-+]?\d+)?|{_SPECIAL}"


def read_numbers(
    texts: pa.ChunkedArray, decimal_comma: bool | None, separator: str
) -> Readings | None:
    if all_match(texts, _PLAIN_INTEGER):
        return Readings.certain(_integers(texts) or texts)
    values: dict[object, pa.ChunkedArray] = {}
    for comma in (False, True) if decimal_comma is None else (decimal_comma,):
        if all_match(texts, number_pattern(comma)):
            values[comma] = _numbers(texts, comma)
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


def _numbers(texts: pa.ChunkedArray, decimal_comma: bool) -> pa.ChunkedArray:
    if all_match(texts, _TELEPHONE):
        return texts
    plain = plain_numbers(texts, decimal_comma)
    return (_integers(plain) or texts) if all_match(plain, r"-?\d+") else cast(plain, pa.float64())


def _integers(texts: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """None for identifiers too long for an integer, whose digits a float would lose."""
    for arrow_type in (pa.int64(), pa.uint64()):
        with contextlib.suppress(pa.ArrowInvalid):
            return cast(texts, arrow_type)
    return None
