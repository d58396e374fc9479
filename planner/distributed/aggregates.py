"""A group-by as partial results for each part, and a group-by that merges those."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from planner.functions import aggregate, call, cast, literal
from planner.functions.aggregates.moments import moment_fields
from planner.ir.expr import Aggregate, Column, Expr, Named, transform, walk
from planner.ir.helper_names import helper_name
from planner.ir.plan import GroupBy, Plan, Project
from planner.ir.types import DataType, Decimal, Float, Float64, Int64

_Partial = Callable[[Expr], Column]
"""Has each part compute a scalar expression, and gives the column of its results."""
_Merge = Callable[[Aggregate, _Partial], Expr]


class TwoPhases(NamedTuple):
    """`merge` takes the rows of every part's `partial`, in the parts' order."""

    partial: Callable[[Plan], Plan]
    merge: Callable[[Plan], GroupBy]


def is_mergeable(part: Expr) -> bool:
    return isinstance(part, Aggregate) and part.function in _MERGES


def aggregates_of(plan: GroupBy) -> list[Aggregate]:
    """The outermost ones."""
    exprs = (expr for _, expr in plan.aggregates)
    parts = walk(*exprs, into=lambda part: not isinstance(part, Aggregate))
    return [part for part in parts if isinstance(part, Aggregate)]


def has_two_phases(plan: GroupBy) -> bool:
    return all(key.is_row_local for _, key in plan.keys) and all(
        is_mergeable(part) and all(arg.is_row_local for arg in part.args)
        for part in aggregates_of(plan)
    )


def two_phases(plan: GroupBy) -> TwoPhases:
    partials: dict[Expr, Column] = {}

    def partial(expr: Expr) -> Column:
        name = helper_name(f"partial{len(partials)}", expr)
        return partials.setdefault(expr, Column(expr.dtype, name))

    def merged(part: Expr) -> Expr | None:
        return _MERGES[part.function](part, partial) if isinstance(part, Aggregate) else None

    results = tuple((name, transform(expr, merged)) for name, expr in plan.aggregates)
    keys = tuple((helper_name(f"key{n}", key), key) for n, (_, key) in enumerate(plan.keys))
    computed = tuple((column.name, expr) for expr, column in partials.items())
    merged_keys: Named = tuple(
        (name, Column(key.dtype, own))
        for (name, key), (own, _) in zip(plan.keys, keys, strict=True)
    )

    def first_phase(rows: Plan) -> Plan:
        if not (keys or computed):
            return Project(GroupBy(rows, (), (("rows", aggregate("len")),)), ())
        return GroupBy(rows, keys, computed, plan.maintain_order)

    return TwoPhases(
        first_phase, lambda rows: GroupBy(rows, merged_keys, results, plan.maintain_order)
    )


def _by(function: str) -> _Merge:
    return lambda node, partial: aggregate(function, partial(node))


def _like(node: Aggregate, function: str, *inputs: Expr) -> Expr:
    return aggregate(function, *inputs, where=node.where)


def widened(x: Expr) -> Expr:
    """In a type in which a part's sum neither overflows nor rounds where the whole would not."""
    if isinstance(x.dtype, Float):
        return cast(x, Float64)
    if isinstance(x.dtype, Decimal):
        return x
    return cast(cast(x, Int64) if x.dtype.is_temporal() else x, Decimal())


def narrowed(total: Expr, dtype: DataType) -> Expr:
    """A sum of `widened` values, in the type that the sum was declared with."""
    return cast(cast(total, Int64) if dtype.is_temporal() else total, dtype)


def _total(node: Aggregate, partial: _Partial, function: str) -> Expr:
    return aggregate("sum", partial(_like(node, function, widened(node.inputs[0]))))


def _sum(node: Aggregate, partial: _Partial) -> Expr:
    total = _total(node, partial, "sum")
    if node.inputs[0].dtype == Float64:
        return call("restored_sum", total, _total(node, partial, "shrunk_sum"))
    return narrowed(total, node.dtype)


def _mean(node: Aggregate, partial: _Partial) -> Expr:
    (x,) = node.inputs
    count = aggregate("sum", partial(_like(node, "count", x)))

    def mean_by(function: str) -> Expr:
        total = _total(node, partial, function)
        return call("mean_of_total", total, count, options=(x.dtype, node.dtype))

    if x.dtype == Float64:
        return call("restored_mean", mean_by("sum"), mean_by("shrunk_sum"))
    return mean_by("sum")


def _product(node: Aggregate, partial: _Partial) -> Expr:
    (x,) = node.inputs
    estimate = aggregate("product", partial(_like(node, "product", cast(x, Float64))))
    if isinstance(x.dtype, Float):
        return cast(estimate, node.dtype)
    # A part's own product may overflow, and yet be cancelled by a zero in another part.
    wrapped = aggregate("wrapped_product", partial(_like(node, "wrapped_product", x)))
    return call("checked_product", wrapped, estimate, options=(node.dtype,))


def _at_end(node: Aggregate, partial: _Partial) -> Expr:
    has_rows = call("gt", partial(_like(node, "len")), literal(0))
    return aggregate(node.function, partial(node), where=has_rows)


def _moments(node: Aggregate, partial: _Partial) -> Expr:
    """Each part gives its pivots and its sums of powers of distances from them."""
    fields = [
        partial(aggregate("moment", *node.inputs, where=node.where, options=(powers,)))
        for powers in moment_fields(node.function)
    ]
    merged = aggregate(f"merged_{node.function}", *fields, options=node.options)
    return cast(merged, node.dtype)


_MERGES: dict[str, _Merge] = {
    **dict.fromkeys(("len", "count", "null_count"), _by("sum")),
    **{name: _by(name) for name in ("any", "all", "min", "max", "nan_max")},
    **dict.fromkeys(("first", "last"), _at_end),
    **dict.fromkeys(("var", "std", "cov", "corr", "skew"), _moments),
    "sum": _sum,
    "mean": _mean,
    "product": _product,
}
