"""A panel of assets' daily returns, with the factors that explain them."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from benchmarks.workloads import Frame, Frames, Library, Query


def tables() -> dict[str, pa.Table]:
    """Shuffled daily returns. COLLIN has hml = 2 smb, TINY 3 rows, EXACT 4, NULLY no ret."""
    rng = np.random.default_rng(2)
    days = np.busday_offset("2022-01-03", np.arange(500), roll="forward")
    f = rng.normal(0, [0.01, 0.005, 0.005], (500, 3))
    sizes = {f"A{i:03d}": 500 for i in range(300)}
    sizes.update(COLLIN=500, TINY=3, EXACT=4, NULLY=20)
    parts = []
    for i, (asset, n) in enumerate(sizes.items()):
        x = f[:n].copy()
        if asset == "COLLIN":
            x[:, 2] = 2 * x[:, 1]
        ret = 1e-4 + x @ rng.normal([1, 0, 0], 0.4) + 0.01 * rng.standard_t(5, n)
        missing = (rng.random(n) < 0.01) & (n == 500) | (asset == "NULLY")
        parts.append(
            pa.table(
                {
                    "date": days[:n],
                    "asset": [asset] * n,
                    "sector": [f"sec{i % 11:02d}" for _ in range(n)],
                    "ret": pa.array(ret, mask=missing),
                    "mkt": x[:, 0],
                    "smb": x[:, 1],
                    "hml": x[:, 2],
                    "mcap": rng.lognormal(8, 1) * np.cumprod(1 + ret),
                }
            )
        )
    panel = pa.concat_tables(parts)
    return {"panel": panel.take(rng.permutation(panel.num_rows)).combine_chunks()}


def asset_statistics(lib: Library, t: Frames) -> Frame:
    ret = lib.col("ret")
    return (
        t["panel"]
        .group_by("asset")
        .agg(
            n=ret.count(),
            total=(1 + ret).product() - 1,
            sharpe=ret.mean() / ret.std() * 252**0.5,
            variance=ret.var(ddof=0),
            skew=ret.skew(),
            shortfall=ret.filter(ret <= ret.quantile(0.05, interpolation="lower")).mean(),
            cov_mkt=lib.cov("ret", "mkt"),
        )
        .sort("asset")
    )


def rolling_correlation(lib: Library, t: Frames) -> Frame:
    return (
        t["panel"]
        .drop_nulls("ret")
        .sort("asset", "date")
        .select("asset", "date", corr=lib.rolling_corr("ret", "mkt", window_size=60).over("asset"))
    )


QUERIES: tuple[Query, ...] = (
    asset_statistics,
    rolling_correlation,
)
