"""Reading, scanning and writing Arrow IPC."""

import errno
import gc
import io
import math
import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import gpuframe as gf
from gpuframe.io import write_ipc, write_ipc_stream
from gpuframe.io.ipc import reader
from gpuframe.targets import current_target
from gpuframe.targets.mappings import map_file
from planner.errors import ColumnNotFoundError, FileError, InvalidOperationError, SchemaError
from planner.ir.types import Int64, String
from tests.columns.support import dictionary, round_trip

TABLE = pa.table(
    {
        "n": [1, None, 3, 4],
        "level": dictionary([0, 1, 2, 3], [None, "lo", "hi", "lo"]),
        "text": ["", "twelve bytes", "thirteen byte", None],
        "view": pa.array(["", "twelve bytes", "thirteen byte", None], pa.string_view()),
        "list": [[1], None, [], [2, 3]],
    },
    metadata={"by": "us"},
)
ROW_BY_ROW = pa.Table.from_batches(TABLE.to_batches(max_chunksize=1))


@pytest.fixture(params=[write_ipc, write_ipc_stream], ids=["file", "stream"])
def write(request):
    return request.param


@pytest.fixture
def path(tmp_path):
    return tmp_path / "données 1.arrow"


@pytest.fixture(params=["read", "mapped"])
def access(request, monkeypatch):
    """Mapped, every batch is a piece of its own, as in a large file."""
    if request.param == "mapped":
        monkeypatch.setattr(reader, "MAPPED_FROM_BYTES", 0)
        monkeypatch.setattr(reader, "_SPLIT_BYTES", 1)


def read_ipc(source, **options):
    return gf.read_ipc(source, **options).to_arrow()


