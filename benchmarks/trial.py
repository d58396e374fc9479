"""What a benchmark job is, and how one is timed, checked and judged."""

from __future__ import annotations

import statistics
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from gpuframe.targets import current_target

_T = TypeVar("_T")

_MIN_RUNS = 5
_SHORTEST_SECONDS = 0.2
_LONGEST_SECONDS = 1.0


class WrongAnswerError(Exception):
    """gpuframe's answer differs from the reference."""


@dataclass(frozen=True)
class Timing:
    first: float
    """Seconds for the first call. With tier="compiled", it waits for any uncached kernel."""
    median: float
    """Seconds for a later call."""
    runs: int

    @classmethod
    def of_one(cls, seconds: float) -> Timing:
        return cls(seconds, seconds, runs=1)


@dataclass(frozen=True)
class Bar:
    """A measured figure and the limit that it should keep to."""

    figure: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    @property
    def met(self) -> bool:
        too_low = self.at_least is not None and self.figure < self.at_least
        too_high = self.at_most is not None and self.figure > self.at_most
        return not (too_low or too_high)

    def __str__(self) -> str:
        limit = f"<= {self.at_most:g}" if self.at_least is None else f">= {self.at_least:g}"
        return f"{'met' if self.met else 'MISSED'}: {self.figure:.3g}{self.unit} ({limit})"


@dataclass
class Result:
    """What became known of a job. One that fails keeps the timings made before the failure."""

    name: str
    ours: Timing | None = None
    peer_name: str = ""
    peer: Timing | None = None
    bars: Sequence[Bar] = ()
    details: dict[str, Any] = field(default_factory=dict)
    """Figures that only the JSON has room for."""
    skipped: str | None = None
    """The reason, if the job did not run."""
    error: str | None = None
    traceback: str | None = None

    @property
    def seconds(self) -> float:
        assert self.ours is not None
        return self.ours.median

    @property
    def speedup(self) -> float:
        assert self.peer is not None
        return self.peer.median / self.seconds


class Peer(NamedTuple):
    name: str
    work: Callable[[], Any]
    runs_once: bool = False


@dataclass(frozen=True)
class Trial:
    """A job whose data is ready."""

    ours: Callable[[], Any]
    """Builds the query and runs it, through the public API."""
    peer: Peer | None
    check: Callable[[Any, Any], None]
    """Takes our answer and the peer's, and raises WrongAnswerError if ours is wrong."""
    bars: Callable[[Result], Sequence[Bar]] = lambda _: ()


def run_trial(name: str, prepare: Callable[[], Trial]) -> Result:
    """Any failure goes into the result, so that other jobs still run."""
    result = Result(name)
    try:
        trial = prepare()
        result.ours, answer = measure(trial.ours)
        expected = None
        if trial.peer:
            result.peer_name = trial.peer.name
            timer = _measure_once if trial.peer.runs_once else measure
            result.peer, expected = timer(trial.peer.work)
        result.bars = trial.bars(result)
        trial.check(answer, expected)
    except Exception as error:
        result.error = f"{type(error).__name__}: {error}"
        result.traceback = traceback.format_exc()
    return result


def measure(work: Callable[[], _T]) -> tuple[Timing, _T]:
    """Wall time from the call until the target is idle, and the last call's answer.

    After the first call, `work` runs at least five times and for at least 0.2 s, except that slow
    work stops once it has had a second.
    """
    first, answer = time_once(work)
    times: list[float] = []
    spent = 0.0
    while spent < (_LONGEST_SECONDS if len(times) < _MIN_RUNS else _SHORTEST_SECONDS):
        del answer  # Two answers may not fit in memory at once.
        seconds, answer = time_once(work)
        times.append(seconds)
        spent += seconds
    return Timing(first, statistics.median(times), len(times)), answer


def _measure_once(work: Callable[[], _T]) -> tuple[Timing, _T]:
    seconds, answer = time_once(work)
    return Timing.of_one(seconds), answer


def time_once(work: Callable[[], _T]) -> tuple[float, _T]:
    target = current_target()
    target.synchronize()
    start = time.perf_counter()
    answer = work()
    target.synchronize()
    return time.perf_counter() - start, answer


def ensure(holds: bool, complaint: str) -> None:
    if not holds:
        raise WrongAnswerError(complaint)
