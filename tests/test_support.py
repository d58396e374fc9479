"""The comparison helper must fail when it should, or every other test is hollow."""

from decimal import Decimal

import polars as pl
import pyarrow as pa
import pytest

from tests.support import assert_matches, duckdb_result

NAN = float("nan")
TABLE = pa.table({"k": ["b", None, "a"], "x": [NAN, None, 1.5], "n": [1, 2, None]})
ROWS = [("b", NAN, 1), (None, None, 2), ("a", 1.5, None)]


def test_every_form_of_expected_value_matches():
    assert_matches(TABLE, ROWS)
    assert_matches(TABLE, pl.from_arrow(TABLE).lazy())
    assert_matches(TABLE, pl.from_arrow(TABLE).cast({"k": pl.Categorical, "n": pl.UInt32}))
    assert_matches(TABLE, ROWS[::-1], ordered=False)
    assert_matches(TABLE, duckdb_result("SELECT * FROM t ORDER BY n DESC", t=TABLE), ordered=False)
    assert_matches(TABLE.slice(0, 0), [])


def test_tolerance_and_types_are_relaxed_only_on_request():
    assert_matches(TABLE, [*ROWS[:2], ("a", 1.5 + 1e-12, None)], rtol=1e-9)
    assert_matches(pa.table({"n": [3]}), pa.table({"n": [Decimal("3.00")]}), check_types=False)


WRONG = {
    "order": ROWS[::-1],
    "length": ROWS[:2],
    "null_for_nan": [("b", None, 1), *ROWS[1:]],
    "last_digits": [*ROWS[:2], ("a", 1.5 + 1e-12, None)],
    "zero_for_null": [*ROWS[:2], ("a", 1.5, 0)],
    "fraction": [("b", NAN, 1.5), *ROWS[1:]],
    "text": [("B", NAN, 1), *ROWS[1:]],
    "name": TABLE.rename_columns(["k", "x", "m"]),
    "type": pl.from_arrow(TABLE).cast({"n": pl.Int32}),
}


@pytest.mark.parametrize("expected", WRONG.values(), ids=WRONG.keys())
def test_a_difference_fails(expected):
    with pytest.raises(AssertionError):
        assert_matches(TABLE, expected)
