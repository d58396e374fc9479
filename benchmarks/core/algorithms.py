"""Jobs of one column and one operation, which CUB has an algorithm for."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

import gpuframe as gf
from benchmarks.core.arrays import Array
from benchmarks.core.bench import Bench, ensure_close
from benchmarks.core.peers import Algorithms
from benchmarks.trial import Bar, Peer, Result, Trial


def _filter(bench: Bench, peer: Algorithms, share_kept: float) -> Trial:
    values = bench.arrays.uniform(bench.rows)
    frame = bench.arrays.frame({"x": values})
    return Trial(
        ours=lambda: frame.filter(gf.col("x") < share_kept),
        peer=Peer(peer.name, lambda: peer.select_below(values, share_kept)),
        check=lambda answer, kept: ensure_close(bench.arrays.column(answer, "x"), kept),
        bars=_near_the_peer,
    )


def _cum_sum(bench: Bench, peer: Algorithms, exact: bool) -> Trial:
    values = bench.wide_integers(bench.rows) if exact else bench.arrays.uniform(bench.rows)
    frame = bench.arrays.frame({"x": values})
    # Far above the rounding of either order of addition, and far below one row's share of the sum.
    tolerance = 0 if exact else 1e-11
    return Trial(
        ours=lambda: frame.select(gf.col("x").cum_sum()),
        peer=Peer(peer.name, lambda: peer.running_sum(values)),
        check=lambda answer, sums: ensure_close(bench.arrays.column(answer, "x"), sums, tolerance),
        bars=_near_the_peer,
    )


def _filter_then_cum_sum(bench: Bench, peer: Algorithms) -> Trial:
    values = bench.arrays.uniform(bench.rows)
    frame, x = bench.arrays.frame({"x": values}), gf.col("x")
    return Trial(
        ours=lambda: frame.lazy().filter(x < 0.5).select(x.cum_sum()).collect(),
        peer=Peer(peer.name, lambda: peer.running_sum(peer.select_below(values, 0.5))),
        check=lambda answer, sums: ensure_close(bench.arrays.column(answer, "x"), sums, 1e-11),
        bars=lambda result: [Bar(result.speedup, "x faster than two calls", at_least=1)],
    )


def _histogram(bench: Bench, peer: Algorithms, bins: int, skewed: bool) -> Trial:
    arrays = bench.arrays
    values = arrays.uniform(bench.rows)
    if skewed:
        # Nine rows in ten fall in the bin that starts at 0.5, and the rest anywhere.
        values = arrays.xp.where(values < 0.9, values * (1 / bins) + 0.5, (values - 0.9) * 10.0)
    # Our bins hold their right edge and the peers' their left. No edge has its last bit set.
    bits = values.view(np.int64)
    bits |= 1
    series = arrays.frame({"x": values})["x"]
    edges = np.linspace(0, 1, bins + 1).tolist()

    def check(answer: gf.DataFrame, counts: Array) -> None:
        ensure_close(answer.to_arrow()["count"].to_numpy(), arrays.to_host(counts))

    return Trial(
        ours=lambda: series.hist(bins=edges),
        peer=Peer(peer.name, lambda: peer.histogram(values, bins)),
        check=check,
        bars=lambda result: [bench.share_of_bandwidth(values.nbytes, result.seconds, at_least=85)],
    )


def _near_the_peer(result: Result) -> list[Bar]:
    return [Bar(1 / result.speedup, f"x {result.peer_name}'s time", at_most=1.1)]


JOBS: dict[str, Callable[[Bench, Algorithms], Trial]] = {
    "filter_1": partial(_filter, share_kept=0.01),
    "filter_50": partial(_filter, share_kept=0.5),
    "filter_99": partial(_filter, share_kept=0.99),
    "cum_sum_int64": partial(_cum_sum, exact=True),
    "cum_sum_float64": partial(_cum_sum, exact=False),
    "filter_cum_sum": _filter_then_cum_sum,
    "hist_256": partial(_histogram, bins=256, skewed=False),
    "hist_256_skewed": partial(_histogram, bins=256, skewed=True),
    "hist_4096": partial(_histogram, bins=4096, skewed=False),
    "hist_4096_skewed": partial(_histogram, bins=4096, skewed=True),
}
