"""One fit of the whole frame, fused into its input's pipeline.

A pass sums the moments and a stage solves them, and both run again in double-double if the solve
asks for it. A reproducible fit measures from its first row, and adds its stripes in a fixed order.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import replace

from planner.ir.machine import FLOAT64, INT32, INT64
from planner.lowering.builder import ProgramBuilder, working_buffer
from planner.lowering.pipeline import PipelineBuilder
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.operand import Operand
from planner.physical.program import Allocation, Launch, ReadLast, Size
from planner.physical.steps import Accumulate, Accumulator, MergeOp, Store, Tier
from planner.physical.values import ROW, Address, BufferRef, Constant, RuntimeSize, Value, address
from planner.regression import abi
from planner.regression.grouped_lowering import are_numbers
from planner.regression.model import Model
from planner.regression.physical import STRIPES, Moments, Solve

_ROWS_TRIED_FIRST = 4096


def fit_whole_frame(
    builder: ProgramBuilder,
    pipeline: PipelineBuilder,
    model: Model,
    operands: Sequence[Operand],
    results: tuple[BufferRef, ...],
) -> None:
    variables, is_usable = tuple(operand.value for operand in operands), are_numbers(operands)
    table, words = working_buffer(INT64), model.equation_words
    cleared, is_striped = [Allocation(table, words + 1, zeroed=True)], builder.program.reproducible

    def sum_moments(rows: PipelineBuilder, runs: Size, *, precise: bool) -> None:
        sums = working_buffer(INT64) if is_striped else table
        if not precise:
            _accumulate(rows, sums, "COUNT", Constant(INT64, 1), values.negation(is_usable))
        rows.keep(is_usable)
        sink = "sum moments" + " in double-double" * precise
        step = Moments(model, address(table), variables, False, precise)
        if not is_striped:
            rows.steps.append(replace(step, finds_origin=model.intercept and not precise))
            builder.add(rows.build(sink, [] if precise else cleared))
            return
        rows.steps.append(replace(step, stripes=address(sums)))
        room = builder.derive(operator.mul, runs, STRIPES * words)
        builder.add(rows.build(sink, [Allocation(sums, room, zeroed=True)]))
        moments = builder.derive(operator.mul, runs, model.size**2)
        args = table, words, model.size, sums, STRIPES
        builder.add(Launch(kernels.regression.reproducible_moments.add_stripes, moments, args, ()))

    if is_striped:
        # With no intercept this has no rows, and leaves the origins at zero.
        origin = pipeline.fork()
        origin.keep(is_usable)
        origin.rows = _rows_through_first(builder, origin) if model.intercept else 0
        for word, x in enumerate(variables, abi.HEADER_WORDS + abi.ORIGINS * model.size + 1):
            origin.steps.append(Store(Address(FLOAT64.pointer, table), Constant(INT64, word), x))
        builder.add(origin.build("store the origin", cleared))
    sum_moments(pipeline.fork(), 1, precise=False)
    builder.add(solve := Solve(results, model, table))

    # A pipeline of no rows is neither compiled nor launched.
    builder.add(ReadLast(unsolved := RuntimeSize(), table))
    second = replace(pipeline.fork(), rows=builder.derive(operator.mul, unsolved, pipeline.rows))
    second.description = ["only if Float64 proves too coarse: the same rows"]
    sum_moments(second, unsolved, precise=True)
    builder.add(replace(solve, unsolved=unsolved))


def _rows_through_first(builder: ProgramBuilder, pipeline: PipelineBuilder) -> Size:
    """How many rows it takes to reach the first live one, or zero. Few are read, as a rule."""

    def inverted_first(rows: Size) -> RuntimeSize:
        search, found = replace(pipeline.fork(), rows=rows), working_buffer(INT64)
        _accumulate(search, found, "LARGEST", values.apply("invert", INT64, ROW), values.YES)
        builder.add(search.build("find the first row", [Allocation(found, 1, zeroed=True)]))
        builder.add(ReadLast(word := RuntimeSize(), found))
        return word

    early = inverted_first(builder.derive(min, pipeline.rows, _ROWS_TRIED_FIRST))
    rest = builder.derive(lambda word, rows: 0 if word else rows, early, pipeline.rows)
    return builder.derive(lambda one, other: -(one or other), early, inverted_first(rest))


def _accumulate(
    rows: PipelineBuilder, table: BufferRef, operation: MergeOp, value: Value, when: Value
) -> None:
    """Into the table's first word."""
    accumulators, group = (Accumulator(operation, value, when),), values.zero(INT32)
    rows.steps.append(Accumulate(address(table), group, accumulators, Tier.REGISTERS, 1))
