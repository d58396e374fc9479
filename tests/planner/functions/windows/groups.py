"""One seeded table with groups of many shapes. Its heads keep its storage, and so share kernels."""

from functools import cache

import numpy as np
import polars as pl
import pyarrow as pa

import gpuframe as gf

ROWS = 100_003
# Around a warp, a word of boundaries, the CPU's tile, a chunk of the partition and the GPU's tiles.
LENGTHS = [0, 1, 2, 31, 32, 33, 64, 1023, 1024, 1025, 4097, 6145, ROWS]


@cache
def _whole():
    rng = np.random.default_rng(4)

    def some_null(values, share=0.2):
        return pa.array(values, mask=rng.random(ROWS) < share)

    odd = rng.integers(-6, 6, ROWS) / 4
    odd[rng.random(ROWS) < 0.1] = np.nan
    odd[rng.random(ROWS) < 0.05] = -0.0
    table = pa.table(
        {
            "few": some_null(rng.integers(0, 90, ROWS), 0.01),
            # One huge group, beside thousands that have a row or two.
            "skewed": np.where(rng.random(ROWS) < 0.7, 77, rng.integers(0, 30_000, ROWS)),
            "wide": rng.integers(-(2**63), 2**63, 3000)[rng.integers(0, 3000, ROWS)],
            # Eighths sum exactly, so results do not depend on the order of additions.
            "x": some_null(rng.integers(-800, 800, ROWS) / 8),
            "odd": some_null(odd),
            "n": some_null(rng.integers(-(2**40), 2**40, ROWS), 0.5),
            "t": rng.integers(0, 100, ROWS),
            "city": some_null(np.array(["Oslo", "", "Århus", "Bern"])[rng.integers(0, 4, ROWS)]),
            "note": some_null([f"note {number}" for number in rng.integers(0, 10**6, ROWS)]),
        }
    )
    return gf.from_arrow(table), pl.from_arrow(table)


def frames(rows=ROWS):
    """The first `rows` rows, as our lazy frame and as Polars'."""
    return [frame.head(rows).lazy() for frame in _whole()]


def both(query, rows=ROWS):
    """What `query(library, frame)` gives with gpuframe and with Polars."""
    return [query(*pair) for pair in zip((gf, pl), frames(rows), strict=True)]


def selected(expressions, rows=ROWS):
    """Both results of selecting the list `expressions(library)`."""

    def query(p, frame):
        return frame.select(each.alias(f"c{i}") for i, each in enumerate(expressions(p)))

    return both(query, rows)
