"""The stages of a program that are not generated kernels."""

from __future__ import annotations

from dataclasses import fields
from functools import singledispatch

from gpuframe.columns import movement
from gpuframe.columns.arrow.lists import upload_lists
from gpuframe.execution.run import Run, data_of
from gpuframe.execution.stages.host_calls import announce, run_on_host
from gpuframe.execution.stages.sorting import argsort, radix_partition, rank_text
from gpuframe.targets.base import Buffer
from planner.errors import OutOfMemoryError
from planner.physical.device import DeviceFunction, kernels
from planner.physical.program import (
    Allocation,
    Argsort,
    Concatenate,
    Derive,
    ExtensionStage,
    Launch,
    Pipeline,
    RadixPartition,
    RankText,
    ReadLast,
    Stage,
    Take,
)
from planner.physical.steps import OnHost, UploadLists
from planner.physical.values import Address, BufferRef, RuntimeSize

_PICKED_ON_HOST = (
    "A column of type {} has no kernels, so its rows are picked on the host. "
    "Drop the column first if the result does not need it."
)


LIBRARY_STEPS = {
    Take: "copy rows of a column",
    Concatenate: "concatenate a column",
    Argsort: "sort the keys",
    RadixPartition: "partition by a digit of the group number",
    RankText: "rank text",
    OnHost: "compute on the host",
    UploadLists: "upload a column of lists",
}


def describe_stage(stage: Stage) -> str:
    if isinstance(stage, Pipeline):
        return " -> ".join(stage.description)
    if isinstance(stage, Launch):
        return str(stage.function)
    if isinstance(stage, ExtensionStage):
        return stage.description
    return LIBRARY_STEPS.get(type(stage), "read back a size")


def run_stage(stage: Stage, run: Run) -> None:
    columns = run.columns
    match stage:
        case Take():
            _take(stage, run)
        case Derive(result, function, args):
            run.counts[result] = function(*map(run.size, args))
        case ReadLast(result, column):
            rows, data = columns[column].length, data_of(columns[column])
            run.counts[result] = run.target.read_words(data.part(8 * rows - 8, 8))[0] if rows else 0
        case Concatenate(result, parts):
            pieces = [
                columns[part]
                if isinstance(part, BufferRef)
                else movement.nulls(run.target, result.layout, run.size(part))
                for part in parts
            ]
            columns[result] = movement.concatenate(pieces, result.layout)
        case Argsort(result, words, needed):
            used = words if needed is None else words[: run.size(needed)]
            columns[result] = argsort([columns[word] for word in used])
        case OnHost():
            run_on_host(stage, run)
        case UploadLists(result, column):
            columns[result] = upload_lists(run.target, columns[column].host)
            run.heaps += columns[result].heaps
        case RankText(result, column):
            columns[result] = rank_text(columns[column])
        case ExtensionStage():
            run_extension(stage, run)
        case RadixPartition():
            radix_partition(stage, run)
        case Launch():
            _launch(stage, run)


def _take(stage: Take, run: Run) -> None:
    column, layout = run.columns[stage.column], stage.result.layout
    start, count = run.size(stage.start), run.size(stage.count)
    rows = run.columns[stage.rows] if stage.rows else None
    if rows and column.host is not None:
        announce(run, count, _PICKED_ON_HOST.format(layout.dtype))
    try:
        run.columns[stage.result] = movement.take(column, layout, rows, start, count)
    except OutOfMemoryError as error:
        raise run.no_room(count, [LIBRARY_STEPS[Take]], error) from None


@singledispatch
def run_extension(stage: ExtensionStage, run: Run) -> None:
    raise NotImplementedError(stage)


def _launch(stage: Launch, run: Run) -> None:
    def passed(arg: BufferRef | Address | RuntimeSize | float | None) -> Buffer | float | None:
        if isinstance(arg, BufferRef | Address):
            column = run.columns[arg if isinstance(arg, BufferRef) else arg.buffer]
            return column.validity if getattr(arg, "part", "") == "validity" else column.data
        return run.counts[arg] if isinstance(arg, RuntimeSize) else arg

    for allocation in stage.allocations:
        run.columns[allocation.buffer] = run.allocate(allocation, [str(stage.function)])
    if items := run.size(stage.items):
        args = map(passed, stage.args)
        run.target.run(stage.function, items, *args, block_words=stage.block_words)


def generic_functions(stage: Stage) -> tuple[DeviceFunction, ...]:
    """Kernels that the stage is likely to launch, so that they can be compiled ahead."""
    match stage:
        case Launch():
            return (stage.function,)
        case RadixPartition():
            radix = kernels.sort.radix_partition
            return radix.count_digits, radix.scan_digits, radix.rank_rows
        case Argsort():
            return (kernels.sort.rank_sort.sort,)
        case RankText():
            ranks = kernels.sort.text_ranks
            return ranks.find_splits, ranks.read_chunks, ranks.refine_ranks
        case ExtensionStage():
            return stage.likely_kernels()
    return ()


def buffers_of(stage: Stage) -> list[BufferRef]:
    """Every buffer that the stage reads or writes."""
    held = [getattr(stage, field.name) for field in fields(stage)]
    flat = [item for each in held for item in (each if isinstance(each, tuple) else [each])]
    flat = [item.buffer if isinstance(item, Address | Allocation) else item for item in flat]
    return [item for item in flat if isinstance(item, BufferRef)]
