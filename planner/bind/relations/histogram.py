"""Histograms, as a group-by on each value's bin joined to the list of all bins."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from numbers import Integral
from typing import Any

from planner.bind.checks import require_all_rows, require_distinct
from planner.errors import InvalidOperationError, SchemaError
from planner.functions import aggregate, call, cast, literal
from planner.functions.scalar.histogram import edges_of
from planner.ir.display import show
from planner.ir.expr import Column, Expr, Named, RowIndex
from planner.ir.plan import GroupBy, Join, Plan, Project, Rows, Spool
from planner.ir.types import Float64, Int64

DEFAULT_BINS = 10
MAX_BINS = 1 << 26


def histogram(
    plan: Plan,
    keys: Named,
    value: Expr,
    bins: Sequence[float] | None,
    bin_count: int | None,
    maintain_order: bool = False,
) -> Plan:
    """A row of `keys`, `breakpoint` and `count` for every bin of every group."""
    require_all_rows("hist", value)
    require_distinct("hist", [*dict(keys), "breakpoint", "count"], "Rename the key with alias().")
    if not value.dtype.is_numeric():
        raise SchemaError(f"hist: {show(value)} is {value.dtype}, not a number. Cast it first.")
    if bins is not None and bin_count is not None:
        raise InvalidOperationError("hist: give either bins or bin_count, not both.")
    numbered = tuple((f"key{index}", key) for index, (_, key) in enumerate(keys))
    rows: Plan = Project(plan, (*numbered, ("value", cast(value, Float64))))
    x, index = rows.column("value"), Column(Int64, "index")

    if bins is not None:
        edges = edges_of(bins)
        grid = _bin_numbers(len(edges.edges) - 1)
        found = call("hist_bin", x, options=(edges,))
        edge = call("hist_edge", index, options=(edges,))
    else:
        count = _checked_count(bin_count)
        extent = Spool(_finite_extent(rows, x))
        rows, grid = Join(rows, extent, "inner"), Join(_bin_numbers(count), extent, "inner")
        ends = extent.column("low"), extent.column("high")
        found = call("hist_even_bin", x, *ends, options=(count,))
        edge = call("hist_even_edge", index, *ends, options=(count,))

    by = tuple((name, rows.column(name)) for name, _ in numbered)
    sizes = (("count", aggregate("len")),)
    counts: Plan = GroupBy(rows, (*by, ("bin", found)), sizes, maintain_order)
    groups = tuple((f"group{number}", key) for number, (_, key) in enumerate(by))
    if keys:
        counts = Spool(counts)
        grid = Join(GroupBy(counts, groups, (), maintain_order), grid, "inner")
    wanted = tuple(grid.column(name) for name, _ in groups)
    counted = (*(key for _, key in by), counts.column("bin"))
    filled = Join(grid, counts, "left", (*wanted, index), counted, nulls_equal=True)
    named = ((name, key) for (name, _), key in zip(keys, wanted, strict=True))
    return Project(
        filled, (*named, ("breakpoint", edge), ("count", _or_zero(filled.column("count"))))
    )


# Cached: they hold no table, and rebuilding them is a tenth of a histogram's fixed cost.
@lru_cache(maxsize=1)
def _or_zero(count: Expr) -> Expr:
    return call("coalesce", count, literal(0, Int64))


@lru_cache(maxsize=16)
def _bin_numbers(count: int) -> Plan:
    return Project(Rows(count), (("index", RowIndex()),))


def _checked_count(bin_count: Any) -> int:
    if bin_count is None:
        return DEFAULT_BINS
    if not isinstance(bin_count, Integral) or not 1 <= int(bin_count) <= MAX_BINS:
        raise InvalidOperationError(f"hist: bin_count must be 1 to {MAX_BINS}, not {bin_count!r}.")
    return int(bin_count)


def _finite_extent(rows: Plan, x: Expr) -> Plan:
    def end(function: str, default: float) -> Expr:
        return call(
            "coalesce", aggregate(function, x, where=call("is_finite", x)), literal(default)
        )

    return GroupBy(rows, (), (("low", end("min", 0.0)), ("high", end("max", 1.0))))
