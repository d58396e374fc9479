"""Plans that reduce groups of rows."""

from __future__ import annotations

from collections.abc import Sequence

from planner.build.checks import require_all_rows, require_distinct, require_key
from planner.build.columns import USE_ALIAS
from planner.display import show
from planner.errors import InvalidOperationError
from planner.expr import Expr, Named
from planner.functions.histogram import histogram
from planner.plan import GroupBy, Plan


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
    for _, expr in aggregates:
        if not expr.is_scalar:
            raise InvalidOperationError(
                f"agg: {show(expr)} has a value for each row, and a group needs one value. "
                "Aggregate it, for example with sum() or first()."
            )
    require_distinct("agg", [name for name, _ in keys + aggregates], USE_ALIAS)
    return GroupBy(plan, keys, aggregates, bool(maintain_order))


def hist(
    plan: Plan,
    keys: Named,
    value: Expr,
    bins: Sequence[float] | None,
    bin_count: int | None,
    maintain_order: bool = False,
) -> Plan:
    require_all_rows("hist", value)
    names = [*(name for name, _ in keys), "breakpoint", "count"]
    require_distinct("hist", names, "Rename the key with alias().")
    return histogram(
        plan, keys, value, bins=bins, bin_count=bin_count, maintain_order=maintain_order
    )
