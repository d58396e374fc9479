"""A semi or anti join on one inequality needs only each key's minimum or maximum."""

from __future__ import annotations

from dataclasses import replace

from planner.functions import aggregate, call
from planner.ir.expr import Expr
from planner.ir.plan import GroupBy, Join, Plan, unused_name
from planner.ir.predicates import COMMUTED, Op, is_call
from planner.ir.types import Boolean
from planner.optimizer.cardinality import seems_unique
from planner.optimizer.editing import checks_repeats

_EXTREMES_TO_TRY = {
    Op.NE: ("min", "max"),
    **dict.fromkeys((Op.LT, Op.LE), ("max",)),
    **dict.fromkeys((Op.GT, Op.GE), ("min",)),
}
"""Some `y` has `x < y` exactly when `x < max(y)`, and so on."""


def semi_join_on_min_max(join: Join) -> Plan | None:
    """Aggregate the right side by its keys, so that each probe finds at most one row."""
    test = join.condition
    if join.how not in ("semi", "anti") or checks_repeats(join) or test.can_raise:
        return None
    if not is_call(test, *_EXTREMES_TO_TRY):
        return None
    function, (ours, theirs) = test.function, test.args
    if not ours.columns <= join.left.schema.keys():
        function, ours, theirs = COMMUTED[function], theirs, ours
    if (
        not (ours.columns <= join.left.schema.keys() and theirs.columns <= join.right.schema.keys())
        or not theirs.dtype.is_exact()
        or theirs.dtype == Boolean
        or seems_unique(join.right, join.right_keys)
    ):
        return None

    def fresh(stem: str) -> str:
        return unused_name(stem, join.left.schema)

    keys = tuple((fresh(f"key{index}"), key) for index, key in enumerate(join.right_keys))
    extremes = tuple((fresh(name), aggregate(name, theirs)) for name in _EXTREMES_TO_TRY[function])
    groups = GroupBy(join.right, keys, extremes)
    tests: list[Expr] = [call(function, ours, groups.column(name)) for name, _ in extremes]
    return replace(
        join,
        right=groups,
        right_keys=tuple(groups.column(name) for name, _ in keys),
        condition=call("or", *tests) if len(tests) > 1 else tests[0],
    )
