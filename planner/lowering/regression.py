"""A least-squares fit: one pass that sums moments, a solve, and both again if that asks for it."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import replace

from planner import values
from planner.expr import Expr
from planner.lowering.builder import Builder, working_slot
from planner.lowering.expressions import evaluate
from planner.lowering.program import Allocation, ReadLast, Solve
from planner.lowering.steps import Accumulate, Accumulator, Moments, Tier
from planner.lowering.stream import MOST_ROWS, Stored, Stream
from planner.plan import Regression
from planner.source import Layout
from planner.types import Bounds, DataType, Float64, String
from planner.values import Constant, Count, Slot

_NEVER_NULL = ("term", "n", "n_dropped", "status")


def lower_regression(
    builder: Builder, plan: Regression, stream: Stream, exprs: Sequence[Expr]
) -> Stream:
    """`exprs` are the plan's, ready to be evaluated on `stream`."""
    response, *regressors = (evaluate(stream, expr) for expr in exprs)
    operands = [*regressors, response]
    variables = tuple(operand.value for operand in operands)
    is_usable = values.all_of(
        *(operand.valid for operand in operands),
        *(values.compare("==", value, value) for value in variables),
    )
    table, words = working_slot("int64"), _system_words(1 + len(variables))
    system = values.address(table)
    results = {name: Slot(_layout(name, dtype)) for name, dtype in plan.schema.items()}
    solve = Solve(tuple(results.values()), table, words, plan.terms, plan.intercept)

    first = stream.fork()
    dropped = Accumulator("COUNT", Constant("int64", 1), values.negation(is_usable))
    first.steps.append(Accumulate(system, values.zero("int32"), (dropped,), Tier.REGISTERS, 1))
    first.keep(is_usable)
    first.steps.append(Moments(system, variables, finds_origin=plan.intercept, precise=False))
    builder.add(first.pipeline("sum moments", [Allocation(table, words + 1, zeroed=True)]))
    builder.add(solve)

    # A pipeline of no rows is neither compiled nor launched.
    builder.add(ReadLast(unsolved := Count(), table))
    second = stream.fork()
    second.rows = builder.derive(operator.mul, unsolved, stream.rows)
    second.story = ["only if Float64 proves too coarse: the same rows"]
    second.keep(is_usable)
    second.steps.append(Moments(system, variables, finds_origin=False, precise=True))
    builder.add(second.pipeline("sum moments in double-double", []))
    builder.add(replace(solve, unsolved=unsolved))
    return Stored(len(plan.terms), len(plan.terms), results, "the fit").stream()


def _system_words(size: int) -> int:
    """As `gpuframe/kernels/regression_system.py` lays a system out."""
    return 2 + 3 * size + size * (size + 1)


def _layout(name: str, dtype: DataType) -> Layout:
    nullable = name not in _NEVER_NULL
    if dtype in (String, Float64):
        return Layout(dtype, "text" if dtype == String else "float64", nullable)
    return Layout(dtype, "int64", nullable, Bounds(0, MOST_ROWS))
