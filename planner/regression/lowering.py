"""A least-squares fit, of the whole frame in its input's own pipeline or of each group."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from planner.ir.expr import Expr
from planner.ir.machine import FLOAT64, INT32, INT64, TEXT
from planner.ir.plan import (
    COEFFICIENT_COLUMNS,
    FIT_COLUMNS,
    MergedFits,
    PartialRegression,
    Regression,
    ScoreSums,
)
from planner.ir.source import Layout
from planner.ir.types import Bounds, DataType, Float64, Int64, String
from planner.lowering.aggregate.group_table import GroupTable
from planner.lowering.builder import ProgramBuilder, working_buffer
from planner.lowering.expressions import evaluate
from planner.lowering.pipeline import MAX_ROWS, Materialized, PipelineBuilder
from planner.lowering.reproducible.groups import new_table
from planner.optimizer.cardinality import estimate_distinct
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.operand import Operand, read
from planner.physical.program import Allocation, MergeFits, ReadLast, Solve
from planner.physical.steps import Accumulate, Accumulator, Moments, Tier
from planner.physical.values import ROW, BufferRef, Constant, RuntimeSize
from planner.regression.functions import are_numbers
from planner.regression.grouped_lowering import fit_groups
from planner.regression.model import Model
from planner.regression.whole_frame_lowering import fit_whole_frame_reproducibly

_NEVER_NULL = ("term", "n", "n_dropped", "status")


def lower_regression(
    builder: ProgramBuilder, plan: Regression, stream: PipelineBuilder, exprs: Sequence[Expr]
) -> PipelineBuilder:
    """`exprs` are the plan's, ready to be evaluated on `stream`."""
    model, operands = plan.model, [evaluate(stream, expr) for expr in exprs]
    results, terms = _result_slots(), len(model.terms)
    if isinstance(plan, PartialRegression):
        results, terms = {"word": working_buffer(INT64)}, model.system_words
    slots = tuple(results.values())
    if len(operands) == model.size - 1 and model.cov == "classical" and "word" not in results:
        fit = fit_whole_frame_reproducibly if builder.program.reproducible else _fit_whole_frame
        fit(builder, stream, model, operands, slots)
        return Materialized(terms, terms, results, "the fit").stream()

    if stream.is_costly:
        stream.set_columns({str(number): each for number, each in enumerate(operands)})
        stream = builder.store(stream).stream()
        operands = list(stream.columns.values())

    def table(start: int, count: int) -> GroupTable:
        keys = list(dict.fromkeys(exprs[start : start + count]))
        expected = estimate_distinct(plan.input, keys) if keys else 1
        return new_table(builder, stream, operands[start : start + count], expected)

    count = len(plan.variables)
    clusters = table(len(exprs) - 1, 1) if plan.cluster else None
    groups = fit_groups(
        builder,
        stream,
        model,
        operands[:count],
        lambda: table(count, len(plan.keys)),
        slots,
        clusters,
    )
    keys = dict(zip(dict(plan.keys), groups.keys, strict=True))
    return _with_keys(builder, Materialized(groups.count, groups.most, keys), results, terms)


def lower_merged_fits(builder: ProgramBuilder, plan: MergedFits) -> PipelineBuilder:
    parts, groups = (builder.store(builder.stream(side)) for side in plan.inputs)
    results, keys = _result_slots(), {name: groups.slots[name] for name in plan.keys}
    tallies = tuple(slot for name, slot in groups.slots.items() if name not in (*keys, "end"))
    words = _as_words(builder, parts, "word"), _as_words(builder, groups, "end")
    builder.add(MergeFits(tuple(results.values()), plan.model, *words, tallies))
    return _with_keys(builder, replace(groups, slots=keys), results, len(plan.model.terms))


def lower_pulls(builder: ProgramBuilder, plan: ScoreSums) -> PipelineBuilder:
    systems = _as_words(builder, builder.store(builder.stream(plan.right)), "word")
    rows = builder.settle(builder.stream(plan.left))
    variables = [each for name, each in rows.columns.items() if name != "cluster"]
    clusters = None
    if "cluster" in rows.columns:
        expected = estimate_distinct(plan.left, [plan.left.column("cluster")])
        clusters = GroupTable(builder, rows, [rows.columns["cluster"]], expected)
    results = {name: BufferRef(Layout(Float64, FLOAT64, nullable=False)) for name in plan.schema}
    one_group = partial(GroupTable, builder, rows, [], 1)
    slots = tuple(results.values())
    fit_groups(builder, rows, plan.model, variables, one_group, slots, clusters, systems)
    return Materialized(1, 1, results, "the pulls").stream()


def _as_words(builder: ProgramBuilder, stored: Materialized, name: str) -> BufferRef:
    rows, slot = stored.stream(), working_buffer(INT64)
    builder.write(rows, {slot: Operand(Int64, values.convert(rows.columns[name].value, INT64))})
    return slot


def _with_keys(
    builder: ProgramBuilder, groups: Materialized, results: dict[str, BufferRef], each: int
) -> PipelineBuilder:
    """`results` have `each` rows for every group."""
    rows = builder.derive(operator.mul, groups.rows, each)
    fits = Materialized(rows, min(groups.max_rows * each, MAX_ROWS), results, "the fits").stream()
    group = values.apply(kernels.sort.normalized_keys.quotient, INT64, ROW, values.integer(each))
    keys = {name: read(slot, group) for name, slot in groups.slots.items()}
    fits.set_columns(keys | fits.columns)
    return fits


def _result_slots() -> dict[str, BufferRef]:
    schema = {**COEFFICIENT_COLUMNS, **FIT_COLUMNS}
    return {name: BufferRef(_layout(name, dtype)) for name, dtype in schema.items()}


def _fit_whole_frame(
    builder: ProgramBuilder,
    stream: PipelineBuilder,
    model: Model,
    operands: Sequence[Operand],
    results: tuple[BufferRef, ...],
) -> None:
    """One pass that sums moments, a solve, and both again if that asks for it."""
    variables, is_usable = tuple(operand.value for operand in operands), are_numbers(operands)
    table, words = working_buffer(INT64), model.system_words
    system, solve = values.address(table), Solve(results, model, table)

    first = stream.fork()
    dropped = Accumulator("COUNT", Constant(INT64, 1), values.negation(is_usable))
    first.steps.append(Accumulate(system, values.zero(INT32), (dropped,), Tier.REGISTERS, 1))
    first.keep(is_usable)
    first.steps.append(Moments(system, variables, finds_origin=model.intercept, precise=False))
    builder.add(first.pipeline("sum moments", [Allocation(table, words + 1, zeroed=True)]))
    builder.add(solve)

    # A pipeline of no rows is neither compiled nor launched.
    builder.add(ReadLast(unsolved := RuntimeSize(), table))
    second = stream.fork()
    second.rows = builder.derive(operator.mul, unsolved, stream.rows)
    second.description = ["only if Float64 proves too coarse: the same rows"]
    second.keep(is_usable)
    second.steps.append(Moments(system, variables, finds_origin=False, precise=True))
    builder.add(second.pipeline("sum moments in double-double", []))
    builder.add(replace(solve, unsolved=unsolved))


def _layout(name: str, dtype: DataType) -> Layout:
    nullable = name not in _NEVER_NULL
    if dtype in (String, Float64):
        return Layout(dtype, TEXT if dtype == String else FLOAT64, nullable)
    return Layout(dtype, INT64, nullable, Bounds(0, MAX_ROWS))
