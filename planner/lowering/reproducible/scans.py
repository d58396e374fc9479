"""Scans of floats, whose tiles combine in a fixed order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from planner.physical.device import kernels
from planner.physical.program import Pipeline, Stage
from planner.physical.steps import PrefixScan, Step
from planner.physical.values import ScanOp

# Few enough for the widest state to stay in registers.
_PINNED_ROWS = 4
_EXTREMES = (kernels.scan.operators.larger, kernels.scan.operators.smaller)


def with_reproducible_scans(stages: Sequence[Stage], *, everywhere: bool) -> list[Stage]:
    """Even if not `everywhere`, a scan that several pipelines run must give the same bits in each.

    Otherwise a row could miss its own key in a table, or fall short of a maximum that it set.
    Rounding follows the order in which tiles combine, and their size.
    """
    runs = Counter(
        op
        for stage in stages
        if isinstance(stage, Pipeline)
        for step in stage.steps
        if isinstance(step, PrefixScan)
        for op in step.totals
        if _has_floats(op) and op.operator not in _EXTREMES
    )

    def fixed(step: Step) -> Step:
        if not isinstance(step, PrefixScan):
            return step
        if any(runs[op] > 1 for op in step.totals):
            return replace(step, reproducible=True, rows_per_thread=_PINNED_ROWS)
        return replace(step, reproducible=everywhere and any(map(_has_floats, step.totals)))

    return [
        replace(stage, steps=tuple(map(fixed, stage.steps)))
        if isinstance(stage, Pipeline)
        else stage
        for stage in stages
    ]


def _has_floats(op: ScanOp) -> bool:
    return any(term.machine.is_float for term in op.terms)
