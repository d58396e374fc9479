"""Host calls: work that an expression needs done outside its kernel, ahead of its pipeline.

The input holds only the rows that reach the expression. Each finds its result by row number, so a
host call fits anywhere in any pipeline.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from planner.ir.machine import INT8, INT64, TEXT
from planner.ir.source import Layout
from planner.ir.types import DataType, Int8, Int64
from planner.lowering.scans import without_unread_scan_ops
from planner.physical import values
from planner.physical.operand import Operand, null, read
from planner.physical.program import Allocation, Compaction, Pipeline, Program, Stage
from planner.physical.steps import (
    FilterRows,
    HostCall,
    OnHost,
    Prefetch,
    PrefixScan,
    ReportCount,
    Step,
    Store,
    UploadLists,
)
from planner.physical.values import BufferRef, HostFunction, Position, RuntimeSize, Value

_FEW_ENTRIES = 10_000
"""Up to here, computing every dictionary entry beats a kernel that finds those in use."""


def on_host(
    steps: list[Step], label: str, function: HostFunction, x: Operand, when: Value, dtype: DataType
) -> Operand:
    """`function` of `x` where `when` holds. For codes it runs on the dictionary, and on no row."""
    layout = replace(null(dtype), bounds=dtype.limits if dtype.is_exact() else None).layout()
    results, when = BufferRef(layout), values.all_of(when, x.valid)
    if x.codes:
        used = BufferRef(Layout(Int8, INT8, nullable=False))
        mark = Store(values.address(used), x.value, values.YES, when)
        steps.append(HostCall(OnHost(results, x.codes.dictionary, function, label, used), mark))
        return read(results, x.value, when)
    inputs = BufferRef(Layout(x.dtype, x.value.machine, nullable=False))
    store = Store(values.address(inputs), values.ROW, x.value, when)
    places = None if _takes_every_row(steps, store) else BufferRef(Layout(Int64, INT64, False))
    steps.append(HostCall(OnHost(results, inputs, function, label), store, places))
    place = values.load(places, values.ROW, when) if places else values.ROW
    return read(results, place, when)


def on_target(steps: list[Step], lists: Operand) -> Operand:
    """Lists that came from Arrow stay on the host until something computes on them."""
    origin = lists.origin
    if lists.value.machine == TEXT:
        return lists
    if origin is None:
        return Operand(lists.dtype, values.zero(TEXT), values.NO)
    uploaded = BufferRef(Layout(lists.dtype, TEXT, nullable=True))
    steps.append(HostCall(UploadLists(uploaded, origin.buffer)))
    return read(uploaded, origin.row, origin.present)


def with_host_stages(program: Program) -> list[Stage]:
    stages: list[Stage] = []
    taken: set[HostCall] = set()
    for stage in program.stages:
        if not isinstance(stage, Pipeline):
            stages.append(stage)
            continue
        steps: list[Step] = []
        for step in stage.steps:
            if not isinstance(step, HostCall):
                steps.append(step)
            elif step not in taken:
                # Pipelines that forked after the call have the same rows, and share its result.
                taken.add(step)
                description = (stage.description[0], "write the host's input")
                start = Pipeline(description, stage.rows, tuple(steps), ())
                stages += _stages_of(step, start, program)
        stages.append(replace(stage, steps=tuple(steps)))
    return stages


def _stages_of(host_call: HostCall, start: Pipeline, program: Program) -> list[Stage]:
    """`start` has the steps that come before the call."""
    stage, store = host_call.stage, host_call.store
    if isinstance(stage, UploadLists):
        return [stage]
    assert store is not None
    if isinstance(stage.values, BufferRef):
        if host_call.places:
            return [_compacting(start, store, stage.values, host_call.places), stage]
        return [_ending(start, [store], Allocation(stage.values, start.rows)), stage]
    assert stage.used is not None
    entries = len(stage.values)
    is_worth_a_pass = entries > _FEW_ENTRIES and not _takes_every_row(start.steps, store)
    if is_worth_a_pass or stage.label in program.wrong_guesses:
        return [_ending(start, [store], Allocation(stage.used, entries, zeroed=True)), stage]
    return [replace(stage, used=None)]


def _compacting(start: Pipeline, store: Store, inputs: BufferRef, places: BufferRef) -> Pipeline:
    place, sizing = Position(INT64), Compaction(RuntimeSize(), RuntimeSize())
    steps: list[Step] = [
        FilterRows(store.when),
        Prefetch((store.value,)),
        PrefixScan(position=place),
        ReportCount(place),
        FilterRows(values.compare("<", place, values.integer(sizing.capacity))),
        Store(store.pointer, place, store.value),
        Store(values.address(places), values.ROW, place),
    ]
    room = Allocation(inputs, sizing.capacity), Allocation(places, start.rows)
    return replace(_ending(start, steps, *room), sizing=sizing)


def _ending(start: Pipeline, steps: Sequence[Step], *allocations: Allocation) -> Pipeline:
    kept = without_unread_scan_ops([*start.steps, *steps])
    return replace(start, steps=kept, allocations=allocations)


def _takes_every_row(steps: Sequence[Step], store: Store) -> bool:
    return store.when == values.YES and not any(isinstance(step, FilterRows) for step in steps)
