"""What is refused, and how the message points at it. Nothing here runs a query."""

import re

import pytest

import gpuframe as gf
from tests.planner.sql.tables import frames, sql

UNSUPPORTED = {
    "SELECT x FROM t USING SAMPLE 1": "SAMPLE",
    "SELECT x FROM t TABLESAMPLE (10 PERCENT)": "SAMPLE",
    "SELECT x INTO copy FROM t": "INTO",
    "SELECT x FROM t LIMIT 10%": "PERCENT",
    "SELECT x FROM t ORDER BY x FETCH FIRST 1 ROWS WITH TIES": "WITH TIES",
    "SELECT x FROM t LIMIT -1": "LIMIT with anything but a whole number from 0",
    "SELECT k FROM t GROUP BY ROLLUP (k)": "ROLLUP",
    "SELECT k FROM t GROUP BY GROUPING SETS ((k), ())": "GROUPING SETS",
    "WITH RECURSIVE c AS (SELECT 1) FROM c": "WITH RECURSIVE",
    "FROM t UNION BY NAME FROM u": "BY NAME",
    "FROM t ASOF JOIN u ON x >= y": "ASOF JOIN",
    "FROM t POSITIONAL JOIN u": "POSITIONAL JOIN",
    "FROM t PIVOT (sum(x) FOR k IN (1))": "PIVOT",
    "FROM range(3)": "A table function",
    "FROM main.t": "A table name with a schema",
    "SELECT COLUMNS('x') FROM t": "The function columns()",
    "SELECT md5(s) FROM w": "The function md5()",
    "SELECT [1, 2]": "A list",
    "SELECT x FROM t WHERE x = ?": "A parameter",
    "SELECT x::BLOB FROM t": "The type",
    "SELECT x BETWEEN SYMMETRIC 2 AND 1 FROM t": "BETWEEN SYMMETRIC",
    "SELECT first(x ORDER BY k) FROM t": "ORDER BY inside a call",
    "SELECT first(x IGNORE NULLS) FROM t": "IGNORE NULLS",
    "SELECT round(f, digits := 1) FROM w": "A named argument",
    "SELECT INTERVAL 1 MONTH": "An interval of months or years as a value",
    "SELECT d + INTERVAL '1.5' DAY FROM w": "A fraction of a day",
    "SELECT extract(era FROM d) FROM w": "The date part 'era'",
    "SELECT (SELECT sum(x)) FROM t": "An aggregate that reads only columns of an outer query",
    "FROM t WHERE (k, x) NOT IN (FROM u)": "IN on several columns",
    "FROM t WHERE EXISTS (FROM u FULL JOIN v ON y = x)": "A FULL JOIN that reads",
    "FROM t LEFT JOIN u ON EXISTS (FROM v WHERE z = x + y)": "A subquery that reads both sides",
    "FROM t RIGHT JOIN (SELECT x AS a) ON true": "A RIGHT JOIN whose right side reads its left",
    "SELECT 1; SELECT 2": "More than one statement",
    "DROP TABLE t": "The statement 'DROP'",
    "WITH c AS (SELECT 1) DELETE FROM t": "DELETE",
}

MISTAKES = {
    " ": "is empty",
    "SELECT 1 +": "Syntax error",
    "SELECT (1": "Syntax error: expected )",
    "SELECT 'a": "not closed",
    "SELECT 1,, 2": "two commas",
    "SELECT x FROM": "expected table name",
    "SELECT FROM t": "has no columns",
    "SELECT *": "* needs a FROM clause",
    "SELECT * REPLACE (x) FROM t": "in the list after *",
    "FROM t JOIN u": "needs ON or USING",
    "FROM t GROUP BY": "GROUP BY needs keys",
    "FROM t WHERE x IN ()": "the list after IN is empty",
    "FROM tt": "no table named 'tt'. Did you mean 't'?",
    "FROM t, u AS T": "Two tables in FROM are named 'T'",
    "WITH c AS (FROM t), C AS (FROM u) FROM c": "Two CTEs are named 'C'",
    "SELECT k FROM t, u": "'k' is ambiguous. Write t.k or u.k",
    "SELECT x FROM t GROUP BY k": "'x' must be in GROUP BY",
    "SELECT k, sum(x) FROM t": "'k' must be in GROUP BY",
    "SELECT (SELECT max(y) FROM u WHERE y = x) FROM t GROUP BY k": "'x' must be in GROUP BY",
    "FROM t WHERE sum(x) > 1": "sum() cannot be used in WHERE",
    "SELECT sum(x) FROM t GROUP BY 1": "sum() cannot be used in GROUP BY",
    "SELECT max(sum(x)) FROM t": "sum() cannot be used in another aggregate",
    "SELECT abs(x) FILTER (WHERE k > 1) FROM t": "FILTER follows an aggregate",
    "SELECT x FROM t ORDER BY 2": "the position must be 1 to 1",
    "SELECT x FROM t ORDER BY 'x'": "a constant has no effect",
    "SELECT (FROM u) FROM t": "has 2 columns, and needs 1",
    "FROM t UNION SELECT 1": "have 2 and 1 columns",
    "VALUES (1), (1, 2)": "must have one length",
    "FROM t AS r (a, b, c)": "3 column names are given for 2 columns",
    "FROM t NATURAL JOIN w": "share no column name",
    "SELECT sqrt(1, 2)": "sqrt() cannot take 2 arguments",
    "SELECT round(f, i) FROM w": "must be a literal",
    "SELECT s LIKE s FROM w": "The pattern of LIKE must be a literal",
    "SELECT s LIKE 1 FROM w": "The pattern of LIKE must be text",
    "SELECT quantile_cont(x, 2) FROM t": "from 0 to 1",
    "SELECT d + INTERVAL 'soon' FROM w": "Cannot read 'soon' as an interval",
    f"SELECT {'(' * 2000}1{')' * 2000}": "nested too deeply",
}


