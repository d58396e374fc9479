"""A time with no zone is never taken for one in UTC, except in SQL, whose session is in UTC."""

from datetime import UTC, datetime

import polars as pl
import pytest

import gpuframe as gf
from tests.support import assert_matches, duckdb_result

NOON = datetime(2024, 1, 1, 12)
NOON_UTC = NOON.replace(tzinfo=UTC)
TIMES = {"naive": [NOON, datetime(2024, 1, 2)], "utc": [NOON_UTC, None]}
naive, utc = gf.col("naive"), gf.col("utc")

MIXTURES = {
    "join": lambda t: t.join(t, left_on="naive", right_on="utc"),
    "join_asof": lambda t: t.join_asof(t, left_on="naive", right_on="utc"),
    "concat": lambda t: gf.concat([t.select(x=naive), t.select(x=utc)], how="vertical_relaxed"),
    "unpivot": lambda t: t.unpivot(["naive", "utc"]),
    "comparison": lambda t: t.select(naive < utc),
    "literal": lambda t: t.select(utc == NOON),
    "zoned_literal": lambda t: t.select(naive == NOON_UTC),
    "difference": lambda t: t.select(utc - naive),
    "is_in": lambda t: t.select(utc.is_in([NOON_UTC, NOON])),
    "is_between": lambda t: t.select(utc.is_between(NOON_UTC, NOON)),
    "clip": lambda t: t.select(utc.clip(NOON)),
    "when": lambda t: t.select(gf.when(utc.is_null()).then(naive).otherwise(utc)),
    "fill_null": lambda t: t.select(utc.fill_null(NOON)),
    "coalesce": lambda t: t.select(gf.coalesce(utc, naive)),
    "max_horizontal": lambda t: t.select(gf.max_horizontal(utc, naive)),
    "shift": lambda t: t.select(utc.shift(fill_value=NOON)),
    "replace": lambda t: t.select(utc.replace({NOON_UTC: NOON})),
    "series": lambda _: gf.Series([NOON, None, NOON_UTC]),
    "lists": lambda _: gf.DataFrame({"x": [[NOON_UTC], [NOON]]}),
    "dropped_zone": lambda _: gf.Series([NOON_UTC], dtype=gf.Datetime("us")),
    "range_start": lambda _: gf.datetime_range(NOON, NOON_UTC, eager=True),
    "range_end": lambda _: gf.datetime_range(NOON_UTC, NOON, eager=True),
}


@pytest.mark.parametrize("mixture", MIXTURES.values(), ids=MIXTURES)
def test_a_mixture_is_refused(mixture):
    with pytest.raises(gf.GpuFrameError, match="zone"):
        mixture(gf.LazyFrame(TIMES))


def test_a_cast_of_text_does_not_lose_an_offset():
    late = gf.lit("2024-01-02 23:00-05:00")
    casts = {"day": gf.Date, "time": gf.Datetime("us")}
    nulls = {name: late.cast(dtype, strict=False) for name, dtype in casts.items()}
    assert gf.DataFrame(TIMES).select(**nulls).rows() == [(None, None)]


def test_a_literal_is_on_the_clocks_of_its_type():
    def query(lib):
        return lib.DataFrame(TIMES).select(x=lib.lit(NOON, lib.Datetime("us", "Asia/Tokyo")))

    assert_matches(query(gf), query(pl))
    repeated, berlin = datetime(2024, 10, 27, 2, 30), gf.Datetime("us", "Europe/Berlin")
    with pytest.raises(gf.InvalidOperationError, match="twice"):
        gf.LazyFrame(TIMES).select(gf.lit(repeated, berlin))


@pytest.mark.parametrize(
    "query",
    [
        """SELECT naive = utc AS a, epoch_us(coalesce(utc, naive)) AS b,
            utc >= '2024-01-01 12:00' AS c, utc IN ('2024-01-01 12:00', '2024-01-03') AS d,
            utc BETWEEN DATE '2024-01-01' AND TIMESTAMP '2024-01-01 12:00:00' AS e,
            utc - naive = INTERVAL 0 SECOND AS f, utc = '2024-01-01 13:00:00+01' AS g,
            utc - TIMESTAMP '2024-01-01 11:00:00' = INTERVAL 1 HOUR AS h,
            utc - DATE '2024-01-01' = DATE '2024-01-02' - utc AS i,
            naive IN (utc + INTERVAL 1 DAY, '2024-01-01 13:00:00+01') AS j,
            naive BETWEEN utc AND '2024-01-01 12:30:00+01' AS k,
            utc BETWEEN '2024/1/1' AND '2024-01-01 12:30' AS l FROM t""",
        "SELECT a.naive FROM t a JOIN t b ON a.naive = b.utc",
        "SELECT naive FROM t WHERE naive IN (SELECT utc FROM t)",
        "SELECT epoch_us(x) AS x FROM (SELECT naive AS x FROM t UNION ALL SELECT utc FROM t)",
    ],
    ids=["expressions", "join", "subquery", "union"],
)
def test_sql_reads_it_in_utc(query):
    times = gf.DataFrame(TIMES)
    assert_matches(gf.sql(query, t=times), duckdb_result(query, t=times), ordered=False)
