"""The fit of a whole frame, measured from its first row and summed share by share.

`gpuframe/kernels/regression/reproducible_moments.py` says what a share is.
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
from planner.physical.program import Allocation, Launch, ReadLast, Size, Solve
from planner.physical.steps import (
    Accumulate,
    Accumulator,
    HostCall,
    MergeOp,
    Moments,
    PrefixScan,
    Shares,
    Store,
    Tier,
)
from planner.physical.values import ROW, Address, BufferRef, Constant, RuntimeSize, Value, address
from planner.regression.functions import are_numbers
from planner.regression.model import Model

# Divides evenly among one, two or four blocks on each of an H100's 132 processors.
_SHARES = 528
_ROWS_TRIED_FIRST = 4096
_ONE_GROUP = values.zero(INT32)


def fit_whole_frame_reproducibly(
    builder: ProgramBuilder,
    stream: PipelineBuilder,
    model: Model,
    operands: Sequence[Operand],
    results: tuple[BufferRef, ...],
) -> None:
    # A scan hands out tiles as blocks come, and a detour needs every row in its first pipeline.
    if any(isinstance(step, PrefixScan | HostCall) for step in stream.steps):
        stream.set_columns({str(number): each for number, each in enumerate(operands)})
        stream = builder.store(stream).stream()
        operands = list(stream.columns.values())
    variables, is_usable = tuple(operand.value for operand in operands), are_numbers(operands)
    table, words = working_buffer(INT64), model.system_words

    def sum_moments(rows: PipelineBuilder, runs: Size, sink: str, *, precise: bool) -> None:
        shares = working_buffer(INT64)
        rows.rows = builder.derive(operator.mul, runs, rows.rows)
        if not precise:
            _accumulate(rows, shares, "COUNT", Constant(INT64, 1), values.negation(is_usable))
        rows.keep(is_usable)
        own = Shares(address(shares), _SHARES, words)
        rows.steps.append(Moments(address(table), variables, False, precise, own))
        room = builder.derive(operator.mul, runs, _SHARES * words)
        builder.add(rows.pipeline(sink, [Allocation(shares, room, zeroed=True)]))
        moments = builder.derive(operator.mul, runs, model.size**2)
        args = table, words, model.size, shares, _SHARES
        builder.add(Launch(kernels.regression.reproducible_moments.add_shares, moments, args, ()))

    # With no intercept this has no rows, and leaves the origins at zero.
    origin = stream.fork()
    origin.keep(is_usable)
    origin.rows = _rows_through_first(builder, origin) if model.intercept else 0
    for number, variable in enumerate(variables, start=1):
        word = Constant(INT64, model.first_origin_word + number)
        origin.steps.append(Store(Address(FLOAT64.pointer, table), word, variable))
    builder.add(origin.pipeline("note the origin", [Allocation(table, words + 1, zeroed=True)]))

    sum_moments(stream.fork(), 1, "sum moments", precise=False)
    builder.add(solve := Solve(results, model, table))

    builder.add(ReadLast(unsolved := RuntimeSize(), table))
    second = stream.fork()
    second.description = ["only if Float64 proves too coarse: the same rows"]
    sum_moments(second, unsolved, "sum moments in double-double", precise=True)
    builder.add(replace(solve, unsolved=unsolved))


def _rows_through_first(builder: ProgramBuilder, stream: PipelineBuilder) -> Size:
    """How many rows it takes to reach the first live one, or zero. Few are read, as a rule."""

    def inverted_first(rows: Size) -> RuntimeSize:
        search, found = replace(stream.fork(), rows=rows), working_buffer(INT64)
        _accumulate(search, found, "LARGEST", values.apply("invert", INT64, ROW), values.YES)
        builder.add(search.pipeline("find the first row", [Allocation(found, 1, zeroed=True)]))
        builder.add(ReadLast(word := RuntimeSize(), found))
        return word

    early = inverted_first(builder.derive(min, stream.rows, _ROWS_TRIED_FIRST))
    late = inverted_first(
        builder.derive(lambda word, rows: 0 if word else rows, early, stream.rows)
    )
    return builder.derive(lambda one, other: -(one or other), early, late)


def _accumulate(
    stream: PipelineBuilder, table: BufferRef, operation: MergeOp, value: Value, when: Value
) -> None:
    """Into the table's first word."""
    accumulators = (Accumulator(operation, value, when),)
    stream.steps.append(Accumulate(address(table), _ONE_GROUP, accumulators, Tier.REGISTERS, 1))
