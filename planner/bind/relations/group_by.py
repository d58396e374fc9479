"""Group-by plans: aggregation, and the first or last rows of each group."""

from __future__ import annotations

from functools import lru_cache

from planner.bind.checks import non_negative, require_distinct, require_key
from planner.bind.expressions.aggregates import nested_in, reduction
from planner.bind.relations.columns import USE_ALIAS
from planner.errors import InvalidOperationError
from planner.functions import aggregate, call, literal, window_call
from planner.ir.expr import Named, RowIndex, Window
from planner.ir.plan import Filter, GroupBy, Plan, Project, projected, unused_name


def require_group_keys(keys: Named) -> None:
    if not keys:
        raise InvalidOperationError(
            "group_by: give at least one key. To aggregate a whole frame, use select()."
        )
    require_distinct("group_by", [name for name, _ in keys], USE_ALIAS)
    for _, key in keys:
        require_key("group_by", key)


def group_by(plan: Plan, keys: Named, aggregates: Named, maintain_order: bool) -> Plan:
    """`keys` have passed `require_group_keys`."""
    return GroupBy(plan, keys, _bind_aggregates(keys, aggregates), bool(maintain_order))


@lru_cache(maxsize=64)
def _bind_aggregates(keys: Named, aggregates: Named) -> Named:
    """Cached, since binding these is a tenth of the time of a small repeated query."""
    aggregates = tuple(
        (name, expr if expr.is_scalar else reduction("implode", expr)) for name, expr in aggregates
    )
    require_distinct("agg", [name for name, _ in keys + aggregates], USE_ALIAS)
    groups = Window(tuple(key for _, key in keys))
    return tuple((name, nested_in(expr, groups)) for name, expr in aggregates)


def head_or_tail(plan: Plan, keys: Named, n: int, maintain_order: bool, *, last: bool) -> Plan:
    """The first or last `n` rows of each group, with the keys as the first columns."""
    count = literal(non_negative("tail" if last else "head", "n", n))
    others = tuple(pair for pair in plan.all_columns if pair[0] not in dict(keys))
    rows = projected(plan, keys + others)
    window, outputs = Window(tuple(rows.column(name) for name, _ in keys)), rows.all_columns
    is_kept = call("lt", window.around(window_call("rows_after" if last else "rows_before")), count)
    if not maintain_order:
        return Filter(rows, is_kept)
    name = unused_name("first_row", rows.schema)
    numbered = Project(rows, (*outputs, (name, window.around(aggregate("min", RowIndex())))))
    return Project(Filter(numbered, is_kept).sort_by(numbered.column(name)), outputs)
