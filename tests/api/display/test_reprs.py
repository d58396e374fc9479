"""Frames, series and expressions as text."""

from datetime import date
from decimal import Decimal

import pyarrow as pa

import gpuframe as gf
from gpuframe.api.display import formatting


def body(frame):
    return repr(frame).splitlines()[1:]


def test_a_small_frame():
    frame = gf.DataFrame(
        {
            "s": ["null", None, "東京"],
            "x": [1 / 3, float("nan"), 123456789.25],
            "m": pa.array([Decimal("0.10"), None, Decimal(-2)], pa.decimal128(5, 2)),
            "d": [date(2024, 2, 29), None, None],
            "t": pa.array([0, 1, None], pa.timestamp("ns")),
        }
    )
    assert repr(frame).splitlines() == [
        f"shape: (3, 5) on {frame.target}",
        "s                  x              m  d           t",
        "String       Float64  Decimal(5, 2)  Date        Datetime(ns)",
        "------  ------------  -------------  ----------  -----------------------------",
        '"null"     0.3333333           0.10  2024-02-29  1970-01-01 00:00:00',
        "null             NaN           null  null        1970-01-01 00:00:00.000000001",
        '"東京"  123456789.25          -2.00  null        null',
    ]


def test_only_the_rows_and_columns_shown_are_fetched(monkeypatch):
    frame = gf.DataFrame({f"c{i}": range(1000) for i in range(20)})
    fetched, export = [], formatting.table_to_arrow

    def recording_export(table):
        fetched.append((table.rows, len(table.columns)))
        return export(table)

    monkeypatch.setattr(formatting, "table_to_arrow", recording_export)
    lines = [line.split() for line in body(frame)]
    assert fetched == [(5, 12), (5, 12)]
    assert lines[0][5:8] == ["c5", "...", "c14"]
    assert [line[0] for line in lines[7:10]] == ["4", "...", "995"]


def test_control_characters_are_escaped_and_long_text_is_cut():
    frame = gf.DataFrame({"a\nb": ["\x1b[2J\u202e", "x" * 100]})
    assert body(frame)[0] == r"a\nb"
    assert body(frame)[3:] == [r'"\x1b[2J\u202e"', f'"{"x" * 32}..."']
    assert repr(frame.lazy()) == r"<LazyFrame 'a\nb': String>"


def test_frames_with_nothing_or_anything_in_them():
    assert body(gf.DataFrame()) == []
    assert body(gf.DataFrame(schema={"a": bool})) == ["a", "Boolean", "-------"]
    assert body(gf.Series("v", [[1, 2], None]))[3:] == ["[1, 2]", "null"]
    assert body(gf.Series("w", pa.array([90], pa.duration("s"))))[3:] == ["90s"]


def test_expressions_and_groups():
    assert repr((gf.col("x") > 5).alias("big")) == "<Expr alias(gt(col('x'), lit(5)), 'big')>"
    assert repr(gf.LazyFrame({"k": [1]}).group_by("k")) == "<GroupBy 'k'>"
