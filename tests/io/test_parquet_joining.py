"""Row groups that are encoded apart and joined make the file that one writer would."""

import io

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuframe as gf
from tests.io.test_sliced_writes import mixed_table

ROWS = 40_000


@pytest.mark.parametrize("statistics", [True, False])
def test_the_footer_says_all_that_pyarrows_own_does(statistics):
    table = mixed_table().drop_columns(["categories", "enum", "few", "few views", "text", "views"])
    table = table.append_column("nan", pa.array([np.nan, 1.0] * (len(table) // 2)))
    options = {"compression": "snappy", "row_group_size": 256}
    gf.from_arrow(table).write_parquet(ours := io.BytesIO(), statistics=statistics, **options)
    pq.write_table(
        table,
        theirs := io.BytesIO(),
        write_statistics=statistics,
        write_page_checksum=True,
        store_decimal_as_integer=True,
        **options,
    )
    assert pq.read_metadata(ours).num_row_groups == 3
    assert ours.getvalue() == theirs.getvalue()


def test_statistics_of_coded_text_cover_only_their_group():
    frame = gf.DataFrame({"s": ["a", "b", "c", None, None, None]})
    frame.write_parquet(file := io.BytesIO(), row_group_size=2)
    found = [pq.read_metadata(file).row_group(n).column(0).statistics for n in range(3)]
    summaries = [(each.min, each.max, each.null_count) for each in found]
    assert summaries == [("a", "b", 0), ("c", "c", 1), (None, None, 2)]
    assert pq.read_schema(file) == frame.to_arrow().schema


@pytest.mark.parametrize("method", ["write_parquet", "sink_parquet"])
def test_every_engine_reads_mostly_distinct_values(method, tmp_path):
    random, columns = np.random.default_rng(0), {}
    for kind in (np.int16, np.uint32, np.int32, np.uint64, np.int64):
        limits = np.iinfo(kind)
        values = random.integers(limits.min, limits.max, ROWS, kind)
        values[:3] = limits.min, limits.max, limits.min
        columns[kind.__name__] = pa.array(values, mask=np.arange(ROWS) % 9 == 5)
    columns |= {
        "cost": columns["int32"].cast(pa.decimal128(15, 2)),
        "at": pa.array(np.arange(ROWS) * 10**9).cast(pa.timestamp("us")),
        "x": random.random(ROWS),
        "text": columns["int64"].cast(pa.string()),
        "a.b": np.arange(ROWS),
        "a": pa.StructArray.from_arrays([pa.array(["same"] * ROWS)], ["b"]),
    }
    table, path = pa.table(columns), tmp_path / "rows.parquet"
    frame = gf.from_arrow(table)
    getattr(frame.lazy() if "sink" in method else frame, method)(path, row_group_size=ROWS // 2)
    chunks = pq.read_metadata(path).row_group(1).to_dict()["columns"]
    assert [each["has_dictionary_page"] for each in chunks] == [False] * 9 + [True] * 2
    assert pq.ParquetFile(path, page_checksum_verification=True).read() == table
    assert pl.read_parquet(path).equals(pl.from_arrow(table))
    assert pa.table(duckdb.read_parquet(str(path))).cast(table.schema) == table
    assert gf.read_parquet(path).to_arrow() == table
