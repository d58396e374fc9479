"""Damaged Parquet is refused, and names and literals that look like code stay data."""

import io

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuframe as gf
from tests.support import assert_matches, duckdb_result

WORDS = pa.table({"x": ["abc", "defg", "hi"] * 2 + ["hi", "abc"]})
# A page's codes: their width in bits, the header of one packed run, and eight codes of two bits.
CODES = b"\x02\x03\x24\x29"
DAMAGE = {
    "utf8": (False, b"defg", b"de\xffg"),
    "utf8_of_an_entry": (True, b"defg", b"de\xffg"),
    "length": (False, b"\4\0\0\0defg", b"\4\0\0\x7fdefg"),
    "negative_length": (False, b"\4\0\0\0defg", b"\4\0\0\xffdefg"),
    "length_of_an_entry": (True, b"\4\0\0\0defg", b"\4\0\0\x7fdefg"),
    "code": (True, CODES, CODES[:-1] + b"\xff"),
}


@pytest.mark.parametrize("repeats", [1, 500])
@pytest.mark.parametrize(("has_dictionary", "good", "bad"), DAMAGE.values(), ids=DAMAGE)
def test_corrupt_parquet_is_refused(has_dictionary, good, bad, repeats):
    table, file = pa.concat_tables([WORDS] * repeats), io.BytesIO()
    pq.write_table(table, file, compression="none", use_dictionary=has_dictionary)
    if good == CODES and repeats > 1:
        good, bad = good[2:] * 2, bad[2:] * 2
    assert good in file.getvalue()
    content = file.getvalue().replace(good, bad, 1)
    for read in (gf.read_parquet, lambda source: gf.scan_parquet(source).collect()):
        with pytest.raises(gf.FileError, match="cannot read the given bytes as Parquet"):
            read(content)


CODE = {
    "single_quote": "x'); raise SystemExit #",
    "double_quotes": 'x"""; raise SystemExit #',
    "new_line": "x\nraise SystemExit\r\n",
    "format": "{SystemExit} %s \\",
    "call": "__import__('builtins').SystemExit",
    "sql": "SystemExit; DROP TABLE t --",
}


def table_of(text):
    return pa.table({text: ["a", text, text, "b"], f"{text}2": [0.5, 1.5, 2.0, 4.0]})


def assert_stays_data(ours, expected):
    assert_matches(ours, expected)
    assert "SystemExit" not in ours.explain(kernels=True).partition("Kernel 1")[2]


@pytest.mark.parametrize("text", CODE.values(), ids=CODE)
def test_code_stays_data_in_expressions(text):
    def query(p):
        rows = p.from_arrow(table_of(text)).lazy()
        totals = rows.filter(p.col(text) != "b").group_by(text).agg(p.col(f"{text}2").sum())
        joined = rows.join(totals, on=text, suffix=text).sort(f"{text}2")
        return joined.with_columns(same=p.col(text) == text, longer=p.col(text) + text)

    assert_stays_data(query(gf), query(pl))


@pytest.mark.parametrize("text", CODE.values(), ids=CODE)
def test_code_stays_data_in_sql(text):
    name, literal = (quote + text.replace(quote, quote * 2) + quote for quote in "\"'")
    sql = f"SELECT {name} || {literal} AS {name} FROM t WHERE t.{name} IN ({literal}, 'b')"
    table = table_of(text)
    assert_stays_data(gf.sql(sql, t=table), duckdb_result(sql, t=table))


@pytest.mark.parametrize("text", CODE.values(), ids=CODE)
def test_code_stays_data_in_an_error(text):
    with pytest.raises(gf.ComputeError, match="SystemExit"):
        gf.from_arrow(table_of(text)).select(gf.col(text).cast(gf.Int64))
