"""An error about data shows the first offending value and its column, and no internal name."""

import datetime as dt
from decimal import Decimal

import pytest

import gpuframe as gf
from gpuframe import col

MAX = 2**63 - 1
ROWS = {
    "text": ["1", "x\n\x1b" + "y" * 100, "z"],
    "big": [1, MAX, MAX],
    "key": [7, 8, 8],
    "day": [1, 30, 31],
    "money": [Decimal("1.50"), Decimal("999.25"), None],
    "time": [dt.datetime(2024, 1, 1), dt.datetime(2024, 10, 27, 2, 30), None],
    "items": [[1, 2], [3], [4]],
}
BAD_TEXT = "'x\\n\\x1b" + "y" * 57 + "'..."

CASES = {
    "cast": (col("text").cast(gf.Int32), "cast: ", f"{BAD_TEXT} (column 'text')"),
    "float": (col("text").cast(gf.Float64), "cast: ", f"{BAD_TEXT} (column 'text')"),
    "decimal": (col("money").cast(gf.Int8), "cast: ", "999.25 (column 'money')"),
    "sum": (col("big").sum(), "sum: ", f"{2 * MAX + 1} (from column 'big')"),
    "date": (gf.date(2023, 2, col("day")), "date: ", "2023, 2 and 30 (column 'day')"),
    "ambiguous": (
        col("time").dt.replace_time_zone("Europe/Berlin"),
        "in Europe/Berlin",
        "2024-10-27 02:30:00 (column 'time')",
    ),
    "index": (col("items").list.get(1), "list.get: ", "[3] (column 'items') and 1"),
    "replace_strict": (col("key").replace_strict({7: 1}), "replace_strict", "8 (column 'key')"),
}


def message_of(query, **options):
    with pytest.raises(gf.ComputeError) as caught:
        query.collect(**options)
    return str(caught.value)


@pytest.mark.parametrize(("expr", "start", "end"), CASES.values(), ids=CASES.keys())
def test_an_error_shows_its_value(expr, start, end):
    message = message_of(gf.LazyFrame(ROWS).select(expr))
    assert message.startswith(start)
    assert message.endswith(f" {end}.")


def test_the_value_is_of_the_first_row_that_reaches_the_check():
    rows = gf.LazyFrame({"n": range(300_000)}).filter(col("n") % 1000 == 999)
    assert message_of(rows.select(col("n").cast(gf.Int16))).endswith(" 32999 (column 'n').")


def test_validate_shows_the_repeated_key():
    rows = gf.LazyFrame(ROWS).select("key")
    message = message_of(rows.join(rows, on="key", validate="m:1"))
    assert "a value of key." in message
    assert message.endswith("The value is 8.")


def test_sql_names_the_column_behind_its_own():
    query = gf.sql("SELECT (max(day) * 100)::TINYINT FROM t GROUP BY key", t=gf.LazyFrame(ROWS))
    assert message_of(query).endswith(" 3100 (from column 'day').")


def test_a_scalar_subquery_shows_its_row_count():
    query = gf.sql("SELECT (SELECT day FROM t) FROM t", t=gf.LazyFrame(ROWS))
    assert message_of(query).endswith("The row count is 3.")


@pytest.mark.parametrize(
    ("item", "words"),
    [
        ("strptime(text, '%Y %S')", ["'%Y %S'", "'1' (from column 'text')"]),
        ("text::DOUBLE", [BAD_TEXT]),
        (f"sum(({10**19}::DECIMAL(38, 0)) * big) OVER (ROWS 1 PRECEDING)", ["sum: ", "'big'"]),
        ("repeat('a', big)", ["repeat: ", f"{MAX} (column 'big')"]),
    ],
)
def test_sql_errors_use_the_words_of_the_query(item, words):
    message = message_of(gf.sql(f"SELECT {item} FROM t", t=gf.LazyFrame(ROWS)))
    assert all(each in message for each in words), message
    assert "rolling" not in message
