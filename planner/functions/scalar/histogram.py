"""A value's bin in a histogram, and a bin's edge.

A bin holds the values above its lower edge up to its upper one; the first holds both of its edges.
"""

from __future__ import annotations

import math
import operator
import struct
from array import array
from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

from planner.errors import InvalidOperationError
from planner.functions.registry import CallContext, ScalarFunction, returning
from planner.ir.machine import FLOAT64, INT32
from planner.ir.types import Bounds, Float64, Int64
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.operand import Operand, exact
from planner.physical.values import Argument, Blob, Constant, Value, apply, compare, integer

_histogram = kernels.aggregate.histogram


class GivenBins(NamedTuple):
    packed: _Edges


class EvenBins(NamedTuple):
    bins: int


def _bin_operand(ctx: CallContext, found: Value, bins: int) -> Operand:
    """The kernels give -1 for a value outside the edges, and -2 for NaN."""
    outside = compare("==", found, Constant(INT32, -1))
    ctx.warn_if(outside, "hist: some values lie outside the bins, and are not counted.")
    return exact(Int64, found, Bounds(0, bins - 1), compare(">=", found, values.zero(INT32)))


@ScalarFunction("hist_bin", returning(Int64), options=GivenBins, can_raise=lambda _: True)
def _bin_among_edges(ctx: CallContext[GivenBins], x: Operand) -> Operand:
    packed = ctx.options.packed
    edges = packed.edges
    bins, low, high = len(edges) - 1, edges[0], edges[-1]
    scale = bins / (high - low)
    # How far, in bins, even spacing misplaces any edge. Farther than this from every edge, a value
    # needs no look at the edges at all.
    doubt = max(abs((edge - low) * scale - index) for index, edge in enumerate(edges)) + 1e-9
    if not 0 < scale < math.inf:  # The range overflows or underflows, so there is no guessing.
        doubt = 1.0
    numbers = (Argument(FLOAT64, n) for n in (low, high, scale, doubt if doubt < 1 else 1.0))
    table = Blob(FLOAT64.pointer, packed.content)
    found = apply(_histogram.find_bin, INT32, x.value, table, integer(bins, INT32), *numbers)
    return _bin_operand(ctx, found, bins)


@ScalarFunction("hist_edge", returning(Float64), options=GivenBins)
def _upper_edge(ctx: CallContext[GivenBins], index: Operand) -> Operand:
    upper_edges = Blob(FLOAT64.pointer, ctx.options.packed.content[8:])
    return Operand(Float64, values.load(upper_edges, index.value, index.valid))


@ScalarFunction("hist_even_bin", returning(Int64), options=EvenBins, can_raise=lambda _: True)
def _even_bin(ctx: CallContext[EvenBins], x: Operand, low: Operand, high: Operand) -> Operand:
    bins = ctx.options.bins
    found = apply(_histogram.even_bin, INT32, x.value, low.value, high.value, integer(bins))
    return _bin_operand(ctx, found, bins)


@ScalarFunction("hist_even_edge", returning(Float64), options=EvenBins)
def _even_upper_edge(
    ctx: CallContext[EvenBins], index: Operand, low: Operand, high: Operand
) -> Operand:
    args = index.value, low.value, high.value, integer(ctx.options.bins)
    return Operand(Float64, apply(_histogram.even_upper_edge, FLOAT64, *args))


class _Edges:
    """Checked edges, with a `repr` that is quick to take and short to show."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.edges = array("d", content).tolist()
        if len(self.edges) < 2 or not all(map(operator.lt, self.edges, self.edges[1:])):
            raise InvalidOperationError("hist: bins must be two or more edges, in rising order.")
        self._name = f"edges:{blake2b(content, digest_size=16).hexdigest()}"

    def __repr__(self) -> str:
        return self._name


_checked_edges = lru_cache(maxsize=16)(_Edges)


def edges_of(bins: Sequence[float]) -> _Edges:
    try:
        return _checked_edges(struct.Struct(f"{len(bins)}d").pack(*bins))
    except (TypeError, struct.error):
        raise InvalidOperationError(
            "hist: bins must be a list of numbers. To say how many, pass bin_count."
        ) from None
