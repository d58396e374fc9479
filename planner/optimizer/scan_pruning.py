"""Scan pruning: the predicate or limit pushed into a reader, and its test against zone maps."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache, reduce
from typing import Any, NamedTuple

from planner.functions import call
from planner.ir.constants import unit_of
from planner.ir.expr import TRUE, Call, Column, Expr, Literal, Scalar
from planner.ir.plan import Filter, Join, Plan, Scan, Slice, walk_plan
from planner.ir.predicates import Op, constant_comparison
from planner.ir.source import Source
from planner.ir.types import Boolean, DataType, Float, Float64, Integer, String
from planner.optimizer.driver import Rule, apply_rules, at_each
from planner.optimizer.rules.constant_folding import fold_constants
from planner.optimizer.rules.filter_pushdown import push_down_filters
from planner.optimizer.rules.limit_pushdown import push_down_slice

_RULES = (
    at_each(Plan, fold_constants),
    at_each(Slice, push_down_slice),
    Rule(push_down_filters, concerns=(Filter, Join)),
)


class ScanHint(NamedTuple):
    """A hint. A reader may return more rows, since the plan still filters and slices."""

    predicate: Expr = TRUE
    limit: int | None = None
    """A row count from the start of the source. Never set together with a predicate."""


class ZoneMap(NamedTuple):
    """A zone map: the statistics of one column in a row group or a file."""

    extremes: tuple[Any, Any] | None = None
    """Minimum and maximum, ignoring NaN: numbers in their physical form, strings as bytes."""
    has_nulls: bool = True
    has_values: bool = True


ZoneMaps = Callable[[str], ZoneMap]


def pushed_down(plan: Plan) -> Plan:
    """The plan with its filters and slices as near to the scans as they can be."""
    return apply_rules(plan, _RULES)


def scan_hints(plan: Plan) -> dict[Source, ScanHint]:
    plan = pushed_down(plan)
    uses: dict[Source, list[ScanHint]] = defaultdict(list)
    for parent in (None, *walk_plan(plan)):
        for child in (plan,) if parent is None else parent.inputs:
            if isinstance(child, Scan):
                uses[child.source].append(hint_from(parent))
    return {source: reduce(_union, wanted) for source, wanted in uses.items()}


def may_hold(predicate: Expr, zone_maps: ZoneMaps) -> bool:
    """False only if `predicate` is true at none of the rows that `zone_maps` describe."""
    match predicate:
        case Literal(value=value):
            return bool(value)
        case Column():
            return _may_compare("eq", predicate, Literal(Boolean, True), zone_maps)
        case Call(function=Op.NOT, args=(Column() as flag,)):
            return _may_compare("eq", flag, Literal(Boolean, False), zone_maps)
        case Call(function=Op.AND | Op.OR as function, args=terms):
            return (all if function == Op.AND else any)(may_hold(t, zone_maps) for t in terms)
        case Call(function=Op.IS_NULL, args=(Column(name=name),)):
            return zone_maps(name).has_nulls
        case Call(function=Op.IS_NOT_NULL, args=(Column(name=name),)):
            return zone_maps(name).has_values
        case Call(function=Op.IS_IN, args=(operand,), options=items):
            return any(_may_compare("eq", operand, item, zone_maps) for item in items)
    comparison = constant_comparison(predicate)
    return comparison is None or _may_compare(*comparison, zone_maps)


def hint_from(parent: Plan | None) -> ScanHint:
    """What `parent` needs of the scan that is its input."""
    match parent:
        case Filter(predicate=predicate) if predicate.is_row_local:
            return ScanHint(predicate)
        case Slice(offset=offset, length=int(length)) if offset >= 0:
            return ScanHint(limit=offset + length)
    return ScanHint()


def _union(one: ScanHint, other: ScanHint) -> ScanHint:
    if one.limit is not None and other.limit is not None:
        return ScanHint(limit=max(one.limit, other.limit))
    if TRUE in (one.predicate, other.predicate):
        return ScanHint()
    return ScanHint(call("or", one.predicate, other.predicate))


def _may_compare(relation: str, operand: Expr, constant: Literal, zone_maps: ZoneMaps) -> bool:
    zone_map = _zone_map_of(operand, zone_maps)
    if constant.value is None or not zone_map.has_values:
        return False
    point = _on_scale(operand.dtype, constant.dtype, constant.value)
    if zone_map.extremes is None or point is None:
        return True
    stored = operand.args[0] if operand.args else operand
    if isinstance(stored.dtype, Float) and relation in ("ne", "gt", "ge"):
        return True  # Statistics omit NaN, which is greater than every number.
    low, high = zone_map.extremes
    return bool(
        {
            "eq": low <= point <= high,
            "ne": not low == point == high,
            "lt": low < point,
            "le": low <= point,
            "gt": high > point,
            "ge": high >= point,
        }[relation]
    )


def _zone_map_of(operand: Expr, zone_maps: ZoneMaps) -> ZoneMap:
    match operand:
        case Column(name=name):
            return zone_maps(name)
        case Call(function=Op.CAST, args=(Column(dtype=Integer() | Float(), name=name),)):
            zone_map = zone_maps(name)
            if operand.dtype == Float64:
                # Rounding is monotonic, so the cast bounds still bound the cast values.
                ends = zone_map.extremes
                return zone_map._replace(extremes=ends and (float(ends[0]), float(ends[1])))
    return ZoneMap()


def _on_scale(scale: DataType, dtype: DataType, constant: Scalar) -> Any:
    """A constant of `dtype` in the units of a `scale` column's zone map, or None."""
    if isinstance(constant, str):
        return constant.encode(errors="surrogatepass") if scale == String else None
    if isinstance(constant, float):
        return constant if dtype == scale and not math.isnan(constant) else None
    assert constant is not None
    return _rescaled(constant, dtype, scale) if scale.is_exact() else None


@lru_cache(256)
def _rescaled(constant: int, dtype: DataType, scale: DataType) -> int | Fraction:
    """Every row group asks again, and integers compare much faster than fractions."""
    exact = constant * unit_of(dtype) / unit_of(scale)
    return exact.numerator if exact.denominator == 1 else exact
