"""Which tier runs a pipeline, and that nothing after a warm-up loads Numba."""

import re

import pytest

import gpuframe as gf
from tests.compiler.caches import entries_in, run


def test_a_query_that_runs_once_is_interpreted_and_compiles_nothing(warm):
    assert run("print(tier_of(check), len(target._pending))", warm, processes=1) == [
        "interpreted",
        "0",
    ]
    assert not entries_in(warm, "fused")


def test_the_fused_kernel_takes_over_and_the_next_process_starts_with_it(warm):
    program = "print(tier_of(check)); run_until_compiled(); print('numba' in sys.modules)"
    assert run(program, warm, processes=1) == ["interpreted", "False"]
    assert run(program, warm, processes=1) == ["compiled", "False"]


def test_a_forced_tier_ignores_the_cache(warm):
    for tier in ("compiled", "interpreted"):
        assert run("print(tier_of(check))", warm, tier=tier) == [tier]


@pytest.mark.parametrize("processes", [0, 1])
def test_the_compiler_is_awaited_where_interpreting_would_take_longer(warm, processes):
    program = "target.interpreted_per_second = 1; print(tier_of(check))"
    assert run(program, warm, processes=processes) == ["compiled"]


def test_the_compiler_is_awaited_where_linking_is_quick(warm):
    assert run("target.link_seconds = 0; print(tier_of(check))", warm) == ["compiled"]


def test_without_a_warm_up_a_query_compiles_only_what_it_needs(tmp_path):
    assert run("print(tier_of(check))", tmp_path) == ["compiled"]
    assert not any(entry.exists() for entry in entries_in(tmp_path, "interpreter"))


STREAMED = """
import numpy as np, pyarrow as pa, pyarrow.parquet as pq

values = np.arange(400_000) / 8
pq.write_table(pa.table({{"x": values}}), "{folder}/in.parquet", row_group_size=10_000)
rows = gf.scan_parquet("{folder}/in.parquet").select(x * 3 + 1)
gf.config(memory_limit="1MB")
# All the batches cost more than a compile, but one does not.
target.interpreted_per_second, target.link_seconds = 1e7, 0.15
print(tier_of(lambda: rows.sink_parquet("{folder}/out.parquet")))
assert np.array_equal(pq.read_table("{folder}/out.parquet")["x"], values * 3 + 1)
"""


def test_a_streamed_query_changes_over_between_batches(warm, tmp_path):
    assert run(STREAMED.format(folder=tmp_path), warm) == ["interpreted+compiled"]


def tiers_shown(query):
    return re.findall(r"\| tier (.*)", query.explain(analyze=True))


def test_a_users_function_is_compiled_and_the_pipelines_around_it_are_not():
    triple = gf.udf(returns=int)(lambda n: 3 * n)
    query = gf.LazyFrame({"k": [1, 1, 2], "n": [1, 2, 4]}).group_by("k").agg(triple("n").sum())
    with gf.config(tier="interpreted"):
        assert sorted(query.collect().rows()) == [(1, 9), (2, 12)]
        assert tiers_shown(query) == ["compiled", "interpreted", "interpreted (1), compiled (1)"]


def test_a_row_that_outgrows_the_frame_is_compiled(warm):
    program = """
from gpuframe.execution.stages import tiers

assemble = tiers.assemble
tiers.assemble = lambda text, instruction_set, _: assemble(text, instruction_set, 4)
print(tier_of(check))
"""
    assert run(program, warm, tier="interpreted") == ["compiled"]


@pytest.mark.parametrize("value", ["fused", "Compiled", "", 1, True, ["auto"]])
def test_an_unknown_tier_is_refused(value):
    with pytest.raises(gf.InvalidOperationError, match="'interpreted', 'compiled' or 'auto'"):
        gf.config(tier=value)


