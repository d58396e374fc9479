"""A sink writes what collect() and a writer would, from a result that does not fit."""

import io
import threading
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuframe as gf
from tests.execution.partitioned.support import limited, scan_of
from tests.support import assert_matches

ROWS = 100_000
LIMIT = 300_000
READERS = {"sink_ipc": pl.read_ipc, "sink_parquet": pl.read_parquet, "sink_csv": pl.read_csv}


@pytest.fixture(params=READERS)
def sink(request):
    return request.param


@pytest.fixture(scope="module")
def table():
    rows = np.arange(ROWS)
    return pa.table(
        {"n": rows % 100 + 2**40, "x": rows / 8, "name": np.array(["a", "b"])[rows % 2]}
    )


def query(lib, rows):
    return rows.with_columns(lib.col("n") * 4)


def test_a_result_beyond_the_limit_is_written_in_order(sink, table, tmp_path):
    rows = query(gf, scan_of(table, tmp_path))
    with limited(LIMIT):
        with pytest.raises(gf.OutOfMemoryError, match="not fit.*sink_parquet"):
            rows.collect()
        getattr(rows, sink)(tmp_path / "result")
    assert_matches(READERS[sink](tmp_path / "result"), query(pl, pl.from_arrow(table)))


def test_a_query_that_fails_late_leaves_the_old_file(sink, table, tmp_path):
    overflowing = pa.concat_tables([table, table[:1].set_column(0, "n", [[2**62]])])
    rows, path = query(gf, scan_of(overflowing, tmp_path)), tmp_path / "out" / "result"
    path.parent.mkdir()
    path.write_bytes(b"old")
    with limited(LIMIT), pytest.raises(gf.ComputeError, match="overflow") as caught:
        getattr(rows, sink)(path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]
    assert not any("gpuframe-reader" in each.name for each in threading.enumerate()), caught


def test_a_frame_is_written_with_no_room_to_widen_it(table, tmp_path):
    frame = gf.from_arrow(table)
    with limited(LIMIT):
        frame.lazy().sink_ipc(tmp_path / "result")
    assert_matches(pl.read_ipc(tmp_path / "result"), table)


def test_rows_that_are_only_copied_keep_their_names_and_lose_pandas_notes(tmp_path):
    notes = {b"pandas": b"{}", b"own": b"note"}
    rows = scan_of(pa.table([[1], [2]], ["a", "a"], metadata=notes), tmp_path)
    rows.sink_ipc(file := io.BytesIO())
    schema = pa.ipc.open_file(file.getvalue()).schema
    assert (schema.names, schema.metadata) == (["a", "a"], {b"own": b"note"})


def test_files_may_hold_one_type_in_different_encodings(tmp_path):
    views = pa.DictionaryArray.from_arrays([0], pa.array(["b"], pa.string_view()))
    first = pa.table({"s": ["a"], "t": pa.array([0], pa.date64())})
    second = pa.table({"s": views, "t": pa.array([5], pa.timestamp("ms"))})
    for number, each in enumerate([first, second]):
        with pa.ipc.new_file(tmp_path / f"{number}.arrow", each.schema) as writer:
            writer.write_table(each)
    gf.scan_ipc(tmp_path).sink_ipc(file := io.BytesIO())
    written = pa.ipc.open_file(file.getvalue()).read_all()
    assert written["s"].to_pylist() == ["a", "b"]
    assert written["t"].cast(pa.int64()).to_pylist() == [0, 5]


def test_a_file_can_be_replaced_by_a_query_on_it(table, tmp_path):
    with limited(LIMIT):
        query(gf, scan_of(table, tmp_path)).sink_parquet(tmp_path / "rows.parquet")
    assert_matches(pq.read_table(tmp_path / "rows.parquet"), query(pl, pl.from_arrow(table)))


@pytest.mark.parametrize("rows", [0, 3])
def test_a_small_result_is_the_writers_file(sink, rows, table):
    frame = gf.from_arrow(table[:rows])
    options = {"sink_csv": {"separator": ";"}}.get(sink, {"compression": "lz4"})
    getattr(frame.lazy(), sink)(ours := io.BytesIO(), **options)
    getattr(frame, sink.replace("sink", "write"))(written := io.BytesIO(), **options)
    read = READERS[sink]
    assert read(ours.getvalue()).equals(read(written.getvalue()))
    assert read(ours.getvalue()).height == rows


def test_errors_name_the_sink(sink, tmp_path):
    write = getattr(gf.LazyFrame({"n": [1]}), sink)
    wrong = {"separator": "::"} if sink == "sink_csv" else {"compression": "rar"}
    with pytest.raises(gf.InvalidOperationError, match=f"{sink}: {next(iter(wrong))} must be"):
        write(tmp_path / "result", **wrong)
    with pytest.raises(gf.FileError, match=f"{sink}: cannot write .*No such file"):
        write(tmp_path / "absent" / "result")
    assert list(tmp_path.iterdir()) == []


def write_parquet(rows, file, row_group_size=None):
    gf.io.write_parquet(rows, file, gf.io.ParquetOptions(row_group_size=row_group_size))


WRITERS = {
    "ipc": (gf.io.write_ipc, pl.read_ipc),
    "parquet": (write_parquet, pl.read_parquet),
    "csv": (partial(gf.io.write_csv, style=gf.io.CsvStyle()), pl.read_csv),
}


@pytest.mark.parametrize(("write", "read"), WRITERS.values(), ids=WRITERS)
def test_later_chunks_may_have_nulls_and_other_dictionaries(write, read):
    many = [f"k{n}" for n in range(300)]
    few = pa.dictionary(pa.int8(), pa.string())
    required = pa.schema([("n", pa.int64(), False), ("k", few, False)])
    chunks = [
        required.empty_table(),
        pa.table([[1], pa.array(["z"], few)], schema=required),
        pa.table({"n": [None] * 299 + [2], "k": pa.array(many).dictionary_encode()}),
        pa.table({"n": [3], "k": pa.array(["plain"], pa.large_string())}),
    ]
    write(iter(chunks), file := io.BytesIO())
    expected = {"n": [1, *[None] * 299, 2, 3], "k": ["z", *many, "plain"]}
    assert read(file.getvalue()).to_dict(as_series=False) == expected


@pytest.mark.parametrize("format", ["ipc", "parquet"])
def test_a_failed_write_to_an_open_file_does_not_pass_for_a_whole_one(format, table):
    def failing():
        yield from [table[:5]] * 3
        raise gf.ComputeError("The query failed.")

    with pytest.raises(gf.ComputeError):
        WRITERS[format][0](failing(), file := io.BytesIO())
    with pytest.raises(gf.FileError):
        getattr(gf, f"read_{format}")(file.getvalue())


def test_row_groups_are_even_however_the_rows_arrive(table):
    ends = [0, 3, 4, 4, 29, 30, 36]
    chunks = (table[start:end] for start, end in pairwise(ends))
    write_parquet(chunks, file := io.BytesIO(), row_group_size=10)
    metadata = pq.read_metadata(file)
    assert [metadata.row_group(n).num_rows for n in range(metadata.num_row_groups)] == [
        10,
        10,
        10,
        6,
    ]
    assert pq.read_table(file) == table[:36]
