"""Histograms, as a group-by on each value's bin joined to the list of all bins.

A bin holds the values above its lower edge up to its upper one; the first holds both of its edges.
"""

from __future__ import annotations

import operator
import struct
from array import array
from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b
from numbers import Integral
from typing import Any

from planner import values
from planner.display import show
from planner.errors import InvalidOperationError, SchemaError
from planner.expr import Column, Expr, Named, RowIndex
from planner.functions.aggregates import aggregate
from planner.functions.casts import cast
from planner.functions.literals import literal
from planner.functions.registry import (
    Site,
    call,
    returning,
    scalar_function,
)
from planner.operand import Operand, exact
from planner.plan import GroupBy, Join, Plan, Project, Rows, Shared
from planner.types import Bounds, Float64, Int64, is_numeric
from planner.values import Argument, Blob, Constant, Value, apply, compare, integer

DEFAULT_BINS = 10
MOST_BINS = 1 << 26


def _bin_operand(site: Site, found: Value, bins: int) -> Operand:
    """The kernels give -1 for a value outside the edges, and -2 for NaN."""
    outside = compare("==", found, Constant("int32", -1))
    site.warn_if(outside, "hist: some values lie outside the bins, and are not counted.")
    return exact(Int64, found, Bounds(0, bins - 1), compare(">=", found, values.zero("int32")))


@scalar_function("hist_bin", returning(Int64), can_raise=lambda _: True)
def _bin_among_edges(site: Site, x: Operand) -> Operand:
    (packed,) = site.options
    edges = packed.edges
    bins, low, high = len(edges) - 1, edges[0], edges[-1]
    scale = bins / (high - low)
    # How far, in bins, even spacing misplaces any edge. Farther than this from every edge, a value
    # needs no look at the edges at all.
    doubt = max(abs((edge - low) * scale - index) for index, edge in enumerate(edges)) + 1e-9
    numbers = (Argument("float64", n) for n in (low, high, scale, doubt if doubt < 1 else 1.0))
    table = Blob("float64*", packed.content)
    found = apply("histogram.bin_among", "int32", x.value, table, integer(bins, "int32"), *numbers)
    return _bin_operand(site, found, bins)


@scalar_function("hist_edge", returning(Float64))
def _upper_edge(site: Site, index: Operand) -> Operand:
    (packed,) = site.options
    upper_edges = Blob("float64*", packed.content[8:])
    return Operand(Float64, values.load(upper_edges, index.value, index.valid))


@scalar_function("hist_even_bin", returning(Int64), can_raise=lambda _: True)
def _even_bin(site: Site, x: Operand, low: Operand, high: Operand) -> Operand:
    (bins,) = site.options
    found = apply("histogram.even_bin", "int32", x.value, low.value, high.value, integer(bins))
    return _bin_operand(site, found, bins)


@scalar_function("hist_even_edge", returning(Float64))
def _even_upper_edge(site: Site, index: Operand, low: Operand, high: Operand) -> Operand:
    args = index.value, low.value, high.value, integer(site.options[0])
    return Operand(Float64, apply("histogram.even_upper_edge", "float64", *args))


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


def _edges_of(bins: Sequence[float]) -> _Edges:
    try:
        return _checked_edges(struct.Struct(f"{len(bins)}d").pack(*bins))
    except (TypeError, struct.error):
        raise InvalidOperationError(
            "hist: bins must be a list of numbers. To say how many, pass bin_count."
        ) from None


def histogram(
    plan: Plan,
    keys: Named,
    value: Expr,
    *,
    bins: Sequence[float] | None,
    bin_count: int | None,
    maintain_order: bool = False,
) -> Plan:
    """A row of `keys`, `breakpoint` and `count` for every bin of every group."""
    if not is_numeric(value.dtype):
        raise SchemaError(f"hist: {show(value)} is {value.dtype}, not a number. Cast it first.")
    if bins is not None and bin_count is not None:
        raise InvalidOperationError("hist: give either bins or bin_count, not both.")
    numbered = tuple((f"key{index}", key) for index, (_, key) in enumerate(keys))
    rows: Plan = Project(plan, (*numbered, ("value", cast(value, Float64))))
    x, index = rows.column("value"), Column(Int64, "index")

    if bins is not None:
        edges = _edges_of(bins)
        grid = _bin_numbers(len(edges.edges) - 1)
        found, edge = (
            call("hist_bin", x, options=(edges,)),
            call("hist_edge", index, options=(edges,)),
        )
    else:
        count = _checked_count(bin_count)
        extent = Shared(_finite_extent(rows, x))
        rows, grid = Join(rows, extent, "inner"), Join(_bin_numbers(count), extent, "inner")
        ends = extent.column("low"), extent.column("high")
        found = call("hist_even_bin", x, *ends, options=(count,))
        edge = call("hist_even_edge", index, *ends, options=(count,))

    by = tuple((name, rows.column(name)) for name, _ in numbered)
    sizes = (("count", aggregate("len")),)
    counts: Plan = GroupBy(rows, (*by, ("bin", found)), sizes, maintain_order)
    groups = tuple((f"group{number}", key) for number, (_, key) in enumerate(by))
    if keys:
        counts = Shared(counts)
        grid = Join(GroupBy(counts, groups, (), maintain_order), grid, "inner")
    wanted = tuple(grid.column(name) for name, _ in groups)
    counted = (*(key for _, key in by), counts.column("bin"))
    filled = Join(grid, counts, "left", (*wanted, index), counted, nulls_equal=True)
    named = ((name, key) for (name, _), key in zip(keys, wanted, strict=True))
    return Project(
        filled, (*named, ("breakpoint", edge), ("count", _or_zero(filled.column("count"))))
    )


# These hold no table, and building them again would be a tenth of a histogram's fixed cost.
@lru_cache(maxsize=1)
def _or_zero(count: Expr) -> Expr:
    return call("coalesce", count, literal(0, Int64))


@lru_cache(maxsize=16)
def _bin_numbers(count: int) -> Plan:
    return Project(Rows(count), (("index", RowIndex()),))


def _checked_count(bin_count: Any) -> int:
    if bin_count is None:
        return DEFAULT_BINS
    if not isinstance(bin_count, Integral) or not 1 <= int(bin_count) <= MOST_BINS:
        raise InvalidOperationError(f"hist: bin_count must be 1 to {MOST_BINS}, not {bin_count!r}.")
    return int(bin_count)


def _finite_extent(rows: Plan, x: Expr) -> Plan:
    def end(function: str, default: float) -> Expr:
        return call(
            "coalesce", aggregate(function, x, where=call("is_finite", x)), literal(default)
        )

    return GroupBy(rows, (), (("low", end("min", 0.0)), ("high", end("max", 1.0))))
