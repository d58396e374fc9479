"""The range of a join's keys skips parts of files, and never changes an answer."""

import datetime
import random
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuframe as gf
from gpuframe.execution import join_pruning
from tests.io.test_page_index import uploaded_by
from tests.support import assert_matches

ROWS = 20_000


def keyed(keys, **others):
    def each(convert, kind):
        return pa.array([None if key is None else convert(key) for key in keys], kind)

    columns = {
        "k": each(int, pa.int64()),
        "narrow": each(int, pa.int16()),
        "day": each(lambda k: datetime.date(2000, 1, 1) + datetime.timedelta(k), pa.date32()),
        "price": each(lambda k: Decimal(k) / 4, pa.decimal128(12, 2)),
        "name": each("{:05}".format, pa.string()),
        "x": pa.array([float("nan") if key is None else key / 2 for key in keys]),
    }
    return pa.table(columns | others)


_noise = np.random.default_rng(0).integers(0, 2**40, ROWS)
FACTS = keyed([None if n % 997 == 0 else n // 4 for n in range(ROWS)], v=_noise, r=_noise % 5000)
DIMS = keyed([*range(0, 5000, 25), None], g=[*(n // 10 for n in range(200)), 7])


@pytest.fixture(autouse=True)
def small_files_count(monkeypatch):
    monkeypatch.setattr(join_pruning, "MIN_PROBE_BYTES", 0)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("joined")
    pq.write_table(FACTS, folder / "f.parquet", row_group_size=1000)
    pq.write_table(DIMS, folder / "d.parquet")
    return folder


def checked_upload(query, facts, dims):
    """Gives the bytes that the query uploaded."""
    connection = duckdb.connect()
    connection.register("f", FACTS)
    connection.register("dims", DIMS)
    query = f"WITH d AS (SELECT * FROM dims WHERE g = 7) {query}"
    rows, nbytes = uploaded_by(gf.sql(query, f=facts, dims=dims))
    assert_matches(gf.from_arrow(rows), connection.sql(query).fetchall(), ordered=False)
    return nbytes


PRUNED = [
    *(f"SELECT v FROM f JOIN d USING ({key})" for key in ("k", "day", "price", "name")),
    "SELECT v FROM f JOIN d ON f.narrow = d.k",
    "SELECT v FROM f JOIN d ON f.k = d.narrow",
    "SELECT v FROM f WHERE k IN (SELECT k FROM d)",
    "SELECT v, g FROM d LEFT JOIN f USING (k)",
    "SELECT v, g FROM f RIGHT JOIN d USING (k)",
    "SELECT k FROM d WHERE NOT EXISTS (SELECT 1 FROM f WHERE f.k = d.k AND v % 9 = 0)",
    "SELECT m FROM (SELECT k AS j, max(v) AS m FROM f GROUP BY k) t JOIN d ON j = k",
    "SELECT v FROM f JOIN d USING (k) WHERE d.narrow < 0",
]
WHOLE = [
    "SELECT v FROM f JOIN d ON f.k IS NOT DISTINCT FROM d.k",
    "SELECT v FROM f JOIN d USING (x)",
    "SELECT v FROM f JOIN d ON f.k % 2000 = d.k",
    "SELECT v FROM f JOIN d ON f.k = d.k + 1000",
    "SELECT v FROM f JOIN d ON f.k = d.price",
    "SELECT v, g FROM f LEFT JOIN d USING (k)",
    "SELECT v, g FROM f FULL JOIN d USING (k)",
    "SELECT v FROM f WHERE NOT EXISTS (SELECT 1 FROM d WHERE f.k = d.k)",
    "SELECT k FROM d WHERE k + 9000 NOT IN (SELECT k FROM f)",
    "SELECT v FROM f JOIN d USING (k) UNION ALL SELECT max(v) FROM f",
    "SELECT a.v, b.v AS w FROM f a JOIN d USING (k) JOIN f b ON a.r = b.k",
    "SELECT v FROM (SELECT * FROM f ORDER BY v LIMIT 5000) t JOIN d USING (k)",
    "SELECT n FROM (SELECT k, rank() OVER (ORDER BY v) AS n FROM f) t JOIN d USING (k)",
    "SELECT r FROM (SELECT r, min(k) AS k FROM f GROUP BY r) t JOIN d USING (k)",
]


@pytest.mark.parametrize("query", PRUNED)
@pytest.mark.parametrize("open_dims", [gf.scan_parquet, gf.read_parquet])
def test_row_groups_outside_the_keys_are_skipped(folder, query, open_dims, monkeypatch):
    tables = gf.scan_parquet(folder / "f.parquet"), open_dims(folder / "d.parquet")
    nbytes = checked_upload(query, *tables)
    monkeypatch.setattr(join_pruning, "MIN_PROBE_BYTES", 1 << 40)
    assert nbytes < checked_upload(query, *tables) / 3


@pytest.mark.parametrize("query", WHOLE)
def test_rows_outside_the_keys_are_kept_where_they_matter(folder, query):
    assert checked_upload(query, gf.scan_parquet(folder / "f.parquet"), gf.from_arrow(DIMS))


@pytest.mark.parametrize("seed", range(6))
def test_random_build_filters(folder, seed):
    rng = random.Random(seed)
    key, low = rng.choice(["k", "narrow", "day", "price", "name"]), rng.randrange(20)
    query = (
        f"SELECT v, g FROM f {rng.choice(['', 'LEFT', 'RIGHT'])} JOIN dims USING ({key}) "
        f"WHERE g BETWEEN {low} AND {low + rng.randrange(4)} AND f.k > {rng.randrange(2000)}"
    )
    assert checked_upload(query, *(gf.scan_parquet(folder / f"{n}.parquet") for n in "fd"))


def test_no_build_side_is_evaluated_for_a_scattered_key(folder, monkeypatch):
    monkeypatch.delattr(join_pruning, "_extremes")
    query = "SELECT v FROM f JOIN d ON f.r = d.k"
    assert checked_upload(query, gf.scan_parquet(folder / "f.parquet"), gf.from_arrow(DIMS))


def test_a_uniqueness_check_sees_every_row(tmp_path):
    pq.write_table(pa.table({"k": [*range(99), 98]}), path := tmp_path / "a", row_group_size=10)
    with pytest.raises(gf.ComputeError):
        gf.scan_parquet(path).join(gf.LazyFrame({"k": [3]}), on="k", validate="1:1").collect()


def test_partitions_outside_the_keys_are_skipped(tmp_path):
    table = pa.table({"part": np.arange(ROWS) // 2000, "v": _noise})
    pq.write_to_dataset(table, tmp_path, partition_cols=["part"])
    query = gf.scan_parquet(tmp_path).join(gf.LazyFrame({"part": [4]}), on="part").select("v")
    rows, nbytes = uploaded_by(query)
    assert rows["v"].to_pylist() == _noise[8000:10_000].tolist()
    assert nbytes < uploaded_by(gf.scan_parquet(tmp_path))[1] / 3
