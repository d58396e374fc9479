"""Join enumeration: dynamic programming over subsets (DPsub), or greedy operator ordering (GOO)."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import groupby, islice, permutations
from typing import NamedTuple

from planner.ir.expr import TRUE, Expr
from planner.ir.plan import Join, Plan, projected
from planner.optimizer.cardinality.joins import JoinInput, match_keys
from planner.optimizer.cardinality.plans import join_input
from planner.optimizer.editing import filtered
from planner.optimizer.joins.costs import join_cost
from planner.optimizer.joins.graph import JoinGraph
from planner.optimizer.joins.keys import with_condition

_MAX_RELATIONS = 10
_MAX_SPLITS = 5000
"""Past either limit an exhaustive search would take longer than most queries do."""
_INTERMEDIATE_ROW = 10.0
"""The greedy search's cost per intermediate row, which stands for the work of later joins."""


class JoinTree(NamedTuple):
    """A join tree over a set of relations."""

    relations: int
    plan: Plan
    cost: float
    order: tuple[int, ...]
    """Its relations from left to right. The first is the source of the probe pipeline."""
    payload: int
    """About how many of its columns are not keys of joins within it."""


class Candidate(NamedTuple):
    """A candidate join of two trees, costed but not yet built as a plan."""

    left: JoinTree
    right: JoinTree
    probe: JoinInput
    build: JoinInput
    cost: float
    """The cumulative cost, including both inputs."""


