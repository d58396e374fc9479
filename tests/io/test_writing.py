"""Writing CSV and Parquet, and what every writer promises."""

import gzip
import io
import math
import os
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuframe as gf
from tests.support import assert_matches, duckdb_result

TABLE = pa.table(
    {
        'a "b", c': ["", "NA", None, " x;\r\ny ", '"'],
        "n": [1, -2, None, 2**62, 0],
        "whole": [1.0, -0.0, None, 3.0, 4.0],
        "x": [0.1, math.nan, None, -math.inf, 1.5e-300],
        "flag": [True, False, None, True, True],
        "day": [date(1969, 12, 31), None, None, date(2024, 2, 29), date(1, 1, 1)],
        "at": [datetime(2024, 3, 4, 5, 6, 7, 8, UTC), None, None, None, None],
    }
)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"separator": ";", "decimal_comma": True, "include_bom": True, "line_terminator": "\r\n"},
        {"decimal_comma": True, "null_value": "NA"},
        {"separator": "\t"},
    ],
    ids=str,
)
def test_csv_reads_back(options):
    written = gf.from_arrow(TABLE).write_csv(**options).encode()
    assert_matches(gf.read_csv(written, drop_empty_rows=False), TABLE)


@pytest.mark.parametrize("null_value", ["", "NA"])
@pytest.mark.parametrize(
    "columns",
    [
        {"t": [None, "", "NA", " ", None]},
        {"t": [None, "x"], "u": [None, ""]},
        {"k": ["a", "b"], "1": [3, 4], "2.5": [0.5, 1.5]},
        {"'=t": ["'=1", "''@a", "'a", "'-1", "-", "+4930123456", "'"]},
    ],
    ids=["one_column", "null_row", "figures_as_names", "apostrophes"],
)
def test_csv_that_could_mislead_reads_back(columns, null_value):
    written = gf.DataFrame(columns).write_csv(null_value=null_value).encode()
    assert gf.read_csv(written, drop_empty_rows=False).to_arrow().to_pydict() == columns


def test_others_read_our_csv(tmp_path):
    frame = gf.from_arrow(TABLE).rename({TABLE.column_names[0]: "text"})
    frame.write_csv(path := tmp_path / "t.csv")
    numbers = duckdb_result(f"SELECT n, whole, x, flag FROM '{path}'")
    assert_matches(frame.select(numbers.column_names), numbers)
    frame = frame.gather([0, 1, 3, 4])
    assert_matches(frame, pl.read_csv(frame.write_csv().encode(), try_parse_dates=True))


def test_csv_of_other_types_and_of_no_rows():
    frame = gf.DataFrame(
        {
            "cost": [Decimal("-1.50"), Decimal("0.00")],
            "tiny": [Decimal("0.00000001"), Decimal("0")],
            "wait": [timedelta(seconds=1), None],
            "kind": pa.array(["a", "b"], pa.string_view()).dictionary_encode(),
            "none": [None, None],
        }
    )
    assert frame.write_csv(include_header=False) == (
        "-1.50,0.00000001,1000000us,a,\n0.00,0.00000000,,b,\n"
    )
    assert frame.head(0).write_csv() == "cost,tiny,wait,kind,none\n"


def test_a_date64_keeps_its_time_of_day():
    table = pa.table({"t": pa.array([1_234_567]).view(pa.date64())})
    frame, moment = gf.from_arrow(table), datetime(1970, 1, 1, 0, 20, 34, 567_000)
    assert frame.write_csv() == pl.from_arrow(table).write_csv()
    frame.write_parquet(file := io.BytesIO())
    assert pq.read_table(file).to_pylist() == [{"t": moment}]


def test_csv_keeps_the_order_of_many_rows():
    frame = gf.DataFrame({"n": pa.array(range(300_000))})
    assert_matches(gf.read_csv(frame.write_csv().encode()), frame)


def test_spreadsheet_safe_disarms_only_text():
    formulas = [
        "=1+1",
        "+A1",
        "-1+1",
        "@SUM(A1)",
        "\t=1",
        "\r=1",
        " =1",
        "＝1",
        '=HYPERLINK("a","b")',
    ]
    frame = gf.DataFrame({"=name": [*formulas, "a=b", "x;=1", "-1.5"], "n": [-1] * 12})
    written = frame.write_csv()
    frame.lazy().sink_csv(sunk := io.BytesIO())
    assert sunk.getvalue().decode() == written
    assert '"x;=1"' in written
    assert pl.read_csv(written.encode()).to_dict(as_series=False) == {
        "'=name": [*(f"'{each}" for each in formulas), "a=b", "x;=1", "-1.5"],
        "n": [-1] * 12,
    }
    assert_matches(gf.read_csv(written.encode()), frame)
    assert gf.read_csv(written.encode(), spreadsheet_safe=False).item(0, "'=name") == "'=1+1"
    assert_matches(frame, pl.read_csv(frame.write_csv(spreadsheet_safe=False).encode()))


