"""Text methods against Polars, on dictionary codes and on plain text."""

import math
from decimal import Decimal

import polars as pl
import pytest

import gpuframe as gf
from tests.support import assert_matches, duckdb_result

TEXTS = [
    "",
    None,
    "a",
    "  Straße und ÄÖ \t\n",
    "ΟΔΥΣΣΕΥΣ Σ ΑΣΑ",
    "İstanbul ǅ ﬁn",
    "a,b,,c,",
    "aaaa",
    "-12",
    "+7",
    "café?id=٣42&src=Mail_é",
    "\u2003日本語 😀\u3000",
    "x" * 300 + ",y",
]
COLUMNS = {"s": TEXTS, "t": [",", "a", None, " "] * 3 + ["x"], "n": [5, -2, 0, None] * 3 + [400]}


@pytest.fixture(params=["codes", "plain"])
def frames(request, monkeypatch):
    if request.param == "plain":
        monkeypatch.setattr("gpuframe.columns.encoding.dictionary_limit", lambda _: 0)
    return gf.DataFrame(COLUMNS), pl.DataFrame(COLUMNS)


def check(frames, expressions):
    ours, theirs = (
        frame.select(**{f"e{i}": each for i, each in enumerate(expressions(lib, lib.col("s").str))})
        for lib, frame in zip((gf, pl), frames, strict=True)
    )
    assert_matches(ours, theirs)


def test_case_and_parts(frames):
    check(
        frames,
        lambda lib, s: [
            s.to_lowercase(),
            s.to_uppercase(),
            s.strip_chars(),
            s.strip_chars_start("a 日\u2003"),
            s.strip_chars_end(lib.col("t")),
            s.strip_prefix(lib.col("t")),
            s.strip_suffix(","),
            s.head(lib.col("n")),
            s.tail(lib.col("n")),
            s.count_matches("aa", literal=True),
        ],
    )


def test_making_text(frames):
    check(
        frames,
        lambda lib, s: [
            s.replace("a", "é"),
            s.replace("a", "", n=3),
            s.replace_all("", "-", literal=True),
            s.replace_all(",", "$1", literal=True),
            s.pad_start(6, "é"),
            s.pad_end(lib.col("n").abs()),
            s.zfill(5),
            "<" + lib.col("s") + lib.col("t"),
            lib.concat_str("s", "n", "t", separator="|"),
            lib.concat_str("s", "n", "t", separator="|", ignore_nulls=True),
        ],
    )


def test_regular_expressions(frames):
    check(
        frames,
        lambda _, s: [
            s.contains(r"^\s|\d$"),
            s.contains(r"(?i)[^\w\s]"),
            s.extract(r"src=(\w+)"),
            s.extract(r"(-)?(?P<digits>\d+)", 1),
            s.extract(r"[(]|(a)(,.)", 2),
            s.extract(r"\d+", 0).str.to_uppercase(),
            s.replace(r"(\w)(?P<rest>\w+)", r"${rest}\$1$$"),
            s.replace_all(r"\W+", "_"),
            s.count_matches(r"\d"),
        ],
    )


def test_a_match_sees_its_neighbours_and_all_of_unicode(frames):
    check(
        frames,
        lambda _, s: [
            s.count_matches("^a"),
            s.count_matches("a*"),
            s.replace(r"\Ba", "<$0>"),
            s.replace("a*", "-"),
            s.replace_all(r"[\W_]+", "-"),
            s.replace_all(r"[^\S\n]+", "-"),
            s.find("a"),
            s.find(r"\d|a$"),
            s.contains_any(["Σ", "?"]),
        ],
    )


@pytest.mark.parametrize(
    "pattern", [r"\<a", r"a\b{end}", "[a-z&&[^b]]", "[a-z--b]", "a)(b", r"\C", "a{,2}", "(?x)a+"]
)
def test_a_pattern_that_re2_would_misread_is_refused(pattern):
    with pytest.raises(gf.InvalidOperationError, match="egular expression"):
        gf.LazyFrame(COLUMNS).select(gf.col("s").str.replace(pattern, ""))


def test_patterns_and_replacements_have_polars_syntax():
    texts = {"s": ["2024-03", "a12 é", "\u0645\u06cc\u200c\u0631 Ⓐ", "_\ufffe\U0001fae9]^"]}
    check(
        (gf.DataFrame(texts), pl.DataFrame(texts)),
        lambda _, s: [
            s.replace(r"(\d+)-(\d+)", "$1年$2月${}${a b}${1"),
            s.extract(r"(\d{1, 2}|\u00e9)"),
            s.replace_all(r"\w+", "w"),
            s.replace_all(r"[\W_]", "."),
            s.replace_all(r"[]-a]|(?-u:\b)", "."),
        ],
    )