class JoinSearch:
    def __init__(self, graph: JoinGraph, relations: Sequence[Plan]) -> None:
        """`relations` stand in for the graph's own, and have the same columns."""
        self.graph = graph
        self.leaves = [self._leaf(index, plan) for index, plan in enumerate(relations)]
        self.everything = (1 << len(relations)) - 1
        self.inner = self.everything - sum(graph.semi_joins)
        edges = [graph.owners(members) for members in graph.classes]
        edges += [predicate.needs for predicate in graph.predicates]
        edges += [graph.owners([*e.left_keys, e.condition]) for e in graph.semi_joins.values()]
        self.edges = [edge & self.inner for edge in edges]
        self._neighbours: dict[int, int] = {}
        self._inputs: dict[tuple[int, tuple[Expr, ...]], JoinInput] = {}

    def best(self) -> Plan:
        if len(self.leaves) <= _MAX_RELATIONS:
            splits = list(islice(self._splits(), _MAX_SPLITS + 1))
            if len(splits) <= _MAX_SPLITS:
                return self._exhaustive(splits).plan
        return self._greedy().plan

    def _exhaustive(self, splits: Sequence[tuple[int, int]]) -> JoinTree:
        """Dynamic programming: the best tree for a set joins the best trees for two subsets."""
        best = {leaf.relations: leaf for leaf in self.leaves}
        for union, halves in groupby(splits, key=sum):
            first, *others = [(best[left], best[right]) for left, right in halves]
            cheapest = self._candidate(*first)
            for left, right in others:
                if (join := self._candidate(left, right, cheapest.cost)).cost < cheapest.cost:
                    cheapest = join
            best[union] = self._tree(cheapest)
        return best[self.everything]

    def _splits(self) -> Iterator[tuple[int, int]]:
        """Each joinable pair of disjoint sets, ordered by their union, so subsets come first."""
        joinable = {leaf.relations for leaf in self.leaves}
        for union in range(1, self.everything + 1):
            right = (union - 1) & union
            while right:
                left = union - right
                if left in joinable and right in joinable and self._may_join(left, right):
                    joinable.add(union)
                    yield left, right
                right = (right - 1) & union

    def _greedy(self) -> JoinTree:
        """Repeatedly make the join with the least sum of cost and intermediate result size."""
        trees = {leaf.relations: leaf for leaf in self.leaves}
        scored: dict[tuple[int, int], tuple[float, Candidate]] = {}
        while len(trees) > 1:
            pairs = [pair for pair in permutations(trees, 2) if self._may_join(*pair)]
            for left, right in pairs:
                if (left, right) not in scored:
                    join = self._candidate(trees[left], trees[right])
                    scored[left, right] = self._greedy_score(join), join
            left, right = min(pairs, key=lambda pair: scored[pair][0])
            del trees[left], trees[right]
            trees[left | right] = self._tree(scored[left, right][1])
        return trees[self.everything]

    def _greedy_score(self, join: Candidate) -> float:
        rows = join.probe.estimate.rows
        matches = join.build.estimate.rows / match_keys(join.probe, join.build).domain
        if semi := self.graph.semi_joins.get(join.right.relations):
            matches = min(matches, 1.0) if semi.how == "semi" else 1.0
        return join.cost - join.left.cost - join.right.cost + rows * matches * _INTERMEDIATE_ROW

    def _may_join(self, left: int, right: int) -> bool:
        if left in self.graph.semi_joins:
            return False
        if semi := self.graph.semi_joins.get(right):
            graph = self.graph
            return not graph.owners([semi.condition]) & ~(left | right) and all(
                any(not graph.owners([member]) & ~left for member in graph.equals(key))
                for key in semi.left_keys
            )
        # A cross join is tried only for relations that nothing else connects.
        near = self._neighbours_of(left)
        return bool(near & right) or not near or not self._neighbours_of(right)

    def _neighbours_of(self, relations: int) -> int:
        if relations not in self._neighbours:
            near = 0
            for edge in self.edges:
                if edge & relations:
                    near |= edge
            self._neighbours[relations] = near & ~relations
        return self._neighbours[relations]

    def _leaf(self, index: int, plan: Plan) -> JoinTree:
        relation = 1 << index
        terms = [term for term, needs in self.graph.predicates if needs == relation]
        plan = filtered(projected(plan, self.graph.columns[index]), terms)
        return JoinTree(relation, plan, 0.0, (relation,), len(plan.schema))

    def _candidate(self, left: JoinTree, right: JoinTree, limit: float = math.inf) -> Candidate:
        """Branch and bound: a candidate that would cost more than `limit` is not fully costed."""
        if semi := self.graph.semi_joins.get(right.relations):
            probe, build = (
                self._input(left, semi.left_keys),
                join_input(right.plan, semi.right_keys),
            )
        else:
            keys = self._spanning_keys(left.relations, right.relations)
            probe, build = self._input(left, keys), self._input(right, keys)
        below = left.cost + right.cost
        cost = join_cost(
            probe,
            build,
            semi.how if semi else "inner",
            has_condition=semi is not None and semi.condition != TRUE,
            stored=right.payload if len(right.order) > 1 else 0,
            limit=limit - below,
        )
        return Candidate(left, right, probe, build, below + cost)

    def _spanning_keys(self, left: int, right: int) -> tuple[Expr, ...]:
        """One member of each equivalence class that has members on both sides."""
        classes = zip(self.graph.classes, self.edges, strict=False)
        return tuple([members[0] for members, edge in classes if edge & left and edge & right])

    def _input(self, tree: JoinTree, keys: tuple[Expr, ...]) -> JoinInput:
        """Either search keeps one tree for a set of relations, so the set identifies it."""
        if (known := self._inputs.get((tree.relations, keys))) is None:
            nearest = [self._nearest(key, tree) for key in keys]
            known = self._inputs[tree.relations, keys] = join_input(tree.plan, nearest)
        return known

    def _nearest(self, key: Expr, tree: JoinTree) -> Expr:
        """The member of the key's equivalence class that takes the fewest gathers to read."""
        by_owner = {self.graph.owners([member]): member for member in self.graph.equals(key)}
        return next((by_owner[relation] for relation in tree.order if relation in by_owner), key)

    def _tree(self, join: Candidate) -> JoinTree:
        left, right = join.left, join.right
        union = left.relations | right.relations
        terms = [
            term
            for term, needs in self.graph.predicates
            if not needs & ~union and needs & left.relations and needs & right.relations
        ]
        keys = tuple(join.probe.keys), tuple(join.build.keys)
        if semi := self.graph.semi_joins.get(right.relations):
            plan: Plan = Join(
                left.plan, right.plan, semi.how, *keys, semi.condition, semi.nulls_equal, False
            )
            plan, payload = filtered(plan, terms), left.payload
        else:
            plan = with_condition(Join(left.plan, right.plan, "inner", *keys, ordered=False), terms)
            payload = max(left.payload + right.payload - 2 * len(join.build.keys), 1)
        return JoinTree(union, plan, join.cost, left.order + right.order, payload)