def test_what_csv_cannot_hold():
    with pytest.raises(gf.SchemaError, match="write_csv: column 'x' is .* use write_parquet"):
        gf.DataFrame({"x": [[1]]}).write_csv()
    for options in ({"separator": "\n"}, {"null_value": ","}, {"line_terminator": ";"}):
        with pytest.raises(gf.InvalidOperationError, match=f"write_csv: {next(iter(options))}"):
            gf.DataFrame({"x": [1]}).write_csv(**options)


@pytest.mark.parametrize("compression", ["uncompressed", "snappy", "gzip", "brotli", "lz4", "zstd"])
def test_parquet_reads_back(compression):
    table = TABLE.replace_schema_metadata({"by": "us"})
    frame = gf.from_arrow(table)
    frame.write_parquet(file := io.BytesIO(), compression=compression, row_group_size=2)
    assert pq.read_metadata(file).num_row_groups == 3
    assert_matches(pq.read_table(file), table)
    assert gf.read_parquet(file.getvalue()).to_arrow().schema.equals(table.schema, True)


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
@pytest.mark.parametrize("method", ["write_ipc", "write_ipc_stream", "write_parquet", "write_csv"])
def test_an_interrupted_write_leaves_the_old_file(method, failure, tmp_path, monkeypatch):
    def fail(_):
        assert path.read_bytes() == b"old"
        raise failure

    (path := tmp_path / "data").write_bytes(b"old")
    frame = gf.from_arrow(TABLE)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises((KeyboardInterrupt, gf.FileError)):
        getattr(frame, method)(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_a_type_that_parquet_lacks_leaves_the_old_file(tmp_path):
    (path := tmp_path / "data").write_bytes(b"old")
    union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])])
    with pytest.raises(gf.FileError, match="write_parquet: cannot write .*union"):
        gf.DataFrame({"x": union}).write_parquet(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize(
    ("method", "option"),
    [
        ("write_csv", "include_header"),
        ("write_csv", "decimal_comma"),
        ("write_parquet", "statistics"),
        ("write_parquet", "compression_level"),
    ],
)
def test_text_is_neither_a_flag_nor_a_number(tmp_path, method, option):
    with pytest.raises(gf.InvalidOperationError, match=f"{option} must be"):
        getattr(gf.DataFrame({"a": [1]}), method)(tmp_path / "out", **{option: "no"})


def test_plain_text_never_gets_a_compressed_files_name(tmp_path):
    frame, path = gf.DataFrame({"a": [1]}), tmp_path / "out.csv.gz"
    with pytest.raises(gf.InvalidOperationError, match=r"gzip\.open"):
        frame.write_csv(path)
    with gzip.open(path, "wb") as file:
        frame.write_csv(file)
    assert gzip.decompress(path.read_bytes()) == b"a\n1\n"


@pytest.mark.parametrize("method", ["write_parquet", "sink_parquet", "sink_ipc"])
def test_mkdir_creates_the_folders_above_a_file(method, tmp_path):
    frame, path = gf.DataFrame({"a": [1]}), tmp_path / "a" / "b" / "out"
    getattr(frame.lazy() if "sink" in method else frame, method)(path, mkdir=True)
    assert getattr(pl, f"read_{method.split('_')[1]}")(path).rows() == [(1,)]


def test_metadata_joins_the_frames_own():
    frame = gf.from_arrow(pa.table({"a": [1]}, metadata={"by": "them", "old": "kept"}))
    for write in (frame.write_parquet, frame.lazy().sink_parquet):
        write(file := io.BytesIO(), metadata={"by": "é"})
        assert pl.read_parquet_metadata(file.getvalue())["by"] == "é"
        assert pq.read_schema(file).metadata == {b"by": "é".encode(), b"old": b"kept"}
    for wrong in ({"n": 1}, {"ARROW:schema": ""}, dict, "text"):
        with pytest.raises(gf.InvalidOperationError, match="write_parquet: metadata"):
            frame.write_parquet(io.BytesIO(), metadata=wrong)
