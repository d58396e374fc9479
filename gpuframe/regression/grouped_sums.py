"""The launches that sum groups' moments and pulls in a fixed order.

Places are cut into stretches whose length depends only on how many there are, and on the model.
"""

from __future__ import annotations

from gpuframe.targets.base import Buffer, Target
from planner.physical.device import kernels
from planner.regression.model import Model

_reproducible_scores = kernels.regression.reproducible_scores
_SHORTEST_STRETCH = 256
# Enough to fill a GPU. One thread adds up a group's stretches, so there should be no more.
_MAX_BLOCKS, _MAX_THREADS = 1024, 1 << 16

GroupRange = tuple[int, int, Buffer]
"""The first group, the one after the last, and where each one's places end."""


def sum_moments(
    target: Target,
    model: Model,
    table: Buffer,
    groups: GroupRange,
    rows: int,
    listing: tuple[Buffer, Buffer],
    staged: int,
) -> None:
    """`listing` is the order of the `rows` and their columns. A block can stage `staged` rows."""
    profile, moments = target.profile, model.size * (model.size + 1) // 2
    parts = min(max(profile.block // moments, 1), staged)
    part_rows = staged // parts
    length = part_rows * _parts_of(max(rows // (_MAX_BLOCKS * parts), _SHORTEST_STRETCH), part_rows)
    stretches = _parts_of(rows, length)
    heads = target.filled(16 * moments * stretches)
    systems = table, model.system_words, model.size, *groups
    target.run(
        kernels.regression.reproducible_moments.sum_stretches,
        _parts_of(stretches, parts) * profile.block * profile.items_per_thread,
        *(*systems, *listing, length, stretches, parts, part_rows, heads),
        block_words=staged * (2 * model.size + 1),
    )
    items = (groups[1] - groups[0]) * moments
    target.run(kernels.regression.reproducible_moments.add_heads, items, *systems, length, heads)


def tally_pulls(
    target: Target,
    model: Model,
    matrices: Buffer | None,
    groups: GroupRange,
    rows: int,
    listing: tuple[Buffer, Buffer, Buffer | None],
) -> Buffer:
    """`listing` also has the rows' clusters, if they have any."""
    size, length = model.size, max(_parts_of(rows, _MAX_THREADS), _SHORTEST_STRETCH)
    stretches, count = _parts_of(rows, length), (groups[1] - groups[0]) * size
    threads = stretches * target.profile.items_per_thread
    args = matrices, size, int(model.intercept), *groups, length, stretches, *listing
    head_scores = None
    if listing[2]:
        head_scores = target.allocate(16 * size * stretches)
        target.run(_reproducible_scores.sum_head_scores, threads, *args, head_scores)
    sums = target.filled(8 * count), target.filled(8 * size * stretches)
    target.run(_reproducible_scores.sum_stretch_pulls, threads, *args, head_scores, *sums)
    target.run(_reproducible_scores.add_head_tallies, count, size, *groups, length, *sums)
    return sums[0]


def _parts_of(whole: int, each: int) -> int:
    return -(-whole // each)
