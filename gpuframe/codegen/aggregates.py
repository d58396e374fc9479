"""The text that adds rows to their groups' accumulators, for each tier."""

from __future__ import annotations

from gpuframe.codegen.parts import KernelParts
from gpuframe.codegen.writer import INDENT
from planner.lowering.steps import Accumulate, Tier
from planner.values import YES, Argument


def write_accumulate(parts: KernelParts, step: Accumulate) -> None:
    writer, groups = parts.writer, Argument("int64", step.block_groups)
    inputs = (value for each in step.accumulators for value in (each.value, each.when))
    writer.ready(step.table, step.group, groups, *inputs)
    for accumulator in step.accumulators:
        writer.imported(f"accumulate.{accumulator.operation}")
    if step.tier is Tier.REGISTERS:
        _in_registers(parts, step)
        return

    if step.computes_first and parts.shape.block == 1:
        writer.between_loops()
    width, cell_count = len(step.accumulators), writer.use(groups)
    words_a_group = {
        Tier.THREAD: width * parts.shape.block,
        Tier.BLOCK: width,
        Tier.GLOBAL: width + 1,
    }
    parts.cell_words = step.block_groups * words_a_group[step.tier]
    operations = "".join(f"{each.operation}, " for each in step.accumulators).rstrip()
    parts.definitions.append(f"OPERATIONS = ({operations})")
    writer.setup += [
        f"cells = advance(scratch, {parts.scratch_words})",
        parts.call("accumulate.clear_cells", "cells", f"{cell_count} * {words_a_group[step.tier]}"),
    ]
    table, group = writer.use(step.table), writer.use(step.group)
    writer.line("if alive[j]:")
    if step.tier is Tier.GLOBAL:
        writer.calls += 1
        entry = parts.call("accumulate.cached_entry", "cells", cell_count, f"int64({width})", group)
        writer.line(f"{INDENT}entry = {entry}")
        writer.line(f"{INDENT}if entry >= 0:")
        _update(parts, step, 2, "update_shared", "cells", "entry")
        writer.line(f"{INDENT}else:")
        _update(parts, step, 2, "merge_atomically", table, group)
    else:
        _update(parts, step, 1, f"update_{_LAYOUTS[step.tier]}", "cells", group)
    flush = f"accumulate.flush_{_LAYOUTS[step.tier]}"
    parts.ending.append(parts.call(flush, "OPERATIONS", "cells", table, cell_count))


_LAYOUTS = {Tier.THREAD: "own", Tier.BLOCK: "shared", Tier.GLOBAL: "cached"}


def _update(
    parts: KernelParts, step: Accumulate, depth: int, function: str, words: str, group: str
) -> None:
    writer, width = parts.writer, len(step.accumulators)
    for column, each in enumerate(step.accumulators):
        index = f"{group} * {width} + {column}"
        update = parts.call(
            f"accumulate.{function}", each.operation, words, index, writer.use(each.value)
        )
        if each.when != YES:
            writer.line(f"{INDENT * depth}if {writer.use(each.when)}:")
        writer.line(INDENT * (depth + (each.when != YES)) + update)


def _in_registers(parts: KernelParts, step: Accumulate) -> None:
    writer = parts.writer
    for column, each in enumerate(step.accumulators):
        total, operation = f"total{column}", each.operation
        writer.setup.append(f"{total} = int64(0)")
        word = f"select({writer.live_and(each.when)}, {writer.use(each.value)}, 0)"
        # A GPU's many threads each sum few rows. A worker's one long sum would lose digits.
        if operation == "ADD_FLOAT" and parts.shape.block == 1:
            total = _compensated(parts, total, word)
        else:
            writer.line(f"{total} = {parts.call('accumulate.merge', operation, total, word)}")
        flush = parts.call(
            "accumulate.flush_warp", operation, writer.use(step.table), f"int64({column})", total
        )
        parts.ending.append(flush)


def _compensated(parts: KernelParts, total: str, word: str) -> str:
    """Add a float's word to `total`, and give the text of the sum with its rounding put back."""
    writer, lost, real = parts.writer, f"{total}_lost", f"float_from({total})"
    writer.setup.append(f"{lost} = 0.0")
    writer.line(f"pair = {parts.call('double_double.exact_sum', real, f'float_from({word})')}")
    writer.line(f"{total}, {lost} = bits_of(pair[0]), {lost} + pair[1]")
    return f"bits_of({real} + select(math.isfinite({lost}), {lost}, 0.0))"
