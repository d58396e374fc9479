"""The search for the cheapest tree over a join graph."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice, permutations
from typing import NamedTuple

from planner.ir.expr import TRUE, Expr
from planner.ir.plan import Join, Plan
from planner.optimizer.cardinality.joins import Side, match_keys, side
from planner.optimizer.cardinality.plans import estimate_of
from planner.optimizer.editing import filtered, projected
from planner.optimizer.joins.costs import join_cost
from planner.optimizer.joins.graph import JoinGraph
from planner.optimizer.joins.keys import with_condition

_MAX_RELATIONS = 10
_MAX_SPLITS = 5000
"""Past either limit an exhaustive search would take longer than most queries do."""
_ROW_HANDED_ON = 10.0
"""What the greedy search charges for a row that later joins will have to handle."""


class Tree(NamedTuple):
    """A way to join a set of relations."""

    relations: int
    plan: Plan
    cost: float
    order: tuple[int, ...]
    """Its relations one by one, the streamed one first."""
    payload: int
    """About how many of its columns are not keys of joins within it."""


class Step(NamedTuple):
    """A join of two trees that is being considered."""

    left: Tree
    right: Tree
    probing: Side
    built: Side
    cost: float
    """That of the whole tree."""


class JoinSearch:
    def __init__(self, graph: JoinGraph, relations: Sequence[Plan]) -> None:
        """`relations` stand in for the graph's own, and have the same columns."""
        self.graph = graph
        self.classes = [
            [(graph.owners([member]), member) for member in members] for members in graph.classes
        ]
        self.leaves = [self._leaf(index, plan) for index, plan in enumerate(relations)]
        self.everything = (1 << len(relations)) - 1
        self.inner = self.everything - sum(graph.existences)
        links = [sum({owner for owner, _ in members}) for members in self.classes]
        links += [predicate.needs for predicate in graph.predicates]
        links += [graph.owners([*e.left_keys, e.condition]) for e in graph.existences.values()]
        self.links = [link & self.inner for link in links]
        self._neighbours: dict[int, int] = {}

    def best(self) -> Plan:
        if len(self.leaves) <= _MAX_RELATIONS:
            splits = list(islice(self._splits(), _MAX_SPLITS + 1))
            if len(splits) <= _MAX_SPLITS:
                return self._exhaustive(splits).plan
        return self._greedy().plan

    def _exhaustive(self, splits: Sequence[tuple[int, int]]) -> Tree:
        """Dynamic programming: the best tree for a set is made of the best for two subsets."""
        by_union: dict[int, list[tuple[int, int]]] = {}
        for left, right in splits:
            by_union.setdefault(left | right, []).append((left, right))
        best = {leaf.relations: leaf for leaf in self.leaves}
        for union, halves in by_union.items():
            steps = (self._step(best[left], best[right]) for left, right in halves)
            best[union] = self._tree(min(steps, key=lambda step: step.cost))
        return best[self.everything]

    def _splits(self) -> Iterator[tuple[int, int]]:
        """Each pair of sets that may be joined, after the pairs that make up either."""
        joinable = {leaf.relations for leaf in self.leaves}
        for union in range(1, self.everything + 1):
            right = (union - 1) & union
            while right:
                left = union - right
                if left in joinable and right in joinable and self._may_join(left, right):
                    joinable.add(union)
                    yield left, right
                right = (right - 1) & union

    def _greedy(self) -> Tree:
        """Repeatedly make the join that costs least and hands on the fewest rows."""
        trees = {leaf.relations: leaf for leaf in self.leaves}
        scored: dict[tuple[int, int], tuple[float, Step]] = {}
        while len(trees) > 1:
            pairs = [pair for pair in permutations(trees, 2) if self._may_join(*pair)]
            for left, right in pairs:
                if (left, right) not in scored:
                    step = self._step(trees[left], trees[right])
                    scored[left, right] = self._greedy_score(step), step
            left, right = min(pairs, key=lambda pair: scored[pair][0])
            del trees[left], trees[right]
            trees[left | right] = self._tree(scored[left, right][1])
        return trees[self.everything]

    def _greedy_score(self, step: Step) -> float:
        rows = step.probing.estimate.rows
        matches = step.built.estimate.rows / match_keys(step.probing, step.built).domain
        if existence := self.graph.existences.get(step.right.relations):
            matches = min(matches, 1.0) if existence.how == "semi" else 1.0
        return step.cost - step.left.cost - step.right.cost + rows * matches * _ROW_HANDED_ON

    def _may_join(self, left: int, right: int) -> bool:
        if left in self.graph.existences:
            return False
        if existence := self.graph.existences.get(right):
            graph = self.graph
            return not graph.owners([existence.condition]) & ~(left | right) and all(
                any(not graph.owners([member]) & ~left for member in graph.equals(key))
                for key in existence.left_keys
            )
        # A cross join is tried only for relations that nothing else connects.
        near = self._linked_to(left)
        return bool(near & right) or not near or not self._linked_to(right)

    def _linked_to(self, relations: int) -> int:
        if relations not in self._neighbours:
            near = 0
            for link in self.links:
                if link & relations:
                    near |= link
            self._neighbours[relations] = near & ~relations
        return self._neighbours[relations]

    def _leaf(self, index: int, plan: Plan) -> Tree:
        relation = 1 << index
        terms = [term for term, needs in self.graph.predicates if needs == relation]
        plan = filtered(projected(plan, self.graph.columns[index]), terms)
        return Tree(relation, plan, 0.0, (relation,), len(plan.schema))

    def _step(self, left: Tree, right: Tree) -> Step:
        left_keys, right_keys = self._keys(left, right)
        probing = side(estimate_of(left.plan), left_keys)
        built = side(estimate_of(right.plan), right_keys)
        existence = self.graph.existences.get(right.relations)
        cost = join_cost(
            probing,
            built,
            existence.how if existence else "inner",
            has_condition=existence is not None and existence.condition != TRUE,
            stored=right.payload if len(right.order) > 1 else 0,
        )
        return Step(left, right, probing, built, left.cost + right.cost + cost)

    def _keys(self, left: Tree, right: Tree) -> tuple[Sequence[Expr], Sequence[Expr]]:
        if existence := self.graph.existences.get(right.relations):
            return [self._nearest(key, left) for key in existence.left_keys], existence.right_keys
        spanning = [
            members[0][1]
            for members, link in zip(self.classes, self.links, strict=False)
            if link & left.relations and link & right.relations
        ]
        left_keys = [self._nearest(key, left) for key in spanning]
        return left_keys, [self._nearest(key, right) for key in spanning]

    def _nearest(self, key: Expr, tree: Tree) -> Expr:
        """Of the expressions equal to `key`, the one that takes the fewest fetches to read."""
        by_owner = {self.graph.owners([member]): member for member in self.graph.equals(key)}
        return next((by_owner[relation] for relation in tree.order if relation in by_owner), key)

    def _tree(self, step: Step) -> Tree:
        left, right = step.left, step.right
        union = left.relations | right.relations
        terms = [
            term
            for term, needs in self.graph.predicates
            if not needs & ~union and needs & left.relations and needs & right.relations
        ]
        keys = tuple(step.probing.keys), tuple(step.built.keys)
        if test := self.graph.existences.get(right.relations):
            join = Join(
                left.plan, right.plan, test.how, *keys, test.condition, test.nulls_equal, False
            )
            plan, payload = filtered(join, terms), left.payload
        else:
            plan = with_condition(Join(left.plan, right.plan, "inner", *keys, ordered=False), terms)
            payload = max(left.payload + right.payload - 2 * len(step.built.keys), 1)
        return Tree(union, plan, step.cost, left.order + right.order, payload)
