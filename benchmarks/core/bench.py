"""What the core jobs share: their size, the array library, and the memory's speed."""

from __future__ import annotations

from dataclasses import dataclass

from benchmarks.core.arrays import Array, Arrays
from benchmarks.trial import Bar, ensure, measure


@dataclass(frozen=True)
class Bench:
    arrays: Arrays
    rows: int
    copy_bandwidth: float
    """Bytes a second, reads and writes both counted."""

    def share_of_bandwidth(self, nbytes: int, seconds: float, at_least: float) -> Bar:
        return Bar(
            100 * nbytes / seconds / self.copy_bandwidth, "% of bandwidth", at_least=at_least
        )

    def wide_integers(self, rows: int) -> Array:
        """Int64 that no narrower storage holds, and whose sums stay far from overflow."""
        return self.arrays.whole(rows, -(2**40), 2**40).astype("int64")


def copy_bandwidth(arrays: Arrays, rows: int) -> float:
    source = arrays.uniform(rows)
    destination = arrays.xp.empty_like(source)
    timing, _ = measure(lambda: arrays.xp.copyto(destination, source))
    return float(2 * source.nbytes / timing.median)


def ensure_close(ours: Array, expected: Array, tolerance: float = 0) -> None:
    """Every value is within a relative `tolerance`. The arrays stay where they are."""
    ensure(ours.shape == expected.shape, f"the shape is {ours.shape}, not {expected.shape}")
    excess = abs(ours - expected)
    if tolerance:
        excess -= tolerance * abs(expected)
    # CuPy ships `max` compiled; `all` would take it seconds to build. A NaN fails the test too.
    worst = float(excess.max())
    ensure(worst <= 0, f"a value is off by {worst:g} more than is allowed")
