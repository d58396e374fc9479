"""Scalar, EXISTS, IN and ANY subqueries in terms of joins and aggregates."""

from __future__ import annotations

from collections.abc import Sequence

from planner.functions import aggregate, call, case, conjunction, literal
from planner.functions.scalar.require import require
from planner.ir.expr import FALSE, TRUE, Call, Expr, conjuncts, substitute, transform
from planner.ir.plan import Filter, GroupBy, Plan, Project, Rows, Slice, Sort
from planner.ir.types import Boolean
from planner.sql.bind.coercion import compare
from planner.sql.bind.pending import AnyRow, Exists, ScalarSubquery, Subquery, holds
from planner.sql.bind.relational import Namer, columns_of, filtered, split
from planner.sql.parse.errors import unsupported
from planner.sql.subqueries.decorrelation import join_aggregates, join_correlated

_SEVERAL_ROWS = "a scalar subquery gave more than one row. Aggregate it, or add LIMIT 1"


def apply_condition(plan: Plan, condition: Expr, namer: Namer) -> Plan:
    """Keep the rows that pass a WHERE, HAVING or ON clause. Helper columns may be added."""
    with_subqueries, ordinary = split(conjuncts(condition), lambda term: holds(Subquery, term))
    joiner = SubqueryJoiner(filtered(plan, ordinary), namer)
    for term in with_subqueries:
        joiner.keep(term)
    return joiner.plan


class SubqueryJoiner:
    """Joins subqueries onto `plan`, which grows as it goes."""

    def __init__(self, plan: Plan, namer: Namer) -> None:
        self.plan = plan
        self._namer = namer
        self._values: dict[Expr, Expr] = {}

    def resolve(self, expr: Expr) -> Expr:
        """`expr` with each subquery replaced by a formula over columns of the plan."""

        def value_of(part: Expr) -> Expr | None:
            if isinstance(part, Subquery) and part not in self._values:
                self._values[part] = self._value(part)
            return self._values.get(part)

        return transform(expr, value_of)

    def keep(self, term: Expr) -> None:
        """Keep the rows where `term` is true. Null drops a row as false does, which is cheaper."""
        test, negated = term, False
        while isinstance(test, Call) and test.function == "not":
            test, negated = test.args[0], not negated
        if isinstance(test, Exists):
            self._keep_matches(_existence_of(test.plan), negated)
        elif isinstance(test, AnyRow) and test.comparison == "eq" and not negated:
            self._keep_matches(_rows_equal_to(test.plan, [*map(self.resolve, test.args)]), False)
        elif isinstance(test, AnyRow) and test.comparison == "eq":
            probe = self.resolve(_only_probe(test))
            self._keep_matches(_rows_equal_to(test.plan, [probe]), True)
            self._filter(call("not", _meets_null(probe, self._summary(test.plan))))
        else:
            self._filter(self.resolve(term))

    def _keep_matches(self, subquery: Plan, negated: bool) -> None:
        self.plan = join_correlated(self.plan, subquery, "anti" if negated else "semi", self._namer)

    def _filter(self, predicate: Expr) -> None:
        self.plan = Filter(self.plan, predicate)

    def _value(self, subquery: Subquery) -> Expr:
        if isinstance(subquery, ScalarSubquery):
            return self._scalar(subquery.plan)
        if isinstance(subquery, AnyRow):
            return self._any_row(subquery.comparison, _only_probe(subquery), subquery.plan)
        return self._exists(_existence_of(subquery.plan))

    def _exists(self, plan: Plan) -> Expr:
        return call("gt", self._aggregated(plan, rows=aggregate("len"))["rows"], literal(0))

    def _scalar(self, plan: Plan) -> Expr:
        value = _only_column(plan)
        base, formula = _formula_over_base(plan, value)
        if base == Rows(1):
            return formula
        if isinstance(base, GroupBy) and not base.keys:
            self.plan, values = join_aggregates(self.plan, base, self._namer)
            return substitute(formula, values)
        found = self._aggregated(plan, value=aggregate("first", value), rows=aggregate("len"))
        at_most_one = require(
            call("le", found["rows"], literal(1)), _SEVERAL_ROWS, noun="row count"
        )
        return case([(at_most_one, found["value"])], None)

    def _any_row(self, comparison: str, probe: Expr, plan: Plan) -> Expr:
        value = _only_column(plan)
        extremes = {}
        if comparison in ("gt", "ge", "ne"):
            extremes["low"] = aggregate("min", value)
        if comparison in ("lt", "le", "ne"):
            extremes["high"] = aggregate("nan_max", value)
        summary = self._summary(plan, **extremes)
        tests = [compare(comparison, probe, summary[name]) for name in extremes]
        tests = tests or [self._exists(_rows_equal_to(plan, [probe]))]
        unknown = (_meets_null(probe, summary), literal(None, Boolean))
        return case([*((test, TRUE) for test in tests), unknown], FALSE)

    def _summary(self, plan: Plan, **extra: Expr) -> dict[str, Expr]:
        known = aggregate("count", _only_column(plan))
        return self._aggregated(plan, rows=aggregate("len"), known=known, **extra)

    def _aggregated(self, plan: Plan, **aggregates: Expr) -> dict[str, Expr]:
        group = GroupBy(plan, (), tuple(aggregates.items()))
        self.plan, values = join_aggregates(self.plan, group, self._namer)
        return values


def _meets_null(probe: Expr, summary: dict[str, Expr]) -> Expr:
    """Whether comparing `probe` with each row of a subquery ever gives null."""
    rows = summary["rows"]
    null_probe = call("and", call("is_null", probe), call("gt", rows, literal(0)))
    return call("or", call("lt", summary["known"], rows), null_probe)


def _rows_equal_to(plan: Plan, probes: Sequence[Expr]) -> Plan:
    pairs = zip(probes, columns_of(plan), strict=True)
    return Filter(plan, conjunction([compare("eq", *pair) for pair in pairs]))


def _existence_of(plan: Plan) -> Plan:
    """`plan` without the last steps that cannot change whether it has rows."""
    match plan:
        # A plain renaming stays: it may be what keeps a table's names apart from the others.
        case Project() if set(plan.expressions) <= set(columns_of(plan.input)):
            return plan
        case Project() | Sort():
            return _existence_of(plan.input)
        case Slice(offset=0) if plan.length != 0:
            return _existence_of(plan.input)
    return plan


def _formula_over_base(plan: Plan, value: Expr) -> tuple[Plan, Expr]:
    """Fold the row-by-row steps on top of `plan` into `value`. A row that is dropped gives null."""
    match plan:
        case Project() if all(expr.is_row_local for expr in plan.expressions):
            return _formula_over_base(plan.input, substitute(value, dict(plan.outputs)))
        case Filter():
            return _formula_over_base(plan.input, case([(plan.predicate, value)], None))
    return plan, value


def _only_column(plan: Plan) -> Expr:
    (column,) = columns_of(plan)
    return column


def _only_probe(test: AnyRow) -> Expr:
    if len(test.args) > 1:
        hint = "Use EXISTS, or make it a plain condition of WHERE."
        raise unsupported("IN on several columns, under NOT or as a value,", hint=hint)
    return test.args[0]
