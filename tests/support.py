"""The comparison that every query test makes, and DuckDB as an oracle."""

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.types as pat

_ROWS_REPORTED = 5


def assert_matches(ours, expected, *, ordered=True, rtol=0, atol=0, check_types=True):
    """Assert that our frame or Series holds what `expected` does.

    `expected` is a Polars frame or Series, a pyarrow table, or a list of row tuples, which has no
    names or types to check. Lazy frames are collected. Values must be exactly equal, but for
    floats within `rtol` and `atol`; null matches only null, and NaN only NaN. Types must be equal
    too, except that all encodings of text are one type, and that our Int64 stands for the UInt32
    in which Polars counts.
    """
    got = _as_arrow(ours)
    if isinstance(expected, list):
        wanted, check_types = _table_of_rows(expected, got.schema), False
    else:
        wanted = _as_arrow(expected)
    assert got.column_names == wanted.column_names, f"{got.column_names} != {wanted.column_names}"
    assert got.num_rows == wanted.num_rows, f"{got.num_rows} rows, expected {wanted.num_rows}"

    from_polars = isinstance(expected, pl.DataFrame | pl.LazyFrame | pl.Series)
    pairs = []
    for name, left, right in zip(got.column_names, got.columns, wanted.columns, strict=True):
        left, right = _decoded(left), _decoded(right)
        is_count = from_polars and (left.type, right.type) == (pa.int64(), pa.uint32())
        if check_types and not is_count:
            assert left.type == right.type, f"{name!r} is {left.type}, expected {right.type}"
        pairs.append(_in_one_type(left, right))
    if not pairs:
        return

    lefts, rights = zip(*pairs, strict=True)
    if not ordered:
        lefts, rights = _in_sorted_order(lefts), _in_sorted_order(rights)
    for name, left, right in zip(got.column_names, lefts, rights, strict=True):
        wrong = np.flatnonzero(~_agreement(left, right, rtol, atol))
        examples = [
            f"row {row}: {left[row].as_py()!r}, expected {right[row].as_py()!r}"
            for row in wrong[:_ROWS_REPORTED].tolist()
        ]
        assert not examples, f"{name!r} differs in {len(wrong)} of {len(left)} rows: {examples}"


def duckdb_result(sql, **tables):
    """DuckDB's answer as a pyarrow table. The tables are ours, Polars' or pyarrow's."""
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'UTC'")
        for name, table in tables.items():
            connection.register(name, _as_arrow(table))
        return connection.sql(sql).to_arrow_table()


def _as_arrow(frame):
    if hasattr(frame, "to_frame"):
        frame = frame.to_frame()
    if hasattr(frame, "collect"):
        frame = frame.collect()
    return frame if isinstance(frame, pa.Table) else frame.to_arrow()


def _table_of_rows(rows, schema):
    widths = {len(row) for row in rows}
    assert widths <= {len(schema)}, f"{len(schema)} columns, expected {widths}"
    # pyarrow infers Int64 for every int, which the top half of UInt64 does not fit.
    columns = [
        pa.array([row[position] for row in rows], type_ if type_ == pa.uint64() else None)
        for position, type_ in enumerate(schema.types)
    ]
    return pa.table(columns, names=schema.names)


def _decoded(column):
    if pat.is_dictionary(column.type):
        chunks = [_decoded(chunk.dictionary).take(chunk.indices) for chunk in column.chunks]
        value_type = _decoded(pa.array([], column.type.value_type)).type
        column = pa.chunked_array(chunks, value_type)
    is_text = pat.is_string(column.type) or pat.is_string_view(column.type)
    return column.cast(pa.large_string()) if is_text else column


def _in_one_type(left, right):
    types = (left.type, right.type)
    if any(map(pat.is_floating, types)):
        return _as_float(left), _as_float(right)
    if left.type == right.type:
        return left, right
    if all(pat.is_integer(each) or pat.is_decimal(each) for each in types):
        common = pa.decimal256(76, max(getattr(each, "scale", 0) for each in types))
    else:
        common = right.type if pat.is_null(left.type) else left.type
    return left.cast(common), right.cast(common)


def _as_float(column):
    if pat.is_decimal(column.type):
        # Arrow's direct cast is not correctly rounded; its parser is.
        column = column.cast(pa.string())
    return column.cast(pa.float64(), safe=False)


def _in_sorted_order(columns):
    # Floats go last, so that rounding does not reorder rows that other keys tell apart.
    keys = [each for each in columns if not (pat.is_nested(each.type) or pat.is_null(each.type))]
    keys.sort(key=lambda column: pat.is_floating(column.type))
    if not keys:
        return columns
    table = pa.table(keys, names=[str(position) for position in range(len(keys))])
    order = pc.sort_indices(table, [(name, "ascending") for name in table.column_names])
    return [column.take(order) for column in columns]


def _agreement(left, right, rtol, atol):
    """A NumPy mask of the rows at which two columns of one type match."""
    if pat.is_floating(left.type):
        close = np.isclose(left.to_numpy(), right.to_numpy(), rtol, atol, equal_nan=True)
        return close & (left.is_null().to_numpy() == right.is_null().to_numpy())
    if left.equals(right):
        return np.ones(len(left), bool)
    return np.array([a.equals(b) for a, b in zip(left, right, strict=True)])