def test_a_word_boundary_is_right_or_refused():
    frame, s = gf.DataFrame({"s": ["a — ab", "café", "b"]}), gf.col("s").str
    assert frame.select(s.count_matches(r"\bb\b"))["s"].to_list() == [0, 0, 1]
    with pytest.raises(gf.ComputeError, match=r"'café'.*\(\?-u:"):
        frame.select(s.count_matches(r"\bcaf\b"))
    kept = frame.lazy().filter(gf.col("s") != "café").select(s.count_matches(r"\ba"))
    assert kept.collect()["s"].to_list() == [2, 0]


@pytest.mark.parametrize("pattern", [r"\w", r"[^\d]", r"\pL", "(?i)\u0264"])
def test_a_recent_character_is_right_or_refused(pattern):
    texts = {"s": ["a", "\ua7cb", "\U00010d40"]}
    try:
        ours = gf.DataFrame(texts).select(gf.col("s").str.contains(pattern))
    except gf.ComputeError as error:
        assert "U+A7CB" in str(error)
    else:
        assert ours.rows() == pl.DataFrame(texts).select(pl.col("s").str.contains(pattern)).rows()


def test_no_match_cuts_a_character():
    frame = gf.DataFrame({"s": ["a—b"]})
    with pytest.raises(gf.ComputeError, match="inside a character"):
        frame.select(gf.col("s").str.replace_all(r"\B", "-"))
    for call in (r"regexp_replace(s, '\B', '-', 'g')", r"regexp_extract(s, '\C\C')"):
        with pytest.raises(gf.ComputeError, match="inside a character"):
            gf.sql(f"SELECT {call} FROM t", t=frame).collect()


def test_a_regex_fits_anywhere_in_a_query(frames, optimize):
    def query(lib, frame):
        key = lib.col("s").str.extract(r"(\w)")
        kept = frame.lazy().filter(lib.col("n").is_not_null(), ~lib.col("s").str.contains("^x"))
        return (
            kept.with_columns(total=lib.col("n").cum_sum())
            .group_by(key)
            .agg(lib.col("total").median())
        )

    ours, theirs = map(query, (gf, pl), frames)
    assert_matches(ours.collect(optimize=optimize), theirs, ordered=False)
    assert "host: str.extract of column" in ours.explain()


def test_host_work_warns_only_when_it_is_row_by_row():
    few = gf.DataFrame({"s": [f"k{n % 50}" for n in range(30_000)]})
    many = gf.DataFrame({"s": [f"k{n}" for n in range(30_000)]})
    sevens = gf.col("s").str.to_uppercase().str.contains("7$").sum()
    with gf.config(strict=True):
        assert few.select(sevens).item() == 3000
        with pytest.raises(gf.InvalidOperationError, match="row by row"):
            many.select(sevens)
    with pytest.warns(gf.GpuFrameWarning, match="row by row"):
        assert many.select(sevens).item() == 3000


def test_text_that_outgrows_its_heap_is_made_again():
    rows = 70_001
    wide = gf.col("n").cast(gf.String).str.pad_start(90, "é").str.replace_all("é", "ab")
    frame = gf.LazyFrame({"n": range(rows)}).filter(gf.col("n") % 3 > 0)
    expected = [(str(n).rjust(90, "é").replace("é", "ab"),) for n in range(rows) if n % 3]
    assert_matches(frame.select(wide), expected)


def test_numbers_as_text():
    columns = {
        "i": [0, -(2**63), 2**63 - 1, None, 10, -1],
        "d": [Decimal(text) for text in ("0", "-0.05", "1.50", "9" * 35, "-1e20", "10")],
        "b": [True, False, None] * 2,
        "f": [1.0, 1e15, 1e16, 1.5e-5, 1e-6, None],
        "g": [math.nan, -math.inf, -0.0, 0.1, 1e13, 123.456],
    }

    def query(lib):
        frame = lib.DataFrame(columns).with_columns(h=lib.col("g").cast(lib.Float32))
        return frame.select(lib.all().cast(lib.String))

    assert_matches(query(gf), query(pl))


