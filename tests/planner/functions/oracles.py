"""Checking many expressions in one query. Each is Python text in which columns are variables."""

import datetime as dt
import decimal
import itertools
import math
from fractions import Fraction

import polars as pl
import pyarrow as pa

import gpuframe as gf
from tests.support import assert_matches, duckdb_result

_CONSTANTS = {
    "D": decimal.Decimal,
    "date": dt.date,
    "datetime": dt.datetime,
    "timedelta": dt.timedelta,
    "nan": math.nan,
    "inf": math.inf,
}


def combinations(**columns):
    """A table of every combination of the values, and of null. Each column is (type, values)."""
    rows = list(itertools.product(*([*values, None] for _, values in columns.values())))
    arrays = zip(columns.values(), zip(*rows, strict=True), strict=True)
    return pa.table([pa.array(values, type_) for (type_, _), values in arrays], names=list(columns))


def decimals(precision, scale, *texts):
    return pa.decimal128(precision, scale), [decimal.Decimal(text) for text in texts]


def build(table, text, library=gf):
    """The expression in gpuframe or in Polars, whose own names it may use too."""
    columns = {name: library.col(name) for name in table.column_names}
    return eval(text, vars(library) | _CONSTANTS | columns)


def compute(table, *texts, library=gf):
    frame = library.from_arrow(table)
    return frame.select([build(table, text, library).alias(text) for text in texts])


def assert_like_polars(table, *texts, **tolerances):
    assert_matches(compute(table, *texts), compute(table, *texts, library=pl), **tolerances)


def assert_like_duckdb(table, *texts, **tolerances):
    """Here the expressions are SQL."""
    outputs = ", ".join(f"{text} AS c{position}" for position, text in enumerate(texts))
    query = f"SELECT {outputs} FROM t"
    expected = duckdb_result(query, t=table)
    assert_matches(gf.sql(query, t=table), expected, check_types=False, **tolerances)


def assert_exact(table, *texts):
    """Compare with the same text evaluated on Fractions. A null or a zero divisor gives null."""
    result = compute(table, *texts).to_arrow()
    for text in texts:
        code = compile(text, text, "eval")
        for row, got in zip(table.to_pylist(), result[text].to_pylist(), strict=True):
            assert _as_fraction(got) == _evaluate(code, row), (text, row, got)


def _as_fraction(value):
    return None if value is None else Fraction(value)


def _evaluate(code, row):
    if any(row.get(name, 0) is None for name in code.co_names):
        return None
    try:
        return eval(code, {"D": Fraction} | {name: _as_fraction(v) for name, v in row.items()})
    except ZeroDivisionError:
        return None
