"""Each job with the mode on, and with it off as its peer, on values of mixed magnitude.

An answer must be the peer's but for rounding, and further runs must give its very bits.
"""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable
from functools import partial

import gpuframe as gf
from benchmarks.core.arrays import Arrays, arrays_for
from benchmarks.report import Report
from benchmarks.trial import Bar, Peer, Result, Trial, ensure, run_trial
from gpuframe.targets import current_target

_Query = Callable[[gf.LazyFrame], gf.LazyFrame]

_MAX_SLOWDOWN = 3
_RUNS_COMPARED = 3
_TOLERANCE = 1e-9
"""Of a column's largest magnitude."""
_KEYS = ("few", "thousand", "many", "hashed")
_REGRESSORS = ["x", "a", "b", "c"]

x = gf.col("x")


def _aggregated(key: str | None, *results: gf.Expr) -> _Query:
    return lambda rows: rows.group_by(key).agg(*results) if key else rows.select(*results)


def _running(key: str | None) -> _Query:
    return lambda rows: rows.select(x.cum_sum().over(key) if key else x.cum_sum())


def _fitted(key: str | None) -> _Query:
    kept = [key, "estimate"] if key else ["estimate"]
    return lambda rows: rows.ols("y", _REGRESSORS, by=key).coefficients.select(kept)


JOBS: dict[str, _Query] = {
    **{
        f"{name}_{key or 'whole'}": query
        for key in (None, *_KEYS)
        for name, query in {
            "sum": _aggregated(key, x.sum()),
            "mean": _aggregated(key, x.mean()),
            "var": _aggregated(key, x.var()),
            "cum_sum": _running(key),
            "ols": _fitted(key),
        }.items()
    },
    "five_sums_few": _aggregated("few", *map(gf.sum, ["y", *_REGRESSORS])),
}


def run(options: Namespace, report: Report) -> None:
    if not (names := report.wanted(JOBS)):
        return
    target = current_target()
    rows = options.rows or (10**8 if target.name == "cuda" else 10**7)
    arrays = arrays_for(target.name)
    groups = dict(zip(_KEYS, (6, min(1000, rows // 100), rows // 100, rows // 100), strict=True))
    frame = _frame(arrays, rows, groups).lazy()
    report.begin("Reproducible", rows=rows, target=target.describe(), groups=groups)
    for name in names:
        report.add(run_trial(name, partial(_trial, arrays, frame, JOBS[name])))
        arrays.release()


def _frame(arrays: Arrays, rows: int, groups: dict[str, int]) -> gf.DataFrame:
    columns = {
        name: (arrays.uniform(rows) - 0.5) * 10.0 ** arrays.whole(rows, -8, 8)
        for name in ("y", *_REGRESSORS)
    }
    keys = {key: arrays.whole(rows, 0, count - 1).astype("int64") for key, count in groups.items()}
    keys["hashed"] <<= 32
    return arrays.frame(columns | keys)


def _trial(arrays: Arrays, frame: gf.LazyFrame, query: _Query) -> Trial:
    def collected(reproducible: bool) -> gf.DataFrame:
        with gf.config(reproducible=reproducible):
            return query(frame).collect()

    def check(ours: gf.DataFrame, expected: gf.DataFrame) -> None:
        for _ in range(_RUNS_COMPARED):
            _ensure_same_bits(arrays, ours, collected(True))
        _ensure_close(arrays, ours, expected)

    def bars(result: Result) -> list[Bar]:
        return [Bar(1 / result.speedup, "x the time", at_most=_MAX_SLOWDOWN)]

    return Trial(partial(collected, True), Peer("off", partial(collected, False)), check, bars)


def _ensure_same_bits(arrays: Arrays, first: gf.DataFrame, second: gf.DataFrame) -> None:
    ensure(first.shape == second.shape, f"one run gives {first.shape} and another {second.shape}")
    for name in first.columns:
        one, other = (arrays.column(each, name).view("uint8") for each in (first, second))
        ensure(not (one != other).max(), f"{name} differs between two runs")


def _ensure_close(arrays: Arrays, ours: gf.DataFrame, expected: gf.DataFrame) -> None:
    ensure(ours.shape == expected.shape, f"the shape is {ours.shape}, not {expected.shape}")
    if keys := [name for name in ours.columns if name in _KEYS]:
        ours, expected = ours.sort(keys), expected.sort(keys)
    for name in ours.columns:
        got, wanted = arrays.column(ours, name), arrays.column(expected, name)
        allowed = 0 if name in keys else _TOLERANCE * float(abs(wanted).max())
        gap = float(abs(got - wanted).max())
        ensure(gap <= allowed, f"{name} is off by {gap:g}")
