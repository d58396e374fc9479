"""Dynamic scan pruning: which scans need only the keys in the range of a join's other side."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from planner.functions import aggregate, call, conjunction
from planner.ir.expr import FALSE, Column, Expr, Literal, Scalar
from planner.ir.plan import Concat, Filter, GroupBy, Join, Plan, Project, Scan, Sort, walk_plan
from planner.ir.predicates import Op, conjuncts, is_call
from planner.ir.source import Source
from planner.ir.types import Bounds, Date, Datetime, Decimal, Integer, String
from planner.optimizer.editing import (
    DROPS_UNMATCHED_LEFT,
    DROPS_UNMATCHED_RIGHT,
    checks_repeats,
    filtered,
    groups_are_independent,
)
from planner.optimizer.lineage import trace


class JoinRange(NamedTuple):
    """The query needs only the rows of `probe` whose `key` lies between two keys of `build`."""

    probe: Source
    key: Column
    build: Source
    extremes: Plan
    """The least and the greatest key, from `build` alone. It cannot raise or warn."""

    def predicate(self, low: Scalar, high: Scalar) -> Expr:
        """Takes the result of `extremes`, as physical values."""
        if low is None:
            return FALSE
        if isinstance(low, int) and isinstance(high, int) and isinstance(self.key.dtype, Integer):
            low, high = Bounds(low, high).clamped(self.key.dtype.limits)
        ends = ("ge", low), ("le", high)
        return conjunction([call(op, self.key, Literal(self.key.dtype, end)) for op, end in ends])


def join_ranges(plan: Plan) -> list[JoinRange]:
    """Filters should have been pushed down. Any of the ranges may be applied, in any order."""
    nodes = list(walk_plan(plan))
    parents = Counter(child for each in nodes for child in each.inputs)
    scans = Counter(each.source for each in nodes if isinstance(each, Scan))
    found = [
        JoinRange(scan.source, scan.column(name), *build)
        for join in nodes
        if isinstance(join, Join)
        for probe_side, probe_key, build_side, build_key in _directions(join)
        for scan, name in _scans_of(probe_side, probe_key, parents)
        if scans[scan.source] == 1
        for build in _extremes_of(build_side, build_key)
    ]
    return list(dict.fromkeys(found))


def _directions(join: Join) -> Iterator[tuple[Plan, str, Plan, str]]:
    """A side whose unmatched rows the join drops, its key, and then the other side and its key."""
    if join.nulls_equal or checks_repeats(join):
        return
    for pair in zip(join.left_keys, join.right_keys, strict=True):
        left, right = map(_column_of, pair)
        if left is not None and right is not None:
            if join.how in DROPS_UNMATCHED_LEFT:
                yield join.left, left, join.right, right
            if join.how in DROPS_UNMATCHED_RIGHT:
                yield join.right, right, join.left, left


def _column_of(key: Expr) -> str | None:
    """The column that has the key's physical values. Statistics omit NaN, so floats have none."""
    if is_call(key, Op.CAST):
        wide, narrow = key.dtype, key.args[0].dtype
        are_integers = isinstance(wide, Integer) and isinstance(narrow, Integer)
        if are_integers and narrow.limits.within(wide.limits):
            key = key.args[0]
    is_ordered = isinstance(key.dtype, Integer | Decimal | Datetime) or key.dtype in (Date, String)
    return key.name if isinstance(key, Column) and is_ordered else None


def _scans_of(side: Plan, key: str, parents: Counter[Plan]) -> Iterator[tuple[Scan, str]]:
    """The scans where dropping the rows with some key only drops `side`'s rows with that key."""
    stack = [(side, key)]
    while stack:
        plan, name = stack.pop()
        if parents[plan] > 1:
            continue
        match plan:
            case Scan():
                yield plan, name
            case Filter() | Sort(limit=None) | Concat() if plan.is_row_local:
                stack += ((each, name) for each in plan.inputs)
            case Project(outputs=outputs) | GroupBy(keys=outputs):
                copied = dict(outputs).get(name)
                is_local = (
                    groups_are_independent(plan) if isinstance(plan, GroupBy) else plan.is_row_local
                )
                if is_local and isinstance(copied, Column):
                    stack.append((plan.input, copied.name))
            case Join() if not checks_repeats(plan):
                if name in plan.left.schema and plan.how not in ("right", "full"):
                    stack.append((plan.left, name))
                elif name not in plan.left.schema and plan.how in ("inner", "right"):
                    stack.append((plan.right, name))


def _extremes_of(side: Plan, key: str) -> Iterator[tuple[Source, Plan]]:
    """Only a filtered scan is evaluated: it is cheap, and gives the same rows a second time."""
    covered: set[Plan] = set()
    for plan, name in trace(side, key):
        terms: list[Expr] = []
        if isinstance(plan, Filter) and plan.is_row_local and isinstance(plan.input, Scan):
            terms = [term for term in conjuncts(plan.predicate) if not term.can_raise]
            covered.add(plan.input)
            plan = plan.input
        elif plan in covered:
            continue
        if isinstance(plan, Scan):
            ends = tuple((end, aggregate(end, plan.column(name))) for end in ("min", "max"))
            yield plan.source, GroupBy(filtered(plan, terms), (), ends)
