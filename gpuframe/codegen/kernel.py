"""Assembling a kernel's text from a pipeline's steps.

The text depends on types and layouts, never on values, and holds nothing that a user wrote.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import singledispatch

from gpuframe.codegen.aggregates import write_accumulate
from gpuframe.codegen.scans import write_scan
from gpuframe.codegen.sections import KernelSections
from gpuframe.codegen.writer import INDENT, Parameter
from planner.ir.machine import INT64, INT128, Machine
from planner.physical import steps
from planner.physical.abi import STATUS_WORDS
from planner.physical.device import kernels
from planner.physical.profile import TargetProfile
from planner.physical.program import Pipeline

_tiles = kernels.core.tiles


MAX_ARGUMENTS = 480
"""A launch takes 4 KB of arguments. A kernel reads any others from memory."""

_ROWS = "\nROWS = {}\n"
# Occupancy hides the look-back's latency: a block that waits for its carry loads nothing.
_SCAN_CONSTANTS = [f"STATUS_WORDS = {STATUS_WORDS}", "RESIDENT_BLOCKS = 3"]


@dataclass(frozen=True)
class KernelSource:
    text: str
    parameters: tuple[Parameter, ...]
    """They follow the block, the row count and the status words."""
    tile_rows: int
    interpreted_rows: int
    """A thread's rows in the interpreter: one if the tile may change, to keep the frame small."""
    state_words: int
    block_words: int
    problems: tuple[steps.Problem, ...]
    """A kernel reports one by its index here, from 1."""
    warnings: tuple[str, ...]


def generate(pipeline: Pipeline, profile: TargetProfile) -> KernelSource:
    """The fused kernel's text."""
    sections = _sections(pipeline, KernelSections(profile))
    rows = profile.fixed_rows or sections.rows_per_thread or _rows_per_thread(sections)
    return _source(sections, rows)


