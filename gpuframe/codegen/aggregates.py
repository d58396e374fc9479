"""Code that updates a row's accumulators, for each tier of pre-aggregation."""

from __future__ import annotations

from typing import NamedTuple

from gpuframe.codegen.sections import KernelSections
from gpuframe.codegen.writer import INDENT
from planner.ir.machine import INT64
from planner.physical import abi
from planner.physical.abi import LIMBS
from planner.physical.device import DeviceFunction, kernels
from planner.physical.steps import Accumulate, Tier
from planner.physical.values import YES, Argument

_warp_aggregate = kernels.aggregate.warp_aggregate
_accumulate = kernels.aggregate.accumulate


def write_accumulate(sections: KernelSections, step: Accumulate) -> None:
    writer, groups = sections.writer, Argument(INT64, step.block_groups)
    inputs = (value for each in step.accumulators for value in (each.value, each.when))
    writer.ready(step.table, step.group, groups, *inputs)
    used = sorted({each.operation for each in step.accumulators})
    sections.definitions += (f"{name} = {getattr(abi, name)}" for name in used)
    if step.tier is Tier.REGISTERS:
        _in_registers(sections, step)
        return

    if step.of_limbs and not sections.profile.is_simt:
        writer.between_loops()  # Limbs take enough arithmetic to vectorize on their own.
    width, cell_count = len(step.accumulators), writer.use(groups)
    words_per_group, flush = {
        Tier.THREAD: (width * sections.profile.block, _accumulate.flush_private),
        Tier.BLOCK: (width, _accumulate.flush_shared),
        Tier.GLOBAL: (width + 1, _accumulate.flush_cached),
    }[step.tier]
    sections.cell_words = step.block_groups * words_per_group
    writer.setup += [
        f"cells = advance(scratch, {sections.scratch_words})",
        sections.call(_accumulate.clear_shared, "cells", f"{cell_count} * {words_per_group}"),
    ]
    table, group = writer.use(step.table), writer.argument(step.group)
    if step.tier is Tier.GLOBAL:
        _through_cache(sections, step, table, group, cell_count)
    else:
        addends = [
            _Addend(
                x.operation, writer.argument(x.value), "" if x.when == YES else writer.use(x.when)
            )
            for x in step.accumulators
        ]
        is_shared = step.tier is Tier.BLOCK
        update = _accumulate.update_shared if is_shared else _accumulate.update_private
        writer.line("if alive[j]:")
        _update(sections, addends, 1, update, "cells", group)
    operations = f"[{', '.join(each.operation for each in step.accumulators)}]"
    sections.ending.append(sections.call(flush, operations, width, "cells", table, cell_count))


class _Addend(NamedTuple):
    operation: str
    word: str
    condition: str


def _through_cache(
    sections: KernelSections, step: Accumulate, table: str, group: str, cell_count: str
) -> None:
    """Update the group's entry in the block's cache or, on a miss, the global table."""
    writer, width = sections.writer, len(step.accumulators)
    writer.calls += 1
    addends = _warp_aggregated(sections, step)
    entry = sections.call(_accumulate.cached_entry, "cells", cell_count, f"int64({width})", group)
    if step.of_limbs:
        writer.line("limbs_at = int64(-1)")
    writer.line("if ends_run:")
    writer.line(f"{INDENT}entry = {entry}")
    writer.line(f"{INDENT}if entry >= 0:")
    _update(sections, addends, 2, _accumulate.update_shared, "cells", "entry")
    writer.line(f"{INDENT}else:")
    if step.of_limbs:
        _add_limbs(sections, addends, table, group)
    else:
        _update(sections, addends, 2, _accumulate.merge_atomically, table, group)


def _warp_aggregated(sections: KernelSections, step: Accumulate) -> list[_Addend]:
    """Warp-aggregated atomics: adjacent rows of one group merge, and the last issues the atomic."""
    writer, addends = sections.writer, []
    run = sections.call(_warp_aggregate.offset_in_run, "alive[j]", writer.argument(step.group))
    writer.line(f"reach, ends_run = {run}")
    for column, each in enumerate(step.accumulators):
        name, word = f"word{column}", writer.argument(each.value)
        if each.when != YES:
            word = f"select({writer.use(each.when)}, {word}, 0)"
        writer.line(
            f"{name} = "
            + sections.call(_warp_aggregate.scan_run, each.operation, "int64(reach)", word)
        )
        addends.append(_Addend(each.operation, name, "" if each.when == YES else f"{name} != 0"))
    return addends


def _update(
    sections: KernelSections,
    addends: list[_Addend],
    depth: int,
    function: DeviceFunction,
    words: str,
    group: str,
) -> None:
    for column, (operation, word, condition) in enumerate(addends):
        index = f"{group} * {len(addends)} + {column}"
        update = sections.call(function, operation, words, index, word)
        if condition:
            sections.writer.line(f"{INDENT * depth}if {condition}:")
        sections.writer.line(INDENT * (depth + bool(condition)) + update)


def _add_limbs(sections: KernelSections, addends: list[_Addend], table: str, group: str) -> None:
    """A cache miss only records its offset. The warp adds together after it reconverges."""
    sections.writer.line(f"{INDENT * 2}limbs_at = int64({group}) * {len(addends)}")
    for first in range(0, len(addends), LIMBS):
        limbs = ", ".join(each.word for each in addends[first : first + LIMBS])
        words = f"advance({table}, {first})"
        adding = sections.call(
            kernels.aggregate.fixed_point.add_limbs, words, "limbs_at", f"({limbs})"
        )
        sections.writer.line(adding)


def _in_registers(sections: KernelSections, step: Accumulate) -> None:
    writer = sections.writer
    for column, each in enumerate(step.accumulators):
        total, operation = f"total{column}", each.operation
        writer.setup.append(f"{total} = int64(0)")
        word = f"select({writer.live_and(each.when)}, {writer.use(each.value)}, 0)"
        # A CPU worker's one long sum needs compensation. A GPU's threads each sum few rows.
        if operation == "ADD_FLOAT" and not sections.profile.is_simt:
            total = _compensated(sections, total, word)
        else:
            writer.line(f"{total} = {sections.call(_accumulate.merge, operation, total, word)}")
        flush = sections.call(
            _accumulate.flush_warp,
            operation,
            writer.use(step.table),
            f"int64({column})",
            total,
        )
        sections.ending.append(flush)


def _compensated(sections: KernelSections, total: str, word: str) -> str:
    """Compensated summation (TwoSum) into `total`. Gives the text of the corrected sum."""
    writer, lost, real = sections.writer, f"{total}_lost", f"float_from({total})"
    writer.setup.append(f"{lost} = 0.0")
    pair = sections.call(kernels.numeric.double_double.exact_sum, real, f"float_from({word})")
    writer.line(f"pair = {pair}")
    writer.line(f"{total} = bits_of(pair[0])")
    writer.line(f"{lost} += pair[1]")
    return f"bits_of({real} + {sections.call(kernels.numeric.rounding.finite_or, lost, 0.0)})"
