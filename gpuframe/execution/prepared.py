"""A program with its kernels generated for a target, reused by every run of its query."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial

from gpuframe import settings
from gpuframe.columns import Column, Table
from gpuframe.columns.dictionary import TextDictionary
from gpuframe.columns.movement import common_field
from gpuframe.execution.result_compaction import SMALL_BYTES
from gpuframe.execution.run import Run, data_of
from gpuframe.execution.stages.generic import (
    buffers_of,
    describe_stage,
    generic_functions,
    run_stage,
)
from gpuframe.execution.stages.pipelines import PreparedPipeline
from gpuframe.io.metadata import result_metadata
from gpuframe.targets.base import Buffer, Target, generic_kernel
from gpuframe.targets.loading import KernelJob
from gpuframe.user_warnings import warn
from planner.errors import OutOfMemoryError
from planner.ir.machine import TEXT
from planner.lowering import Program
from planner.lowering.diagnosis import evidence_buffers
from planner.physical.program import Pipeline
from planner.physical.values import BufferRef, RuntimeSize

StageRunner = Callable[["PreparedProgram", int, Run], None]
"""Runs the stage of a given number in the program's place, to time it or to show progress."""


class PreparedProgram:
    def __init__(self, program: Program, target: Target) -> None:
        self.program, self.target = program, target
        self.has_run = False
        self.pipelines: list[PreparedPipeline] = []
        self.stages: list[Callable[[Run], None]] = []
        self.buffers: list[list[BufferRef]] = []
        """What each stage reads or writes."""
        for stage in program.stages:
            if isinstance(stage, Pipeline):
                self.pipelines.append(pipeline := PreparedPipeline(stage, target))
                self.stages.append(pipeline)
                self.buffers.append(pipeline.buffers)
            else:
                self.stages.append(partial(run_stage, stage))
                self.buffers.append(buffers_of(stage))
        last_use = {
            buffer: number for number, buffers in enumerate(self.buffers) for buffer in buffers
        }
        for number, stage in enumerate(program.stages):
            if isinstance(stage, Pipeline):
                for buffer in evidence_buffers(stage) & last_use.keys():
                    last_use[buffer] = max(last_use[buffer], number)
        self._results = {*program.outputs.values(), *program.heaps}
        self._dead_after: list[list[BufferRef]] = [[] for _ in self.stages]
        for buffer in last_use.keys() - self._results:
            self._dead_after[last_use[buffer]].append(buffer)
        self._arena_bytes = 0
        """What the last run asked of its arena."""

    def kernel_jobs(self) -> Iterator[KernelJob]:
        """The kernels that are known before the data is seen, in the order of their launch."""
        for stage, prepared in zip(self.program.stages, self.stages, strict=True):
            if isinstance(prepared, PreparedPipeline):
                yield prepared.kernel.job
            else:
                yield from map(generic_kernel, generic_functions(stage))

    def run(
        self,
        tables: Mapping[int, Table],
        counts: Mapping[RuntimeSize, int] | None,
        runner: StageRunner | None,
    ) -> Table:
        program = self.program
        inputs = {
            buffer: tables[serial].columns[name]
            for buffer, (serial, name) in program.inputs.items()
        }
        sizes = {**program.constants, **counts} if counts else program.constants.copy()
        # Under a limit, each buffer is freed as soon as it is dead.
        arena_bytes = 0 if settings.memory_limit() else min(self._arena_bytes, SMALL_BYTES)
        run = Run(self.target, inputs.copy(), sizes, self._results, arena_bytes)
        try:
            for number, stage in enumerate(self.stages):
                try:
                    if runner is None:
                        stage(run)
                    else:
                        runner(self, number, run)
                except OutOfMemoryError as error:
                    raise self._with_step(number, error) from None
                for buffer in self._dead_after[number]:
                    del run.columns[buffer]
            columns = self._outputs(run, inputs, tables)
        finally:
            # A traceback keeps this frame alive, and must not keep the device's memory with it.
            run.columns.clear()
            run.arena = None
        self.has_run, self._arena_bytes = True, run.arena_demand
        for message in dict.fromkeys(run.warnings):
            warn(message)
        metadata = next(iter(tables.values())).metadata if len(tables) == 1 else None
        return Table(self.target, columns, run.size(program.rows), result_metadata(metadata))

    def _with_step(self, number: int, error: OutOfMemoryError) -> OutOfMemoryError:
        """Without the traceback, whose frames hold the stage's buffers."""
        step = describe_stage(self.program.stages[number])
        error.__traceback__ = error.__context__ = None
        if step in str(error):
            return OutOfMemoryError(str(error))
        return OutOfMemoryError(f"A step does not fit on {self.target.name}: {step}. {error}")

    def _outputs(
        self, run: Run, inputs: Mapping[BufferRef, Column], tables: Mapping[int, Table]
    ) -> dict[str, Column]:
        """Each computed column gets the Arrow field to export with, and the heaps it may need."""
        outputs, heaps = {}, None
        for name, buffer in self.program.outputs.items():
            outputs[name] = column = run.columns[buffer]
            if buffer not in inputs:
                origins = [tables[s].columns[n] for s, n in self.program.templates.get(buffer, ())]
                column.field = common_field(origins) if origins else None
                if buffer.layout.storage == TEXT:
                    heaps = heaps or self._heaps(run, inputs)
                    column.heaps = heaps or column.heaps
        return outputs

    def _heaps(self, run: Run, inputs: Mapping[BufferRef, Column]) -> tuple[Buffer, ...]:
        """Kernels copy addresses, not bytes, so a text may point into any that the query read."""
        heaps = run.heaps + [data_of(run.columns[buffer]) for buffer in self.program.heaps]
        heaps += [blob for pipeline in self.pipelines for blob in pipeline.kernel.blobs.values()]
        for column in inputs.values():
            heaps += column.heaps
            if isinstance(column.layout.dictionary, TextDictionary):
                heaps += column.layout.dictionary.entries.heaps
        return tuple(dict.fromkeys(heaps))
