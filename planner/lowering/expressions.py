"""Row-local expressions to row code, with common subexpressions lowered once in a pipeline."""

from __future__ import annotations

from dataclasses import replace

from planner.functions.registry import ScalarFunction
from planner.functions.scalar.logic import choose
from planner.ir.expr import Call, Case, Column, Expr, Literal
from planner.ir.types import List
from planner.lowering.host_calls import on_target
from planner.lowering.pipeline import PipelineBuilder, PipelineCallContext
from planner.physical.operand import Operand, of_literal
from planner.physical.values import YES, Value, all_of, negation


def evaluate(pipeline: PipelineBuilder, expr: Expr, guard: Value = YES) -> Operand:
    """`expr`, which may raise only where `guard` holds.

    Any part that reads other rows must be in `pipeline.known` already: see `window/expressions.py`.
    """
    if isinstance(expr, Literal):
        return of_literal(expr)
    if (expr, YES) in pipeline.known:
        known = pipeline.known[expr, YES]
        for check in pipeline.deferred_checks.get(known.value, ()):
            pipeline.check(all_of(guard, check.condition), check.problem)
        return known
    if isinstance(expr, Column):
        return pipeline.columns[expr.name]
    key = (expr, guard if expr.can_raise else YES)
    if key not in pipeline.known:
        if isinstance(expr, Case):
            pipeline.known[key] = _case(pipeline, expr, key[1])
        else:
            assert isinstance(expr, Call), f"{expr} was not resolved"
            pipeline.known[key] = _call(pipeline, expr, key[1])
    return pipeline.known[key]


def _case(pipeline: PipelineBuilder, expr: Case, guard: Value) -> Operand:
    branches = []
    for condition, value in expr.branches:
        taken = evaluate(pipeline, condition, guard).is_true
        branches.append((taken, evaluate(pipeline, value, all_of(guard, taken))))
        guard = all_of(guard, negation(taken))
    result = evaluate(pipeline, expr.otherwise, guard)
    for taken, operand in reversed(branches):
        result = choose(taken, operand, result)
    return replace(result, template=None)


def _call(pipeline: PipelineBuilder, expr: Call, guard: Value) -> Operand:
    function = ScalarFunction.of(expr)
    operands, reached = [], guard
    for arg in expr.args:
        operand = evaluate(pipeline, arg, reached)
        if isinstance(arg.dtype, List):
            operand = on_target(pipeline.steps, operand)
        if function.short_circuits:
            reached = all_of(reached, negation(function.short_circuits(operand)))
        operands.append(operand if function.reads_codes else operand.decoded())
    valid = all_of(*(operand.valid for operand in operands)) if function.propagates_nulls else YES
    ctx = PipelineCallContext(pipeline, expr, all_of(guard, valid), operands=operands)
    result = function.lower(ctx, *operands)
    if result.valid != valid:
        result = result.only_where(valid)
    return replace(result, dtype=expr.dtype, origin=None, template=None)
