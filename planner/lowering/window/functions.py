"""Window functions on rows that are partitioned already."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from planner.functions.windows.registry import State, WindowFunction
from planner.ir.expr import Direction, Over, WindowCall
from planner.ir.machine import BOOLEAN, INT8, INT64, Machine
from planner.ir.source import Layout
from planner.ir.types import Int64
from planner.lowering.builder import ProgramBuilder, working_buffer
from planner.lowering.expressions import evaluate
from planner.lowering.keys import KeyEncoding, integer_key
from planner.lowering.pipeline import MAX_ROWS, PipelineBuilder, PipelineCallContext
from planner.lowering.scans import scans_read_by, substituted
from planner.lowering.sorting import order_of
from planner.lowering.window.partitioning import Boundaries
from planner.physical import values
from planner.physical.device import DeviceFunction
from planner.physical.operand import Operand, read
from planner.physical.program import Allocation, ExtensionStage, Launch, Size
from planner.physical.steps import Check, Effect, HostCall, PrefixScan, Warn, WrongGuess
from planner.physical.values import (
    NO,
    ONE,
    ROW,
    YES,
    Address,
    BufferRef,
    RuntimeSize,
    Value,
    binary,
    compare,
    convert,
    integer,
)


class Domain:
    """A pipeline whose groups are contiguous. Without `boundaries` it is one group."""

    def __init__(
        self, builder: ProgramBuilder, pipeline: PipelineBuilder, boundaries: Boundaries | None
    ) -> None:
        self.builder, self.pipeline, self.boundaries = builder, pipeline, boundaries
        self.count = integer(pipeline.rows)
        self.shared: dict[object, list[BufferRef]] = {}
        self.buffers: dict[Operand, BufferRef] = {}
        self.guesses: list[Check] = []

    def lower(self, windows: Sequence[Over]) -> None:
        """Make each of `windows` known. Their arguments can be evaluated on the pipeline."""
        pipeline = self.pipeline
        calls = {each: each.operand for each in windows if isinstance(each.operand, WindowCall)}
        # The arguments' checks come first, so that no check separates the functions' scans.
        for call in calls.values():
            for arg in call.args:
                pipeline.known[arg, YES] = evaluate(pipeline, arg)
        for window, call in calls.items():
            function = WindowFunction.of(call)
            operands = [evaluate(pipeline, arg) for arg in call.args]
            if not function.reads_codes:
                operands = [operand.decoded() for operand in operands]
            valid = values.all_of(*(each.valid for each in operands if function.propagates_nulls))
            result = function.lower(_Context(pipeline, call, valid, self), *operands)
            pipeline.known[window, YES] = replace(result.only_where(valid), dtype=call.dtype)
        self._check_guesses()
        names = ", ".join(dict.fromkeys(call.function for call in calls.values()))
        pipeline.description.append(f"scan {names}")

    def _check_guesses(self) -> None:
        """Checks that are added last neither separate scans nor cost a pass of their own."""
        steps = self.pipeline.steps
        for check in dict.fromkeys(self.guesses):
            # Ahead of a scan, a check keeps no value in a register across it.
            goes_first = (
                steps and isinstance(steps[-1], PrefixScan) and not scans_read_by(check.condition)
            )
            steps.insert(len(steps) - bool(goes_first), check)
        self.guesses.clear()

    def write(self, outputs: dict[BufferRef, Operand]) -> None:
        """Run the pipeline so far. Every row has then passed its checks, so they are dropped."""
        pipeline = self.pipeline
        self.builder.write(pipeline.fork(), outputs)
        pipeline.steps = [step for step in pipeline.steps if not isinstance(step, Check | Warn)]
        pipeline.description = ["materialized rows"]

    def without_scans(self, inputs: Sequence[Value]) -> tuple[Value, ...]:
        """The same values in a form that another pipeline can compute, with no steps of ours."""
        buffers = {value: _buffer_for(value) for value in inputs if scans_read_by(value)}
        if buffers or any(isinstance(step, Check | HostCall) for step in self.pipeline.steps):
            self.write({buffer: Operand(Int64, value) for value, buffer in buffers.items()})
        return tuple(
            _loaded(buffers[value], value) if value in buffers else value for value in inputs
        )


def _buffer_for(value: Value) -> BufferRef:
    return working_buffer(INT8 if value.machine == BOOLEAN else value.machine)


def _loaded(buffer: BufferRef, like: Value) -> Value:
    return convert(values.load(buffer, ROW), like.machine)


@dataclass(frozen=True)
class _Context(PipelineCallContext):
    """The `WindowContext` of `planner.functions.windows.registry`."""

    domain: Domain
    allocations: list[Allocation] = field(default_factory=list)

    @property
    def row_limit(self) -> int:
        return self.pipeline.row_limit

    @property
    def rows(self) -> Size:
        return self.pipeline.rows

    @property
    def is_grouped(self) -> bool:
        return self.domain.boundaries is not None

    @property
    def place(self) -> Value:
        return self.pipeline.position()

    @property
    def first(self) -> Value:
        return self.domain.boundaries.first if self.domain.boundaries else values.zero(INT64)

    @property
    def end(self) -> Value:
        return self.domain.boundaries.end if self.domain.boundaries else self.domain.count

    @property
    def starts_group(self) -> Value:
        groups = self.domain.boundaries
        return groups.is_before(ROW) if groups else compare("==", self.place, self.first)

    @property
    def ends_group(self) -> Value:
        groups, after = self.domain.boundaries, binary("+", ROW, ONE)
        return groups.is_before(after) if groups else compare("==", after, self.end)

    def running(
        self,
        operator: DeviceFunction,
        term: State,
        identity: State,
        when: Value = YES,
        *,
        restart: Value = NO,
        reverse: bool = False,
        commutes: bool = False,
    ) -> State:
        neutral = (identity,) if isinstance(identity, Value) else identity
        pairs = zip((term,) if isinstance(term, Value) else term, neutral, strict=True)
        terms = tuple(values.select(when, *pair) for pair in pairs)
        if self.is_grouped:
            restart = values.any_of(restart, self.ends_group if reverse else self.starts_group)
        scan = self._backwards if reverse else self.pipeline.running
        totals = scan(operator, terms, neutral, restart=restart, commutes=commutes)
        shaped: Any = totals[0] if isinstance(term, Value) else totals
        state: State = shaped
        return state

    def _backwards(
        self,
        operator: DeviceFunction,
        terms: tuple[Value, ...],
        identity: tuple[Value, ...],
        *,
        restart: Value,
        commutes: bool,
    ) -> tuple[Value, ...]:
        """A forward scan by a pipeline that takes the rows from the last."""
        assert not self.pipeline.is_filtered, "a reversed scan does not stream"
        place = binary("-", binary("-", self.domain.count, ONE), ROW)
        inputs = substituted(self.domain.without_scans([restart, *terms]), {ROW: place})
        description = ["rows from the last", f"scan {self.expr.function}"]
        mirror = PipelineBuilder(self.rows, self.pipeline.max_rows, {}, description)
        totals = mirror.running(
            operator, inputs[1:], identity, restart=inputs[0], commutes=commutes
        )
        outputs = {_buffer_for(total): Operand(Int64, total) for total in totals}
        # Computing the place again is cheaper than holding it in a register across the scan.
        again = binary("-", binary("-", integer(self.rows), ONE), ROW)
        self.domain.builder.write(mirror, outputs, at=again)
        return tuple(_loaded(buffer, total.value) for buffer, total in outputs.items())

    def was_wrong(self, guess: str) -> bool:
        return guess in self.domain.builder.program.wrong_guesses

    def guess(self, guess: str, *, wrong_at_row: Value) -> None:
        self.domain.guesses.append(Check(wrong_at_row, WrongGuess(guess), drops_row=False))

    def materialize(self, *operands: Operand) -> list[BufferRef]:
        pipeline, domain = self.pipeline, self.domain
        assert not pipeline.is_filtered, "a streaming function must not materialize"
        domain.buffers |= {each: each.in_place for each in operands if each.in_place}
        missing = {
            operand: domain.builder.new_buffer(operand.layout(), operand.template)
            for operand in operands
            if operand not in domain.buffers
        }
        if missing:
            domain.write({buffer: operand for operand, buffer in missing.items()})
            domain.buffers |= missing
            for key, operand in pipeline.known.items():
                if operand in missing and scans_read_by(operand.value, operand.valid):
                    pipeline.known[key] = read(missing[operand])
        return [domain.buffers[operand] for operand in operands]

    def materialize_as(self, storage: Machine, *values: Value) -> list[BufferRef]:
        outputs = {working_buffer(storage): Operand(Int64, value) for value in values}
        self.domain.write(outputs)
        return list(outputs)

    def once(self, key: object, compute: Callable[[], list[BufferRef]]) -> list[BufferRef]:
        if (key := (self.expr.args, key)) not in self.domain.shared:
            self.domain.shared[key] = compute()
        return self.domain.shared[key]

    def sorted_places(self, keys: Sequence[tuple[Operand, Direction]]) -> BufferRef:
        encodings = [KeyEncoding(key, *direction) for key, direction in keys]
        if self.is_grouped:
            encodings.insert(0, KeyEncoding(integer_key(self.first, self.row_limit)))
        return order_of(self.domain.builder, self.pipeline.fork(), encodings)

    def group_starts(self) -> tuple[BufferRef, Size]:
        places = PipelineBuilder(self.rows, self.pipeline.max_rows, {}, ["first row of each group"])
        places.keep(self.starts_group)
        starts = working_buffer(INT64)
        return starts, self.domain.builder.write(places, {starts: Operand(Int64, ROW)})

    def add(self, stage: ExtensionStage) -> None:
        self.domain.builder.add(stage)

    def derive(self, function: Callable[..., int], *sizes: Size) -> Size:
        return self.domain.builder.derive(function, *sizes)

    def allocate(self, layout: Layout, rows: Size, *, zeroed: bool = False) -> BufferRef:
        self.allocations.append(Allocation(BufferRef(layout), rows, zeroed=zeroed))
        return self.allocations[-1].buffer

    def launch(
        self,
        function: DeviceFunction,
        items: Size,
        *args: BufferRef | Address | RuntimeSize | float | None,
    ) -> None:
        self.domain.builder.add(Launch(function, items, args, tuple(self.allocations)))
        self.allocations.clear()

    def perform(self, description: str, items: Size, call: Value) -> None:
        pipeline = PipelineBuilder(items, MAX_ROWS, {}, [], [Effect(call)])
        self.domain.builder.add(pipeline.build(description, self.allocations))
        self.allocations.clear()
