"""A pipeline under construction."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from planner.ir.expr import Aggregate, Call, Expr, WindowCall
from planner.ir.machine import INT32, INT64, VOID, Machine
from planner.ir.messages import operation_of, source_of, subject_of
from planner.ir.types import DataType
from planner.lowering import host_calls
from planner.lowering.scans import with_scan_op, without_unread_scan_ops
from planner.physical import values
from planner.physical.device import DeviceFunction, kernels
from planner.physical.operand import Operand, read
from planner.physical.program import Allocation, Compaction, Hashing, Pipeline, Size
from planner.physical.steps import (
    Check,
    Effect,
    Evidence,
    Failure,
    Faults,
    FilterRows,
    PrefixScan,
    Problem,
    Step,
    Store,
    Warn,
)
from planner.physical.values import NO, ROW, YES, BufferRef, HostFunction, Position, ScanOp, Value

MAX_ROWS = (1 << 42) - 1
"""Exact sums are cut into limbs that cannot overflow in this many rows."""
_FEW_ROWS = (1 << 31) - 1


@dataclass
class PipelineBuilder:
    """The steps of one kernel so far. Columns are lazy operands, and cost nothing until used."""

    rows: Size
    """How many rows the pipeline starts with."""
    max_rows: int
    columns: dict[str, Operand]
    description: list[str]
    steps: list[Step] = field(default_factory=list)
    is_filtered: bool = False
    is_costly: bool = False
    """Whether materializing the rows is likely to be cheaper than computing them twice."""
    known: dict[tuple[Expr, Value], Operand] = field(default_factory=dict)
    """Expressions of the current columns that are already lowered, and the guard of each."""
    deferred_checks: dict[Value, list[Check]] = field(default_factory=dict)
    """The checks of each aggregate's result, which are added where it is read, under that guard."""
    _position: Position | None = None

    @property
    def row_limit(self) -> int:
        """`max_rows`, rounded up so that tables of different lengths share kernels."""
        return _FEW_ROWS if self.max_rows <= _FEW_ROWS else MAX_ROWS

    @property
    def in_place(self) -> dict[str, BufferRef]:
        return {name: buffer for name, x in self.columns.items() if (buffer := x.in_place)}

    def fork(self) -> PipelineBuilder:
        """A copy that computes the same rows again, in a kernel of its own."""
        return replace(
            self,
            columns=dict(self.columns),
            description=list(self.description),
            steps=list(self.steps),
            known=dict(self.known),
        )

    def set_columns(self, columns: dict[str, Operand]) -> None:
        self.columns, self.known, self.deferred_checks = columns, {}, {}

    def keep(self, condition: Value) -> None:
        if condition != YES:
            self.steps.append(FilterRows(condition))
            self.is_filtered, self._position = True, None
            # Window results are stale: they were computed over the rows before this filter.
            self.known = {key: known for key, known in self.known.items() if key[0].is_row_local}

    def check(self, condition: Value, problem: Problem | Faults) -> None:
        if condition != NO:
            self.steps.append(Check(condition, problem))

    def call(self, function: DeviceFunction, *args: Value, when: Value = YES) -> None:
        self.steps.append(Effect(values.apply(function, VOID, *args, when=when)))

    def store(self, buffer: BufferRef, index: Value, value: Value, when: Value = YES) -> None:
        self.steps.append(Store(values.address(buffer), index, value, when))

    def running(
        self,
        operator: DeviceFunction,
        terms: tuple[Value, ...],
        identity: tuple[Value, ...],
        *,
        restart: Value = NO,
        commutes: bool = False,
    ) -> tuple[Value, ...]:
        """The fields of a `ScanOp` over the live rows."""
        self.steps, scan_op = with_scan_op(
            self.steps, ScanOp(operator, terms, identity, restart, commutes)
        )
        return scan_op.results

    def prefix_sum(self, term: Value) -> Value:
        """The inclusive sum of an int64 over the live rows."""
        zero = values.zero(INT64)
        return self.running(kernels.scan.operators.add, (term,), (zero,), commutes=True)[0]

    def position(self) -> Value:
        """Each live row's place among the live rows."""
        if not self.is_filtered:
            return ROW
        if self._position is None:
            self._position = Position(INT64)
            # If no row has been dropped since the last scan, counting can share its look-back.
            for index, step in reversed(list(enumerate(self.steps))):
                if isinstance(step, FilterRows):
                    break
                if isinstance(step, PrefixScan):
                    self.steps[index] = replace(step, position=self._position)
                    return self._position
            self.steps.append(PrefixScan(position=self._position))
        return self._position

    def build(
        self, sink: str, allocations: list[Allocation], sizing: Compaction | Hashing | None = None
    ) -> Pipeline:
        description = (*self.description, sink)
        steps = without_unread_scan_ops(self.steps)
        return Pipeline(description, self.rows, steps, tuple(allocations), sizing)


