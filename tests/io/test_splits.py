"""A source's parts are its rows in order, wherever and however often they are read."""

import io
import pickle
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuframe as gf
from planner.optimizer.scan_pruning import ScanHint, scan_hints
from tests.io.test_public_files import each_file, read_by_pyarrow
from tests.support import assert_matches

ROWS = 6000
TABLE = pa.table(
    {
        "n": np.arange(ROWS),
        "x": pa.array(np.arange(ROWS) / 4, mask=np.arange(ROWS) % 5 == 0),
        "text": [f"text number {n}" for n in range(ROWS)],
    }
)


def write_ipc(new_writer, table, path, **options):
    with new_writer(path, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, 500)
    return gf.scan_ipc


def write_parquet(table, path, rows=500):
    pq.write_table(table, path, row_group_size=rows)
    return gf.scan_parquet


def write_csv(table, path):
    gf.io.write_csv(table, path, gf.io.CsvStyle())
    return gf.scan_csv


WRITERS = {
    "parquet": write_parquet,
    "ipc": lambda *args: write_ipc(pa.ipc.new_file, *args),
    "ipc_zstd": lambda *args: write_ipc(pa.ipc.new_file, *args, compression="zstd"),
    "stream": lambda *args: write_ipc(pa.ipc.new_stream, *args),
    "old_stream": lambda *args: write_ipc(pa.ipc.new_stream, *args, use_legacy_format=True),
    "csv": write_csv,
}


@pytest.fixture(params=WRITERS.values(), ids=WRITERS)
def write(request):
    return request.param


def read_elsewhere(parts):
    tables = [part.read() for part in pickle.loads(pickle.dumps(parts))]
    assert [table.num_rows for table in tables] == [part.rows for part in parts]
    return tables


@pytest.mark.parametrize("is_in_memory", [False, True], ids=["path", "bytes"])
def test_parts_hold_the_rows_in_order(write, is_in_memory, tmp_path):
    scan = write(TABLE, path := tmp_path / "rows")
    source = scan(path.read_bytes() if is_in_memory else path)._plan.source
    parts = source.ranges(["text", "x"], max_bytes=50_000)
    assert len(parts) > 3
    assert all(part.nbytes <= 50_000 for part in parts)
    assert max(len(pickle.dumps(part)) for part in parts) < 50_000
    assert_matches(pa.concat_tables(read_elsewhere(parts)), TABLE.select(["text", "x"]))
    assert sum(table.num_rows for table in read_elsewhere(source.ranges([]))) == ROWS

    stored = 24 * ROWS + sum(map(len, TABLE["text"].to_pylist()))
    assert source.estimated_bytes(["x"]) == pytest.approx(8 * ROWS, 0.02)
    assert stored / 2 < source.estimated_bytes(["text", "x"]) < 2 * stored


def test_parts_hold_no_file_open_and_know_their_folders(write, tmp_path):
    for year in range(20):
        (folder := tmp_path / f"year={year}").mkdir()
        scan = write(TABLE[:2], folder / "rows")
    query = scan(tmp_path).filter("year >= 10")
    ((source, wanted),) = scan_hints(query._plan).items()
    before = len(list(Path("/proc/self/fd").iterdir()))
    parts = source.ranges(["year"], wanted)
    assert len(list(Path("/proc/self/fd").iterdir())) <= before
    years = pa.concat_tables(read_elsewhere(parts))["year"].to_pylist()
    assert years == sorted([*range(10, 20)] * 2)
    assert len(source.ranges(["n"], ScanHint(limit=3))) == 2


def test_a_part_of_a_file_that_has_changed_is_not_read(write, tmp_path):
    scan = write(TABLE, path := tmp_path / "rows")
    parts = scan(path)._plan.source.ranges(["n"])
    write(TABLE[1:], path)
    with pytest.raises(gf.FileError, match="changed while the query ran"):
        parts[0].read()


def test_the_size_of_many_row_groups_is_estimated_from_a_few(tmp_path):
    write_parquet(TABLE, path := tmp_path / "rows", rows=7)
    assert gf.scan_parquet(path)._plan.source.estimated_bytes(["n"]) == pytest.approx(
        8 * ROWS, 0.02
    )


@pytest.mark.parametrize("are_deltas", [False, True], ids=["replaced", "extended"])
def test_a_streams_part_has_the_dictionaries_of_its_time(are_deltas):
    entries = [["a"], ["a", "b"], ["a", "b"], ["a", "b", "c"]]
    chunks = [pa.DictionaryArray.from_arrays([len(each) - 1], each) for each in entries]
    table = pa.table({"k": pa.chunked_array(chunks)})
    write_ipc(pa.ipc.new_stream, table, file := io.BytesIO(), emit_dictionary_deltas=are_deltas)
    parts = gf.scan_ipc(file.getvalue())._plan.source.ranges(["k"], max_bytes=1)
    assert [part.read()["k"].to_pylist() for part in parts] == [["a"], ["b"], ["b"], ["c"]]


@pytest.mark.parametrize("new_writer", [pa.ipc.new_file, pa.ipc.new_stream], ids=["file", "stream"])
def test_ipc_that_is_cut_short_has_no_parts(new_writer, tmp_path):
    write_ipc(new_writer, TABLE, path := tmp_path / "rows")
    source, content = gf.scan_ipc(path)._plan.source, path.read_bytes()
    for end in (-1, -8, -9, len(content) // 2):
        path.write_bytes(content[:end])
        with pytest.raises(gf.FileError, match="cannot read"):
            source.ranges(["n"])


@each_file("arrow-ipc/*/generated_*")
def test_arrows_own_files_in_parts(path):
    expected, source = (
        read_by_pyarrow(path, path.suffix == ".stream"),
        gf.scan_ipc(path)._plan.source,
    )
    start = 0
    for table in read_elsewhere(source.ranges(list(source.schema), max_bytes=1)):
        for ours, theirs in zip(
            table.columns, expected.slice(start, len(table)).columns, strict=True
        ):
            assert ours == (theirs if ours.type == theirs.type else theirs.cast(ours.type))
        start += table.num_rows
    assert start == expected.num_rows
