"""The apostrophe that keeps a spreadsheet from running a text, put on and taken off."""

from __future__ import annotations

from gpuframe.io.csv.patterns import Texts, matches, text
from planner import arrow_compute as pc

# Spreadsheets also take the full-width signs, and some skip white space before one. A text that
# only looks guarded gets one more apostrophe, so that taking one off always restores it.
_FORMULA = r"(?s)'*([\t\r\n]|\s*[-=+@\x{FF0D}\x{FF1D}\x{FF0B}\x{FF20}]).*"
_PLAIN_NUMBER = r"'*[-+](\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?"


def guarded(texts: Texts) -> Texts:
    if not pc.any(needs_guard := _is_formula(texts)).as_py():
        return texts
    return pc.if_else(needs_guard, pc.binary_join_element_wise(text("'"), texts, text("")), texts)


def unguarded(texts: Texts) -> Texts:
    if not pc.any(has_apostrophe := pc.starts_with(texts, "'")).as_py():
        return texts
    is_guarded = pc.and_(has_apostrophe, _is_formula(texts))
    return pc.if_else(is_guarded, pc.utf8_slice_codeunits(texts, 1), texts)


def _is_formula(texts: Texts) -> Texts:
    return pc.and_not(matches(texts, _FORMULA), matches(texts, _PLAIN_NUMBER))
