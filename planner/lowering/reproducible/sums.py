"""Sums of floats as integer limbs, in passes that follow the one that finds their bounds.

`gpuframe/kernels/aggregate/fixed_point.py` has the arithmetic.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

from planner.ir.machine import FLOAT64, INT64
from planner.lowering.aggregate.group_table import GroupTable
from planner.lowering.builder import working_buffer
from planner.lowering.pipeline import PipelineBuilder
from planner.lowering.reproducible.group_constants import GroupConstants
from planner.lowering.reproducible.ranges import in_cached_ranges
from planner.physical import values
from planner.physical.abi import LIMBS
from planner.physical.device import kernels
from planner.physical.profile import TargetProfile
from planner.physical.program import Allocation
from planner.physical.steps import Accumulate, Accumulator, Tier
from planner.physical.values import (
    BufferRef,
    Constant,
    RuntimeSize,
    Value,
    apply,
    binary,
    compare,
    integer,
)

_fixed_point = kernels.aggregate.fixed_point
_MAX_LIMB_BITS = 32
_ATOMIC_TIERS = (Tier.BLOCK, Tier.GLOBAL)


def with_room_for_limbs(profile: TargetProfile) -> TargetProfile:
    """A CPU worker's table is ordinary memory, so it can hold as many groups as by default."""
    if profile.is_simt:
        return profile
    return replace(profile, block_words=LIMBS * profile.block_words)


def limb_bits(terms: int) -> int:
    """The widest limbs whose sum over this many terms fits an int64."""
    return min(63 - terms.bit_length(), _MAX_LIMB_BITS)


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
