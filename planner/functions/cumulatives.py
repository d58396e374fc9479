"""Running totals, each a use of the one generic scan."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from planner import values
from planner.display import show
from planner.errors import SchemaError
from planner.expr import Cumulative, Expr
from planner.functions.aggregates import ResultType
from planner.functions.arithmetic import fit
from planner.functions.casts import as_float64
from planner.functions.registry import Site
from planner.functions.sums import checked_product, product_type, real, sum_type, total_bounds
from planner.operand import Operand, exact
from planner.source import INTEGER_STORAGES
from planner.types import Bounds, DataType, Float, Int64, Opaque, String, is_exact, limits_of
from planner.values import Constant, Value, apply, convert


class Scanning(Site, Protocol):
    @property
    def row_limit(self) -> int: ...

    def running(self, operator: str, value: Value, identity: Value, when: Value) -> Value:
        """The scan by an operator of `kernels/operators.py`, over the rows where `when` holds."""
        ...


@dataclass(frozen=True)
class CumulativeFunction:
    result_type: ResultType
    lower: Callable[[Scanning, Operand], Operand]
    can_overflow: bool = False


def _cum_sum(site: Scanning, x: Operand) -> Operand:
    if isinstance(x.dtype, Float):
        return real(site, site.running("add", as_float64(x), values.zero("float64"), x.valid))
    bounds = total_bounds(x, site.row_limit)
    possible = bounds.clamped(limits_of(site.dtype))
    machine = "int64" if possible.within(INTEGER_STORAGES["int64"]) else "int128"
    term = convert(x.value, machine)
    total = site.running("add", term, values.zero(machine), x.valid)
    if not bounds.within(INTEGER_STORAGES[machine]):
        # Totals wrap, and the first one to do so shows it beside its own last term.
        wrapped = apply("operators.sum_wrapped", "boolean", total, term)
        site.fail_if(wrapped, f"the running total overflows {site.dtype}")
    return fit(site, total, bounds.clamped(INTEGER_STORAGES[machine]))


def _cum_prod(site: Scanning, x: Operand) -> Operand:
    estimate = site.running("multiply", as_float64(x), Constant("float64", 1.0), x.valid)
    if isinstance(x.dtype, Float):
        return real(site, estimate)
    wrapped = site.running("multiply", convert(x.value, "int64"), Constant("int64", 1), x.valid)
    return checked_product(site, wrapped, estimate)


def _cum_extreme(operator: str, site: Scanning, x: Operand) -> Operand:
    if isinstance(x.dtype, Float):
        nothing = Constant(x.value.machine, math.nan)
        return Operand(x.dtype, site.running(operator, x.value, nothing, x.valid))
    machine = values.machine_for(x.range)
    nothing = values.integer(x.range.low if operator == "larger" else x.range.high, machine)
    extreme = site.running(operator, convert(x.value, machine), nothing, x.valid)
    return replace(exact(x.dtype, extreme, x.range), template=x.template)


def _cum_count(site: Scanning, x: Operand) -> Operand:
    count = site.running("add", Constant("int64", 1), values.zero("int64"), x.valid)
    return exact(Int64, count, Bounds(0, site.row_limit))


def _ordered_type(dtype: DataType) -> DataType | None:
    return None if dtype == String else dtype


CUMULATIVES = {
    "cum_sum": CumulativeFunction(sum_type, _cum_sum, can_overflow=True),
    "cum_prod": CumulativeFunction(product_type, _cum_prod, can_overflow=True),
    "cum_min": CumulativeFunction(_ordered_type, partial(_cum_extreme, "smaller")),
    "cum_max": CumulativeFunction(_ordered_type, partial(_cum_extreme, "larger")),
    "cum_count": CumulativeFunction(lambda _: Int64, _cum_count),
}


def cumulative(name: str, x: Expr) -> Expr:
    """A type-checked running total. All but `cum_count` are null where `x` is."""
    function = CUMULATIVES[name]
    dtype = None if isinstance(x.dtype, Opaque) else function.result_type(x.dtype)
    if dtype is None:
        raise SchemaError(
            f"{name}: {show(x)} is {x.dtype}, which {name} does not take. Cast it first."
        )
    return Cumulative(dtype, name, function.can_overflow and is_exact(dtype), args=(x,))
