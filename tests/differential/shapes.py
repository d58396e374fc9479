"""A shape is one random query, and ten random tables for it. All of it follows from a seed."""

import warnings
from math import isqrt
from random import Random

import numpy as np
import pyarrow as pa

import gpuframe as gf
from gpuframe import settings
from planner.lowering.strategies import Forced, forcing
from planner.physical.steps import Tier
from tests.differential import tables
from tests.differential.api_queries import ApiQuery
from tests.differential.sql_queries import SqlQuery
from tests.support import assert_matches

_STEPS = {"compute": 3, "filter": 4, "join": 5, "group": 3, "window": 3, "sort": 2}
_STEPS |= {"distinct": 1, "stack": 1, "narrow": 1}
_MAX_PAIRS = 150_000
_DIRECT = 1 << 19

AS_PLANNED = [(True, Forced()), (False, Forced())]
"""Whether to optimize, and what to force."""
FORCED = [
    (True, Forced(dense_limit=0, expected_keys=1, unique_keys=True, fastest_tier=Tier.THREAD)),
    (True, Forced(dense_limit=0, unique_keys=False)),
    (True, Forced(dense_limit=_DIRECT, unique_keys=False, fastest_tier=Tier.BLOCK)),
    (True, Forced(dense_limit=_DIRECT, unique_keys=True, fastest_tier=Tier.GLOBAL)),
]


def query_of(seed):
    """Even seeds use the dataframe API, and odd ones SQL."""
    random = Random(seed)
    steps = random.choices(list(_STEPS), _STEPS.values(), k=random.choice([1, 2, 2, 3, 3, 4]))
    return (SqlQuery if seed % 2 else ApiQuery)(random, steps)


def inputs_of(seed, query):
    """Ten times: our frames by name, and the same as Arrow tables."""
    random, numbers = Random(seed), np.random.default_rng(seed)
    lengths = tables.lengths(random)
    others = random.sample(tables.lengths(random), len(lengths))
    for position, (rows, other_rows) in enumerate(zip(lengths, others, strict=True)):
        if query.multiplies_rows:
            other_rows = min(other_rows, _MAX_PAIRS // max(rows, 1))
        if query.pairs_u_with_itself:
            other_rows = min(other_rows, isqrt(_MAX_PAIRS))
        # Now and then a short table keeps the storage that its own few values give it.
        anchored = position != seed % 13 or rows > 33
        t = tables.draw(numbers, query.tables["t"], rows, anchored=anchored)
        u = tables.draw(numbers, query.tables["u"], other_rows, anchored=anchored)
        yield {"t": t[0], "u": u[0]}, {"t": t[1], "u": u[1]}


def check_shape(seed, positions=range(10)):
    """`positions` are those of the tables to use."""
    query = query_of(seed)
    for position, (frames, plain) in enumerate(inputs_of(seed, query)):
        if position not in positions:
            continue
        doing = "asking the oracle"
        try:
            expected = query.expected(plain)
            doing = "building the query"
            lazy = query.ours(frames)
            for optimize, strategies in AS_PLANNED + FORCED * query.has_keys:
                doing = f"running with {optimize=} and {strategies}"
                with forcing(strategies), warnings.catch_warnings():
                    warnings.filterwarnings("ignore", ".*on the host", gf.GpuFrameWarning)
                    result = lazy.collect(optimize=optimize)
                assert result.schema == lazy.collect_schema()
                _compare(query, result.to_arrow(), expected)
        except Exception as error:
            error.add_note(_report(seed, query, plain, doing))
            raise


def _compare(query, got, expected):
    """Rough columns have a tolerance, and come last so that they do not decide the rows' order."""
    is_sql = isinstance(expected, pa.Table)
    assert got.column_names == (expected.column_names if is_sql else expected.columns)
    rough = [name for name in got.column_names if query.columns[name].kind == "rough"]
    exact = [name for name in got.column_names if name not in rough]
    # The precisions of decimals differ from DuckDB's on purpose.
    options = {"ordered": query.is_ordered, "check_types": not is_sql}
    if exact:
        assert_matches(got.select(exact), expected.select(exact), **options)
    if rough:
        names = exact + rough
        assert_matches(got.select(names), expected.select(names), rtol=1e-6, atol=1e-7, **options)


def _report(seed, query, plain, doing):
    inputs = (
        f"{name}, {table.num_rows} rows: {', '.join(f'{x.name} {x.type}' for x in table.schema)}"
        for name, table in plain.items()
    )
    case = f"test_shape[{settings.tier()}-{seed}]"
    rerun = f"python -m pytest -m long 'tests/differential/test_shapes.py::{case}'"
    return "\n".join([f"Seed {seed}, {doing}:", query.text, *inputs, f"To rerun: {rerun}"])