@pytest.mark.parametrize(("text", "name"), UNSUPPORTED.items(), ids=list(UNSUPPORTED))
def test_what_is_not_supported_is_refused_by_name(text, name):
    with pytest.raises(gf.SQLError, match=rf"^sql: {re.escape(name)}.* not supported.*line 1, col"):
        sql(text)


@pytest.mark.parametrize(("text", "message"), MISTAKES.items(), ids=list(MISTAKES.values()))
def test_a_mistake_is_explained(text, message):
    with pytest.raises(gf.SQLError, match=re.escape(message)):
        sql(text)


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        ("SELECT tss FROM w", gf.ColumnNotFoundError, "no column named 'tss'. Did you mean 'ts'?"),
        ("SELECT u.x FROM t", gf.ColumnNotFoundError, "no table named 'u' in FROM"),
        ("SELECT * EXCLUDE (y) FROM t", gf.ColumnNotFoundError, "no column named 'y'"),
        ("FROM t JOIN u USING (x)", gf.ColumnNotFoundError, "no column named 'x'"),
        ("SELECT y FROM t SEMI JOIN u USING (k)", gf.ColumnNotFoundError, "no column named 'y'"),
        ("SELECT s + 1 FROM w", gf.SchemaError, "String"),
        ("SELECT b + 1 FROM w", gf.SchemaError, "not Booleans"),
        ("SELECT d::INT FROM w", gf.SchemaError, "Cannot cast Date to Int32"),
        ("FROM w WHERE s", gf.SchemaError, "must be Boolean"),
        ("FROM w WHERE s IN (SELECT k FROM t)", gf.SchemaError, "String"),
    ],
)
def test_unknown_columns_and_wrong_types_keep_their_classes(text, kind, message):
    with pytest.raises(kind, match=rf"{re.escape(message)}.*line 1, column \d+"):
        sql(text)


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("SELECT k,\n  x + soundex(k)\nFROM t", "line 2, column 7, near 'soundex(k)'"),
        ("SELECT k\nFROM t\nWHERE x > 1 1", "line 3, column 13, near '1'"),
        ("SELECT k,\n 'open FROM t", "line 2, column 2"),
        ("SELECT k FROM t\n\nORDER BY nope", "line 3, column 10, near 'nope'"),
    ],
)
def test_an_error_gives_its_place(text, place):
    with pytest.raises(gf.GpuFrameError, match=re.escape(place)):
        sql(text)


@pytest.mark.parametrize("text", ["SELECT a b c", 'SELECT "\x1b[31m"(1)', "SELECT 1 1 \x1b[4m"])
def test_messages_hold_no_terminal_codes(text):
    with pytest.raises(gf.SQLError) as caught:
        sql(text)
    assert str(caught.value).isprintable()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x >", "Syntax error"),
        ("x > 1, k > 1", "Expected one expression"),
        ("x > 1 FROM t", "FROM is not supported"),
        ("x > 1 ORDER BY k", "ORDER BY is not supported"),
        ("SELECT x", "Expected an expression, not a query"),
        ("x IN (SELECT 1)", "A subquery in an expression string"),
        ("sum(DISTINCT x) > 1", "DISTINCT in this aggregate"),
    ],
)
def test_an_expression_string_is_one_expression(text, message):
    with pytest.raises(gf.SQLError, match=f"^filter: {message}"):
        frames()["t"].lazy().filter(text)


def test_table_names_that_differ_only_in_case_are_refused():
    with pytest.raises(gf.SQLError, match="ignore case"):
        gf.sql("FROM t", t=frames()["t"], T=frames()["u"])
