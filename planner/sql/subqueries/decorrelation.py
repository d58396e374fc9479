"""Decorrelation: a dependent join is pushed down until an ordinary join can replace it.

A subquery is flattened into a plan that reads no outer column, and a list of conjuncts (`terms`):
its rows for an outer row are the plan's rows that satisfy them. Correlated filters are pulled up
into the terms. Where they cannot cross an operator, its input is joined with the domain, the
distinct values of the outer columns, as in Neumann and Kemper's unnesting.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from planner.functions import call, literal
from planner.functions.aggregates.registry import AggregateFunction
from planner.ir.expr import Aggregate, Column, Expr, Named, Over, substitute, transform
from planner.ir.plan import (
    Concat,
    Filter,
    GroupBy,
    Join,
    JoinKind,
    Plan,
    Project,
    Slice,
    Sort,
    SortKey,
    projected,
)
from planner.ir.predicates import conjuncts
from planner.sql.bind.pending import contains_node
from planner.sql.bind.relational import (
    Equality,
    Namer,
    as_equality,
    filtered,
    free_columns,
    joined,
    numbered,
    split,
)
from planner.sql.parse.errors import unsupported


def join_correlated(
    outer: Plan, subquery: Plan, how: JoinKind, namer: Namer, terms: Sequence[Expr] = ()
) -> Plan:
    """A dependent (lateral) join: pair each row of `outer` with the subquery's rows for it."""
    flat = _Flattener(outer, subquery, namer).flatten(subquery)
    return joined(outer, flat.plan, how, [*flat.terms, *terms])


def join_aggregates(outer: Plan, group: GroupBy, namer: Namer) -> tuple[Plan, dict[str, Expr]]:
    """Join a scalar aggregate to `outer`. Also returns the expression for each of its outputs."""
    values: dict[str, Expr] = {}
    aggregates = []
    correlated = not free_columns(group).isdisjoint(outer.schema)
    for name, expr in group.aggregates:
        values[name] = column = namer.column(name, expr)
        aggregates.append((column.name, expr))
        # The COUNT bug: over no rows a count is 0. Other aggregates are null, as a left join gives.
        if (
            correlated
            and isinstance(expr, Aggregate)
            and AggregateFunction.of(expr).yields == "count"
        ):
            values[name] = call("coalesce", column, literal(0))
    group = replace(group, aggregates=tuple(aggregates))
    if not correlated:
        return joined(outer, group, "inner"), values
    flat = _Flattener(outer, group, namer).grouped(group)
    return joined(outer, flat.plan, "left", flat.terms), values


@dataclass(frozen=True)
class _Flat:
    plan: Plan
    terms: Sequence[Expr] = ()
    copies: dict[str, Column] = field(default_factory=dict)
    """Columns of `plan` that hold the values of outer columns."""

    def local(self, expr: Expr) -> Expr:
        return substitute(expr, self.copies)

    def local_named(self, named: Named) -> Named:
        return tuple((name, self.local(expr)) for name, expr in named)


