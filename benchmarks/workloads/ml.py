"""Features for a model of the flights' delays: scaling, ranks, imputation and encoding."""

from __future__ import annotations

import numpy as np

from benchmarks.workloads import Frame, Frames, Library, Query, flights

tables = flights.tables


def _labelled(lib: Library, t: Frames) -> Frame:
    return (
        t["flights"]
        .drop_nulls("arr_delay")
        .with_columns(y=(lib.col("arr_delay") > 15).cast(lib.Int8), fold=lib.col("id") % 5)
    )


def zscores_and_ranks(lib: Library, t: Frames) -> Frame:
    x, delay = lib.col("dep_delay", "air_time", "distance"), lib.col("dep_delay")
    return (
        t["flights"]
        .select(
            "id",
            ((x - x.mean()) / x.std()).name.suffix("_z"),
            route_z=((delay - delay.mean()) / delay.std()).over("origin", "dest"),
            winsorised=delay.cast(lib.Float64).clip(delay.quantile(0.01), delay.quantile(0.99)),
            pct_rank=(delay.rank() / delay.count()).over("carrier"),
            dense_rank=lib.col("distance").rank("dense", descending=True).over("origin"),
            imputed=lib.col("air_time").fill_null(lib.col("air_time").median().over("dest")),
        )
        .sort("id")
    )


def feature_matrix(lib: Library, t: Frames) -> Frame:
    """All Float32 and null-free: the scaler is fitted on January-September only."""
    numeric = ["distance", "temp", "wind_speed", "seats"]
    angle = lib.col("hour") * (2 * np.pi / 24)
    rows = (
        _labelled(lib, t)
        .join(
            t["weather"].select("origin", "time_hour", "temp", "wind_speed"),
            on=["origin", "time_hour"],
            how="left",
        )
        .join(t["planes"].select("tailnum", "seats"), on="tailnum", how="left")
        .with_columns(lib.col("distance").log1p())
    )
    scaler = rows.filter(lib.col("month") <= 9).select(
        lib.col(numeric).mean().name.prefix("mu_"), lib.col(numeric).std().name.prefix("sd_")
    )
    return (
        rows.join(scaler, how="cross")
        .sort("id")
        .select(
            *[
                ((lib.col(c) - lib.col(f"mu_{c}")) / lib.col(f"sd_{c}")).fill_null(0)
                for c in numeric
            ],
            *[(lib.col("origin") == o).alias(f"origin_{o}") for o in ("EWR", "JFK", "LGA")],
            angle.sin().alias("hour_sin"),
            angle.cos().alias("hour_cos"),
            "y",
        )
        .cast(lib.Float32)
    )


QUERIES: tuple[Query, ...] = (
    zscores_and_ranks,
    feature_matrix,
)
