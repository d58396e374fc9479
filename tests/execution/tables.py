"""One seeded table for the engine's tests. Its heads keep its storage, so they share kernels."""

from functools import cache

import numpy as np
import polars as pl
import pyarrow as pa

import gpuframe as gf
from planner.physical.program import Pipeline
from tests.programs import prepare

ROWS = 3_000_017
# Around a warp, a block, the CPU's tile and each size of the GPU's; then a look-back of many tiles.
LENGTHS = [0, 1, 31, 32, 33, 255, 257, 1023, 1024, 1025, 2049, 4095, 4096, 4097, 6143, 6145, 8193]
LENGTHS += [250_001, ROWS]
FEW_LENGTHS = [0, 1, 33, 4097, 250_001]


@cache
def _whole():
    rng = np.random.default_rng(0)

    def some_null(values, share=0.1, type_=None):
        return pa.array(values, type_, mask=rng.random(ROWS) < share)

    odd = rng.integers(-20, 20, ROWS) / 4
    odd[rng.random(ROWS) < 0.02] = np.nan
    odd[rng.random(ROWS) < 0.02] = -0.0
    skewed = np.where(rng.random(ROWS) < 0.9, 77, rng.integers(0, 200_000, ROWS))
    serials = pl.Series(rng.integers(0, 1_000_000, ROWS)).cast(pl.String)
    table = pa.table(
        {
            "id": rng.permutation(ROWS),
            "u": rng.random(ROWS),
            # Eighths sum exactly, so results do not depend on the order of additions.
            "x": some_null(rng.integers(-8000, 8000, ROWS) / 8),
            "odd": some_null(odd),
            "n": some_null(rng.integers(-(2**40), 2**40, ROWS)),
            "small": rng.integers(-100, 100, ROWS).astype("int32"),
            "flag": some_null(rng.random(ROWS) < 0.5),
            "few": rng.integers(0, 3, ROWS).astype("uint8"),
            "hundreds": some_null(rng.integers(-300, 300, ROWS), 0.01),
            "skewed": skewed,
            "wide": rng.integers(-(2**63), 2**63, 5000)[rng.integers(0, 5000, ROWS)],
            "day": pa.array(rng.integers(-40, 40, ROWS).astype("int32")).cast(pa.date32()),
            "city": some_null(np.array(["Oslo", "", "Århus", "Bern"])[rng.integers(0, 4, ROWS)]),
            "note": pl.select(
                pl.when(pl.Series(rng.random(ROWS) > 0.01)).then("a shared prefix " + serials)
            )
            .to_series()
            .to_arrow(),
        }
    )
    return gf.from_arrow(table), pl.from_arrow(table)


def frames(rows):
    """The first `rows` rows, as our lazy frame and as Polars'."""
    ours, theirs = _whole()
    return ours.head(rows).lazy(), theirs.head(rows).lazy()


def both(query, rows):
    """What `query(library, frame)` gives with gpuframe and with Polars."""
    ours, theirs = frames(rows)
    return query(gf, ours), query(pl, theirs)


def program_of(frame):
    return prepare(frame._plan)


def pipelines_of(frame):
    return [stage for stage in program_of(frame).stages if isinstance(stage, Pipeline)]
