"""The test files of Apache Arrow and Apache Parquet, in the folder GPUFRAME_TEST_DATA names."""

import io
import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gpuframe.columns import table_to_arrow
from gpuframe.columns.movement import concatenate, look_up
from gpuframe.io import read_ipc, read_parquet, write_ipc, write_ipc_stream
from planner.errors import SchemaError
from tests.columns.support import round_trip, table_of, upload

FOLDER = os.environ.get("GPUFRAME_TEST_DATA")


def each_file(pattern):
    if FOLDER is None:
        return pytest.mark.skip(reason="GPUFRAME_TEST_DATA is not set")
    paths = sorted(Path(FOLDER).glob(pattern))
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}/{p.name}")


def assert_same(result, expected):
    assert result.schema.equals(expected.schema, check_metadata=True)
    assert result.shape == expected.shape
    for name in expected.column_names:
        # Arrow's equality parts NaN from NaN, and equal values under different dictionaries.
        if result[name] != expected[name]:
            assert repr(result[name].to_pylist()) == repr(expected[name].to_pylist()), name


@each_file("arrow-ipc/*/generated_*")
def test_ipc_reads_and_writes_back_equal(path):
    is_stream = path.suffix == ".stream"
    expected = (pa.ipc.open_stream if is_stream else pa.ipc.open_file)(path).read_all()
    if len(set(expected.column_names)) < expected.num_columns:
        with pytest.raises(SchemaError, match="columns are named"):
            read_ipc(path)
        return
    (write_ipc_stream if is_stream else write_ipc)(round_trip(read_ipc(path)), file := io.BytesIO())
    assert read_ipc(file.getvalue()).equals(expected, check_metadata=True)
    last = expected.column_names[-1:]
    assert read_ipc(path, columns=last) == expected.select(last)


@each_file("arrow-ipc/cpp-*/*.stream")
def test_every_column_can_be_concatenated_and_gathered(path):
    table = pa.ipc.open_stream(path).read_all()
    rows = table.num_rows
    second_copy = upload(pa.array(range(rows, 2 * rows), pa.int64()))
    for values in table.columns:
        column = upload(values)
        moved = look_up(concatenate([column, column], column.layout), second_copy)
        assert_same(table_to_arrow(table_of(moved)), pa.table({"x": values}))


@each_file("parquet/*.parquet")
def test_parquet_reads_as_pyarrow_reads_it(path):
    assert_same(round_trip(read_parquet(path)), pq.read_table(path))
