"""A logical plan to a program of pipelines, with each strategy picked from statistics."""

from __future__ import annotations

from planner.ir.plan import Plan
from planner.lowering.builder import ProgramBuilder
from planner.lowering.host_calls import with_host_stages
from planner.lowering.operators import lower_node
from planner.lowering.reproducible.scans import with_agreeing_scans, with_reproducible_scans
from planner.lowering.reproducible.sums import with_room_for_limbs
from planner.physical.profile import TargetProfile
from planner.physical.program import Program

__all__ = ["Program", "lower"]


def lower(
    plan: Plan,
    profile: TargetProfile,
    wrong_guesses: frozenset[str] = frozenset(),
    *,
    reproducible: bool = False,
) -> Program:
    """`wrong_guesses` names the guesses about the data that an earlier run disproved."""
    if reproducible:
        profile = with_room_for_limbs(profile)
    builder = ProgramBuilder(profile, lower_node, Program(wrong_guesses, reproducible))
    result = builder.materialize(builder.lower(plan))
    builder.program.outputs, builder.program.rows = result.buffers, result.rows
    builder.program.stages = with_agreeing_scans(with_host_stages(builder.program))
    if reproducible:
        builder.program.stages = list(map(with_reproducible_scans, builder.program.stages))
    return builder.program
