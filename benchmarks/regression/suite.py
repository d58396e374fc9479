"""Fits of eight regressors and an intercept, on rows in no particular order.

A peer that is too slow for every group fits a sample of them, and its time is scaled up to all.
"""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

import gpuframe as gf
from benchmarks.core.arrays import Array, Arrays, arrays_for
from benchmarks.core.bench import copy_bandwidth
from benchmarks.report import Report
from benchmarks.trial import Bar, Result, Timing, Trial, ensure, run_trial, time_once
from gpuframe.targets import current_target

_REGRESSORS = [f"x{number}" for number in range(1, 9)]
_FULL_ROWS = 10**8
# For each key: its groups at full size, and the bar in milliseconds.
_GROUPINGS = {"thousand": (1000, 50), "million": (10**6, 100)}
_LOOPED_ROWS = 10**6


def run(options: Namespace, report: Report) -> None:
    jobs: dict[str, Callable[[str, _Data], Result]] = {"ols_whole": _whole_frame}
    for key in _GROUPINGS:
        jobs[f"ols_{key}"] = partial(_beside_batches, key)
        jobs[f"ols_{key}_loop"] = partial(_beside_a_loop, key)
    if not (names := report.wanted(jobs)):
        return
    target = current_target()
    rows = options.rows or (_FULL_ROWS if target.name == "cuda" else 10**6)
    data = _Data(arrays_for(target.name), rows)
    report.begin(
        "Regression",
        rows=data.rows,
        target=target.describe(),
        groups=list(data.groups.values()),
        loop=f"NumPy's lstsq on groups of {_LOOPED_ROWS:,} rows in all, already split, scaled up",
    )
    for name in names:
        report.add(jobs[name](name, data))
        data.arrays.release()


class _Data:
    def __init__(self, arrays: Arrays, rows: int) -> None:
        self.arrays, self.rows = arrays, rows
        self.groups = {
            key: max(count * rows // _FULL_ROWS, 2) for key, (count, _) in _GROUPINGS.items()
        }
        self.columns = {name: arrays.uniform(rows) for name in (*_REGRESSORS, "y")}
        for slope, name in enumerate(_REGRESSORS, start=1):
            self.columns["y"] += self.columns[name] * float(slope)
        self.keys = {
            key: arrays.whole(rows, 0, count - 1).astype("int32")
            for key, count in self.groups.items()
        }
        self.frame = arrays.frame(self.columns | self.keys)
        self.input_bytes = sum(column.nbytes for column in self.columns.values())

    @cached_property
    def reading_seconds(self) -> float:
        return self.input_bytes / copy_bandwidth(self.arrays, self.rows)

    def fit(self, key: str | None) -> gf.DataFrame:
        return self.frame.ols("y", _REGRESSORS, by=key).coefficients

    def check(self, key: str | None, ours: gf.DataFrame, expected: Array) -> None:
        """`expected` has the first groups' estimates."""
        first = ours.filter(gf.col(key) < len(expected)).sort(key) if key else ours
        gap = abs(self.arrays.to_host(self.arrays.column(first, "estimate")) - expected.ravel())
        ensure(gap.max() < 1e-8, f"an estimate is off by {gap.max():g}")


def _whole_frame(name: str, data: _Data) -> Result:
    def bars(result: Result) -> list[Bar]:
        return [Bar(result.seconds / data.reading_seconds, "x one read of the input", at_most=2)]

    def normal_equations() -> Array:
        design = data.arrays.xp.ones((2 + len(_REGRESSORS), data.rows))
        for number, column in enumerate(data.columns.values(), start=1):
            design[number] = column
        moments = data.arrays.to_host(design @ design.T)
        return np.linalg.pinv(moments[:-1, :-1]) @ moments[:-1, -1]

    return _compared(name, data, None, data.arrays.name, normal_equations, bars)


def _beside_batches(key: str, name: str, data: _Data) -> Result:
    xp, groups, size = data.arrays.xp, data.groups[key], 2 + len(_REGRESSORS)

    def batched() -> Array:
        """Sort, pad every group to the longest with zeros, multiply, and apply a batched pinv."""
        order = data.keys[key].argsort()
        ends = xp.searchsorted(data.keys[key][order], xp.arange(groups + 1, dtype="int32"))
        places = ends[:-1, None] + xp.arange(int(xp.diff(ends).max()))
        is_row, rows = places < ends[1:, None], order[xp.minimum(places, data.rows - 1)]
        design = xp.empty((groups, size, rows.shape[1]))
        design[:, 0] = is_row
        for number, column in enumerate(data.columns.values(), start=1):
            xp.multiply(column[rows], is_row, out=design[:, number])
        moments = design @ design.transpose(0, 2, 1)
        return data.arrays.to_host(xp.linalg.pinv(moments[:, :-1, :-1]) @ moments[:, :-1, -1:])

    def bars(result: Result) -> list[Bar]:
        memory = data.arrays.peak_bytes(lambda: data.fit(key)) / data.input_bytes
        return [
            Bar(result.seconds * 1e3, " ms", at_most=_GROUPINGS[key][1]),
            Bar(memory, "x the input's memory", at_most=1),
        ]

    return _compared(name, data, key, data.arrays.name, batched, bars)


def _beside_a_loop(key: str, name: str, data: _Data) -> Result:
    sample = min(max(data.groups[key] * _LOOPED_ROWS // data.rows, 1), data.groups[key])
    rows = data.frame.lazy().filter(gf.col(key) < sample).sort(key).collect().to_arrow()
    values = np.column_stack(
        [np.ones(len(rows)), *(rows[each].to_numpy() for each in data.columns)]
    )
    parts = np.split(values, np.flatnonzero(np.diff(rows[key].to_numpy())) + 1)

    def loop() -> Array:
        return np.array([np.linalg.lstsq(part[:, :-1], part[:, -1])[0] for part in parts])

    return _compared(name, data, key, "NumPy", loop, lambda _: [], data.groups[key] / sample)


def _compared(
    name: str,
    data: _Data,
    key: str | None,
    peer_name: str,
    peer: Callable[[], Any],
    bars: Callable[[Result], list[Bar]],
    scale: float = 1,
) -> Result:
    """The peer is slow, so it runs twice: once to compile, and once to be timed."""
    times: list[float] = []

    def check(ours: gf.DataFrame, _: None) -> None:
        for _run in range(2):
            seconds, expected = time_once(peer)
            times.append(seconds * scale)
        data.check(key, ours, expected)

    result = run_trial(name, lambda: Trial(partial(data.fit, key), None, check, bars))
    timing = Timing(times[0], times[-1], 1) if times else None
    return replace(result, peer_name=peer_name, peer=timing)
