"""Patterns, folders, lists and Hive partitions."""

from datetime import date

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuframe as gf
from tests.support import assert_matches

PARTS = {
    "year=2023/city=New%20York": {"n": [1, 2]},
    "year=2023/city=__HIVE_DEFAULT_PARTITION__": {"n": [3]},
    "year=2024/city=Oslo": {"n": [4, None]},
}
ROWS = [(1, 2023, "New York"), (2, 2023, "New York"), (3, 2023, None), (4, 2024, "Oslo")]
ROWS += [(None, 2024, "Oslo")]


@pytest.fixture(params=["ipc", "parquet", "csv"])
def kind(request):
    return request.param


@pytest.fixture
def scan(kind):
    return getattr(gf, f"scan_{kind}")


@pytest.fixture
def write(kind):
    def write(path, columns):
        path.parent.mkdir(parents=True, exist_ok=True)
        getattr(gf.DataFrame(columns), f"write_{kind}")(path)
        return path

    return write


@pytest.fixture
def folder(tmp_path, write):
    root = tmp_path / "run=7" / "sales [old]"
    for name, columns in PARTS.items():
        write(root / name / "part", columns)
    (root / "_SUCCESS").touch()
    (root / ".hidden").touch()
    return root


def test_a_folder_has_its_partitions(scan, folder):
    frame = scan(folder)
    assert frame.schema == {"n": gf.Int64, "year": gf.Int64, "city": gf.String}
    assert frame.collect().rows() == ROWS
    assert frame.select("year").collect()["year"].to_list() == [row[1] for row in ROWS]
    assert scan(folder, n_rows=3).collect().rows() == ROWS[:3]
    assert scan(folder, hive_partitioning=False).columns == ["n"]
    assert scan(folder, hive_schema={"year": gf.String}).collect().item(0, "year") == "2023"


def test_partitions_that_a_filter_rules_out_are_not_opened(scan, folder):
    frame = scan(folder)
    for file in folder.glob("year=2023/*/part"):
        file.unlink()
    for predicate in ("year > 2023", "city = 'Oslo'"):
        assert frame.filter(predicate).collect().rows() == ROWS[3:]
    assert frame.filter("year > 2030").collect().shape == (0, 3)


def test_patterns_and_lists(scan, write, tmp_path):
    paths = [
        write(tmp_path / f"day=2024-01-0{n}" / "a.dat", {"n": [n], "t": ["x"]}) for n in (1, 2)
    ]
    assert scan(tmp_path / "**" / "*.dat").collect().rows() == [(1, "x"), (2, "x")]
    assert scan(paths[::-1]).collect().rows() == [(2, "x"), (1, "x")]
    days = scan(f"{tmp_path}/*/?.dat", hive_partitioning=True).collect()["day"]
    assert days.to_list() == [date(2024, 1, 1), date(2024, 1, 2)]
    with pytest.raises(gf.FileError, match="no file matches"):
        scan(tmp_path / "*.absent")
    with pytest.raises(gf.InvalidOperationError, match="list of files is empty"):
        scan([])


def test_columns_may_come_in_any_order(scan, write, tmp_path):
    first = write(tmp_path / "first", {"a": [1], "b": ["x"]})
    swapped = write(tmp_path / "swapped", {"b": pa.array(["y"]).dictionary_encode(), "a": [2]})
    assert scan([first, swapped, first]).collect().rows() == [(1, "x"), (2, "y"), (1, "x")]


def test_csv_files_must_have_the_same_columns(tmp_path):
    (tmp_path / "first").write_text("a,b\n1,x\n")
    (tmp_path / "wider").write_text("a,b,c\n1,x,2\n")
    with pytest.raises(gf.FileError, match=r"wider' as .*'c'.*first.*gf\.concat"):
        gf.scan_csv(tmp_path)


def test_file_paths_are_a_dictionary_column_as_in_polars(kind, scan, write, tmp_path):
    paths = [write(tmp_path / name, {"n": [1, 2]}) for name in ("a", "b")]
    for source in (tmp_path, paths[::-1], paths[0], paths[0].read_bytes()):
        expected = getattr(pl, f"scan_{kind}")(source, include_file_paths="file").collect()
        assert_matches(scan(source, include_file_paths="file").collect(), expected)
    frame = getattr(gf, f"read_{kind}")(tmp_path, columns=["file"], include_file_paths="file")
    assert frame["file"].to_list() == [str(path) for path in paths for _ in range(2)]
    assert len(frame._table.layout("file").dictionary) == 2


def test_a_filter_on_file_paths_skips_files(scan, write, tmp_path):
    kept, gone = (write(tmp_path / name, {"n": [1]}) for name in ("a", "b"))
    frame = scan(tmp_path, include_file_paths="file")
    gone.unlink()
    assert frame.filter(gf.col("file") == str(kept)).collect().rows() == [(1, str(kept))]


@pytest.mark.parametrize("name", ["n", "year", True])
def test_file_paths_need_a_name_of_their_own(scan, folder, name):
    with pytest.raises(gf.InvalidOperationError, match="include_file_paths"):
        scan(folder, include_file_paths=name)


def test_uneven_partitions(scan, write, folder):
    write(folder / "stray", {"n": [9]})
    with pytest.raises(gf.FileError, match="partitioned by .* hive_partitioning=False"):
        scan(folder)


def test_folders_that_others_wrote(tmp_path):
    table = pa.table({"n": [1, 2, 3], "key": ["a/b", "c d", "é"]})
    pq.write_to_dataset(table, tmp_path / "arrow", partition_cols=["key"])
    pl.DataFrame(table).write_parquet(tmp_path / "polars", partition_by="key")
    for name in ("arrow", "polars"):
        assert_matches(gf.read_parquet(tmp_path / name), table, ordered=False)


def test_csv_files_share_their_types_and_are_read_again_if_changed(tmp_path):
    (tmp_path / "a.csv").write_text("x,d\n1,03/04/2024\n")
    (tmp_path / "b.csv").write_text("x;d\n0.5;13/04/2024\n")
    frame = gf.scan_csv(tmp_path)
    assert frame.collect().rows() == [(1.0, date(2024, 4, 3)), (0.5, date(2024, 4, 13))]
    (tmp_path / "a.csv").write_text("x,d\n")
    assert frame.collect().height == 1
    (tmp_path / "b.csv").write_text("x,d\nword,2024-01-01\n")
    with pytest.raises(gf.FileError, match="column 'x' is String, but was Float64"):
        frame.collect()
