"""As-of joins of trades to as many quotes, both in time order, with their symbols interleaved."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import polars as pl

from benchmarks.core.arrays import Array
from benchmarks.core.bench import Bench
from benchmarks.trial import Bar, Peer, Trial
from benchmarks.windows.versus_polars import check_column, keyed_values

_SYMBOLS = 1000
_MAX_NANOSECONDS_APART = 500_000


def _events(bench: Bench) -> dict[str, Array]:
    gaps = bench.arrays.whole(bench.rows, 0, _MAX_NANOSECONDS_APART)
    return {"t": gaps.astype("int64").cumsum(), **keyed_values(bench, _SYMBOLS)}


def _latest_quotes(trades: Any, quotes: Any, **options: str) -> Any:
    joined = trades.lazy().join_asof(quotes.lazy(), on="t", by="k", check_sortedness=False)
    return joined.select("x_right").collect(**options)


def _by_symbol(bench: Bench) -> Trial:
    arrays, sides = bench.arrays, (_events(bench), _events(bench))
    ours = [arrays.frame(side) for side in sides]

    @cache
    def theirs() -> list[pl.DataFrame]:
        return [pl.DataFrame({n: arrays.to_host(v) for n, v in side.items()}) for side in sides]

    return Trial(
        lambda: _latest_quotes(*ours),
        # Polars' default engine is far slower at this join, and more so as the rows grow.
        Peer("Polars", lambda: _latest_quotes(*theirs(), engine="in-memory")),
        check_column,
        lambda result: [Bar(result.speedup, "x faster", at_least=30)],
    )


JOBS: dict[str, Callable[[Bench], Trial]] = {"join_asof_by_1000": _by_symbol}
