"""Checks a frame against DuckDB's answer to the same SQL."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

import gpuframe as gf
from benchmarks.trial import WrongAnswerError, ensure

MAX_ROWS_COMPARED = 2_000_000
"""A longer answer is checked by its shape and the totals of its numeric columns."""

_RELATIVE_TOLERANCE = 1e-9
_ABSOLUTE_TOLERANCE = 1e-12

_Row = tuple[Any, ...]


def sort_keys(text: str) -> list[str]:
    """The output columns that a query's ORDER BY names."""
    order = _parsed(text).args.get("order")
    return [key.this.name for key in order.expressions] if order else []


def _parsed(text: str) -> Any:
    import sqlglot  # Late, so that a first query is charged for this import as a user's is.

    return sqlglot.parse_one(text, dialect="duckdb")


def check_answer(
    answer: gf.DataFrame, expected: duckdb.DuckDBPyRelation, order_by: Sequence[str] = ()
) -> None:
    """Columns are matched by position. Rows that tie on `order_by` may come in any order."""
    ensure(answer.shape == expected.shape, f"the shape is {answer.shape}, not {expected.shape}")
    if answer.height > MAX_ROWS_COMPARED:
        _check_totals(answer, expected)
        return
    ours, theirs = answer.to_arrow().rename_columns(expected.columns), expected.to_arrow_table()
    if order_by:
        _check_rows(ours.select(order_by), theirs.select(order_by), in_order=True)
    _check_rows(ours, theirs, in_order=False)


def check_ordered_answer(
    answer: gf.DataFrame,
    expected: duckdb.DuckDBPyRelation,
    database: duckdb.DuckDBPyConnection,
    text: str,
) -> None:
    """For any ORDER BY. Rows that tie may come in any order, and a LIMIT may keep any of them."""
    try:
        check_answer(answer, expected, expected.columns)
    except WrongAnswerError:
        if answer.shape != expected.shape:
            raise
        rows = iter(answer.rows())
        for ties in _tied_rows(database, text, answer.width):
            for _, row in zip(range(len(ties)), rows, strict=False):
                twin = next((tie for tie in ties if all(map(_agree, row, tie))), None)
                if twin is None:
                    raise WrongAnswerError(f"a row is {row}, not one like {ties[0]}") from None
                ties.remove(twin)


def _tied_rows(database: duckdb.DuckDBPyConnection, text: str, width: int) -> Iterator[list[_Row]]:
    """The query's rows without its LIMIT, in runs that tie on its ORDER BY.

    The sort keys need not be among the columns. So the query runs twice, with its ties broken in
    opposite ways, and a run ends wherever both have given the same rows so far.
    """
    query = _parsed(text)
    query.set("limit", None)
    forward, backward = (
        database.sql(
            query.order_by(*(f"{at + 1} {way}" for at in range(width)), dialect="duckdb").sql(
                "duckdb"
            )
        ).fetchall()
        for way in ("ASC NULLS LAST", "DESC NULLS FIRST")
    )
    ties, surplus = [], Counter[_Row]()
    for row, mirrored in zip(forward, backward, strict=True):
        ties.append(row)
        for key, change in (_rounded(row), 1), (_rounded(mirrored), -1):
            surplus[key] += change
            if not surplus[key]:
                del surplus[key]
        if not surplus:
            yield ties
            ties = []
    ensure(not ties, "DuckDB's own answer differs between two runs")


def _rounded(row: _Row) -> _Row:
    """DuckDB's sums of floats differ in their last bits from run to run."""
    return tuple(f"{value:.9g}" if isinstance(value, float) else value for value in row)


def _agree(ours: Any, expected: Any) -> bool:
    if ours is None or not isinstance(expected, float):
        return bool(ours == expected)
    return (math.isnan(ours) and math.isnan(expected)) or math.isclose(
        ours, expected, rel_tol=_RELATIVE_TOLERANCE, abs_tol=_ABSOLUTE_TOLERANCE
    )


def _check_totals(answer: gf.DataFrame, expected: duckdb.DuckDBPyRelation) -> None:
    schema = expected.limit(0).to_arrow_table().schema
    for name, field in zip(answer.columns, schema, strict=True):
        is_float = pa.types.is_floating(field.type)
        if is_float or pa.types.is_integer(field.type) or pa.types.is_decimal(field.type):
            column = _quoted(field.name)
            [(total, count)] = expected.aggregate(f"sum({column}), count({column})").fetchall()
            values = answer.select(name).to_arrow().column(0)
            ours = pc.sum(values).as_py()
            close = is_float and math.isclose(ours or 0, total or 0, rel_tol=_RELATIVE_TOLERANCE)
            ensure(close or ours == total, f"{name} totals {ours}, not {total}")
            ensure(len(values) - values.null_count == count, f"{name} has other nulls")


def _check_rows(ours: pa.Table, expected: pa.Table, in_order: bool) -> None:
    exact, floats, agreements = [], [], []
    for field in expected.schema:
        name = _quoted(field.name)
        agreement = f"a.{name} IS NOT DISTINCT FROM b.{name}"
        if pa.types.is_floating(field.type):
            floats.append(name)
            margin = f"{_RELATIVE_TOLERANCE} * abs(b.{name}) + {_ABSOLUTE_TOLERANCE}"
            close = f"isfinite(b.{name}) AND abs(a.{name} - b.{name}) <= {margin}"
            agreement += f" OR ({close}) IS TRUE"
        else:
            exact.append(name)
        agreements.append(f"({agreement})")
    # Floats go last, so that rounding does not reorder rows that other columns tell apart.
    order = "" if in_order else f"ORDER BY {', '.join(exact + floats)}"
    with duckdb.connect() as judge:
        judge.register("ours", ours)
        judge.register("expected", expected)
        wrong = judge.sql(
            f"SELECT * FROM (FROM ours {order}) AS a POSITIONAL JOIN (FROM expected {order}) AS b "
            f"WHERE NOT ({' AND '.join(agreements)}) LIMIT 1"
        ).fetchall()
    if wrong:
        pair, width = wrong[0], ours.num_columns
        raise WrongAnswerError(f"a row is {pair[:width]}, not {pair[width:]}")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
