"""A folder or a pattern stands for exactly the files meant, or is an error."""

import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuframe as gf
from gpuframe.command_line import main


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table({"file": [name]}), name)


def read(source):
    return gf.read_parquet(source)["file"].to_list()


def test_an_existing_name_is_no_pattern():
    put("d/data [2024]/a.parquet", "d/data 2/a.parquet", "d/data 2/b.parquet")
    for pattern in ("d/data [2024]/*.parquet", "*/data [2024]/a*", "d/data [[]2024]/**"):
        assert read(pattern) == ["d/data [2024]/a.parquet"]
    assert read("d/data [12]/b*") == ["d/data 2/b.parquet"]
    with pytest.raises(gf.FileError, match="no file matches"):
        read("d/data [2024]/b.parquet")


def test_links_and_overlapping_patterns_do_not_repeat_rows():
    put("d/v1/v1/a.parquet")
    Path("d/latest").symlink_to("v1")
    Path("d/v1/v1/loop").symlink_to(".")
    Path("d/v1/v1/b.parquet").symlink_to("a.parquet")
    for source in ("d", "d/**/*.parquet", "d/**/v1/**/*.parquet", "d/**/**"):
        assert read(source) == ["d/v1/v1/a.parquet"]
    Path("d/v1/v1/up").symlink_to("..")
    with pytest.raises(gf.FileError, match="up' is a link to a folder that contains"):
        read("d/v1/v1")


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_one_file_in_two_partitions_is_refused(link):
    put("d/k=1/a.parquet")
    Path("d/k=2").mkdir()
    link(Path("d/k=1/a.parquet").absolute(), "d/k=2/a.parquet")
    with pytest.raises(gf.FileError, match="links to one file"):
        read("d")
    assert len(read(["d/k=1", "d/k=2"])) == 2


@pytest.mark.parametrize("name", ["d/x/b.parquet", "d/y"])
@pytest.mark.parametrize("source", ["d", "d/*/*.parquet", "d/**/*.parquet"])
def test_a_broken_link_is_reported(source, name):
    put("d/x/a.parquet")
    Path(name).symlink_to("unmounted")
    with pytest.raises(gf.FileError, match=f"'{name}' is a broken link"):
        read(source)


@pytest.mark.skipif(os.getuid() == 0, reason="root can read any folder")
@pytest.mark.parametrize("source", ["d", "d/*/a.parquet", "d/*/*.parquet", "d/**/*.parquet"])
def test_an_unreadable_folder_is_reported(source):
    put("d/x/a.parquet", "d/y/a.parquet")
    Path("d/y").chmod(0)
    try:
        with pytest.raises(gf.FileError, match="cannot list 'd/y"):
            read(source)
    finally:
        Path("d/y").chmod(0o700)


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/0.json", "Delta"),
        (".hoodie/x", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
def test_table_formats_are_refused(log, kind, capsys):
    put("t/data/a.parquet", f"t/{log}")
    for source in ("t", "t/data", "t/**/*.parquet"):
        with pytest.raises(gf.FileError, match=f"{kind}.* list of its current files"):
            read(source)
    assert read(["t/data/a.parquet"]) == ["t/data/a.parquet"]
    assert main(["query", "SELECT * FROM 't'"]) == 1
    assert kind in capsys.readouterr().err


def test_bookkeeping_is_passed_over():
    put("d/a.parquet", "d/.b.parquet", "d/_temporary/0/a.parquet", "d/_SUCCESS", "d/a.parquet.crc")
    for source in ("d", "d/*", "d/**/*.parquet"):
        assert read(source) == ["d/a.parquet"]
    assert read("d/_temporary/*/*") == ["d/_temporary/0/a.parquet"]


@pytest.mark.parametrize("suffix", [".tmp", ".bak", "~", "._COPYING_", ".gz", ".saved"])
def test_a_leftover_is_refused(suffix):
    put("d/a.parquet", f"d/a.parquet{suffix}")
    for source in ("d", "d/*", "d/a.parquet*"):
        with pytest.raises(gf.FileError, match=f"a.parquet{suffix}' .* Remove it"):
            read(source)
    assert read("d/*.parquet") == ["d/a.parquet"]


def test_a_folder_with_a_files_name_is_not_skipped():
    put("d/a.parquet", "d/b.parquet/0.parquet")
    with pytest.raises(gf.FileError, match="b.parquet' matches the pattern, but is a folder"):
        read("d/*.parquet")
    assert len(read("d/**/*.parquet")) == 2


@pytest.mark.parametrize("name", ["a.parquet.1", "b.parquet.6eF5b5dA"])
def test_a_repeated_or_unfinished_download_is_refused(name):
    put("d/a.parquet", f"d/{name}")
    with pytest.raises(gf.FileError, match=name):
        read("d")


def test_notes_beside_the_data_are_passed_over():
    put("d/a.parquet")
    for name in ("README.md", "LICENSE", "_SUCCESS"):
        Path("d", name).write_text("no data")
    assert read("d") == read("d/*") == ["d/a.parquet"]


def test_a_hidden_folder_is_no_partition():
    put("d/_k=1/a.parquet", "d/._k=1.staging/a.parquet")
    assert read("d") == ["d/_k=1/a.parquet"]
