"""Functions of the whole frame's ordered rows, in terms of carried scans and near neighbours."""

from __future__ import annotations

import math
from functools import partial

from planner.distributed.aggregates import narrowed, widened
from planner.functions import aggregate, call, case, cast, literal, ordered
from planner.functions.scaling import finite_mean
from planner.functions.windows.ewm_decomposition import decayed, merged_state, spread, unscaled
from planner.functions.windows.frames import WindowFrame
from planner.functions.windows.range_frames import Offset
from planner.ir.expr import Expr, Over, RowIndex, Window, WindowCall, transform
from planner.ir.types import Float, Float64, Int64, String
from planner.physical.device import kernels
from planner.rewrites.window_normal_form import normalise

_ONE = literal(1, Int64)
_CARRIED = "carried"
"""An option that marks a running product as rewritten already."""


def simplified(root: Expr) -> Expr:
    """In normal form, with each function of the whole frame as simple as it gets."""

    def rewrite(expr: Expr) -> Expr | None:
        if (
            isinstance(expr, Over)
            and isinstance(expr.operand, WindowCall)
            and expr.window == Window()
        ):
            simpler = _in_simpler_terms(expr.operand)
            return simpler and simplified(simpler)
        return None

    return transform(normalise(root), rewrite)


def _in_simpler_terms(node: WindowCall) -> Expr | None:
    """None if it is as simple as it gets."""
    match node.function:
        case "rows_before":
            return RowIndex()
        case "rows_after":
            return call("sub", aggregate("len"), call("add", RowIndex(), _ONE))
        case "rle_id":
            return call("sub", _runs(node.args[0]), _ONE)
        case "rank":
            return case([(call("is_not_null", node.args[0]), _rank(node))], None)
        case "cum_count":
            return _count(node.args[0], node.options)
        case "cum_sum" if (total := _total(node.args[0], node.options)) != node:
            return narrowed(total, node.dtype)
        case "cum_prod" if _CARRIED not in node.options:
            return _product(node)
        case "ewm_mean" | "ewm_var" | "ewm_std" | "ewm_mean_by":
            return cast(decayed(node), node.dtype)
    if node.function.startswith("rolling_") and isinstance(node.options[0], WindowFrame):
        return _expanding(node)
    return None


def _total(x: Expr, options: tuple[str, ...]) -> Expr:
    """In a type that a part's own total fits, whatever came before it."""
    wide = widened(x)
    return ordered("cum_sum", cast(wide, ordered("cum_sum", wide).dtype), options=options)


def _count(x: Expr, options: tuple[str, ...]) -> Expr:
    return cast(_total(call("is_not_null", x), options), Int64)


def _product(node: WindowCall) -> Expr:
    (x,), options = node.args, (*node.options, _CARRIED)
    if isinstance(x.dtype, Float):
        return cast(ordered("cum_prod", cast(x, Float64), options=options), node.dtype)
    # After a zero, a part's own product must not overflow.
    x = cast(x, node.dtype)
    has_met_zero = ordered("cum_max", call("eq", x, literal(0)), options=node.options)
    return ordered("cum_prod", case([(has_met_zero, literal(0, x.dtype))], x), options=options)


def _differs(x: Expr, back: int) -> Expr:
    """From the row `back` places before, or there is no such row."""
    shift = partial(ordered, "shift", options=(back,))
    return call("or", call("is_null", shift(_ONE)), call("ne_missing", x, shift(x)))


def _runs(x: Expr) -> Expr:
    return ordered("cum_sum", _differs(x, 1))


def _at_tie_end(value: Expr, x: Expr, *, last: bool) -> Expr:
    """`value` at the first or last of the neighbours that have this row's `x`."""
    marked = case([(_differs(x, -1 if last else 1), value)], None)
    return ordered("backward_fill" if last else "forward_fill", marked)


def _rank(node: WindowCall) -> Expr:
    (x,), (method,), ordinal = node.args, node.options, call("add", RowIndex(), _ONE)
    lowest, highest = (_at_tie_end(ordinal, x, last=last) for last in (False, True))
    middle = call("mul", cast(call("add", lowest, highest), Float64), literal(0.5))
    ranks = {"ordinal": ordinal, "dense": _runs(x), "min": lowest, "max": highest}
    return ranks.get(method, middle)


def _expanding(node: WindowCall) -> Expr | None:
    """A frame from the start up to the row or a row before it, or its mirror image."""
    frame, min_samples, needs_order_value, *options = node.options
    function, x = node.function.removeprefix("rolling_"), node.args[0]
    backward = frame.end is None
    edge: Offset | None = frame.start if backward else frame.end
    if edge is None or not (backward or frame.start is None):
        return None
    back = -int(edge.amount)
    if (edge != Offset(0)) if frame.order else (back > 0 if backward else back < 0):
        return None
    way = ("reverse",) if backward else ()

    def at_edge(running: Expr) -> Expr:
        if frame.order:
            return _at_tie_end(running, node.args[-1], last=not backward)
        return ordered("shift", running, options=(back,)) if back else running

    count = call("coalesce", at_edge(_count(x, way)), literal(0, Int64))
    if function == "count":
        return count
    value = _running(node, function, x, way, options)
    if value is None:
        return None
    fewest = 0 if function == "sum" else options[0] + 1 if function in ("var", "std") else 1
    valid = call("ge", count, literal(max(min_samples, fewest), Int64))
    if needs_order_value:
        valid = call("and", valid, call("is_not_null", node.args[-1]))
    value = at_edge(value)
    if function == "sum":
        value = call("coalesce", value, literal(0, value.dtype))
    return case([(valid, narrowed(value, node.dtype) if function == "sum" else value)], None)


def _running(
    node: WindowCall, function: str, x: Expr, way: tuple[str, ...], options: list[int]
) -> Expr | None:
    """The reduction of the rows so far, at every row that has a value at or before it."""

    def filled(scan: Expr) -> Expr:
        return ordered("backward_fill" if way else "forward_fill", scan)

    def mean_of(value: Expr) -> Expr:
        total = filled(_total(value, way))
        return call("mean_of_total", total, _count(x, way), options=(x.dtype, node.dtype))

    if function == "sum":
        return filled(_total(x, way))
    if function == "mean":
        return finite_mean(mean_of, x)
    if function in ("min", "max", "least") and x.dtype != String:
        extreme = filled(ordered("cum_max" if function == "max" else "cum_min", x, options=way))
        if function == "least" or not isinstance(x.dtype, Float):
            return extreme
        has_nan = filled(ordered("cum_max", call("is_nan", x), options=way))
        return case([(has_nan, literal(math.nan, x.dtype))], extreme)
    if function in ("var", "std") and not way:
        value = cast(x, Float64)
        distance = call("sub", value, value)
        terms = literal(1.0, Float64), value, distance, distance, literal(0.0, Float64)
        count, _, total, squares, unit = merged_state(
            kernels.window.merge_states.scaled_moments, terms, (0.0,) * 5
        )
        freedom = call("sub", count, literal(float(options[0])))
        variance = call("truediv", spread(count, total, squares), freedom)
        return cast(unscaled(variance, unit, as_deviation=function == "std"), node.dtype)
    return None
