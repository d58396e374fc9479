"""The lowering of each of least squares' plan nodes."""

from __future__ import annotations

import operator
from dataclasses import replace
from functools import partial

from planner.ir.machine import FLOAT64, INT64, TEXT
from planner.ir.source import Layout
from planner.ir.types import Bounds, DataType, Float64, Int64, String
from planner.lowering.aggregate.group_table import GroupTable
from planner.lowering.builder import ProgramBuilder, working_buffer
from planner.lowering.expressions import evaluate
from planner.lowering.operators import lower_node, lower_with_windows
from planner.lowering.pipeline import MAX_ROWS, Materialized, PipelineBuilder
from planner.lowering.reproducible.groups import new_table
from planner.optimizer.cardinality import estimate_distinct
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.operand import Operand, read
from planner.physical.steps import HostCall, PrefixScan
from planner.physical.values import ROW, BufferRef
from planner.regression.abi import RESULT_COLUMNS
from planner.regression.grouped_lowering import fit_groups
from planner.regression.physical import MergeFits
from planner.regression.plan import MergedFits, PartialRegression, Regression, ScoreSums
from planner.regression.whole_frame_lowering import fit_whole_frame

_NEVER_NULL = ("term", "n", "n_dropped", "status")


@lower_node.register
def _regression(plan: Regression, builder: ProgramBuilder) -> PipelineBuilder:
    rows, exprs = lower_with_windows(builder, plan.input, plan.expressions)
    model, operands = plan.model, [evaluate(rows, expr) for expr in exprs]
    results, terms = _result_buffers(), len(model.terms)
    if isinstance(plan, PartialRegression):
        results, terms = {"word": working_buffer(INT64)}, model.equation_words
    buffers = tuple(results.values())
    is_fused = len(exprs) == model.size - 1 and model.cov == "classical" and "word" not in results
    # Stripes cannot follow a scan, whose tiles go to blocks as they come, or a host call, which
    # needs every row in its first pipeline.
    blocks_stripes = any(isinstance(step, PrefixScan | HostCall) for step in rows.steps)
    if (builder.program.reproducible and blocks_stripes) if is_fused else rows.is_costly:
        rows.set_columns({str(number): each for number, each in enumerate(operands)})
        rows = builder.materialize(rows).scan()
        operands = list(rows.columns.values())
    if is_fused:
        fit_whole_frame(builder, rows, model, operands, buffers)
        return Materialized(terms, terms, results, "the fit").scan()

    def table(start: int, count: int) -> GroupTable:
        keys = list(dict.fromkeys(exprs[start : start + count]))
        expected = estimate_distinct(plan.input, keys) if keys else 1
        return new_table(builder, rows, operands[start : start + count], expected)

    count = len(plan.variables)
    clusters = table(len(exprs) - 1, 1) if plan.cluster else None
    by_keys = partial(table, count, len(plan.keys))
    _, groups, _ = fit_groups(builder, rows, model, operands[:count], by_keys, buffers, clusters)
    keys = dict(zip(dict(plan.keys), groups.buffers.values(), strict=True))
    return _with_keys(builder, replace(groups, buffers=keys), results, terms)


@lower_node.register
def _merged_fits(plan: MergedFits, builder: ProgramBuilder) -> PipelineBuilder:
    partials, groups = (builder.materialize(builder.lower(side)) for side in plan.inputs)
    results, keys = _result_buffers(), {name: groups.buffers[name] for name in plan.keys}
    score_sums = tuple(each for name, each in groups.buffers.items() if name not in (*keys, "end"))
    words = _as_words(builder, partials, "word"), _as_words(builder, groups, "end")
    builder.add(MergeFits(tuple(results.values()), plan.model, *words, score_sums))
    return _with_keys(builder, replace(groups, buffers=keys), results, len(plan.model.terms))


@lower_node.register
def _score_sums(plan: ScoreSums, builder: ProgramBuilder) -> PipelineBuilder:
    partials = _as_words(builder, builder.materialize(builder.lower(plan.right)), "word")
    rows = builder.materialize_if_needed(builder.lower(plan.left))
    variables = [each for name, each in rows.columns.items() if name != "cluster"]
    clusters = None
    if "cluster" in rows.columns:
        expected = estimate_distinct(plan.left, [plan.left.column("cluster")])
        clusters = GroupTable(builder, rows, [rows.columns["cluster"]], expected)
    results = {name: BufferRef(Layout(Float64, FLOAT64, nullable=False)) for name in plan.schema}
    one_group, buffers = partial(GroupTable, builder, rows, [], 1), tuple(results.values())
    fit_groups(builder, rows, plan.model, variables, one_group, buffers, clusters, partials)
    return Materialized(1, 1, results, "the score sums").scan()


def _as_words(builder: ProgramBuilder, source: Materialized, name: str) -> BufferRef:
    rows, words = source.scan(), working_buffer(INT64)
    builder.write(rows, {words: Operand(Int64, values.convert(rows.columns[name].value, INT64))})
    return words


def _with_keys(
    builder: ProgramBuilder, groups: Materialized, results: dict[str, BufferRef], each: int
) -> PipelineBuilder:
    """`results` have `each` rows for every group."""
    rows = builder.derive(operator.mul, groups.rows, each)
    fits = Materialized(rows, min(groups.max_rows * each, MAX_ROWS), results, "the fits").scan()
    group = values.apply(kernels.numeric.division.unsigned_div, INT64, ROW, values.integer(each))
    keys = {name: read(buffer, group) for name, buffer in groups.buffers.items()}
    fits.set_columns(keys | fits.columns)
    return fits


def _result_buffers() -> dict[str, BufferRef]:
    return {name: BufferRef(_layout(name, dtype)) for name, dtype in RESULT_COLUMNS.items()}


def _layout(name: str, dtype: DataType) -> Layout:
    nullable = name not in _NEVER_NULL
    if dtype in (String, Float64):
        return Layout(dtype, TEXT if dtype == String else FLOAT64, nullable)
    return Layout(dtype, INT64, nullable, Bounds(0, MAX_ROWS))