def test_text_as_numbers():
    texts = [" 1", "+1", "1.0", "", "-0", "1e3", "1.", ".5", "inf", "NaN", "1_0", "1.255", "1.245"]
    texts += [
        "-128",
        "128",
        "1e",
        ".",
        "-",
        "9" * 39,
        "0" * 50 + "7",
        "12e-1",
        "1e999999999999",
        None,
    ]

    def query(lib):
        types = {"a": lib.Int8, "b": lib.UInt64, "c": lib.Float64, "d": lib.Decimal(10, 2)}
        casts = {name: lib.col("s").cast(dtype, strict=False) for name, dtype in types.items()}
        return lib.DataFrame({"s": texts[:4] + texts[5:]}).select(**casts)

    assert_matches(query(gf), query(pl))
    with pytest.raises(gf.ComputeError, match="strict=False"):
        gf.DataFrame({"s": texts}).select(gf.col("s").cast(gf.Int32))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda s: s.contains("(?=a)"), "RE2"),
        (lambda s: s.contains(gf.col("t")), "literal=True"),
        (lambda s: s.extract("a"), "no group 1"),
        (lambda s: s.pad_start(3, "ab"), "one character"),
    ],
)
def test_refusals(build, message):
    with pytest.raises(gf.InvalidOperationError, match=message):
        gf.LazyFrame(COLUMNS).select(build(gf.col("s").str))


SQL = [
    """SELECT lower(t), upper(t), trim(s), ltrim(s, 'a'), trim(TRAILING ',' FROM s),
    lpad(s, n, 'xy'), rpad(s, 3, '.'), repeat(t, n), concat(s, n, t),
    concat_ws('-', s, t), s || n || 'x' FROM f""",
    """SELECT replace(s, t, '!'), replace(s, '', '!'), strpos(s, t), split_part(s, ',', n),
    s ILIKE '%STRA%', CAST(n AS VARCHAR), TRY_CAST(s AS INTEGER) FROM f""",
    r"""SELECT regexp_matches(s, 'A\w', 'i'), regexp_full_match(s, 'a+|-'),
    regexp_extract(s, '\d+'), regexp_extract(s, '(.),(.)', 2),
    regexp_replace(s, '(a)', '<\1>', 'g') FROM f""",
    "SELECT t, string_agg(s, '/'), string_agg(n) FROM f GROUP BY t ORDER BY t",
    """SELECT position(t IN s), s ~ 'a,', s NOT SIMILAR TO 'a+', string_split(s, ',')[n],
    string_split(s, ',')[2], len(string_split(s, ',')) FROM f""",
]


@pytest.mark.parametrize("text", SQL, ids=["making", "searching", "regex", "joining", "operators"])
def test_sql(text):
    frame = gf.DataFrame(COLUMNS).cast({"n": gf.Int32})
    expected = duckdb_result(text, f=frame)
    ours = gf.sql(text, f=frame).collect().to_arrow()
    assert_matches(ours.rename_columns(expected.column_names), expected)


@pytest.mark.parametrize("width", [5, 2**16 + 2])
@pytest.mark.parametrize(
    "padded", ["lpad(upper(s), {}, '*')", "lpad(s, {}, '*'), rpad(s, 3, 'xy')"], ids=["one", "two"]
)
def test_padding_to_a_constant_width_keeps_the_text(padded, width):
    """Unless its select is split, NVIDIA's assembler leaves a width's upper 16 bits unset."""
    frame = gf.DataFrame({"s": ["a", "abcdefgh", "ñandú y más", ""]})
    text = f"SELECT {padded.format(width)} FROM f"
    expected = duckdb_result(text, f=frame)
    ours = gf.sql(text, f=frame).collect().to_arrow()
    assert_matches(ours.rename_columns(expected.column_names), expected)


def test_sql_casts_round_text_once_with_ties_away_from_zero():
    ties = ["0." + "0" * 19 + "25", "-0." + "0" * 19 + "45", "2.5", "-0.25"]
    near_ties = ["0.4" + "9" * 20, "0.04" + "9" * 20, "2.5" + "0" * 20 + "1"]
    frame = gf.DataFrame({"s": ties + near_ties})
    text = "SELECT s::DECIMAL(38, 20) AS fine, s::DECIMAL(9, 1) AS coarse, s::INT AS whole FROM f"
    assert_matches(gf.sql(text, f=frame), duckdb_result(text, f=frame))


def test_sql_casts_read_duckdbs_spellings():
    numbers = [" 1 ", "1.5", "-2.5", "1e2", "127.5", "9223372036854775807", "0", "", None]
    others = [
        "t",
        "No",
        " true",
        " 2024-01-01",
        "1969-12-31 10:00:00",
        "2024-01-01T23:00:00-05:00",
    ]
    frame = gf.DataFrame({"s": numbers + others})
    types = ["TINYINT", "BIGINT", "DOUBLE", "BOOLEAN", "DATE", "TIMESTAMP"]
    text = f"SELECT {', '.join(f'TRY_CAST(s AS {each}) AS to_{each}' for each in types)} FROM f"
    assert_matches(gf.sql(text, f=frame), duckdb_result(text, f=frame))
    assert frame.head(4).select("s::INT").to_series().to_list() == [1, 2, -3, 100]
    with pytest.raises(gf.ComputeError, match="does not spell any Int32.*TRY_CAST"):
        frame.select("s::INT")