def test_an_unknown_tier_in_the_environment_is_refused_unless_it_is_overridden(monkeypatch):
    query = gf.LazyFrame({"x": [1.5]}).select(-gf.col("x"))
    monkeypatch.setenv("GPUFRAME_TIER", "fast")
    with pytest.raises(gf.InvalidOperationError, match=r"GPUFRAME_TIER must be .* not 'fast'"):
        query.collect()
    with gf.config(tier="auto"):
        assert query.collect().item() == -1.5


FAMILIES = """
from datetime import datetime, timedelta
import numpy as np

n, note, at = gf.col("n"), gf.col("note"), gf.col("at")
rows = range(9000)
frame = gf.DataFrame({
    "n": [row % 50 if row % 7 else None for row in rows],
    "x": np.sqrt(rows),
    "note": [f"note {row}" for row in rows],
    "at": [datetime(2024, 1, 1) + timedelta(hours=row) for row in rows],
})
expressions = {
    "filter": lambda t: t.filter(x > 9, n.is_in([1, 2])),
    "group_by": lambda t: t.group_by("n").agg(x.std(), note.max(), middle=x.median()),
    "join": lambda t: t.join(t, on="note", how="left").join_asof(t.select("at"), on="at"),
    "sort": lambda t: t.sort("note", "x", descending=True),
    "window": lambda t: t.select(x.rank().over("n"), n.rolling_mean(5), e=x.ewm_std(span=4)),
    "text": lambda t: t.select(note.str.to_uppercase().str.extract("([0-9]+)").cast(gf.Int32)),
    "time": lambda t: t.select(at.dt.replace_time_zone("Asia/Tokyo").dt.strftime("%d %B")),
    "regression": lambda t: t.ols("x", "n", by=(n % 3).alias("key"), cov="HC1").coefficients,
    "describe": lambda t: t.describe(),
    "error": lambda t: t.select(note.cast(gf.Int8)),
}
statements = {
    "filter": "FROM t WHERE x > 9 AND note LIKE '%1_'",
    "group_by": "SELECT n, avg(x), count(DISTINCT note) FROM t GROUP BY n",
    "join": "SELECT count(*) FROM t JOIN t u USING (n) WHERE t.x IN (SELECT n FROM t)",
    "sort": "FROM t ORDER BY note DESC LIMIT 5",
    "window": "SELECT sum(x) OVER (PARTITION BY n ORDER BY x RANGE 2 PRECEDING) FROM t",
    "text": "SELECT lpad(upper(note), 12, '-') || n FROM t",
    "time": '''SELECT date_trunc('month', t."at" + INTERVAL 1 MONTH) FROM t''',
    "regression": "SELECT regr_slope(x, n) FROM t",
    "error": "SELECT note::INT FROM t",
}


def answer(name, build):
    try:
        result = build()
        result = result.collect() if isinstance(result, gf.LazyFrame) else result
        assert result.rows() and str(result) and name != "error", name
    except gf.ComputeError as error:
        assert name == "error" and "'note 0'" in str(error), error
    assert "numba" not in sys.modules, name
    print(name)


for name, build in expressions.items():
    answer(name, lambda: build(frame))
    answer(name, lambda: build(frame.lazy()))
for name, text in statements.items():
    answer(name, lambda: gf.sql(text, t=frame))
for kind in ("csv", "parquet", "ipc"):
    getattr(frame, f"write_{kind}")(path := f"{folder}/rows.{kind}")
    answer(kind, lambda: getattr(gf, f"read_{kind}")(path))
    answer(kind, lambda: getattr(gf, f"scan_{kind}")(path).filter(x > 9).group_by("n").len())
"""


@pytest.mark.parametrize(
    ("tier", "processes"), [("auto", 0), pytest.param("compiled", 1, marks=pytest.mark.long)]
)
def test_after_a_warm_up_no_query_loads_numba(warm, tmp_path, tier, processes):
    """A fused scan needs Numba, which another process can load. Interpreting needs no such help."""
    program = f"folder = '{tmp_path}'{FAMILIES}"
    assert len(run(program, warm, tier=tier, processes=processes)) == 35
