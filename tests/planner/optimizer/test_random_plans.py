"""Random plans give the same rows, and raise no new error, once optimized."""

import itertools
import random
from collections import Counter
from dataclasses import replace

import pytest

from planner.functions import aggregate, call, conjunction, cumulative, literal
from planner.ir.expr import TRUE, RowIndex
from planner.ir.plan import Concat, Filter, Join, Project, Slice, Sort, SortKey, Spool
from planner.ir.types import Int64
from planner.optimizer import optimize, prune_columns
from tests.planner.optimizer.fakes import group, integers, select, table
from tests.planner.optimizer.interpreter import RepeatedKeyError, interpret

KINDS = ["inner"] * 6 + ["left", "left", "right", "full", "semi", "semi", "anti"]


class Generator:
    """Plans whose result is fully determined. Their statistics are false, to provoke the rules."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.names = (f"c{index}" for index in itertools.count())
        self.data, self.made = {}, []

    def query(self):
        plan = self.plan(self.pick([2, 3, 4, 5]))
        if self.pick([True, False, False]):
            return plan, list
        keys = self.random.sample(list(plan.schema), min(len(plan.schema), self.pick([1, 2, 5])))
        name = self.pick(list(plan.schema))
        return group(plan, *keys, total=self.pick([("len",), ("count", name)])), Counter

    def plan(self, depth):
        if depth == 0:
            return self.table()
        if self.made and self.random.random() < 0.05:
            return self.pick(self.made)
        steps = [self.join] * 6 + [self.filter] * 4 + [self.project, self.group, self.group]
        step = self.pick([*steps, self.other])
        self.made.append(step(self.plan(depth - 1), depth - 1))
        return self.made[-1]

    def table(self):
        rows = self.pick([10, 10**4, 10**7, 10**9])
        sizes = [rows, self.pick([5, 10**4, 10**7]), self.pick([50, 10**4])]
        plan = table("t", rows, **{next(self.names): integers(min(n, rows)) for n in sizes})
        self.data[plan.source] = [
            {name: self.pick([0, 0, 1, 1, 2, 3, None]) for name in plan.schema}
            for _ in range(self.pick([0, 3, 4, 5, 5, 6, 6, 6]))
        ]
        return plan

    def column(self, *plans):
        plan = self.pick(plans)
        return plan.column(self.pick(list(plan.schema)))

    def value(self, *plans):
        column, chance = self.column(*plans), self.random.random()
        if chance < 0.05:
            return call("trunc_div", literal(2, Int64), column)
        return call("coalesce", column, literal(1)) if chance < 0.12 else column

    def predicate(self, *plans, depth=2):
        chance = self.random.random()
        if depth and chance < 0.45:
            parts = [self.predicate(*plans, depth=depth - 1) for _ in range(3)]
            if chance < 0.1:
                return call("or", call("and", *parts[:2]), call("and", parts[2], parts[0]))
            return call(self.pick(["and", "and", "or"]), *parts[:2])
        if chance > 0.92:
            return call(self.pick(["is_null", "is_not_null"]), self.value(*plans))
        other = self.pick([self.value(*plans), literal(self.pick([0, 1, 2]))])
        test = self.pick(["eq", "eq", "ne", "ne", "le", "ge", "lt", "eq_missing"])
        return call(test, self.value(*plans), other)

    def filter(self, plan, _):
        terms = [self.predicate(plan)]
        if self.random.random() < 0.1:
            terms.append(call("ge", self.column(plan), aggregate("min", self.column(plan))))
        return Filter(plan, conjunction(terms))

    def project(self, plan, _):
        window = self.pick([RowIndex(), cumulative("cum_sum", self.column(plan))])
        extra = self.pick([self.value(plan), self.column(plan), literal(1, Int64), window])
        return Project(plan, (*plan.all_columns[self.pick([0, 1]) :], (next(self.names), extra)))

    def group(self, plan, _):
        keys = {self.column(plan).name: None for _ in range(self.pick([0, 1, 1, 1, 2]))}
        function = self.pick(["sum", "min", "max", "count", "count", "first"])
        total = {next(self.names): (function, self.column(plan).name)}
        return group(plan, *keys, maintain_order=True, **total)

    def other(self, plan, depth):
        return self.pick(
            [
                Sort(plan, (SortKey(self.column(plan)),), self.pick([None, None, 3])),
                Slice(plan, self.pick([0, 1, -3]), self.pick([None, 3])),
                Concat((self.filter(plan, depth), plan)),
                Spool(plan),
            ]
        )

    def join(self, left, depth):
        right = self.plan(self.random.randint(0, depth))
        if left.schema.keys() & right.schema.keys():
            right = select(right, **{next(self.names): column for _, column in right.all_columns})
        count = self.pick([0, 1, 1, 1, 1, 2])
        keys = [tuple(self.value(side) for _ in range(count)) for side in (left, right)]
        across = call(self.pick(["eq", "ne", "lt", "ge"]), self.value(right), self.value(left))
        mixed = self.predicate(left, right)
        condition = self.pick([TRUE, TRUE, TRUE, across, mixed, call("and", mixed, across)])
        plan = Join(left, right, self.pick(KINDS), *keys, condition, self.random.random() < 0.1)
        is_checked = count and self.random.random() < 0.03
        return replace(plan, right_repeats_error="repeats") if is_checked else plan


def check(seed):
    generator = Generator(seed)
    plan, compared_as = generator.query()
    optimized = optimize(prune_columns(plan))
    try:
        expected = interpret(plan, generator.data)
    except (ArithmeticError, RepeatedKeyError):
        return
    assert compared_as(interpret(optimized, generator.data)) == compared_as(expected), seed


@pytest.mark.parametrize("first_seed", range(0, 1000, 250))
def test_optimized_plans_give_the_same_rows(first_seed):
    for seed in range(first_seed, first_seed + 250):
        check(seed)
