"""The kernel text of a `Moments` step: see `kernels/regression/moments.py`."""

from __future__ import annotations

from collections.abc import Callable

from gpuframe.codegen.kernel import write_extension
from gpuframe.codegen.sections import KernelSections
from gpuframe.codegen.writer import INDENT
from planner.physical.device import kernels
from planner.regression.abi import MAX_REGISTER_VARIABLES, PATCH_SIDE, cell_header_words, triangle
from planner.regression.physical import STRIPES, Moments

_moments, _reproducible = kernels.regression.moments, kernels.regression.reproducible_moments

_THREAD_BYTES = 4 * (255 - 40)
"""A GPU thread's registers, less those that addresses and flags take."""
# Rounding grows with the length of a plain sum, so a thread's sums are flushed this often.
_MAX_ROWS_PER_SUM = 4096
_MAX_STAGED_ROWS = 256
# Every team ends with atomics on the same few words.
_MAX_TEAMS = 32


@write_extension.register
def _write_moments(step: Moments, sections: KernelSections) -> None:
    writer = sections.writer
    writer.ready(step.equations, *step.variables)
    equations = sums_to = writer.use(step.equations)
    sections.definitions.append(f"SIZE = {step.model.size}")
    sections.has_barriers = sections.rounds_by_tile = True

    def row() -> str:
        return f"[1.0, {', '.join(map(writer.use, step.variables))}], SIZE"

    if step.finds_origin:
        writer.setup.append("has_origin = False")
        writer.line("if alive[j] & (not has_origin):")
        writer.line(INDENT + sections.call(_moments.offer_origin, "cells", row()))
        agree = sections.call(_moments.agree_on_origin, equations, "SIZE", "cells")
        writer.between_loops("if not has_origin:", f"{INDENT}has_origin = {agree}")
    if step.stripes:
        writer.ready(step.stripes)
        sums_to = f"advance({writer.use(step.stripes)}, stripe * {step.model.equation_words})"

    fits_registers = not step.precise and step.model.size <= MAX_REGISTER_VARIABLES
    write = _in_registers if fits_registers else _in_patches
    sums, working_words, flush = write(sections, step, sums_to, row)
    sections.cell_words = cell_header_words(step.model.size) + working_words
    writer.setup += [
        f"cells = pointer_to(advance(scratch, {sections.scratch_words}), float64)",
        f"sums = registers({sums}, float64)",
        begin := sections.call(_moments.begin, equations, "SIZE", "cells", "sums", sums),
    ]
    if not step.stripes:
        sections.ending += flush
        return
    stripes = sections.call(_reproducible.my_stripes, "block", "rows", "ROWS", STRIPES)
    tiles = sections.call(_reproducible.tiles_of_stripe, "stripe", "rows", "ROWS", STRIPES)
    sections.tile_loop = lambda tile: [
        f"for stripe in {stripes}:",
        f"{INDENT}for tile in {tiles}:",
        *(2 * INDENT + line for line in tile),
        *(INDENT + line for line in (*flush, begin)),
    ]


def _in_registers(
    sections: KernelSections, step: Moments, equations: str, row: Callable[[], str]
) -> tuple[int, int, list[str]]:
    """Gives the number of a thread's sums, the block's working words, and the lines that flush."""
    writer, sums = sections.writer, triangle(step.model.size)
    # With so many sums a processor holds one block, whose threads need many loads in flight.
    sections.row_bytes = _THREAD_BYTES - 8 * (sums + step.model.size)
    writer.setup.append("summed = 0")
    writer.line("if alive[j]:")
    writer.line(INDENT + sections.call(_moments.add_own_row, "sums", "cells", row()))
    flush = [
        "summed = 0",
        sections.call(_moments.flush_own_rows, equations, "SIZE", "cells", "sums"),
    ]
    sections.tile_ending += ["summed += ROWS", f"if summed >= {_MAX_ROWS_PER_SUM}:"]
    sections.tile_ending += (INDENT + line for line in flush)
    return sums, sums * (sections.profile.warp | 1), flush if step.stripes else flush[1:]


def _in_patches(
    sections: KernelSections, step: Moments, equations: str, row: Callable[[], str]
) -> tuple[int, int, list[str]]:
    """Gives the same as `_in_registers`."""
    writer, block, size = sections.writer, sections.profile.block, step.model.size
    patches = triangle(-(-size // PATCH_SIDE))
    teams = min(max(block // patches, 1), _MAX_TEAMS)
    jobs = patches * teams
    rows_that_fit = (sections.profile.block_words - cell_header_words(size)) // (size | 1)
    staged = min(1 << rows_that_fit.bit_length() - 1, _MAX_STAGED_ROWS)
    writer.between_loops(f"for turn in range(ROWS * {block} >> {staged.bit_length() - 1}):")
    for line in (
        "for j in range(ROWS):",
        INDENT + sections.call(_moments.stage_row, "cells", staged, "turn", "j", "alive[j]", row()),
        sections.call(
            _moments.add_staged_rows, "SIZE", "cells", staged, teams, jobs, "sums", step.precise
        ),
    ):
        writer.before_loop(INDENT + line)
    if step.stripes:
        flush = sections.call(_reproducible.flush_teams, equations, "SIZE", teams, jobs, "sums")
    else:
        flush = sections.call(_moments.flush_patches, equations, "SIZE", jobs, "sums")
    return -(-jobs // block) * 2 * PATCH_SIDE**2, staged * (size | 1), [flush]
