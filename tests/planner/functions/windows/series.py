"""One seeded table for rolling and exponentially weighted windows. Its heads share kernels."""

from functools import cache

import numpy as np
import polars as pl
import pyarrow as pa

import gpuframe as gf

ROWS = 40_003
LENGTHS = [0, 1, 33, 1025, 6145, ROWS]


@cache
def _whole():
    rng = np.random.default_rng(4)

    def some_null(values, share=0.1):
        return pa.array(values, mask=rng.random(ROWS) < share)

    odd = rng.integers(-20, 20, ROWS) / 4
    odd[rng.random(ROWS) < 0.01] = np.nan
    odd[rng.random(ROWS) < 0.01] = np.inf
    # Ties, and now and then a gap that no window spans.
    steps = rng.integers(0, 4, ROWS) + 5000 * (rng.random(ROWS) < 0.001)
    table = pa.table(
        {
            # One huge group, beside many of one row or a few.
            "key": np.where(rng.random(ROWS) < 0.8, 7, rng.integers(0, 4000, ROWS)),
            "u": rng.normal(size=ROWS),
            # Eighths sum exactly, so results do not depend on the order of additions.
            "x": some_null(rng.integers(-8000, 8000, ROWS) / 8),
            "odd": some_null(odd),
            "n": some_null(rng.integers(-(2**40), 2**40, ROWS)),
            "tick": np.cumsum(steps) - 20_000,
            "shuffled": some_null(rng.integers(-9000, 9000, ROWS), 0.01),
            "time": pa.array(rng.integers(-(10**11), 10**11, ROWS), pa.timestamp("ms")),
            "day": pa.array(rng.integers(-4000, 4000, ROWS).astype("int32")).cast(pa.date32()),
        }
    )
    return gf.from_arrow(table), pl.from_arrow(table)


def both(expressions, rows=ROWS):
    """What gpuframe and Polars select, given `expressions(library)`, a dict of them."""
    ours, theirs = _whole()
    return ours.head(rows).select(**expressions(gf)), theirs.head(rows).select(**expressions(pl))
