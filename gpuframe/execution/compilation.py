"""Kernel texts ahead of a run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from gpuframe import settings
from gpuframe.codegen import generate
from gpuframe.execution.query import lowered, prepared_program
from gpuframe.execution.sources import bind
from gpuframe.targets.base import Target
from planner.ir.plan import Plan
from planner.physical.profile import TargetProfile
from planner.physical.program import Pipeline


def kernel_texts(plan: Plan, profile: TargetProfile) -> list[str]:
    """The kernels that a target of this profile would run, whichever target holds the data."""
    program = lowered(
        bind(plan).plan,
        profile,
        optimize=True,
        wrong_guesses=frozenset(),
        reproducible=settings.is_reproducible(),
    )
    return [
        generate(stage, profile).text for stage in program.stages if isinstance(stage, Pipeline)
    ]


def precompile(plans: Iterable[Plan]) -> None:
    """Compile the plans' kernels into the cache on disk, on every core."""
    texts: dict[Target, list[str]] = defaultdict(list)
    for bound in map(bind, plans):
        texts[bound.target] += prepared_program(bound, True).kernel_texts()
    for target, wanted in texts.items():
        target.precompile(wanted)
