"""Rewriting a scan for the interpreter: see `kernels/scan/coded.py`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from planner.ir.machine import FLOAT64, INT32, INT64, INT128, Machine
from planner.physical.abi import SCAN_OPERATORS, scan_width
from planner.physical.device import kernels, specialized
from planner.physical.values import (
    Constant,
    ScanOp,
    Value,
    apply,
    binary,
    bits_of,
    convert,
    float_from,
    zero,
)

_CODES = {entry: code for code, entry in enumerate(SCAN_OPERATORS)}
_HALF = Constant(INT32, 64)


def with_coded_operator(op: ScanOp) -> tuple[ScanOp, Sequence[Value]]:
    """A scan of words, and the values of `op`'s results in terms of its own."""
    held = _widened(op.terms[0].machine)
    if (code := _CODES.get((str(op.operator), held, len(op.terms)))) is None:
        return op, op.results  # The assembler will find that it lacks this operator.
    width = scan_width(code)

    def words(fields: Sequence[Value]) -> tuple[Value, ...]:
        own = [word for each in fields for word in _to_words(convert(each, held))]
        return Constant(INT64, code), *own, *[zero(INT64)] * (width - len(own))

    operator = specialized(kernels.scan.coded.coded_operator, width)
    coded = replace(op, operator=operator, terms=words(op.terms), identity=words(op.identity))
    results = iter(coded.results[1:])
    return coded, [convert(_from_words(held, results), term.machine) for term in op.terms]


def _widened(machine: Machine) -> Machine:
    return FLOAT64 if machine.is_float else INT128 if machine == INT128 else INT64


def _to_words(value: Value) -> list[Value]:
    if value.machine == INT128:
        return [convert(value, INT64), convert(binary(">>", value, _HALF), INT64)]
    return [bits_of(value) if value.machine == FLOAT64 else value]


def _from_words(machine: Machine, words: Iterator[Value]) -> Value:
    if machine != INT128:
        return float_from(next(words)) if machine == FLOAT64 else next(words)
    low = apply(kernels.numeric.int128.zero_extend, INT128, next(words))
    return binary("|", low, binary("<<", convert(next(words), INT128), _HALF))
