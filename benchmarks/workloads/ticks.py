"""Trades and quotes: running totals, rolling statistics, bars and as-of joins."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from benchmarks.workloads import Frame, Frames, Library, Query


def tables() -> dict[str, pa.Table]:
    """Two sessions, skewed symbols, tied timestamps; LONE has one trade and no quote."""
    rng = np.random.default_rng(1)
    names = np.array([f"S{i:02d}" for i in range(40)] + ["LONE"])
    weight = 1 / np.arange(1, 41) ** 1.2
    session_ms = 23_400_000

    def events(n: int) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        sym = rng.choice(40, n, p=weight / weight.sum())
        clock = np.sort(rng.integers(0, 2 * session_ms, n))
        ms = clock // session_ms * 86_400_000 + clock % session_ms
        ts = np.datetime64("2024-03-04T09:30", "ns") + ms.astype("timedelta64[ms]")
        return sym, ts, mid[sym, clock // 1000]

    walk = rng.normal(0, 1e-4, (40, 2 * session_ms // 1000)).cumsum(axis=1)
    mid = rng.uniform(20, 900, (40, 1)) * np.exp(walk)

    n = 200_000
    sym, ts, px = events(n)
    sym[n // 2] = 40
    side = rng.choice([-1, 1], n)
    trades = pa.table(
        {
            "seq": np.arange(n),
            "ts": ts,
            "symbol": names[sym],
            "price": np.round(px * (1 + side * 1e-4), 2),
            "size": (rng.geometric(0.3, n) * 100).astype("int32"),
            "side": np.where(side > 0, "B", "S"),
        }
    )
    n = 300_000
    sym, ts, px = events(n)
    half = 0.01 * rng.integers(1, 5, n)
    quotes = pa.table(
        {
            "ts": ts,
            "symbol": names[sym],
            "bid": pa.array(np.round(px - half, 2), mask=rng.random(n) < 0.005),
            "ask": np.round(px + half, 2),
        }
    )
    return {"trades": trades, "quotes": quotes}


def running_vwap(lib: Library, t: Frames) -> Frame:
    return (
        t["trades"]
        .sort("seq")
        .with_columns(day=lib.col("ts").dt.date())
        .select(
            "seq",
            "symbol",
            vwap=((lib.col("price") * lib.col("size")).cum_sum() / lib.col("size").cum_sum()).over(
                "symbol", "day"
            ),
            position=(lib.col("side").replace_strict({"B": 1, "S": -1}) * lib.col("size"))
            .cum_sum()
            .over("symbol"),
        )
    )


def returns_and_volatility(lib: Library, t: Frames) -> Frame:
    return (
        t["trades"]
        .sort("seq")
        .with_columns(
            ret=lib.col("price").pct_change().over("symbol"),
            logret=lib.col("price").log().diff().over("symbol"),
        )
        .select(
            "seq",
            "symbol",
            "ret",
            growth=(1 + lib.col("ret").fill_null(0)).cum_prod().over("symbol"),
            vol=lib.col("logret").rolling_std(100, min_samples=20).over("symbol"),
            sma=lib.col("price").rolling_mean(20).over("symbol"),
            high=lib.col("price").rolling_max(50).over("symbol"),
            med=lib.col("price").rolling_median(11, center=True).over("symbol"),
        )
    )


def ewm_signals(lib: Library, t: Frames) -> Frame:
    price = lib.col("price")
    macd = price.ewm_mean(span=12, adjust=False) - price.ewm_mean(span=26, adjust=False)
    return (
        t["trades"]
        .sort("seq")
        .select(
            "seq",
            "symbol",
            macd=macd.over("symbol"),
            ewm_ret=price.pct_change().ewm_mean(alpha=0.06).over("symbol"),
            ewm_vol=price.pct_change().ewm_std(half_life=50, min_samples=10).over("symbol"),
            decayed=price.ewm_mean_by("ts", half_life="30s").over("symbol"),
        )
    )


def trailing_time_window(lib: Library, t: Frames) -> Frame:
    return (
        t["trades"]
        .sort("seq")
        .select(
            "seq",
            "symbol",
            volume_1m=lib.col("size").rolling_sum_by("ts", "1m").over("symbol"),
            prior_mean_5m=lib.col("price")
            .rolling_mean_by("ts", "5m", closed="left")
            .over("symbol"),
        )
    )


def ohlc_bars(lib: Library, t: Frames) -> Frame:
    return (
        t["trades"]
        .sort("seq")
        .group_by_dynamic("ts", every="5m", group_by="symbol")
        .agg(
            open=lib.col("price").first(),
            high=lib.col("price").max(),
            low=lib.col("price").min(),
            close=lib.col("price").last(),
            volume=lib.col("size").sum(),
            vwap=(lib.col("price") * lib.col("size")).sum() / lib.col("size").sum(),
        )
        .sort("symbol", "ts")
    )


def asof_effective_spread(lib: Library, t: Frames) -> Frame:
    return (
        t["trades"]
        .sort("seq")
        .join_asof(t["quotes"], on="ts", by="symbol", tolerance="30s", check_sortedness=False)
        .with_columns(mid=(lib.col("bid") + lib.col("ask")) / 2)
        .select(
            "seq",
            "symbol",
            "bid",
            "ask",
            spread_bps=2e4 * (lib.col("price") - lib.col("mid")).abs() / lib.col("mid"),
        )
        .sort("seq")
    )


def buy_sell_runs(lib: Library, t: Frames) -> Frame:
    return (
        t["trades"]
        .sort("seq")
        .with_columns(run=lib.col("side").rle_id().over("symbol"))
        .group_by("symbol", "run")
        .agg(lib.len(), lib.col("side").first(), start=lib.col("seq").min())
        .top_k(20, by=["len", "start"])
        .sort("len", "start", descending=True)
    )


QUERIES: tuple[Query, ...] = (
    running_vwap,
    returns_and_volatility,
    ewm_signals,
    trailing_time_window,
    ohlc_bars,
    asof_effective_spread,
    buy_sell_runs,
)
