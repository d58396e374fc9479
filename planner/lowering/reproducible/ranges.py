"""Cache blocking: one pass over the rows for each range of groups whose accumulators fit L2."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from planner.ir.machine import INT64
from planner.lowering.aggregate.group_table import GroupTable
from planner.lowering.pipeline import PipelineBuilder
from planner.physical.profile import TargetProfile
from planner.physical.values import Value, all_of, compare, convert, integer

# An H100's cache has 50 MB, but each half keeps its own copy of what its processors use.
_CACHED_BYTES = 24 << 20
_MAX_RANGES = 4


def in_cached_ranges(
    table: GroupTable, rows: PipelineBuilder, slot: Value, width: int
) -> Iterator[PipelineBuilder]:
    """The rows of one range of slots at a time, if the pass touches `width` words of each."""
    builder, slots = table.builder, table.index.slots
    count = _range_count(builder.profile, 8 * width * table.likely_slots)
    if count == 1 or rows.is_costly:
        yield rows.fork()
        return
    edges = [builder.derive(_edge, slots, number, count) for number in range(count + 1)]
    for first, end in pairwise(map(integer, edges)):
        pipeline, number = rows.fork(), convert(slot, INT64)
        pipeline.keep(all_of(compare(">=", number, first), compare("<", number, end)))
        pipeline.description.append("keep a range of the groups")
        yield pipeline


def _range_count(profile: TargetProfile, table_bytes: int) -> int:
    """On a GPU, reading the rows a few times over costs less than atomics that miss the cache."""
    count = -(-table_bytes // _CACHED_BYTES)
    return count if count <= _MAX_RANGES and profile.is_simt else 1


def _edge(slots: int, number: int, count: int) -> int:
    return slots * number // count
