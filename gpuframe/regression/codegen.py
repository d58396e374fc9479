"""The text that adds rows to a least-squares system: see `kernels/regression/moments.py`."""

from __future__ import annotations

from collections.abc import Callable

from gpuframe.codegen.sections import KernelSections
from gpuframe.codegen.writer import INDENT
from planner.physical.device import kernels
from planner.physical.steps import Moments

_THREAD_BYTES = 4 * (255 - 40)
"""A GPU thread's registers, less those that addresses and flags take."""
# These two are also in the kernels' module.
_MAX_OWN_VARIABLES, _PATCH_SIDE = 12, 3
# Rounding grows with the length of a plain sum, so a thread's sums are flushed this often.
_MAX_ROWS_PER_SUM = 4096
_MAX_STAGED_ROWS = 256
# Every team ends with atomics on the same few words.
_MAX_TEAMS = 32

_moments = kernels.regression.moments


def write_moments(sections: KernelSections, step: Moments) -> None:
    writer, size = sections.writer, 1 + len(step.variables)
    writer.ready(step.system, *step.variables)
    system = writer.use(step.system)
    sections.definitions.append(f"SIZE = {size}")
    sections.has_barriers = True

    def row() -> str:
        return f"(1.0, {', '.join(map(writer.use, step.variables))})"

    if step.finds_origin:
        writer.setup.append("has_origin = False")
        writer.line("if alive[j] and not has_origin:")
        writer.line(INDENT + sections.call(_moments.offer_origin, "cells", row()))
        agree = sections.call(_moments.agree_on_origin, system, "SIZE", "cells")
        writer.between_loops("if not has_origin:", f"{INDENT}has_origin = {agree}")

    sums_to = system
    if shares := step.shares:
        writer.ready(shares.systems)
        sections.shares = shares.count
        sums_to = f"advance({writer.use(shares.systems)}, share * {shares.words})"

    if step.precise or size > _MAX_OWN_VARIABLES:
        sums, working_words = _in_patches(sections, sums_to, size, row, step.precise)
    else:
        sums, working_words = _in_registers(sections, sums_to, size, row)
    sections.cell_words = _header_words(size) + working_words
    writer.setup += [
        f"cells = pointer_to(advance(scratch, {sections.scratch_words}), float64)",
        f"sums = registers({sums}, float64)",
        begin := sections.call(_moments.begin, system, "SIZE", "cells", "sums", sums),
    ]
    if shares:
        sections.share_ending.append(begin)


def _in_registers(
    sections: KernelSections, system: str, size: int, row: Callable[[], str]
) -> tuple[int, int]:
    """Gives the number of a thread's sums, and the block's words of working space."""
    writer, sums = sections.writer, _triangle(size)
    # With so many sums a processor holds one block, whose threads need many loads in flight.
    sections.row_bytes = _THREAD_BYTES - 8 * (sums + size)
    writer.setup.append("summed = 0")
    writer.line("if alive[j]:")
    writer.line(INDENT + sections.call(_moments.add_own_row, "sums", "cells", row()))
    flush = sections.call(_moments.flush_own_rows, system, "SIZE", "cells", "sums")
    sections.tile_ending += [
        "summed += ROWS",
        f"if summed >= {_MAX_ROWS_PER_SUM}:",
        f"{INDENT}summed = 0",
        INDENT + flush,
    ]
    if sections.shares:
        sections.share_ending += ["summed = 0", flush]
    else:
        sections.ending.append(flush)
    return sums, sums * (sections.profile.warp | 1)


def _in_patches(
    sections: KernelSections, system: str, size: int, row: Callable[[], str], precise: bool
) -> tuple[int, int]:
    """Gives the same as `_in_registers`."""
    writer, block = sections.writer, sections.profile.block
    patches = _triangle(-(-size // _PATCH_SIDE))
    teams = min(max(block // patches, 1), _MAX_TEAMS)
    jobs = patches * teams
    rows_that_fit = (sections.profile.block_words - _header_words(size)) // (size | 1)
    staged = min(1 << rows_that_fit.bit_length() - 1, _MAX_STAGED_ROWS)
    writer.between_loops(f"for turn in range(ROWS * BLOCK // {staged}):")
    for line in (
        "for j in range(ROWS):",
        INDENT + sections.call(_moments.stage_row, "cells", staged, "turn", "j", "alive[j]", row()),
        sections.call(
            _moments.add_staged_rows, "SIZE", "cells", staged, teams, jobs, "sums", precise
        ),
    ):
        writer.before_loop(INDENT + line)
    if sections.shares:
        args = system, "SIZE", teams, jobs, "sums"
        sections.share_ending.append(
            sections.call(kernels.regression.reproducible_moments.flush_teams_in_turn, *args)
        )
    else:
        sections.ending.append(sections.call(_moments.flush_patches, system, "SIZE", jobs, "sums"))
    return -(-jobs // block) * 2 * _PATCH_SIDE**2, staged * (size | 1)


def _header_words(size: int) -> int:
    return 2 * size + 1


def _triangle(side: int) -> int:
    return side * (side + 1) // 2
