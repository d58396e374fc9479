"""Hive partition values are read as they were written."""

from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuframe as gf


def put(folder, **columns):
    folder.mkdir(parents=True)
    pq.write_table(pa.table(columns or {"n": [1]}), folder / "0.parquet")


def keys_of(root, names, **options):
    for name in names:
        put(root / f"k={name}")
    files = [root / f"k={name}" / "0.parquet" for name in names]
    return gf.read_parquet(files, hive_partitioning=True, **options)["k"].to_list()


@pytest.mark.parametrize(
    "names",
    [
        ["01067", "1067"],
        ["01067", "80331"],
        ["1.1", "1.10"],
        ["1.9", "1.10"],
        ["1", "1.0"],
        ["0", "-0"],
        ["0.0", "-0.0"],
        ["+1", "2"],
        ["1e5", "2"],
        ["true", "True"],
        ["9223372036854775808", "1"],
        ["9007199254740993", "0.5"],
        ["0.12345678901234567890"],
        ["1e-999", "1.5"],
        ["1\n", "2"],
        ["٤٢"],
        ["nan"],
        ["NULL", "x"],
        ["2024-02-30"],
        ["2024-03-01 10:00:00", "2024-03-01T10:00:00"],
        ["2024-03-01 10:00:00Z", "2024-03-01 11:00:00"],
    ],
    ids=repr,
)
def test_values_that_no_type_keeps_stay_text(tmp_path, names):
    assert keys_of(tmp_path, names) == names


@pytest.mark.parametrize(
    "values",
    [
        {"1e-7": 1e-7, "2.5": 2.5, "1.0E10": 1e10, "3": 3.0, "-inf": float("-inf")},
        {"0.30000000000000004": 0.1 + 0.2},
        {"2023": 2023, "NULL": None},
        {"True": True, "false": False},
        {"2024-03-01 10:00:00.000000Z": datetime(2024, 3, 1, 10, tzinfo=UTC)},
    ],
    ids=repr,
)
def test_inferred_types(tmp_path, values):
    assert keys_of(tmp_path, list(values)) == list(values.values())


def test_two_spellings_of_null_do_not_merge(tmp_path):
    assert keys_of(tmp_path, ["1", "NULL", "__HIVE_DEFAULT_PARTITION__"]) == ["1", "NULL", None]


@pytest.mark.parametrize(
    ("names", "dtype"),
    [
        (["01067", "1067"], gf.Int64),
        (["0x10"], gf.Int64),
        (["300"], gf.Int8),
        (["16777217"], gf.Float32),
        (["1.1", "1.10"], gf.Float64),
        (["1.25"], gf.Decimal(5, 1)),
        (["2024-03-01 10:00:00"], gf.Datetime("us", "UTC")),
    ],
    ids=str,
)
def test_hive_schema_changes_no_value(tmp_path, names, dtype):
    with pytest.raises(gf.FileError, match="values of 'k' do not fit .* hive_schema"):
        keys_of(tmp_path, names, hive_schema={"k": dtype})


def test_hive_schema_reads_padded_numbers(tmp_path):
    assert keys_of(tmp_path, ["01", "12"], hive_schema={"k": gf.Int8}) == [1, 12]


@pytest.mark.parametrize("folder", ["k=%E9", "k=1/k=2"])
def test_unclear_folders(tmp_path, folder):
    put(tmp_path / folder)
    with pytest.raises(gf.FileError, match="partition folder .* hive_partitioning=False"):
        gf.read_parquet(tmp_path)


def test_keys_may_come_in_any_order(tmp_path):
    put(tmp_path / "a=1" / "b=2")
    put(tmp_path / "b=3" / "a=4")
    assert gf.read_parquet(tmp_path).rows() == [(1, 1, 2), (1, 4, 3)]


def test_a_stored_key_must_agree_with_its_folder(tmp_path):
    stored, named = date(2024, 3, 1), date(2024, 3, 2)
    put(tmp_path / f"day={named}", day=[stored])
    for day in (stored, named):
        with pytest.raises(gf.FileError, match="'day' holds '2024-03-01', .* says '2024-03-02'"):
            gf.scan_parquet(tmp_path).filter(gf.col("day") == day).collect()
    assert gf.read_parquet(tmp_path, hive_partitioning=False).rows() == [(stored,)]
    assert gf.read_parquet(tmp_path, hive_schema={"day": gf.Date}).rows() == [(named,)]


def test_stored_keys_that_polars_wrote(tmp_path):
    times = [datetime(2024, 3, 1, 10, 0, 0, 5), None]
    theirs = pl.DataFrame(
        {
            "t": times,
            "z": pl.Series(times).dt.replace_time_zone("Asia/Tokyo"),
            "f": pl.Series([0.1, float("nan")], dtype=pl.Float32),
            "d": [Decimal("1.50"), Decimal("2.00")],
            "s": ["", "01"],
            "c": pl.Series(["a", None], dtype=pl.Categorical),
            "e": pl.Series(["a", "b"], dtype=pl.Enum(["b", "a"])),
            "b": [True, False],
        }
    )
    theirs.with_row_index("n").write_parquet(tmp_path, partition_by=theirs.columns)
    assert sorted(gf.read_parquet(tmp_path)["n"].to_list()) == [0, 1]
