"""A web shop's event log: sessions, paths through the site, and text taken from URLs."""

from __future__ import annotations

from datetime import timedelta

import numpy as np
import pyarrow as pa

from benchmarks.workloads import Frame, Frames, Library, Query


def tables() -> dict[str, pa.Table]:
    """Unsorted log over a DST change, with redelivered rows, null users and one bot."""
    rng = np.random.default_rng(3)
    visits = 40_000
    user = rng.integers(1, 12_000, visits)
    length = rng.geometric(0.2, visits)
    user[0], length[0] = 0, 5_000
    visit = np.repeat(np.arange(visits), length)
    n = len(visit)
    elapsed = rng.exponential(90, n).astype("int64").cumsum()
    elapsed -= elapsed[np.cumsum(length) - length][visit]
    seconds = rng.integers(0, 42 * 86_400, visits)[visit] + elapsed
    event = rng.choice(
        ["view", "search", "cart", "checkout", "purchase"], n, p=[0.6, 0.17, 0.12, 0.07, 0.04]
    )
    section = rng.choice(["shoes", "Books", "café", "toys"], n)
    query = rng.choice(["", "?utm_source=google", "?utm_source=Mail&x=1", "?ref=home"], n)
    item = rng.integers(1, 3_000, n)
    start = np.datetime64("2024-03-01", "us")
    device = rng.choice(["ios", "android", "web"], visits)[visit]
    clicks = pa.table(
        {
            "event_id": np.arange(n),
            "user_id": pa.array(user[visit], mask=rng.random(n) < 0.01),
            "ts": pa.array(start + seconds.astype("timedelta64[s]"), pa.timestamp("us", "UTC")),
            "event": event,
            "url": [f"/{s}/{i}{q}" for s, i, q in zip(section, item, query, strict=True)],
            "device": pa.array(device).dictionary_encode(),
            "revenue": pa.array(np.round(rng.lognormal(3.5, 0.8, n), 2), mask=event != "purchase"),
        }
    )
    rows = np.concatenate([np.arange(n), rng.integers(0, n, n // 100)])
    return {"clicks": clicks.take(rng.permutation(rows))}


def _sessions(lib: Library, t: Frames) -> Frame:
    gap = lib.col("ts").diff().over("user_id")
    return (
        t["clicks"]
        .drop_nulls("user_id")
        .unique("event_id")
        .sort("user_id", "ts", "event_id")
        .with_columns(session=(gap > timedelta(minutes=30)).fill_null(True).cum_sum())
    )


def sessions(lib: Library, t: Frames) -> Frame:
    return (
        _sessions(lib, t)
        .group_by("user_id", "session")
        .agg(
            lib.col("device").first(),
            lib.col("revenue").sum(),
            start=lib.col("ts").min(),
            seconds=(lib.col("ts").max() - lib.col("ts").min()).dt.total_seconds(),
            events=lib.len(),
            landing=lib.col("url").first(),
            bought=(lib.col("event") == "purchase").any(),
        )
        .sort("session")
    )


def common_paths(lib: Library, t: Frames) -> Frame:
    return (
        _sessions(lib, t)
        .group_by("session")
        .agg(lib.col("event"))
        .filter(lib.col("event").list.len() >= 3)
        .group_by(path=lib.col("event").list.head(3).list.join(" > "))
        .len()
        .sort(["len", "path"], descending=[True, False])
        .head(20)
    )


def campaign_attribution(lib: Library, t: Frames) -> Frame:
    url = lib.col("url")
    return (
        _sessions(lib, t)
        .with_columns(
            source=url.str.extract(r"utm_source=(\w+)").str.to_lowercase(),
            section=url.str.split("/").list.get(1).str.to_uppercase(),
            item=url.str.extract(r"/(\d+)").cast(lib.Int32, strict=False),
        )
        .with_columns(
            source=lib.coalesce(lib.col("source").forward_fill().over("session"), lib.lit("direct"))
        )
        .filter(lib.col("event") == "purchase", ~url.str.contains("ref=home", literal=True))
        .group_by("source", "section")
        .agg(lib.col("revenue").sum(), items=lib.col("item").n_unique())
        .sort("source", "section")
    )


QUERIES: tuple[Query, ...] = (
    sessions,
    common_paths,
    campaign_attribution,
)