@dataclass(frozen=True)
class Materialized:
    """Rows that are in memory."""

    rows: Size
    max_rows: int
    buffers: dict[str, BufferRef]
    label: str = "materialized rows"

    def scan(self) -> PipelineBuilder:
        return PipelineBuilder(self.rows, self.max_rows, self.at(ROW), [self.label])

    def only(self, name: str) -> Materialized:
        return replace(self, buffers={name: self.buffers[name]})

    def at(self, row: Value, present: Value = YES) -> dict[str, Operand]:
        return {name: read(buffer, row, present) for name, buffer in self.buffers.items()}


def row_storage(max_rows: int) -> Machine:
    return INT32 if max_rows <= _FEW_ROWS else INT64


@dataclass(frozen=True)
class PipelineCallContext:
    """A `CallContext` whose checks become steps of a pipeline, for the rows where `guard` holds."""

    pipeline: PipelineBuilder
    expr: Call | Aggregate | WindowCall
    guard: Value
    operands: Sequence[Operand] = field(default=(), kw_only=True)
    """A scalar call's arguments, which its errors show."""

    @property
    def dtype(self) -> DataType:
        return self.expr.dtype

    @property
    def options(self) -> Any:
        return self.expr.options

    def fail_if(
        self,
        condition: Value,
        problem: str,
        *,
        shown: Sequence[Operand] | None = None,
        noun: str = "value",
    ) -> None:
        if (failed := values.all_of(self.guard, condition)) != NO:
            self.pipeline.check(failed, *self._failures([problem], shown, noun))

    def fail_with(self, code: Value, problems: Sequence[str]) -> None:
        """Where `code` is positive, fail with the problem that it counts to, from 1."""
        failed = values.compare(">", code, values.zero(INT32))
        failures = self._failures(problems, None, "argument")
        self.pipeline.check(values.all_of(self.guard, failed), Faults(code, failures))

    def warn_if(self, condition: Value, problem: str) -> None:
        self.pipeline.steps.append(Warn(values.all_of(self.guard, condition), problem))

    def on_host(self, function: HostFunction, x: Operand, dtype: DataType) -> Operand:
        label = subject_of(self.expr)
        return host_calls.on_host(self.pipeline.steps, label, function, x, self.guard, dtype)

    def _failures(
        self, problems: Sequence[str], shown: Sequence[Operand] | None, noun: str
    ) -> tuple[Failure, ...]:
        args = {id(each): arg for each, arg in zip(self.operands, self.expr.args, strict=False)}
        operands = self.operands if shown is None else shown
        evidence = tuple(Evidence(x, source_of(args.get(id(x), self.expr))) for x in operands)
        subject = operation_of(self.expr) if evidence else subject_of(self.expr)
        prefix = f"{subject}: " if subject else ""
        return tuple(Failure(prefix + problem, evidence, noun) for problem in problems)
