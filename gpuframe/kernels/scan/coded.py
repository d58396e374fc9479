"""Scan operators chosen at run time, so that the interpreter needs few scans to run them all.

A state is the operator's index in `SCAN_OPERATORS`, and then the bits of its fields as int64 words.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

from planner.physical.abi import SCAN_OPERATORS, scan_width

from .. import primitives
from ..primitives import advance, device, int64, registers
from .lookback import Words, stash, stashed
from .operators import Operator

_InPlace = Callable[[int, Words, Words], None]
"""Takes a code and the words of two states, and leaves their total in the later one's."""


@cache
def coded_operator(width: int) -> Operator:
    combine_words: _InPlace = device(lambda _code, _earlier, _later: None)
    for code in range(len(SCAN_OPERATORS)):
        if scan_width(code) == width:
            combine_words = _trying(code, combine_words)
    length = 1 + width

    @device
    def combine(earlier: Any, later: Any) -> Any:
        first, second = registers(length, int64), registers(length, int64)
        stash(first, 0, earlier)
        stash(second, 0, later)
        combine_words(later[0], advance(first, 1), advance(second, 1))
        return stashed(second, 0, later)

    return combine


def _trying(own_code: int, otherwise: _InPlace) -> _InPlace:
    path, kind, fields = SCAN_OPERATORS[own_code]
    module, _, name = path.rpartition(".")
    combine, machine = (
        getattr(import_module(f"..{module}", __package__), name),
        vars(primitives)[kind],
    )
    zeros = (0.0 if kind == "float64" else 0,) * fields
    model: Any = device((lambda: zeros) if fields > 1 else (lambda: machine(0)))

    @device
    def combine_words(code: int, earlier: Words, later: Words) -> None:
        if code == own_code:
            stash(later, 0, combine(stashed(earlier, 0, model()), stashed(later, 0, model())))
        else:
            otherwise(code, earlier, later)

    return combine_words
