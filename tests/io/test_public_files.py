"""The test files of Apache Arrow and Apache Parquet, in the folder GPUFRAME_TEST_DATA names."""

import io
import os
import pickle
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuframe as gf
from gpuframe.columns.arrow.compaction import compacted
from gpuframe.io import write_ipc_stream
from gpuframe.io.ipc import reader

FOLDER = os.environ.get("GPUFRAME_TEST_DATA")


def each_file(pattern):
    if FOLDER is None:
        return pytest.mark.skip(reason="GPUFRAME_TEST_DATA is not set")
    paths = sorted(Path(FOLDER).glob(pattern))
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}/{p.name}")


def assert_same(result, expected, check_metadata=True):
    assert result.schema.equals(expected.schema, check_metadata)
    assert result.shape == expected.shape
    for at, name in enumerate(expected.column_names):
        # Arrow's equality parts NaN from NaN, and equal values under different dictionaries.
        if result[at] != expected[at]:
            assert repr(result[at].to_pylist()) == repr(expected[at].to_pylist()), name


def read_by_pyarrow(source, is_stream):
    return (pa.ipc.open_stream if is_stream else pa.ipc.open_file)(source).read_all()


@each_file("arrow-ipc/*/generated_*")
def test_ipc_reads_and_writes_back_equal(path, monkeypatch):
    is_stream = path.suffix == ".stream"
    expected, frame = read_by_pyarrow(path, is_stream), gf.read_ipc(path)
    for compression in ("uncompressed", "lz4", "zstd"):
        write = frame.write_ipc_stream if is_stream else frame.write_ipc
        write(file := io.BytesIO(), compression=compression)
        assert read_by_pyarrow(file.getvalue(), is_stream).equals(expected, check_metadata=True)
    for at, name in list(enumerate(frame.schema))[:2]:
        assert gf.read_ipc(path, columns=[name]).to_arrow() == expected.select([at])
    monkeypatch.setattr(reader, "MAPPED_FROM_BYTES", 0)
    monkeypatch.setattr(reader, "_SPLIT_BYTES", 1)
    assert gf.scan_ipc(path).collect().to_arrow().equals(expected, check_metadata=True)


@each_file("arrow-ipc/cpp-*/*.stream")
def test_compaction_keeps_every_type_and_value(path):
    table = read_by_pyarrow(path, is_stream=True)
    for rows in (table.slice(3, 11), table.slice(1, 1), table.slice(0, 0)):
        result = pa.Table.from_arrays(list(map(compacted, rows.columns)), schema=rows.schema)
        result.validate(full=True)
        write_ipc_stream(result, file := io.BytesIO(), "zstd")
        assert_same(read_by_pyarrow(file.getvalue(), is_stream=True), rows)


@pytest.mark.long
@each_file("arrow-ipc/cpp-*/*.stream")
def test_every_column_rides_through_a_filter_a_sort_and_a_join(path):
    table = read_by_pyarrow(path, is_stream=True)
    rows = list(range(table.num_rows))
    frame = gf.scan_ipc(path).with_row_index("row")
    keys = gf.LazyFrame({"row": pa.array(rows[::-2], pa.int64())})
    queries = [
        (frame.filter(gf.col("row") % 3 == 1), rows[1::3]),
        (frame.sort("row", descending=True), rows[::-1]),
        (keys.join(frame, on="row"), rows[::-2]),
    ]
    for query, kept in queries:
        result = query.drop("row").collect().to_arrow()
        assert (result.schema, result.num_rows) == (table.schema, len(kept))
        for at, row in enumerate(kept):
            assert_same(result.slice(at, 1), table.slice(row, 1), check_metadata=False)


@each_file("parquet/*.parquet")
def test_parquet_reads_as_pyarrow_reads_it(path):
    frame = gf.read_parquet(path)
    assert_same(frame.to_arrow(), pq.read_table(path))
    frame.write_parquet(file := io.BytesIO())
    assert_same(pq.read_table(file), pq.read_table(path), check_metadata=False)


@each_file("arrow-ipc/*/generated_interval.arrow_file")
def test_types_that_python_lacks_print_and_pickle(path):
    frame = gf.read_ipc(path)
    frame = frame.select(
        field.name for field in frame.to_arrow().schema if pa.types.is_interval(field.type)
    )
    assert pickle.loads(pickle.dumps(frame)).to_arrow().equals(frame.to_arrow())
    try:
        expected = [tuple(row.values()) for row in frame.to_arrow().to_pylist()]
    except KeyError:  # Older releases of pyarrow have no classes for these intervals.
        assert "<cannot be shown>" in repr(frame)
        for convert in (frame.rows, frame.to_pandas):
            with pytest.raises(gf.GpuFrameError, match="to_arrow"):
                convert()
    else:
        assert "<cannot be shown>" not in repr(frame)
        assert frame.rows() == expected