def encoded(write, table):
    write(table, file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("compression", [None, "uncompressed", "lz4", "zstd"])
@pytest.mark.parametrize("table", [TABLE, ROW_BY_ROW, TABLE[:0]], ids=["whole", "rows", "empty"])
def test_round_trip_through_a_file_and_the_target(write, path, table, compression, access):
    write(table, path, compression)
    assert read_ipc(path).equals(table, check_metadata=True)
    assert list(path.parent.iterdir()) == [path]


def test_special_floats(write):
    table = pa.table({"x": [-0.0, math.nan, None, math.inf]})
    assert str(read_ipc(encoded(write, table))["x"].to_pylist()) == ("[-0.0, nan, None, inf]")


def test_chunks_with_different_dictionaries(write):
    chunks = [dictionary([0, 1], ["oak", "elm"]), dictionary([0, 1, None], ["fir", "oak"])]
    table = pa.table({"tree": pa.chunked_array(chunks)})
    for written in (table, round_trip(table)):
        result = read_ipc(encoded(write, written))
        assert (result.schema, result.to_pydict()) == (table.schema, table.to_pydict())


def test_each_writer_makes_its_own_format_and_compresses(path):
    assert pa.ipc.open_file(encoded(write_ipc, TABLE)).read_all() == TABLE
    assert pa.ipc.open_stream(encoded(write_ipc_stream, TABLE)).read_all() == TABLE
    write_ipc(pa.table({"x": np.zeros(100_000)}), path, "zstd")
    assert path.stat().st_size < 10_000


def test_paths_bytes_and_open_files(write, path):
    write(TABLE, str(path))
    content = path.read_bytes()
    with path.open("rb") as file:
        sources = [str(path), content, bytearray(content), io.BytesIO(content), file]
        assert all(read_ipc(source) == TABLE for source in sources)
        assert not file.closed


@pytest.mark.parametrize("columns", [["list", "level"], ["text"], []])
def test_chosen_columns(write, path, columns, access):
    write(ROW_BY_ROW, path)
    result = read_ipc(path, columns=columns)
    assert result.equals(TABLE.select(columns), check_metadata=True)
    assert result.num_rows == 4


def test_unknown_and_repeated_columns(write):
    with pytest.raises(ColumnNotFoundError, match="read_ipc: .* Did you mean 'level'"):
        read_ipc(encoded(write, TABLE), columns=["levle"])
    content = encoded(write, pa.table([[1], [2], [3]], names=["a", "b", "a"]))
    assert read_ipc(content, columns=["b"]).to_pydict() == {"b": [2]}
    with pytest.raises(SchemaError, match="read_ipc: several columns are named 'a'"):
        read_ipc(content, columns=["a"])
    with pytest.raises(SchemaError, match="read_ipc: two columns would be named 'b'"):
        read_ipc(content, columns=["b", "b"])


def test_no_truncation_passes_as_a_shorter_table(write):
    content = encoded(write, pa.Table.from_batches(TABLE.select(["n"]).to_batches(max_chunksize=2)))
    for size in range(len(content)):
        with pytest.raises(FileError, match="read_ipc: cannot read the given bytes as Arrow IPC"):
            read_ipc(content[:size])


@pytest.mark.parametrize(
    ("values", "good", "bad"),
    [
        (["abc", "defg"], b"defg", b"de\xffg"),
        (["abc", "defg"], np.int32([0, 3, 7]).tobytes(), np.int32([0, 99, 7]).tobytes()),
        (dictionary([1, 0, 1, 1, 1], ["a", "b"], "int8"), b"\1\0\1\1\1", b"\1\0\7\1\1"),
    ],
    ids=["utf8", "offset", "code"],
)
def test_corrupt_values_are_refused(write, path, values, good, bad, access):
    path.write_bytes(encoded(write, pa.table({"x": values})).replace(good, bad))
    for read in (read_ipc, lambda path: gf.scan_ipc(path).collect()):
        with pytest.raises(FileError, match=r"données 1\.arrow.*column 'x' is not valid"):
            read(path)


@pytest.mark.parametrize("read", [gf.read_ipc, gf.scan_ipc])
def test_what_cannot_be_read_is_named_with_the_cause(read, path):
    with pytest.raises(FileError, match=r"1\.arrow': No such file"):
        read(path)
    with pytest.raises(FileError, match="holds no files"):
        read(path.parent)
    with pytest.raises(FileError, match="not a local path"):
        read(path.as_uri())
    path.write_text("a,b\n1,2\n")
    with pytest.raises(FileError, match=r"1\.arrow' as Arrow IPC"):
        read(path)
    for wrong in (7, io.StringIO("a")):
        with pytest.raises(InvalidOperationError, match="expected a path"):
            read(wrong)


def test_a_failed_write_leaves_the_old_file(write, path, monkeypatch):
    def full_disk(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(FileError, match=r"cannot write .*1\.arrow': No space left"):
        write(TABLE, path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


def test_what_cannot_be_written(write, path):
    with pytest.raises(FileError, match="No such file"):
        write(TABLE, path / "inside.arrow")
    with pytest.raises(FileError, match="Is a directory"):
        write(TABLE, path.parent)
    with pytest.raises(InvalidOperationError, match="compression must be .* not 'gzip'"):
        write(TABLE, path, "gzip")
    assert list(path.parent.iterdir()) == []


def test_overwriting_keeps_the_mode_and_links(path):
    path.touch(0o600)
    link = path.with_name("link")
    link.symlink_to(path)
    write_ipc(TABLE, link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert read_ipc(path) == TABLE


def test_a_frame_outlives_the_file_that_it_came_from(write, path, access):
    write(TABLE, path)
    frame = gf.read_ipc(path)
    with path.open("r+b") as file:
        file.write(b"\xee" * path.stat().st_size)
    assert frame.to_arrow() == TABLE
    path.write_bytes(b"")
    assert frame.to_arrow() == TABLE


def test_mapped_columns_are_not_copied_on_the_host(write, path, monkeypatch):
    monkeypatch.setattr(reader, "MAPPED_FROM_BYTES", 0)
    write(pa.table({"x": np.zeros(100_000), "y": np.ones(100_000)}), path)
    [batch] = gf.scan_ipc(path)._plan.source.batches(["y"])
    assert not batch["y"].chunk(0).buffers()[1].is_mutable


def test_an_upload_reads_a_mapped_file_and_sees_it_shortened(tmp_path):
    content = np.random.default_rng(0).integers(0, 256, 3 << 20, np.uint8)
    (path := tmp_path / "bytes").write_bytes(content.tobytes())
    target, descriptors = current_target(), Path("/proc/self/fd")
    target.uploaded(content)
    open_before = len(list(descriptors.iterdir()))
    with path.open("r+b") as file:
        mapped = np.frombuffer(map_file(file.fileno()), np.uint8)
        np.testing.assert_array_equal(target.download(target.uploaded(mapped[5:])), content[5:])
        file.truncate(1 << 20)
    with pytest.raises(gf.FileError, match="shortened"):
        target.uploaded(mapped)
    del mapped
    gc.collect()
    assert len(list(descriptors.iterdir())) <= open_before


def test_a_scan_loads_only_what_is_asked_and_sees_new_rows(write, path, monkeypatch):
    write(TABLE[:1], path)
    monkeypatch.chdir(path.parent)
    frame = gf.scan_ipc(path.name)
    monkeypatch.chdir("..")
    assert (frame.schema["n"], frame.schema["level"]) == (Int64, String)
    write(TABLE, path)
    query = frame.select("text", "n")
    assert "upload 'n', 'text' of" in query.explain()
    assert query.collect().to_arrow() == TABLE.select(["text", "n"])
    assert frame.select(gf.len()).collect().item() == 4


def test_a_scanned_file_that_changed_or_vanished(write, path):
    write(TABLE, path)
    frame = gf.scan_ipc(path)
    write(TABLE.set_column(0, "n", [[1.5] * 4]), path)
    with pytest.raises(FileError, match="column 'n' is Float64, but was Int64"):
        frame.collect()
    path.unlink()
    with pytest.raises(FileError, match=r"scan_ipc: .*1\.arrow': No such file"):
        frame.collect()
