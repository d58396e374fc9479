"""A logical plan to a program of pipelines, with each strategy picked from statistics."""

from __future__ import annotations

from planner.ir.plan import Plan
from planner.lowering.builder import ProgramBuilder
from planner.lowering.host_calls import with_host_stages
from planner.lowering.operators import lower_node
from planner.lowering.reproducible.scans import with_reproducible_scans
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
    program = Program(wrong_guesses, reproducible)
    builder = ProgramBuilder(profile, lower_node, program)
    result = builder.materialize(builder.lower(plan))
    program.outputs, program.rows = result.buffers, result.rows
    program.stages = with_reproducible_scans(with_host_stages(program), everywhere=reproducible)
    return program