def generate_interpreted(
    pipeline: Pipeline, profile: TargetProfile, fused: KernelSource
) -> KernelSource:
    """The interpreter's text, which differs from the fused kernel's in its scans and tiles."""
    rows = fused.interpreted_rows
    if any(isinstance(step, steps.PrefixScan) and step.totals for step in pipeline.steps):
        return _source(_sections(pipeline, KernelSections(profile, has_coded_scans=True)), rows)
    text = fused.text.replace(_ROWS.format(fused.tile_rows // profile.block), _ROWS.format(rows))
    return replace(fused, text=text, tile_rows=rows * profile.block)


def _sections(pipeline: Pipeline, sections: KernelSections) -> KernelSections:
    for step in pipeline.steps:
        _write_step(sections, step)
    return sections


def _source(sections: KernelSections, rows: int) -> KernelSource:
    declarations, block_words = _memory(sections, rows)
    return KernelSource(
        _module(sections, rows, declarations),
        tuple(sections.writer.parameters),
        rows * sections.profile.block,
        rows if sections.profile.fixed_rows or sections.rounds_by_tile else 1,
        sections.state_words,
        block_words,
        tuple(sections.problems),
        tuple(sections.warnings),
    )


def _write_step(sections: KernelSections, step: steps.Step) -> None:
    writer = sections.writer
    match step:
        case steps.FilterRows(condition):
            writer.ready(condition)
            writer.line(f"alive[j] &= {writer.use(condition)}")
        case steps.Check(condition, problem):
            code = _problem_code(sections, problem)
            writer.ready(condition)
            writer.line(f"problem = select({writer.live_and(condition)}, int32({code}), problem)")
            if step.drops_row:
                writer.line(f"alive[j] &= not {writer.use(condition)}")
        case steps.Warn(condition, message):
            writer.ready(condition)
            if message not in sections.warnings:
                sections.warnings.append(message)
            bit = 1 << sections.warnings.index(message)
            writer.line(
                f"warnings = int32(warnings | select({writer.live_and(condition)}, {bit}, 0))"
            )
        case steps.Prefetch(values):
            writer.fetch(values)
        case steps.Store(pointer, index, value, when):
            writer.ready(pointer, index, value, when)
            stored = f"{pointer.machine.pointee}({writer.use(value)})"
            writer.line(f"if {writer.live_and(when)}:")
            writer.line(f"{INDENT}{writer.use(pointer)}[{writer.use(index)}] = {stored}")
        case steps.Effect(call):
            writer.ready(call)
        case steps.PrefixScan():
            write_scan(sections, step)
        case steps.ReportCount(position):
            args = "status", "tile == tiles - 1", sections.counters[position]
            sections.tile_ending.append(sections.call(_tiles.report_produced, *args))
        case steps.Accumulate():
            write_accumulate(sections, step)
        case steps.ExtensionStep():
            write_extension(step, sections)


@singledispatch
def write_extension(step: steps.ExtensionStep, sections: KernelSections) -> None:
    raise NotImplementedError(step)


def _problem_code(sections: KernelSections, problem: steps.Problem | steps.Faults) -> str:
    if not isinstance(problem, steps.Faults):
        sections.problems.append(problem)
        return str(len(sections.problems))
    sections.writer.ready(problem.code)
    earlier = len(sections.problems)
    sections.problems += problem.failures
    return f"{earlier} + {sections.writer.use(problem.code)}"


def _rows_per_thread(sections: KernelSections) -> int:
    """As many as fit in registers: a look-back is paid once per tile, and loads overlap."""
    carried = max(sections.writer.carried_bytes(), 4)
    if sections.state_words:
        # Look-back is slow with a wide state, so larger tiles are worth a register spill.
        fewest, most, budget = 4, 24, 192
    else:
        fewest, most, budget = 1, 8, sections.row_bytes
    if sections.writer.calls:
        most = 4 if sections.state_words else 2
    fitting = max(min(most, budget // carried), fewest)
    return next(rows for rows in (24, 16, 12, 8, 4, 2, 1) if rows <= fitting)


def _memory(sections: KernelSections, rows: int) -> tuple[list[str], int]:
    """The lines that declare a kernel's arrays and scratch, and the block memory that they take."""
    lines, stacked, words = ["alive = registers(ROWS, boolean)"], 0, 0
    for name, machine in sections.writer.arrays().items():
        nbytes = rows * machine.nbytes
        if sections.profile.stack_bytes is None or stacked + nbytes <= sections.profile.stack_bytes:
            lines.append(f"{name} = registers(ROWS, {machine})")
            stacked += nbytes
        else:
            lines.append(f"{name} = pointer_to({_block_memory_from(words)}, {machine})")
            words += -(-nbytes // 8)
    if sections.state_words or sections.cell_words:
        lines.append(f"scratch = {_block_memory_from(words)}")
        words += sections.scratch_words + sections.cell_words
    return lines, words


def _block_memory_from(word: int) -> str:
    return f"advance(block_memory(block), {word})" if word else "block_memory(block)"


def _module(sections: KernelSections, rows: int, declarations: list[str]) -> str:
    body = [*declarations, *_body(sections)]
    words = [
        word
        for parameter, name in sections.writer.parameters.items()
        for word in _words(name, parameter.machine)
    ]
    parameters = ["block: Block", "rows: int", "status: Pointer[int64]"]
    parameters += (f"{name}: {_annotation(machine)}" for name, machine in words[:MAX_ARGUMENTS])
    if later := words[MAX_ARGUMENTS:]:
        parameters.append("more: Pointer[int64]")
        body[:0] = (f"{name} = {_read(at, machine)}" for at, (name, machine) in enumerate(later))
    imports = sections.writer.imports
    lines = [
        *(["import math"] if any("math." in line for line in body) else []),
        "from .primitives import *",
        *(
            f"from .{module} import {', '.join(sorted(imports[module]))}"
            for module in sorted(imports)
        ),
        f"{_ROWS.format(rows)}WARP = {sections.profile.warp}",
        *(_SCAN_CONSTANTS if sections.state_words else []),
        *(f"{name} = {factory}" for factory, name in sections.writer.made.items()),
        *sections.definitions,
        "",
        f"def kernel({', '.join(parameters)}):",
        *(INDENT + line for line in body),
    ]
    return "\n".join(lines) + "\n"


def _words(name: str, machine: Machine) -> list[tuple[str, Machine]]:
    return [(name, INT64), (f"{name}_high", INT64)] if machine == INT128 else [(name, machine)]


def _annotation(machine: Machine) -> str:
    if machine.is_pointer:
        return f"Pointer[{machine.pointee}]"
    return "float" if machine.is_float else "int"


def _read(index: int, machine: Machine) -> str:
    if machine.is_pointer:
        return f"pointer_to(more[{index}], {machine.pointee})"
    return f"float_from(more[{index}])" if machine.is_float else f"more[{index}]"


def _body(sections: KernelSections) -> list[str]:
    writer, reports = sections.writer, sections.problems or sections.warnings
    tile = [
        f"first = {sections.call(_tiles.first_row, 'tile', 'ROWS')}",
        f"left = {sections.call(_tiles.rows_from, 'first', 'rows')}",
        *writer.tile(),
        *sections.tile_ending,
    ]
    if sections.state_words:
        # Other tiles wait for this one's state, so a block never leaves early.
        ticket = f"tile = {sections.call(_tiles.next_tile, 'status', 'scratch')}"
        tiles = f"tiles = {sections.call(_tiles.tile_count, 'rows', 'ROWS')}"
        loop, tile = [tiles, ticket, "while tile < tiles:"], [*tile, ticket]
    elif sections.tile_loop:
        loop, tile = sections.tile_loop(tile), []
    else:
        loop = [f"for tile in {sections.call(_tiles.my_tiles, 'block', 'rows', 'ROWS')}:"]
        if sections.problems and not sections.has_barriers:
            tile += ["if ballot(problem != 0) != 0:", f"{INDENT}break"]
    return [
        *(["problem = int32(0)", "warnings = int32(0)"] if reports else []),
        *writer.setup,
        *loop,
        *(INDENT + line for line in tile),
        *sections.ending,
        *([sections.report()] if reports else []),
    ]
