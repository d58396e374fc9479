"""Enums in expressions, frame methods and SQL, against Polars and DuckDB."""

import duckdb
import polars as pl
import pytest

import gpuframe as gf
from tests.columns.enums.support import LEVELS, OTHERS, log

LEVEL = gf.col("level")


def row_by_row(lib, frame):
    level, enum = lib.col("level"), lib.Enum(LEVELS)
    return frame.select(
        at_least=level >= "wärn",
        is_stray=level == "stray",
        equals_text=level == lib.col("free"),
        below_text=level < lib.col("text"),
        among=level.is_in(["stray", "debug"]),
        among_many=level.is_in([*"abcdefghij", *LEVELS[:2] * 5]),
        between=level.is_between(lib.lit("in;fo"), lib.lit("error")),
        filled=level.fill_null("unused"),
        filled_with_text=level.fill_null(lib.col("free")),
        replaced=level.replace("debug", "unused"),
        chosen=lib.when(lib.col("n") > 0).then(level).otherwise(lib.lit("error")),
        recoded=level.cast(lib.Enum(OTHERS), strict=False),
        parsed=lib.col("free").cast(enum, strict=False),
        greater=lib.max_horizontal(level, lib.col("text").cast(enum)),
        joined=level + "!",
        bin=lib.col("n").cut([0, 1.5]),
    )


QUERIES = {
    "row_by_row": row_by_row,
    "extremes": lambda lib, f: f.select(low=lib.col("level").min(), high=lib.col("level").max()),
    "groups": lambda lib, f: f.group_by("level").agg(lib.col("other").min()).sort("level"),
    "lists": lambda lib, f: f.select(lib.col("level").implode()).explode("level"),
}


@pytest.mark.filterwarnings("ignore:.*cut.*:DeprecationWarning")
@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES.keys())
def test_values_and_types_are_those_of_polars(query):
    got, wanted = query(gf, log(gf)).to_polars(), query(pl, log(pl))
    assert (got.schema, got.rows()) == (wanted.schema, wanted.rows())


def test_a_frames_fill_null_takes_an_enum_for_text():
    frame = log(gf).select("level")
    assert frame.fill_null("unused").equals(frame.select(LEVEL.fill_null("unused")))


def test_text_functions_and_joins_go_by_the_text():
    frame = log(gf)
    assert frame["level"].str.len_bytes().to_list() == [5, 5, None, 5, 5, 5]
    others = frame.select("other").unique()
    found = frame.join(others, left_on="level", right_on="other", how="semi")
    assert found["level"].to_list() == ["debug", "error", "debug"]


@pytest.mark.parametrize(
    ("expr", "message"),
    [
        (LEVEL < "stray", "'stray' is not a category of level"),
        (LEVEL.fill_null("stray"), "'stray' is not a category of level"),
        (gf.col("other") > LEVEL, "ordered differently"),
        (gf.max_horizontal(LEVEL, "text"), "ordered differently"),
        (LEVEL == 1, "cannot combine"),
        (LEVEL * 2, "expected a number"),
        (LEVEL.sum(), "sum"),
        (gf.col("n").cast(gf.Enum(LEVELS)), "gf.String first"),
        (gf.col("free").cast(gf.Enum(LEVELS)), "not a category.*'x'.*'free'"),
    ],
)
def test_what_has_no_answer_is_refused(expr, message):
    with pytest.raises(gf.GpuFrameError, match=message):
        log(gf).select(expr)


@pytest.mark.parametrize("categories", ["ab", {"a", "b"}, ["a", None], [1], ["a", "a"]])
def test_categories_are_distinct_texts_in_an_order(categories):
    with pytest.raises(gf.SchemaError, match="Enum"):
        gf.Enum(categories)


def test_long_enums_that_start_alike_have_different_reprs_and_so_digests():
    first, second = (gf.Enum([*map(str, range(20)), *end]) for end in ("ab", "ba"))
    assert repr(first) != repr(second)


def test_sql_has_duckdbs_enum():
    enum = f"ENUM{tuple(LEVELS)}"
    query = (
        f"SELECT level, level = 'stray', level IN ('debug', 'stray'), level = free, "
        f"level >= 'wärn'::{enum}, coalesce(level, 'stray'), level LIKE 'd%' "
        f"FROM (SELECT level::{enum} AS level, free FROM t) ORDER BY level, free"
    )
    t = log(gf).cast({"level": gf.String}).to_arrow()
    wanted = duckdb.from_arrow(t).query("t", query).fetchall()
    assert gf.sql(query, t=t).collect().rows() == wanted


@pytest.mark.parametrize("test", ["level > 'wärn'", "level < other", "least(level, text) = ''"])
def test_sql_refuses_to_order_an_enum_by_its_spelling(test):
    with pytest.raises(gf.SchemaError, match="ordered categories"):
        gf.sql(f"SELECT * FROM t WHERE {test}", t=log(gf))


def test_lists_of_categories_are_joined_as_text():
    lists = log(gf).group_by("n").agg("level").sort("n")
    got = lists.select(a=LEVEL.list.join("|"), b=LEVEL.list.join("|", ignore_nulls=False))
    assert got.rows() == [("wärn|error",) * 2, ("debug|in;fo",) * 2, ("debug", None)]
