"""Work that an expression needs done outside its kernel, ahead of the pipeline that uses it.

Its input is stored by row number, dead rows and all, so a detour fits anywhere in any stream.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from planner import values
from planner.lowering.program import Allocation, Pipeline, Program, Stage
from planner.lowering.scans import without_unread_folds
from planner.lowering.steps import Detour, OnHost, Step, Store, UploadLists
from planner.operand import Operand, null, read
from planner.source import Layout
from planner.types import DataType, is_exact, limits_of
from planner.values import HostFunction, Slot, Value


def on_host(
    steps: list[Step], label: str, function: HostFunction, x: Operand, when: Value, dtype: DataType
) -> Operand:
    """`function` of `x` where `when` holds. For codes it runs on the dictionary, and on no row."""
    layout = replace(null(dtype), bounds=limits_of(dtype) if is_exact(dtype) else None).layout()
    results, when = Slot(layout), values.all_of(when, x.valid)
    if x.codes:
        steps.append(Detour(OnHost(results, x.codes.dictionary, function, label)))
        return read(results, x.value, when)
    inputs = Slot(Layout(x.dtype, x.value.machine, nullable=False))
    store = Store(values.address(inputs), values.ROW, x.value, when)
    steps.append(Detour(OnHost(results, inputs, function, label), store))
    return read(results, values.ROW, when)


def on_target(steps: list[Step], lists: Operand) -> Operand:
    """Lists that came from Arrow stay on the host until something computes on them."""
    origin = lists.origin
    if lists.value.machine == "text":
        return lists
    if origin is None:
        return Operand(lists.dtype, values.zero("text"), values.NO)
    uploaded = Slot(Layout(lists.dtype, "text", nullable=True))
    steps.append(Detour(UploadLists(uploaded, origin.slot)))
    return read(uploaded, origin.row, origin.present)


def with_detours_taken(program: Program) -> list[Stage]:
    taken: set[Detour] = set()
    return [each for stage in program.stages for each in _unfolded(stage, taken)]


def _unfolded(stage: Stage, taken: set[Detour]) -> Iterator[Stage]:
    if not isinstance(stage, Pipeline):
        yield stage
        return
    steps: list[Step] = []
    for step in stage.steps:
        if not isinstance(step, Detour):
            steps.append(step)
        elif step not in taken:
            # Streams that forked after the detour have the same rows, and share its result.
            taken.add(step)
            if step.store:
                assert isinstance(step.store.pointer, values.Address)
                room = Allocation(step.store.pointer.slot, stage.rows, zeroed=True)
                story = (stage.story[0], "write the host's input")
                yield Pipeline(
                    story, stage.rows, without_unread_folds([*steps, step.store]), (room,)
                )
            yield step.stage
    yield replace(stage, steps=tuple(steps))
