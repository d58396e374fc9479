"""Jobs that fuse several steps, beside the same work written with arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

import gpuframe as gf
from benchmarks.core.arrays import Array, Arrays
from benchmarks.core.bench import Bench, ensure_close
from benchmarks.trial import Bar, Peer, Result, Trial

_TOLERANCE = 1e-10
_REGRESSORS = 8
_KEYS = 10**6
_PEER_BATCH_ROWS = 1 << 26
"""An array library makes a full-length temporary for each step, and those would not fit."""

# The columns of an order line, for the two jobs modelled on TPC-H. Each is uniform and independent.
_LINE_COLUMNS: dict[str, Callable[[Arrays, int], Array]] = {
    "day": lambda arrays, rows: arrays.whole(rows, 0, 2499).astype("int32"),
    "a": lambda arrays, rows: arrays.whole(rows, 0, 2).astype("uint8"),
    "b": lambda arrays, rows: arrays.whole(rows, 0, 1).astype("uint8"),
    "qty": lambda arrays, rows: arrays.whole(rows, 1, 50),
    "price": lambda arrays, rows: arrays.uniform(rows) * 100_000.0,
    "disc": lambda arrays, rows: arrays.whole(rows, 0, 10) / 100.0,
    "tax": lambda arrays, rows: arrays.whole(rows, 0, 8) / 100.0,
}


def _q6_shape(bench: Bench) -> Trial:
    """One sum of products over the 2% of rows that pass tests on three columns."""
    names = "day", "qty", "price", "disc"
    lines = {name: _LINE_COLUMNS[name](bench.arrays, bench.rows) for name in names}
    frame = bench.arrays.frame(lines)

    def wanted(day: Any, qty: Any, disc: Any) -> Any:
        return (day >= 100) & (day < 465) & (disc >= 0.05) & (disc <= 0.07) & (qty < 24.0)

    def ours() -> gf.DataFrame:
        day, qty, price, disc = map(gf.col, names)
        return frame.lazy().filter(wanted(day, qty, disc)).select((price * disc).sum()).collect()

    def with_arrays() -> float:
        day, qty, price, disc = lines.values()
        mask = wanted(day, qty, disc)
        return float((price[mask] * disc[mask]).sum())

    def bars(result: Result) -> list[Bar]:
        day, qty, _, disc = lines.values()
        in_year = (day >= 100) & (day < 465)
        needed = {"disc": in_year, "qty": in_year & (disc >= 0.05) & (disc <= 0.07)}
        needed["price"] = wanted(day, qty, disc)
        read = bench.arrays.column(frame, "day").nbytes + sum(map(_sector_bytes, needed.values()))
        return [
            Bar(result.speedup, "x faster", at_least=10),
            bench.share_of_bandwidth(read, result.seconds, at_least=85),
        ]

    return Trial(
        ours=ours,
        peer=Peer(bench.arrays.name, with_arrays),
        check=lambda answer, total: ensure_close(_matrix(answer), np.array([[total]]), _TOLERANCE),
        bars=bars,
    )


def _sector_bytes(is_needed: Array) -> int:
    """The 32-byte sectors of a Float64 column that hold a needed row."""
    fours = is_needed[: len(is_needed) // 4 * 4].view("int32")
    return 32 * int((fours != 0).sum())


def _q1_shape(bench: Bench) -> Trial:
    """A count and five sums in six groups, over 98% of the rows."""
    arrays = bench.arrays
    lines = {name: make(arrays, bench.rows) for name, make in _LINE_COLUMNS.items()}
    frame = arrays.frame(lines)
    last_day = 2450

    def summands(qty: Any, price: Any, disc: Any, tax: Any) -> dict[str, Any]:
        net = price * (1.0 - disc)
        return {"qty": qty, "price": price, "disc": disc, "net": net, "charge": net * (1.0 + tax)}

    def ours() -> gf.DataFrame:
        terms = summands(*map(gf.col, ("qty", "price", "disc", "tax")))
        groups = frame.lazy().filter(gf.col("day") <= last_day).group_by("a", "b")
        return groups.agg(gf.len(), **{name: term.sum() for name, term in terms.items()}).collect()

    def with_arrays() -> NDArray[np.float64]:
        keys = [(a, b) for a in range(3) for b in range(2)]
        totals = np.zeros((len(keys), 6))
        for start in range(0, bench.rows, _PEER_BATCH_ROWS):
            day, a, b, *amounts = (
                each[start : start + _PEER_BATCH_ROWS] for each in lines.values()
            )
            kept, terms = day <= last_day, summands(*amounts).values()
            for group, (key_a, key_b) in enumerate(keys):
                member = (kept & (a == key_a) & (b == key_b)).astype("float64")
                totals[group] += [float(member.sum()), *(float((t * member).sum()) for t in terms)]
        return np.hstack([keys, totals])

    def bars(result: Result) -> list[Bar]:
        # So few rows are dropped that every 32-byte sector of every column must be read.
        stored = arrays.stored_bytes(frame)
        return [
            bench.share_of_bandwidth(stored, result.seconds, at_least=85),
            Bar(100 * arrays.peak_bytes(ours) / stored, "% memory beyond the input", at_most=5),
        ]

    return Trial(ours, Peer(arrays.name, with_arrays), _same_groups, bars)


def _ols(bench: Bench) -> Trial:
    """Eight regressors and an intercept, on a fiftieth of the rows."""
    arrays, rows = bench.arrays, bench.rows // 50
    regressors = {f"x{number}": arrays.uniform(rows) for number in range(1, _REGRESSORS + 1)}
    response = arrays.uniform(rows)
    design = arrays.xp.ones((1 + _REGRESSORS, rows))
    for number, values in enumerate(regressors.values(), start=1):
        response += values * float(number)
        design[number] = values
    frame = arrays.frame({"y": response, **regressors})
    reading = arrays.stored_bytes(frame) / bench.copy_bandwidth

    def normal_equations() -> NDArray[Any]:
        gram, moments = arrays.to_host(design @ design.T), arrays.to_host(design @ response)
        return np.asarray(np.linalg.pinv(gram) @ moments)

    def check(answer: gf.DataFrame, estimates: NDArray[Any]) -> None:
        ensure_close(answer.to_arrow()["estimate"].to_numpy(), estimates, tolerance=1e-8)

    return Trial(
        ours=lambda: frame.ols("y", list(regressors)).coefficients,
        peer=Peer(arrays.name, normal_equations),
        check=check,
        bars=lambda result: [Bar(result.seconds / reading, "x one read of the input", at_most=3)],
    )


def _skewed_groups(bench: Bench) -> Trial:
    """A sum for a million keys, of which one has nine rows in ten, on a tenth of the rows."""
    arrays, rows = bench.arrays, bench.rows // 10
    keys, values = arrays.whole(rows, 0, _KEYS - 1), arrays.uniform(rows)
    skewed = arrays.xp.where(arrays.uniform(rows) < 0.9, float(_KEYS // 3), keys).astype("int32")

    def summing(keys: Array) -> Callable[[], gf.DataFrame]:
        frame = arrays.frame({"key": keys, "x": values})
        return lambda: frame.group_by("key").agg(gf.col("x").sum())

    def check(answer: gf.DataFrame, _: gf.DataFrame) -> None:
        sums = np.bincount(arrays.to_host(skewed), arrays.to_host(values))
        found = answer.to_arrow().sort_by("key")
        ensure_close(found["key"].to_numpy(), np.flatnonzero(sums))
        ensure_close(found["x"].to_numpy(), sums[sums > 0], _TOLERANCE)

    return Trial(
        ours=summing(skewed),
        peer=Peer("uniform", summing(keys.astype("int32"))),
        check=check,
        bars=lambda result: [Bar(1 / result.speedup, "x the time of uniform keys", at_most=2)],
    )


def _small_query(_: Bench) -> Trial:
    """A filter and a grouped sum on 1,000 rows, where all the time is overhead."""
    random = np.random.default_rng(0)
    keys, values = random.integers(0, 10, 1000), random.random(1000)
    frame = gf.from_arrow(pa.table({"key": keys, "x": values}))

    def ours() -> gf.DataFrame:
        kept = frame.lazy().filter(gf.col("x") > 0.25)
        return kept.group_by("key").agg(gf.col("x").sum()).collect()

    def with_numpy() -> NDArray[Any]:
        return np.column_stack([np.arange(10), np.bincount(keys, values * (values > 0.25))])

    return Trial(
        ours=ours,
        peer=Peer("NumPy", with_numpy),
        check=_same_groups,
        bars=lambda result: [Bar(result.seconds * 1e3, " ms", at_most=0.2)],
    )


def _upload(bench: Bench) -> Trial:
    """Two Float64 and two Int64 columns in pageable memory, 4 GB at a billion rows."""
    arrays, rows = bench.arrays, bench.rows // 8
    originals = {name: arrays.uniform(rows) for name in ("f", "g")}
    originals |= {name: bench.wide_integers(rows) for name in ("i", "j")}
    table = pa.table({name: arrays.to_host(values) for name, values in originals.items()})

    def check(answer: gf.DataFrame, _: None) -> None:
        for name, values in originals.items():
            ensure_close(arrays.column(answer, name), values)

    return Trial(
        ours=lambda: gf.from_arrow(table),
        peer=None,
        check=check,
        bars=lambda result: [Bar(table.nbytes / result.seconds / 1e9, " GB/s", at_least=30)],
    )


def _matrix(answer: gf.DataFrame) -> NDArray[np.float64]:
    """The rows of a small numeric answer, sorted."""
    return np.array(sorted(answer.rows()), np.float64)


def _same_groups(answer: gf.DataFrame, expected: NDArray[np.float64]) -> None:
    ensure_close(_matrix(answer), expected, _TOLERANCE)


JOBS: dict[str, Callable[[Bench], Trial]] = {
    "q6_shape": _q6_shape,
    "q1_shape": _q1_shape,
    "skewed_groups": _skewed_groups,
    "ols": _ols,
    "small_query": _small_query,
    "upload": _upload,
}
