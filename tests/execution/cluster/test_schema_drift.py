"""Workers unify the files of a folder as a single process does."""

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

import gpuframe as gf


def test_files_that_drifted_apart(client, tmp_path):
    pq.write_table(pa.table({"zone": pa.array([9], "int32"), "note": [None]}), tmp_path / "1")
    pq.write_table(pa.table({"note": ["late"], "zone": [2**40], "tip": [0.75]}), tmp_path / "2")
    files = f"read_parquet('{tmp_path}/*', union_by_name=true, filename=true)"
    query = gf.scan_parquet(tmp_path, include_file_paths="filename").sort("zone")
    assert query.collect(client=client).rows() == duckdb.sql(f"FROM {files} ORDER BY 1").fetchall()
