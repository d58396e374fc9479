"""Column statistics, computed by kernels: minimum, maximum, null count and distinct count."""

from __future__ import annotations

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from gpuframe.columns.column import ENCODINGS, Column
from planner.ir.machine import FLOAT32, FLOAT64, HOST, INT128, TEXT, UINT64
from planner.ir.types import Bounds
from planner.physical.abi import SKETCH_FLOAT, SKETCH_INTEGER, SKETCH_TEXT
from planner.physical.device import kernels

_WORD = 1 << 64
_SKETCH_BITS = 15
"""HyperLogLog with 2**15 registers has a standard error of 0.6%."""

_FAMILIES = {FLOAT32: SKETCH_FLOAT, FLOAT64: SKETCH_FLOAT, TEXT: SKETCH_TEXT}

_estimates: WeakKeyDictionary[Column, float] = WeakKeyDictionary()


class Extent(NamedTuple):
    bounds: Bounds
    """The least and the greatest value; zero if there are none."""
    nulls: int


def measure(column: Column) -> Extent:
    """The exact range and null count of a column of integer storage. Waits for the target."""
    target, storage = column.target, column.layout.storage
    found = target.filled(5 * 8)
    arguments = column.data, ENCODINGS[storage], column.validity, column.length, found
    for refining in (False, True) if storage == INT128 else (False,):
        target.run(kernels.core.statistics.min_max_count, column.length, *arguments, int(refining))
    *words, present = target.download(found).view(np.uint64).tolist()
    if not present:
        return Extent(Bounds(0, 0), column.length)
    bias = 0 if storage == UINT64 else _WORD // 2
    low, high = _WORD - 1 - words[0] - bias, words[1] - bias
    if storage == INT128:
        low, high = low * _WORD + _WORD - 1 - words[2], high * _WORD + words[3]
    return Extent(Bounds(low, high), column.length - present)


def distinct_estimate(column: Column) -> float:
    """About how many different non-null values there are, and at least 1 if there are rows."""
    if (estimate := _estimates.get(column)) is None:
        estimate = _estimates[column] = float(_count_distinct(column))
    return estimate


def _count_distinct(column: Column) -> float:
    layout = column.layout
    most = min(column.length, layout.bounds.size) if layout.bounds else column.length
    if most <= 1 or layout.storage == HOST:
        return most
    found = _sketch(column) if layout.dictionary is None else len(layout.dictionary)
    return min(max(found, 1), most)


def _sketch(column: Column) -> float:
    target, storage = column.target, column.layout.storage
    ranks = target.filled(4 << _SKETCH_BITS)
    target.run(
        kernels.core.statistics.hyperloglog,
        column.length,
        column.data,
        ENCODINGS[storage],
        _FAMILIES.get(storage, SKETCH_INTEGER),
        column.validity,
        column.length,
        ranks,
        _SKETCH_BITS,
    )
    return _cardinality(np.bincount(target.download(ranks).view(np.int32)).tolist())


def _cardinality(registers_by_rank: list[int]) -> float:
    """HyperLogLog's estimate, with Ertl's series in place of the empty registers' term.

    The series removes the bias that the plain formula has while many registers are empty.
    """
    empty, *others = registers_by_rank
    registers = sum(registers_by_rank)
    if empty == registers:
        return 0.0
    share = empty / registers
    series = share + sum(share**2**k * 2.0 ** (k - 1) for k in range(1, 2 * _SKETCH_BITS))
    occupied = sum(count * 0.5**rank for rank, count in enumerate(others, start=1))
    return float(registers**2 / (2 * math.log(2)) / (registers * series + occupied))
