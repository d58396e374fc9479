"""Scalar, EXISTS, IN and ANY subqueries as joins and aggregates.

A conjunct of a filter becomes a semi or anti join. Where the truth value itself is needed, a join
with the subquery's counts takes the place of a mark join.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from planner.functions import aggregate, call, case, conjunction, literal
from planner.functions.scalar.require import require
from planner.ir.expr import FALSE, TRUE, Expr, substitute, transform
from planner.ir.plan import Filter, GroupBy, Plan, Project, Rows, Slice, Sort
from planner.ir.predicates import Op, conjuncts, is_call
from planner.ir.types import Boolean
from planner.sql.bind.coercion import compare
from planner.sql.bind.pending import AnySubquery, Exists, ScalarSubquery, Subquery, contains_node
from planner.sql.bind.relational import Namer, filtered, split
from planner.sql.parse.errors import unsupported
from planner.sql.subqueries.decorrelation import join_aggregates, join_correlated

_SEVERAL_ROWS = "a scalar subquery gave more than one row. Aggregate it, or add LIMIT 1"


def apply_condition(plan: Plan, condition: Expr, namer: Namer) -> Plan:
    """Keep the rows that pass a WHERE, HAVING or ON clause. Helper columns may be added."""
    with_subqueries, ordinary = split(conjuncts(condition), partial(contains_node, Subquery))
    joiner = SubqueryJoiner(filtered(plan, ordinary), namer)
    for term in with_subqueries:
        joiner.apply(term)
    return joiner.plan


class SubqueryJoiner:
    """Joins each subquery onto `plan`, which is replaced by the result."""

    def __init__(self, plan: Plan, namer: Namer) -> None:
        self.plan = plan
        self._namer = namer
        self._values: dict[Expr, Expr] = {}

    def resolve(self, expr: Expr) -> Expr:
        """`expr` with each subquery replaced by an expression over the plan's columns."""

        def value_of(part: Expr) -> Expr | None:
            if isinstance(part, Subquery) and part not in self._values:
                self._values[part] = self._value(part)
            return self._values.get(part)

        return transform(expr, value_of)

    def apply(self, term: Expr) -> None:
        """Filter by `term`. Null and false both drop a row, so a semi or anti join may do."""
        test, negated = term, False
        while is_call(test, Op.NOT):
            test, negated = test.args[0], not negated
        if isinstance(test, Exists):
            self._semi_join(_simplified_for_exists(test.plan), negated)
        elif isinstance(test, AnySubquery) and test.comparison == "eq" and not negated:
            self._semi_join(_rows_equal_to(test.plan, [*map(self.resolve, test.args)]), False)
        elif isinstance(test, AnySubquery) and test.comparison == "eq":
            probe = self.resolve(_only_probe(test))
            self._semi_join(_rows_equal_to(test.plan, [probe]), True)
            self._filter(call("not", _compares_to_null(probe, self._counts(test.plan))))
        else:
            self._filter(self.resolve(term))

    def _semi_join(self, subquery: Plan, negated: bool) -> None:
        self.plan = join_correlated(self.plan, subquery, "anti" if negated else "semi", self._namer)

    def _filter(self, predicate: Expr) -> None:
        self.plan = Filter(self.plan, predicate)

    def _value(self, subquery: Subquery) -> Expr:
        if isinstance(subquery, ScalarSubquery):
            return self._scalar(subquery.plan)
        if isinstance(subquery, AnySubquery):
            return self._any(subquery.comparison, _only_probe(subquery), subquery.plan)
        return self._exists(_simplified_for_exists(subquery.plan))

    def _exists(self, plan: Plan) -> Expr:
        return call("gt", self._aggregated(plan, rows=aggregate("len"))["rows"], literal(0))

    def _scalar(self, plan: Plan) -> Expr:
        value = _only_column(plan)
        base, inlined = _inline_top(plan, value)
        if base == Rows(1):
            return inlined
        if isinstance(base, GroupBy) and not base.keys:
            self.plan, values = join_aggregates(self.plan, base, self._namer)
            return substitute(inlined, values)
        found = self._aggregated(plan, value=aggregate("first", value), rows=aggregate("len"))
        at_most_one = require(
            call("le", found["rows"], literal(1)), _SEVERAL_ROWS, noun="row count"
        )
        return case([(at_most_one, found["value"])], None)

    def _any(self, comparison: str, probe: Expr, plan: Plan) -> Expr:
        value = _only_column(plan)
        extremes = {}
        if comparison in ("gt", "ge", "ne"):
            extremes["low"] = aggregate("min", value)
        if comparison in ("lt", "le", "ne"):
            extremes["high"] = aggregate("nan_max", value)
        counts = self._counts(plan, **extremes)
        tests = [compare(comparison, probe, counts[name]) for name in extremes]
        tests = tests or [self._exists(_rows_equal_to(plan, [probe]))]
        unknown = (_compares_to_null(probe, counts), literal(None, Boolean))
        return case([*((test, TRUE) for test in tests), unknown], FALSE)

    def _counts(self, plan: Plan, **extra: Expr) -> dict[str, Expr]:
        known = aggregate("count", _only_column(plan))
        return self._aggregated(plan, rows=aggregate("len"), known=known, **extra)

    def _aggregated(self, plan: Plan, **aggregates: Expr) -> dict[str, Expr]:
        group = GroupBy(plan, (), tuple(aggregates.items()))
        self.plan, values = join_aggregates(self.plan, group, self._namer)
        return values


def _compares_to_null(probe: Expr, counts: dict[str, Expr]) -> Expr:
    """For three-valued IN and ANY: whether comparing `probe` with some row gives null."""
    rows = counts["rows"]
    null_probe = call("and", call("is_null", probe), call("gt", rows, literal(0)))
    return call("or", call("lt", counts["known"], rows), null_probe)


def _rows_equal_to(plan: Plan, probes: Sequence[Expr]) -> Plan:
    pairs = zip(probes, plan.column_refs, strict=True)
    return Filter(plan, conjunction([compare("eq", *pair) for pair in pairs]))


def _simplified_for_exists(plan: Plan) -> Plan:
    """`plan` without the top operators that cannot change whether it is empty."""
    match plan:
        # A plain renaming stays: it may be what keeps a table's names apart from the others.
        case Project() if set(plan.expressions) <= set(plan.input.column_refs):
            return plan
        case Project() | Sort():
            return _simplified_for_exists(plan.input)
        case Slice(offset=0) if plan.length != 0:
            return _simplified_for_exists(plan.input)
    return plan


def _inline_top(plan: Plan, value: Expr) -> tuple[Plan, Expr]:
    """Inline the projections and filters atop `plan` into `value`. A dropped row gives null."""
    match plan:
        case Project() if plan.is_row_local:
            return _inline_top(plan.input, substitute(value, dict(plan.outputs)))
        case Filter():
            return _inline_top(plan.input, case([(plan.predicate, value)], None))
    return plan, value


def _only_column(plan: Plan) -> Expr:
    (column,) = plan.column_refs
    return column


def _only_probe(test: AnySubquery) -> Expr:
    if len(test.args) > 1:
        hint = "Use EXISTS, or make it a plain condition of WHERE."
        raise unsupported("IN on several columns, under NOT or as a value,", hint=hint)
    return test.args[0]
