"""Plan builders that the SQL binder and the subquery rewrites share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from planner.functions import aggregate, call, case, conjunction, unify
from planner.ir.expr import Column, Expr, Named, Over, RowIndex, columns_read
from planner.ir.helper_names import helper_name, renamed_as, stem_of
from planner.ir.plan import Filter, GroupBy, Join, JoinKind, Plan, Project, Sort, SortKey, projected
from planner.ir.predicates import Op, is_call


class Namer:
    """Gives each column of a statement a unique name.

    The sides of a join then never clash, and a subquery refers to an outer column by name alone.
    """

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._repeats: dict[str, int] = {}

    def fresh(self, stem: str) -> str:
        """A unique name for a column that the SQL text calls `stem`."""
        name = self._unused(stem)
        return name if name == stem else renamed_as(name, stem)

    def column(self, stem: str, like: Expr) -> Column:
        """A new helper column, to hold the value of `like`."""
        return Column(like.dtype, helper_name(self._unused(stem), like))

    def _unused(self, stem: str) -> str:
        name = stem_of(stem)
        stem = name.partition("#")[0]
        while name in self._taken:
            self._repeats[stem] = self._repeats.get(stem, 1) + 1
            name = f"{stem}#{self._repeats[stem]}"
        self._taken.add(name)
        return name


class Equality(NamedTuple):
    """`eq` or `eq_missing` between two relations, with both operands of one type."""

    function: str
    left: Expr
    right: Expr


def as_equality(term: Expr, left: Iterable[str], right: Iterable[str]) -> Equality | None:
    """`term` as an equi-join condition between the columns `left` and `right`, if it is one."""
    if not is_call(term, Op.EQ, Op.EQ_MISSING):
        return None

    def reads_only(expr: Expr, own: Iterable[str], other: Iterable[str]) -> bool:
        return expr.columns.isdisjoint(other) and not expr.columns.isdisjoint(own)

    for first, second in (term.args, term.args[::-1]):
        if reads_only(first, left, right) and reads_only(second, right, left):
            return Equality(term.function, *unify("=", (first, second)))
    return None


def joined(left: Plan, right: Plan, how: JoinKind, terms: Sequence[Expr] = ()) -> Plan:
    """The join on all of `terms`, with the equalities among them as its keys."""
    keys: list[Equality] = []
    rest: list[Expr] = []
    for term in terms:
        if found := as_equality(term, left.schema, right.schema):
            left_key = _guarded(found.left, rest, right.schema)
            right_key = _guarded(found.right, rest, left.schema)
            keys.append(Equality(found.function, left_key, right_key))
        else:
            rest.append(term)
    nulls_equal = any(key.function == Op.EQ_MISSING for key in keys)
    if nulls_equal:
        rest += [call("is_not_null", key.left) for key in keys if key.function == Op.EQ]
    return Join(
        left,
        right,
        how,
        tuple(key.left for key in keys),
        tuple(key.right for key in keys),
        conjunction(rest),
        nulls_equal=nulls_equal,
        ordered=False,
    )


def _guarded(key: Expr, earlier: Sequence[Expr], other_side: Iterable[str]) -> Expr:
    """Keys are computed first, but `a.n <> 0 AND 10 // a.n = b.k` must not divide by zero."""
    guards = [term for term in earlier if term.columns.isdisjoint(other_side)]
    return case([(conjunction(guards), key)], None) if guards and key.can_raise else key


def filtered(plan: Plan, terms: Sequence[Expr]) -> Plan:
    return Filter(plan, conjunction(terms)) if terms else plan


def renamed(plan: Plan, names: Iterable[str]) -> Plan:
    if isinstance(plan, Project):
        return projected(plan.input, zip(names, plan.expressions, strict=True))
    return plan.rename_columns(names)


def distinct(plan: Plan) -> Plan:
    return GroupBy(plan, plan.all_columns, ())


def rows_since_first(plan: Plan, keys: Sequence[Expr], namer: Namer) -> tuple[Plan, Column]:
    """Add a column with each row's distance from the first row that has the same keys."""
    row = namer.column("row", RowIndex())
    indexed = plan.append_columns(((row.name, RowIndex()),))
    first = Over(row.dtype, args=(aggregate("min", row), *keys))
    distance = namer.column("position", row)
    outputs: Named = (*plan.all_columns, (distance.name, call("sub", row, first)))
    return Project(indexed, outputs), distance


def numbered(
    plan: Plan, keys: Sequence[Expr], order: Sequence[SortKey], namer: Namer
) -> tuple[Plan, Column]:
    """Add `row_number() - 1`, partitioned by `keys` and sorted by `order`."""
    return rows_since_first(Sort(plan, (*map(SortKey, keys), *order)), keys, namer)


def split(terms: Iterable[Expr], test: Callable[[Expr], object]) -> tuple[list[Expr], list[Expr]]:
    """The terms that pass `test`, and those that do not."""
    passed: list[Expr] = []
    failed: list[Expr] = []
    for term in terms:
        (passed if test(term) else failed).append(term)
    return passed, failed


def free_columns(root: Plan) -> frozenset[str]:
    """The correlated columns: those that `root` reads from enclosing queries."""
    done: dict[Plan, frozenset[str]] = {}

    def visit(plan: Plan) -> frozenset[str]:
        if plan not in done:
            read = columns_read(plan.expressions)
            unbound = read.difference(*(each.schema for each in plan.inputs))
            done[plan] = unbound.union(*[visit(each) for each in plan.inputs])
        return done[plan]

    return visit(root)
