import pyarrow as pa
import pytest

import gpuframe as gf
from tests.planner.functions.oracles import assert_like_polars, combinations, compute

TRUTHS = (pa.bool_(), [True, False])


def test_logic_is_three_valued():
    assert_like_polars(
        combinations(a=TRUTHS, b=TRUTHS, c=TRUTHS),
        *("a & b", "a | b", "a ^ b", "~a", "(a | b) & ~c", "a & None", "a | True", "a & False"),
        *("a.is_null()", "(a & b).is_not_null()", "a == b", "a < b", "a == True"),
    )


def test_bits_of_integers():
    table = combinations(
        a=(pa.int8(), [-128, -1, 0, 77]),
        b=(pa.uint8(), [0, 129, 255]),
        u=(pa.uint64(), [1, 2**64 - 2]),
    )
    assert_like_polars(
        table, "a & b", "a | b", "a ^ b", "a & -4", "~a", "~b", "~u", "u ^ b", "u & 6"
    )


def test_choosing_between_operands():
    table = combinations(
        c=TRUTHS,
        n=(pa.int8(), [-3]),
        w=(pa.int64(), [2**50]),
        x=(pa.float32(), [0.5]),
        s=(pa.string(), ["elm", "oak"]),
        t=(pa.string(), ["fir"]),
    )
    assert_like_polars(
        table,
        *("coalesce(n, w)", "coalesce(n, x, 7)", "n.fill_null(1000)", "c.fill_null(False)"),
        *(
            "coalesce(s, t)",
            "s.fill_null('none')",
            "when(c).then(s)",
            "when(c).then(None).otherwise(w)",
        ),
        *(
            "when(c).then(n).when(w > 0).then(w).otherwise(0)",
            "when(c).then(s).otherwise(s) == 'oak'",
        ),
    )


def test_an_operand_that_is_not_needed_does_not_raise():
    table = pa.table({"n": [3, 2**62], "m": [None, 5]})
    result = compute(table, "(n < 9) & (n * 4 > 9)", "(n > 9) | (n * 5 > 99)", "coalesce(m, n * 6)")
    assert result.rows() == [(True, False, 18), (False, True, 5)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("when(n).then(1)", "Boolean"),
        ("when(n > 0).then(n).otherwise(s)", r"cannot combine n \(Int64\) with s \(String\)"),
        ("coalesce(nested, nested)", "carried along but not computed on"),
        ("n.is_in(['a'])", "is_in: cannot combine"),
    ],
)
def test_wrong_types_are_refused(text, message):
    with pytest.raises(gf.SchemaError, match=message):
        compute(pa.table({"n": [1], "s": ["a"], "nested": [[1]]}), text)
