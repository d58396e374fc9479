"""The frames' generated kernels, run over an array's elements as if they were a column."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np

from gpuframe import settings
from gpuframe.arrays.exchange import Array
from gpuframe.columns import Column, Table
from gpuframe.columns.array_exchange import ELEMENT_TYPES, NUMPY_TYPES
from gpuframe.execution.compiled import CompiledQuery
from gpuframe.execution.run import data_of
from gpuframe.targets.base import Target
from planner.functions.udf.definitions import full_layout
from planner.ir import expr
from planner.ir.machine import BOOLEAN
from planner.ir.types import Int64
from planner.lowering import Program
from planner.lowering.builder import ProgramBuilder
from planner.lowering.expressions import evaluate
from planner.lowering.operators import lower_node
from planner.lowering.pipeline import MAX_ROWS, PipelineBuilder
from planner.lowering.reproducible.scans import with_reproducible_scans
from planner.lowering.window.functions import Domain
from planner.lowering.window.partitioning import Boundaries
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.operand import Operand, read
from planner.physical.values import ROW, YES, BufferRef, RuntimeSize, Value

_SIZE = RuntimeSize()
_LINE_LENGTH = RuntimeSize(), RuntimeSize(), RuntimeSize()
"""What `is_multiple` of `kernels/scan/arrays.py` takes in place of a divisor."""


def elements(array: Array) -> expr.Column:
    """The column that stands for an array in the expressions given to this module."""
    return expr.Column(ELEMENT_TYPES[array.dtype], "array")


def places_where(array: Array, condition: expr.Expr) -> Array:
    """The flat positions at which a condition on `elements(array)` holds."""
    column = _program(array.target, _keep_places, elements(array), condition).run(array, {})
    return replace(array, buffer=data_of(column), shape=(column.length,), dtype=NUMPY_TYPES[Int64])


def computed(array: Array, value: expr.Expr) -> Array:
    """A row-local expression of `elements(array)`."""
    column = _program(array.target, _compute, elements(array), value).run(array, {})
    return replace(array, buffer=data_of(column), dtype=NUMPY_TYPES[value.dtype])


def scan_lines(array: Array, call: expr.Expr, length: int) -> Array:
    """A window function of `elements(array)`, which starts afresh after every `length`."""
    step = _scan_all if length == array.size else _scan_lines
    odd_part = length // (length & -length)
    divisor = (length & -length) - 1, pow(odd_part, -1, 1 << 64), ((1 << 64) - 1) // odd_part
    counts = dict(
        zip(_LINE_LENGTH, np.array(divisor, np.uint64).view(np.int64).tolist(), strict=True)
    )
    program = _program(array.target, step, elements(array), call, settings.is_reproducible())
    column = program.run(array, counts)
    return replace(array, buffer=data_of(column), dtype=NUMPY_TYPES[call.dtype])


_Step = Callable[[ProgramBuilder, PipelineBuilder, expr.Expr], Operand]


class _ArrayProgram:
    """One pipeline, lowered for arrays of any size: planning would take longer than most runs."""

    def __init__(
        self,
        target: Target,
        step: _Step,
        source: expr.Column,
        node: expr.Expr,
        reproducible: bool = False,
    ) -> None:
        self._layout = full_layout(source.dtype)
        # A result must not depend on which arrays came before.
        self._compiled = CompiledQuery(target, learns=False)

        def lower(wrong_guesses: frozenset[str]) -> Program:
            given = BufferRef(self._layout)
            program = Program(wrong_guesses, inputs={given: (0, "")})
            builder = ProgramBuilder(target.profile, lower_node, program)
            pipeline = PipelineBuilder(_SIZE, MAX_ROWS, {source.name: read(given)}, ["array"])
            result = step(builder, pipeline, node)
            program.outputs[""] = output = BufferRef(full_layout(result.dtype))
            program.rows = builder.write(pipeline, {output: result})
            if reproducible:
                program.stages = with_reproducible_scans(program.stages, everywhere=True)
            return program

        self._lower = lower

    def run(self, array: Array, counts: Mapping[RuntimeSize, int]) -> Column:
        target, size = array.target, array.size
        table = Table(target, {"": Column(target, self._layout, size, array.buffer)}, size)
        return self._compiled.run(self._lower, {0: table}, {_SIZE: size, **counts}).columns[""]


_program = lru_cache(maxsize=256)(_ArrayProgram)


class _Lines(Boundaries):
    """Groups of one length, whose starts need no bitmap."""

    def __init__(self) -> None:
        self._length = list(map(values.integer, _LINE_LENGTH))

    def is_before(self, place: Value) -> Value:
        return values.apply(kernels.scan.arrays.is_multiple, BOOLEAN, place, *self._length)


def _compute(_: ProgramBuilder, pipeline: PipelineBuilder, value: expr.Expr) -> Operand:
    return evaluate(pipeline, value)


def _keep_places(_: ProgramBuilder, pipeline: PipelineBuilder, condition: expr.Expr) -> Operand:
    pipeline.keep(evaluate(pipeline, condition).is_true)
    return Operand(Int64, ROW)


def _scan_all(
    builder: ProgramBuilder, pipeline: PipelineBuilder, call: expr.Expr, lines: _Lines | None = None
) -> Operand:
    window = expr.Window().around(call)
    Domain(builder, pipeline, lines).lower([window])
    return pipeline.known[window, YES]


def _scan_lines(builder: ProgramBuilder, pipeline: PipelineBuilder, call: expr.Expr) -> Operand:
    return _scan_all(builder, pipeline, call, _Lines())
