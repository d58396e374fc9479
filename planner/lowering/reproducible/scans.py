"""Scans of floats, whose tiles combine in a fixed order."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from planner.lowering.program import Pipeline, Stage
from planner.lowering.steps import Prefix, Step

# Few enough for the widest state to stay in registers.
_PINNED_ROWS = 4


def with_reproducible_scans(stage: Stage) -> Stage:
    if not isinstance(stage, Pipeline):
        return stage
    return replace(stage, steps=tuple(map(_reproducible, stage.steps)))


def with_pinned_tiles(steps: Iterable[Step]) -> list[Step]:
    """For passes that must agree to the bit: a scan's rounding follows the size of its tiles."""
    return [
        replace(step, rows_a_thread=_PINNED_ROWS)
        if isinstance(step, Prefix) and _rounds(step)
        else step
        for step in steps
    ]


def _reproducible(step: Step) -> Step:
    return replace(step, reproducible=True) if isinstance(step, Prefix) and _rounds(step) else step


def _rounds(scan: Prefix) -> bool:
    return any(term.machine.startswith("float") for fold in scan.totals for term in fold.terms)
