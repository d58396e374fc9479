"""The state of one query's lowering, and the ways to end a pipeline by materializing it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from planner.ir.machine import HOST, Machine
from planner.ir.plan import Filter, Plan, Project, Spool
from planner.ir.source import Layout
from planner.ir.types import Int64
from planner.lowering.pipeline import Materialized, PipelineBuilder, row_storage
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.operand import Operand, Origin
from planner.physical.profile import TargetProfile
from planner.physical.program import (
    Allocation,
    Compaction,
    Concatenate,
    Derive,
    Program,
    Size,
    Stage,
    Take,
)
from planner.physical.steps import FilterRows, Prefetch, ReportCount
from planner.physical.values import ROW, YES, Address, BufferRef, Load, Position, RuntimeSize, Value

# Late materialization past this many: each fused copy holds registers for a whole tile, and makes
# the kernel less likely to be cached.
_MAX_FUSED_COPIES = 6


def working_buffer(storage: Machine, nullable: bool = False) -> BufferRef:
    """A buffer for the engine's own numbers."""
    return BufferRef(
        Layout(Int64, storage, nullable, storage.limits if storage.is_integer else None)
    )


@dataclass
class ProgramBuilder:
    profile: TargetProfile
    lower_node: Callable[[Plan, ProgramBuilder], PipelineBuilder]
    program: Program
    shared: dict[Plan, Materialized] = field(default_factory=dict)
    _waiting: dict[Plan, PipelineBuilder] = field(default_factory=dict)

    def lower(self, plan: Plan) -> PipelineBuilder:
        """A chain of projections and filters is lowered bottom-up, so it needs no recursion."""
        chain = [] if plan in self._waiting else [plan]
        while chain and isinstance(last := chain[-1], Project | Filter):
            if last.input in self._waiting:
                break
            chain.append(last.input)
        for each in reversed(chain):
            self._waiting[each] = self.lower_node(each, self)
        return self._waiting.pop(plan)

    def add(self, stage: Stage) -> None:
        self.program.stages.append(stage)

    def derive(self, function: Callable[..., int], *args: Size) -> Size:
        if all(isinstance(arg, int) for arg in args):
            return function(*args)
        self.add(Derive(result := RuntimeSize(), function, args))
        return result

    def new_buffer(self, layout: Layout, *templates: BufferRef | None) -> BufferRef:
        buffer, known = BufferRef(layout), self.program.templates
        if all(template in known for template in templates):
            known[buffer] = tuple(source for each in templates if each for source in known[each])
        return buffer

    def concatenate(self, layout: Layout, parts: Sequence[BufferRef | Size]) -> BufferRef:
        result = self.new_buffer(layout, *(part for part in parts if isinstance(part, BufferRef)))
        self.add(Concatenate(result, tuple(parts)))
        return result

    def take(
        self, column: BufferRef, rows: BufferRef | None, start: Size, count: Size
    ) -> BufferRef:
        nullable = column.layout.nullable or (rows is not None and rows.layout.nullable)
        result = self.new_buffer(replace(column.layout, nullable=nullable), column)
        self.add(Take(result, column, rows, start, count))
        return result

    def share(self, plan: Spool) -> Materialized:
        if plan not in self.shared:
            self.shared[plan] = self.materialize(self.lower(plan.input))
        return self.shared[plan]

    def materialize_if_needed(self, pipeline: PipelineBuilder) -> PipelineBuilder:
        """Afterwards the rows are numbered consecutively, and are cheap to scan again."""
        is_needed = pipeline.is_filtered or pipeline.is_costly
        return self.materialize(pipeline).scan() if is_needed else pipeline

    def materialize(self, pipeline: PipelineBuilder) -> Materialized:
        """End the pipeline, with its columns in memory. What is there already is not copied."""
        columns = pipeline.columns
        origins = {name: column.origin for name, column in columns.items() if column.origin}
        in_place = {} if pipeline.is_filtered else pipeline.in_place
        copies = {name: origin for name, origin in origins.items() if name not in in_place}
        taken = {
            name: origin
            for name, origin in copies.items()
            if len(copies) > _MAX_FUSED_COPIES
            or origin.buffer.layout.storage == HOST
            or _row_numbers(pipeline, origin)
        }
        # No kernel computes a host column, so one with no origin is null.
        absent = {
            name: column.layout()
            for name, column in columns.items()
            if column.layout().storage == HOST and name not in origins
        }
        outputs: dict[object, tuple[BufferRef, Operand]] = {}
        for name, column in columns.items():
            if name in taken and not _row_numbers(pipeline, origin := taken[name]):
                row = origin.row
                storage = row_storage(pipeline.max_rows) if row == ROW else row.machine
                buffer = working_buffer(storage, origin.present != YES)
                outputs[origin[1:]] = buffer, Operand(Int64, row, origin.present)
            elif name not in taken and name not in in_place and name not in absent:
                outputs[name] = self.new_buffer(column.layout(), column.template), column
        rows = self.write(pipeline, dict(outputs.values()))

        def buffer_of(name: str) -> BufferRef:
            if name in absent:
                return self.concatenate(absent[name], [rows])
            if name not in taken:
                return in_place[name] if name in in_place else outputs[name][0]
            origin = taken[name]
            numbers = _row_numbers(pipeline, origin) or outputs[origin[1:]][0]
            return self.take(origin.buffer, numbers, 0, rows)

        return Materialized(rows, pipeline.max_rows, {name: buffer_of(name) for name in columns})

    def write(
        self,
        pipeline: PipelineBuilder,
        outputs: Mapping[BufferRef, Operand],
        at: Value | None = None,
    ) -> Size:
        """End the pipeline by writing operands to new buffers. Gives the row count.

        Rows keep their order, unless the pipeline is unfiltered and `at` says where each goes.
        """
        sizing = Compaction(RuntimeSize(), RuntimeSize()) if pipeline.is_filtered else None
        needed = [value for each in outputs.values() for value in (each.value, each.valid)]
        pipeline.steps.append(Prefetch((*needed, at) if at else tuple(needed)))
        if not outputs and len(pipeline.steps) == 1:
            return pipeline.rows
        position = at or pipeline.position()
        if sizing:
            assert isinstance(position, Position)
            has_room = values.compare("<", position, values.integer(sizing.capacity))
            pipeline.steps += [ReportCount(position), FilterRows(has_room)]
        for buffer, operand in outputs.items():
            pipeline.store(buffer, position, operand.value)
            if operand.valid != YES:
                bitmap, is_null = values.validity(buffer), values.negation(operand.valid)
                pipeline.call(kernels.core.bitmap.clear_bit, bitmap, position, when=is_null)
        room = sizing.capacity if sizing else pipeline.rows
        sink = (
            f"{'compact' if sizing else 'write'} {len(outputs)} column{'s' * (len(outputs) != 1)}"
        )
        self.add(pipeline.build(sink, [Allocation(buffer, room) for buffer in outputs], sizing))
        return sizing.produced if sizing else pipeline.rows

    def columns_of(self, pipeline: PipelineBuilder, *operands: Operand) -> list[BufferRef]:
        """The operands in memory, leaving the pipeline as it is."""
        copy = pipeline.fork()
        copy.columns = {str(number): each for number, each in enumerate(operands)}
        return list(self.materialize(copy).buffers.values())


def _row_numbers(pipeline: PipelineBuilder, origin: Origin) -> BufferRef | None:
    """The column that already holds the origin's row numbers, as after a sort."""
    row: Value = origin.row
    if pipeline.is_filtered or origin.present != YES or not isinstance(row, Load):
        return None
    plain = row.index == ROW and row.when == YES
    return row.pointer.buffer if plain and isinstance(row.pointer, Address) else None
