"""Timing steps that this process has never run, once each, and checking them afterwards."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from benchmarks.trial import Bar, Result, Timing, time_once
from gpuframe.targets import current_target


class Step(NamedTuple):
    ours: Callable[[], Any]
    peer: Callable[[], Any]
    check: Callable[[Any, Any], None]
    """Takes our answer and the peer's, and raises if ours is wrong."""


class Times(NamedTuple):
    ours: float
    peer: float
    compiling: float
    """The part of `ours` spent compiling, assembling or loading kernels."""


@dataclass
class FirstRuns:
    peer_name: str
    times: dict[str, Times] = field(default_factory=dict)
    """Of the steps that gave the right answer."""
    refused: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    imported_numba: bool = False
    imported_numba_by: str | None = None
    """The first step after which Numba was loaded."""
    compilations: int = 0
    meter: dict[str, float] = field(default_factory=dict)

    def result(self, name: str, statistic: Callable[[list[float]], float] = sum) -> Result:
        """The statistic of our times, beside that of the peer's."""
        result = Result(name, peer_name=self.peer_name)
        if self.times:
            result.ours = Timing.of_one(statistic([each.ours for each in self.times.values()]))
            result.peer = Timing.of_one(statistic([each.peer for each in self.times.values()]))
        if self.failed or not self.times:
            reasons = self.failed or self.refused
            result.error = "; ".join(f"{step}: {reason}" for step, reason in reasons.items())
        seconds = {step: times._asdict() for step, times in self.times.items()}
        result.details = asdict(self) | {"times": seconds}
        return result


def numba_bar(imported: bool) -> Bar:
    return Bar(int(imported), " imports of Numba", at_most=0)


def run_once(
    steps: Mapping[str, Step], peer_name: str, refusals: tuple[type[Exception], ...] = ()
) -> FirstRuns:
    """The peer goes first, so that gpuframe's background compiling cannot slow it."""
    runs, target = FirstRuns(peer_name), current_target()
    theirs = {name: time_once(step.peer) for name, step in steps.items()}
    answers = {}
    for name, step in steps.items():
        before = target.meter.compile_seconds
        try:
            seconds, answers[name] = time_once(step.ours)
        except Exception as error:
            (runs.refused if isinstance(error, refusals) else runs.failed)[name] = _reason(error)
        else:
            runs.times[name] = Times(
                seconds, theirs[name][0], target.meter.compile_seconds - before
            )
        if "numba" in sys.modules and not runs.imported_numba:
            runs.imported_numba, runs.imported_numba_by = True, name
    runs.compilations, runs.meter = target.compilations, asdict(target.meter)
    for name in list(answers):
        try:
            steps[name].check(answers.pop(name), theirs.pop(name)[1])
        except Exception as error:
            runs.failed[name] = _reason(error)
            del runs.times[name]
    return runs


def _reason(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
