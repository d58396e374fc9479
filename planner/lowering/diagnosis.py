"""The variant of a failed pipeline that finds its first failing row, and stores that row's values.

It is built only after a failure, so a pipeline that succeeds pays nothing for the error message.
"""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import replace
from typing import NamedTuple

from planner.ir.machine import BOOLEAN, HOST, INT8, INT64, UINT64, VOID
from planner.ir.source import Layout
from planner.lowering.builder import working_buffer
from planner.lowering.scans import values_in, without_unread_scan_ops
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.program import Allocation, Hashing, Pipeline
from planner.physical.steps import (
    Check,
    Effect,
    Failure,
    Faults,
    FilterRows,
    PrefixScan,
    Step,
    Store,
    TableFull,
)
from planner.physical.values import ROW, Address, BufferRef, RuntimeSize, Value, reached_from


class Record(NamedTuple):
    """Buffers of one row."""

    source: str
    value: BufferRef
    is_valid: BufferRef


class Diagnosis(NamedTuple):
    """`pipeline` runs twice. One thread writes the records, so no value of theirs can be torn."""

    pipeline: Pipeline
    first_row: BufferRef
    """The complement of the first failing row's number, or zero. The first run finds it."""
    chosen_row: RuntimeSize
    """The row that the second run records."""
    records: list[Record]


def diagnosis_of(
    pipeline: Pipeline, failure: Failure, in_memory: Container[BufferRef]
) -> Diagnosis:
    """`in_memory` are the buffers not yet freed. A value that needs another is left out."""
    earlier, condition = _up_to(pipeline.steps, failure)
    first_row, chosen_row = working_buffer(UINT64), RuntimeSize()
    note = values.apply(
        kernels.core.tiles.report_failed_row, VOID, values.address(first_row), ROW, when=condition
    )
    # The second run goes by number, as which of two equal keys is the repeat can change.
    steps = [
        *earlier,
        Effect(note),
        FilterRows(values.compare("==", ROW, values.integer(chosen_row))),
    ]
    records, place = [], values.zero(INT64)
    for stored, source in failure.evidence:
        operand = stored.decoded()
        is_there = all(buffer in in_memory for buffer in _buffers_in(operand.value, operand.valid))
        if not is_there or operand.layout().storage == HOST:
            continue
        storage = INT8 if operand.value.machine == BOOLEAN else operand.value.machine
        record = Record(
            source, BufferRef(Layout(operand.dtype, storage, False)), working_buffer(INT8)
        )
        steps.append(Store(values.address(record.value), place, operand.value))
        steps.append(Store(values.address(record.is_valid), place, operand.valid))
        records.append(record)
    kept = without_unread_scan_ops(steps)
    used = _buffers_in(*values_in(kept))
    own = [first_row, *(buffer for record in records for buffer in record[1:])]
    allocations = (
        *(each for each in pipeline.allocations if each.buffer in used),
        *(Allocation(buffer, 1, zeroed=True) for buffer in own),
    )
    sizing = pipeline.sizing if isinstance(pipeline.sizing, Hashing) else None
    variant = replace(pipeline, steps=kept, allocations=allocations, sizing=sizing)
    return Diagnosis(variant, first_row, chosen_row, records)


def evidence_buffers(pipeline: Pipeline) -> set[BufferRef]:
    """What a diagnosis would read, which the pipeline itself may not."""
    problems = (step.problem for step in pipeline.steps if isinstance(step, Check))
    operands = (e.operand for each in problems if isinstance(each, Failure) for e in each.evidence)
    return _buffers_in(*(value for x in operands for value in (x.value, x.valid)))


def _up_to(steps: Sequence[Step], failure: Failure) -> tuple[list[Step], Value]:
    """The steps that decide which rows reach the failure's check, and where that check fails."""
    earlier: list[Step] = []
    for step in steps:
        match step:
            case Check(condition, problem) if problem is failure:
                return earlier, condition
            case Check(condition, Faults(code, failures)) if failure in failures:
                own = values.compare("==", code, values.integer(failures.index(failure) + 1))
                return earlier, values.all_of(condition, own)
            case Check(problem=TableFull()) | FilterRows() | PrefixScan():
                earlier.append(step)
            case Check(condition, drops_row=True):
                earlier.append(FilterRows(values.negation(condition)))
    raise AssertionError("the failure is not this pipeline's")


def _buffers_in(*roots: Value) -> set[BufferRef]:
    addresses = (each for each in reached_from(*roots) if isinstance(each, Address))
    return {each.buffer for each in addresses if each.part != "dictionary"}