class _Flattener:
    def __init__(self, outer: Plan, subquery: Plan, namer: Namer) -> None:
        self._outer = outer
        self._namer = namer
        # Columns of queries further out act as constants until their own level is flattened.
        self._correlated = free_columns(subquery).intersection(outer.schema)

    def flatten(self, plan: Plan) -> _Flat:
        if free_columns(plan).isdisjoint(self._correlated):
            return _Flat(plan)
        match plan:
            case Filter():
                below = self.flatten(plan.input)
                pulled_up, staying = split(conjuncts(plan.predicate), self._outer_refs)
                return _Flat(filtered(below.plan, staying), [*below.terms, *pulled_up])
            case Project():
                return self._project(plan)
            case GroupBy():
                return self.grouped(plan) if plan.keys else self._scalar_aggregate(plan)
            case Sort():
                below, keys, order = self._sortable(plan)
                return _Flat(Sort(below.plan, (*map(SortKey, keys), *order)), below.terms)
            case Slice():
                return self._slice(plan)
            case Join():
                return self._join(plan)
        assert isinstance(plan, Concat), plan
        return self._concat(plan)

    def grouped(self, group: GroupBy) -> _Flat:
        """Group by the correlation keys too. An outer row that matches nothing has no group."""
        below, equalities = self._partitioned(group.input, group.expressions)
        keys = list(below.local_named(group.keys))
        terms = [term for term in below.terms if term.columns.isdisjoint(below.plan.schema)]
        for function, inner, outer in equalities:
            key = self._namer.column(inner.name if isinstance(inner, Column) else "key", inner)
            keys.append((key.name, inner))
            terms.append(call(function, key, outer))
        return _Flat(GroupBy(below.plan, tuple(keys), below.local_named(group.aggregates)), terms)

    def _scalar_aggregate(self, group: GroupBy) -> _Flat:
        names = sorted(free_columns(group) & self._correlated)
        domain = self._domain({name: self._outer.column(name) for name in names})
        plan, values = join_aggregates(domain, group, self._namer)
        copies = self._copies(names)
        carried = [(copy.name, plan.column(name)) for name, copy in copies.items()]
        return _Flat(Project(plan, (*values.items(), *carried)), self._matching(copies))

    def _project(self, project: Project) -> _Flat:
        keys: tuple[Expr, ...] = ()
        if contains_node(Over, *project.expressions):
            below, equalities = self._partitioned(project.input, project.expressions)
            keys = tuple(each.left for each in equalities)
        else:
            below = self.flatten(project.input)
            if needed := self._outer_refs(*project.expressions):
                below = self._with_domain(below, needed)

        def within_partition(expr: Expr) -> Expr | None:
            return expr.with_args((*expr.args, *keys)) if isinstance(expr, Over) else None

        outputs = [
            (n, transform(e, within_partition)) for n, e in below.local_named(project.outputs)
        ]
        carried = {
            name: self._namer.column(name, column)
            for name, column in below.plan.all_columns
            if any(name in term.columns for term in below.terms)
        }
        outputs += [(copy.name, below.plan.column(name)) for name, copy in carried.items()]
        terms = [substitute(term, carried) for term in below.terms]
        return _Flat(Project(below.plan, tuple(outputs)), terms)

    def _sortable(self, sort: Sort) -> tuple[_Flat, list[Expr], list[SortKey]]:
        below, equalities = self._partitioned(sort.input, sort.expressions)
        order = [replace(key, expr=below.local(key.expr)) for key in sort.keys]
        return below, [each.left for each in equalities], order

    def _slice(self, limit: Slice) -> _Flat:
        sort = limit.input if isinstance(limit.input, Sort) else Sort(limit.input, ())
        below, keys, order = self._sortable(sort)
        if not keys:
            ordered = Sort(below.plan, tuple(order)) if order else below.plan
            return _Flat(replace(limit, input=ordered), below.terms)
        plan, position = numbered(below.plan, keys, order, self._namer)
        bounds = [call("ge", position, literal(limit.offset))]
        if limit.length is not None:
            bounds.append(call("lt", position, literal(limit.offset + limit.length)))
        return _Flat(filtered(plan, bounds), below.terms)

    def _join(self, join: Join) -> _Flat:
        if join.how == "full":
            raise unsupported("A FULL JOIN that reads columns of an outer query")
        equal = "eq_missing" if join.nulls_equal else "eq"
        own = [call(equal, *pair) for pair in zip(join.left_keys, join.right_keys, strict=True)]
        own += conjuncts(join.condition)
        left, right = self.flatten(join.left), self.flatten(join.right)
        if join.how == "inner":
            pulled_up, staying = split(own, self._outer_refs)
            plan = joined(left.plan, right.plan, "inner", staying)
            return _Flat(plan, [*left.terms, *right.terms, *pulled_up])
        # Here the terms decide which left rows match, so they cannot be pulled up.
        terms = [*right.terms, *own]
        if needed := self._outer_refs(*terms):
            left = self._with_domain(left, needed)
        return _Flat(joined(left.plan, right.plan, join.how, [*map(left.local, terms)]), left.terms)

    def _concat(self, concat: Concat) -> _Flat:
        needed = free_columns(concat) & self._correlated
        copies = self._copies(needed)
        parts = []
        for part in concat.parts:
            flat = self._with_domain(self.flatten(part), needed)
            carried = [(copy.name, flat.copies[name]) for name, copy in copies.items()]
            parts.append(projected(flat.plan, [*concat.all_columns, *carried]))
        return _Flat(Concat(tuple(parts)), self._matching(copies))

    def _partitioned(self, plan: Plan, readers: Sequence[Expr]) -> tuple[_Flat, list[Equality]]:
        """Flatten so that the correlation is only equalities, whose inner sides partition the rows.

        The result also holds the outer columns that `readers` need.
        """
        flat = self.flatten(plan)
        needed = self._outer_refs(*readers)
        equalities = None if needed else self._equalities(flat)
        if equalities is None:
            flat = self._with_domain(flat, needed)
            equalities = self._equalities(flat)
        assert equalities is not None
        return flat, equalities

    def _equalities(self, flat: _Flat) -> list[Equality] | None:
        """The terms that read the plan, if all of them are equalities."""
        terms = [term for term in flat.terms if not term.columns.isdisjoint(flat.plan.schema)]
        found = [
            each for t in terms if (each := as_equality(t, flat.plan.schema, self._correlated))
        ]
        return found if len(found) == len(terms) else None

    def _with_domain(self, flat: _Flat, needed: frozenset[str]) -> _Flat:
        copies = self._copies(needed | self._outer_refs(*flat.terms))
        terms = [substitute(term, copies) for term in flat.terms]
        plan = joined(flat.plan, self._domain(copies), "inner", terms)
        return _Flat(plan, self._matching(copies), copies)

    def _domain(self, copies: dict[str, Column]) -> Plan:
        source = self._outer
        # Earlier subqueries add columns but no values, and need not run again for this one.
        while _keeps_left_rows(source) and copies.keys() <= source.inputs[0].schema.keys():
            source = source.inputs[0]
        return GroupBy(source, tuple((c.name, source.column(n)) for n, c in copies.items()), ())

    def _copies(self, names: Iterable[str]) -> dict[str, Column]:
        return {name: self._namer.column(name, self._outer.column(name)) for name in sorted(names)}

    def _matching(self, copies: dict[str, Column]) -> list[Expr]:
        return [call("eq_missing", copy, self._outer.column(name)) for name, copy in copies.items()]

    def _outer_refs(self, *exprs: Expr) -> frozenset[str]:
        return self._correlated.intersection(name for expr in exprs for name in expr.columns)


def _keeps_left_rows(plan: Plan) -> bool:
    match plan:
        case Join(how="left") | Join(how="inner", left_keys=(), right=GroupBy(keys=())):
            return True
    return False
