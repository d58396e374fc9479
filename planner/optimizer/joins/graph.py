"""The query graph: a join tree flattened into relations, predicates and equivalence classes.

A set of relations is a bit mask.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial, reduce
from operator import or_
from typing import NamedTuple

from planner.functions import call
from planner.ir.expr import Column, Expr, Named, substitute
from planner.ir.helper_names import renamed_as
from planner.ir.plan import Filter, Join, JoinKind, Plan, Project, unused_name
from planner.ir.predicates import conjuncts
from planner.optimizer.editing import checks_repeats, only_renames
from planner.optimizer.rules.host_call_placement import can_fail

_MAX_DEPTH = 64
"""Deeper nodes start a graph of their own, which bounds the search and the recursion."""


class Predicate(NamedTuple):
    term: Expr
    needs: int
    """The relations that must be joined before the conjunct is evaluated."""


class SemiJoin(NamedTuple):
    """A semi or anti join. Its right side is one relation, and is always the build side."""

    how: JoinKind
    left_keys: tuple[Expr, ...]
    right_keys: tuple[Expr, ...]
    condition: Expr
    nulls_equal: bool


def is_reorderable(plan: Plan) -> bool:
    if not isinstance(plan, Join) or plan.ordered or checks_repeats(plan):
        return False
    if plan.how == "inner":
        keys = plan.left_keys + plan.right_keys
        return not (plan.nulls_equal and keys) and not any(map(can_fail, keys))
    return plan.how in ("semi", "anti") and not any(map(can_fail, plan.expressions))


def leads_to_reorderable(plan: Plan) -> bool:
    """Whether this is a reorderable join, possibly under filters and renaming projections."""
    while (isinstance(plan, Project) and only_renames(plan)) or (
        isinstance(plan, Filter) and plan.predicate.is_row_local
    ):
        plan = plan.input
    return is_reorderable(plan)


class JoinGraph:
    """Its expressions are over the relations' `columns`, whose names are unique in the graph."""

    def __init__(self, root: Plan) -> None:
        self.relations: list[Plan] = []
        self.columns: list[Named] = []
        """For each relation, the projection that gives its columns their names here."""
        self.semi_joins: dict[int, SemiJoin] = {}
        self.predicates: list[Predicate] = []
        self._owners: dict[str, int] = {}
        self._equals: dict[Expr, list[Expr]] = {}
        visible, _ = self._add(root, depth=0)
        self.outputs: Named = tuple(visible.items())
        self.classes = list({id(members): members for members in self._equals.values()}.values())
        """Equivalence classes of join keys. Each member reads one relation."""
        for members in self.classes:
            self._equate_within_relations(members)

    def owners(self, expressions: Iterable[Expr]) -> int:
        return reduce(or_, (self._owners[n] for expr in expressions for n in expr.columns), 0)

    def equals(self, expr: Expr) -> list[Expr]:
        return self._equals.get(expr, [expr])

    def _add(self, plan: Plan, depth: int) -> tuple[dict[str, Expr], int]:
        """The subplan's columns as expressions of the graph, and its relations."""
        if depth > _MAX_DEPTH or not leads_to_reorderable(plan):
            return self._add_relation(plan)
        visible, below = self._add(plan.inputs[0], depth + 1)
        match plan:
            case Project():
                return {name: substitute(expr, visible) for name, expr in plan.outputs}, below
            case Filter():
                self._add_terms(substitute(plan.predicate, visible), below)
            case Join(how="inner"):
                right, right_relations = self._add(plan.right, depth + 1)
                visible, below = visible | right, below | right_relations
                for pair in zip(plan.left_keys, plan.right_keys, strict=True):
                    self._equate(*(substitute(key, visible) for key in pair), below=below)
                self._add_terms(substitute(plan.condition, visible), below)
            case Join():
                right, relation = self._add_relation(plan.right)
                bound = partial(substitute, columns=visible | right)
                keys = tuple(map(bound, plan.left_keys)), tuple(map(bound, plan.right_keys))
                self.semi_joins[relation] = SemiJoin(
                    plan.how, *keys, bound(plan.condition), plan.nulls_equal
                )
                below |= relation
        return visible, below

    def _add_relation(self, plan: Plan) -> tuple[dict[str, Expr], int]:
        relation = 1 << len(self.relations)
        visible: dict[str, Expr] = {}
        columns = []
        for name, column in plan.all_columns:
            unique = name
            if name in self._owners:
                unique = unused_name(renamed_as(f"{name}_", name), self._owners, plan.schema)
            self._owners[unique] = relation
            visible[name] = column if unique == name else Column(column.dtype, unique)
            columns.append((unique, column))
        self.relations.append(plan)
        self.columns.append(tuple(columns))
        return visible, relation

    def _add_terms(self, predicate: Expr, below: int) -> None:
        for term in conjuncts(predicate):
            # A conjunct that can raise stays above every join that might remove a bad row.
            needs = below if term.can_raise else self.owners([term]) or below
            self.predicates.append(Predicate(term, needs))

    def _equate(self, *pair: Expr, below: int) -> None:
        if any(self.owners([key]).bit_count() != 1 for key in pair):
            self._add_terms(call("eq", *pair), below)
            return
        members = list(dict.fromkeys(member for key in pair for member in self.equals(key)))
        self._equals |= dict.fromkeys(members, members)

    def _equate_within_relations(self, members: list[Expr]) -> None:
        """A join compares one member per side, so members of one relation need a filter."""
        firsts: dict[int, Expr] = {}
        for member in members:
            relation = self.owners([member])
            if (first := firsts.setdefault(relation, member)) != member:
                self.predicates.insert(0, Predicate(call("eq", first, member), relation))
