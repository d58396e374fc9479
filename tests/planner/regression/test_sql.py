"""SQL's regr_ family means what DuckDB's does."""

import numpy as np
import pyarrow as pa

import gpuframe as gf
from tests.support import assert_matches, duckdb_result

FUNCTIONS = ("slope", "intercept", "r2", "count", "avgx", "avgy", "sxx", "syy", "sxy")
GROUPS = [
    [(1, None), (None, 2)],
    [(1, 2)],
    [(1, 2), (3, 2)],
    [(1, 2), (1, 3)],
    [(1, 2), (1, 2)],
    [(1, 2), (3, 5), (None, 9), (4, 4), (7, None)],
    np.random.default_rng(0).integers(-99, 99, (3000, 2)).tolist(),
]


def test_every_function_in_full_and_degenerate_groups():
    rows = [{"k": k, "y": y, "x": x} for k, pairs in enumerate(GROUPS) for y, x in pairs]
    table = pa.Table.from_pylist(rows)
    calls = ", ".join(f"regr_{name}(y, x) AS {name}" for name in FUNCTIONS)
    query = f"SELECT k, {calls} FROM t GROUP BY k"
    ours, expected = gf.sql(query, t=table), duckdb_result(query, t=table)
    assert_matches(ours, expected, ordered=False, rtol=1e-10, check_types=False)
