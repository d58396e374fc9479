"""A job that selects one expression, with gpuframe and with Polars."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import polars as pl

import gpuframe as gf
from benchmarks.core.arrays import Array
from benchmarks.core.bench import Bench
from benchmarks.trial import Bar, Peer, Result, Trial, ensure

_TOLERANCE = 1e-9
_MAX_MEMORY = 4


def keyed_values(bench: Bench, groups: int) -> dict[str, Array]:
    """Int32 keys `k`, in no particular order, and Float64 values `x` in [0, 1)."""
    keys = bench.arrays.whole(bench.rows, 0, groups - 1).astype("int32")
    return {"k": keys, "x": bench.arrays.uniform(bench.rows)}


def selecting(
    bench: Bench,
    columns: Mapping[str, Array],
    expression: Callable[[Any], Any],
    *,
    speedup: float | None = None,
    more_bars: Callable[[Result], Sequence[Bar]] = lambda _: (),
) -> Trial:
    """`expression` takes either library, and reads all of `columns`."""
    arrays, frame = bench.arrays, bench.arrays.frame(columns)

    @cache
    def theirs() -> pl.DataFrame:
        return pl.DataFrame({name: arrays.to_host(values) for name, values in columns.items()})

    def ours() -> gf.DataFrame:
        return frame.select(expression(gf))

    def bars(result: Result) -> list[Bar]:
        written = arrays.stored_bytes(ours())
        memory = (arrays.peak_bytes(ours) - written) / (arrays.stored_bytes(frame) + written)
        return [
            *([Bar(result.speedup, "x faster", at_least=speedup)] if speedup else []),
            Bar(memory, "x the columns in working memory", at_most=_MAX_MEMORY),
            *more_bars(result),
        ]

    def with_polars() -> pl.DataFrame:
        # Only a lazy query gets the engine that spreads one window over all the cores.
        return theirs().lazy().select(expression(pl)).collect()

    return Trial(ours, Peer("Polars", with_polars), check_column, bars)


def check_column(answer: gf.DataFrame, expected: pl.DataFrame) -> None:
    ours, theirs = pl.DataFrame(answer.to_arrow()).to_series(), expected.to_series()
    ensure(len(ours) == len(theirs), f"there are {len(ours)} rows, not {len(theirs)}")
    a, b = pl.col("a"), pl.col("b")
    agrees = a.eq_missing(b) | a.is_close(b, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE).fill_null(
        False
    )
    wrong = pl.LazyFrame({"a": ours, "b": theirs}).select((~agrees).sum()).collect().item()
    ensure(not wrong, f"{wrong} rows differ")
