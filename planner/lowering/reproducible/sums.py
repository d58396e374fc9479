"""Sums of floats as integer limbs, in passes that follow the one that finds their bounds.

`gpuframe/kernels/aggregate/fixed_point.py` has the arithmetic.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

from planner.ir.machine import FLOAT64, INT64
from planner.lowering.aggregate.group_table import GroupTable
from planner.lowering.builder import working_buffer
from planner.lowering.pipeline import MAX_ROWS, PipelineBuilder
from planner.physical import values
from planner.physical.abi import LIMBS
from planner.physical.device import kernels
from planner.physical.profile import TargetProfile
from planner.physical.program import Allocation
from planner.physical.steps import Accumulate, Accumulator, Tier
from planner.physical.values import (
    ROW,
    BufferRef,
    Constant,
    RuntimeSize,
    Value,
    all_of,
    apply,
    binary,
    compare,
    convert,
    integer,
    load,
)

_fixed_point = kernels.aggregate.fixed_point
_MAX_LIMB_BITS = 32
_ATOMIC_TIERS = (Tier.BLOCK, Tier.GLOBAL)
# An H100's cache has 50 MB, but each half keeps its own copy of what its processors use.
_CACHED_BYTES = 24 << 20
_MAX_RANGES = 4


def with_room_for_limbs(profile: TargetProfile) -> TargetProfile:
    """A CPU worker's table is ordinary memory, so it can hold as many groups as by default."""
    if profile.is_simt:
        return profile
    return replace(profile, block_words=LIMBS * profile.block_words)


def limb_bits(terms: int) -> int:
    """The widest limbs whose sum over this many terms fits an int64."""
    return min(63 - terms.bit_length(), _MAX_LIMB_BITS)


class GroupConstants:
    """Scales and pivots for later passes: float64s for each slot. `slot` is each row's own."""

    def __init__(self, table: GroupTable, slot: Value) -> None:
        self._table, self._slot = table, slot
        self._numbers, self._width = working_buffer(FLOAT64), RuntimeSize()
        self._stride = integer(self._width)
        self._columns: dict[Value, int] = {}

    @property
    def width(self) -> int:
        return len(self._columns)

    def at_row(self, number: Value) -> Value:
        """`number` is a value of a pipeline over the slots."""
        if not self._table.keys:
            return number  # No row changes it, so a kernel computes it ahead of its tiles.
        column = self._columns.setdefault(number, len(self._columns))
        return load(self._numbers, self._index(self._slot, column))

    def write(self) -> None:
        if not self._columns:
            return
        builder, slots, width = self._table.builder, self._table.index.slots, self.width
        builder.program.constants[self._width] = width
        groups = PipelineBuilder(slots, MAX_ROWS, {}, ["groups"])
        for number, column in self._columns.items():
            groups.store(self._numbers, self._index(ROW, column), number)
        room = Allocation(self._numbers, slots, 64 * width)
        builder.add(groups.build("compute scales and pivots", [room]))

    def _index(self, slot: Value, column: int) -> Value:
        return binary("+", binary("*", slot, self._stride), Constant(INT64, column))


@dataclass
class _Pass:
    table: BufferRef = field(default_factory=lambda: working_buffer(INT64))
    width: RuntimeSize = field(default_factory=RuntimeSize)
    limbs: list[Accumulator] = field(default_factory=list)


class FixedPointSums:
    """The float sums of one table's groups."""

    def __init__(self, table: GroupTable, constants: GroupConstants) -> None:
        self._table, self._constants = table, constants
        self._passes: list[_Pass] = []

    def __bool__(self) -> bool:
        return bool(self._passes)

    def add(self, term: Value, when: Value, bound_at_slot: Value, bound_at_group: Value) -> Value:
        """The sum, for the table's reader. The terms' bound is given as a pass over the slots
        reads it, and as that reader does."""
        table, bits = self._table, self._bits
        scale = self._constants.at_row(apply(_fixed_point.scale_for, FLOAT64, bound_at_slot, bits))
        units = apply(_fixed_point.to_fixed_point, FLOAT64, term, scale, bits)
        sums, limbs = self._pass_with_room(), []
        start = binary("*", table.read_slot, integer(sums.width))
        for _ in range(LIMBS):
            index = binary("+", start, Constant(INT64, len(sums.limbs)))
            limbs.append(values.load(sums.table, index, table.readable))
            limb = apply(_fixed_point.leading_limb, INT64, units)
            sums.limbs.append(Accumulator("ADD_INT", limb, when))
            units = apply(_fixed_point.limb_remainder, FLOAT64, units, bits)
        return apply(_fixed_point.limbs_to_float, FLOAT64, *limbs, bound_at_group, bits)

    def run(self, rows: PipelineBuilder, slot: Value) -> None:
        """Add the passes. Each of `rows` has its group's `slot`."""
        builder, slots = self._table.builder, self._table.index.slots
        for each in self._passes:
            width = builder.program.constants[each.width] = len(each.limbs)
            tier, block_groups = self._table.choose_tier(width)
            limbs = tuple(map(_unless_zero, each.limbs) if tier in _ATOMIC_TIERS else each.limbs)
            table = values.address(each.table)
            step = Accumulate(table, slot, limbs, tier, block_groups, of_limbs=True)
            room = [Allocation(each.table, slots, 64 * width, zeroed=True)]
            for pipeline in in_cached_ranges(
                self._table, rows, slot, width + self._constants.width
            ):
                pipeline.steps.append(step)
                builder.add(pipeline.build(f"sum in fixed point, through {tier.value}", room))
                room = []

    @cached_property
    def _bits(self) -> Value:
        return integer(self._table.builder.derive(limb_bits, self._table.rows.rows))

    def _pass_with_room(self) -> _Pass:
        """Reading the keys again costs less than a slower tier would, unless they need a join."""
        if self._passes:
            last, choose_tier = self._passes[-1], self._table.choose_tier
            keeps_tier = choose_tier(len(last.limbs) + LIMBS)[0] is choose_tier(LIMBS)[0]
            if keeps_tier or self._table.rows.is_costly:
                return last
        self._passes.append(_Pass())
        return self._passes[-1]


def _unless_zero(limb: Accumulator) -> Accumulator:
    """A term's 53 bits often leave a limb empty, which needs no atomic."""
    is_set = compare("!=", limb.value, values.zero(INT64))
    return Accumulator(limb.operation, limb.value, values.all_of(limb.when, is_set))


def in_cached_ranges(
    table: GroupTable, rows: PipelineBuilder, slot: Value, width: int
) -> Iterator[PipelineBuilder]:
    """Cache blocking: a pass for each range of slots that fits L2, at `width` words a slot."""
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
