"""DuckDB's functions on times."""

import duckdb
import polars as pl
import pytest

import gpuframe as gf
from tests.planner.functions.scalar.temporal.moments import MOMENTS, in_zone
from tests.support import assert_matches, duckdb_result

TABLE = MOMENTS.with_row_index("i").with_columns(
    n=pl.col("i").cast(pl.Int64) % 12 + 1, s=pl.col("t").dt.to_string("%F %T%.6f")
)
SELECTED = {
    "numbers": """make_date(2000 + n, n, 28), make_timestamp(1999, n, n, n, n, n / 8),
        make_timestamp(n), epoch_ms(n), epoch_us(t), epoch_ns(t), to_timestamp(n / 4)""",
    "writing": "strftime(t, '%a %-d %B %y, %I:%M %p %g %f %c %z'), t::VARCHAR, dayname(t)",
    "reading": "strptime(s, '%Y-%m-%d %H:%M:%S.%f'), try_strptime(s, '%Y'), s::TIMESTAMP",
    "zones": """t AT TIME ZONE 'Europe/Berlin',
        timezone('America/New_York', t AT TIME ZONE 'UTC')""",
}


@pytest.mark.parametrize("selected", SELECTED.values(), ids=SELECTED)
def test_functions(selected):
    query = f"SELECT {selected} FROM moments"
    expected = duckdb_result(query, moments=TABLE)
    ours = gf.sql(query, moments=TABLE).collect().to_arrow()
    assert_matches(ours.rename_columns(expected.column_names), expected)


def test_a_columns_zone_stands_for_the_sessions():
    query = """SELECT hour(t) AS h, t::DATE AS d, epoch(date_trunc('day', t)) AS midnight,
        last_day(t) AS last, t::VARCHAR AS s FROM moments"""
    moments = in_zone("Europe/Berlin").filter(pl.col("t").dt.year() == 2023).to_arrow()
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'Europe/Berlin'")
        expected = connection.sql(query).to_arrow_table()
    assert_matches(gf.sql(query, moments=moments), expected)


def test_an_unknown_directive_is_named():
    with pytest.raises(gf.GpuFrameError, match="'%Z'"):
        gf.sql("SELECT strftime(t, '%Z') FROM moments", moments=TABLE)
