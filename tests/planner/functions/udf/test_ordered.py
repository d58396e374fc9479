"""`accumulate` and `recurrence` against loops in Python."""

import numpy as np
import pytest

import gpuframe as gf
from tests.planner.functions.udf.rows import column, folded, frame, line_of, lists

PRIME = 251


def compose(first, second):
    """Maps `a * x + b` modulo a prime, packed as `256 * a + b`. Their order matters."""
    a, b, c, d = first >> 8, first & 255, second >> 8, second & 255
    return (a * c % PRIME) << 8 | (b * c + d) % PRIME


def position(held, order):
    return min(max(held + order, -150), 150)


def smooth(state, x, flag):
    return state[0] / 2 + x, state[1] + flag, state[2] != flag


@pytest.mark.parametrize("grouped", [False, True], ids=["whole", "over"])
def test_accumulate(grouped):
    n = gf.col("n")
    exprs = [
        ((n % 250 + 1) * 256 + n % 7).accumulate(compose),
        gf.col("x").accumulate(lambda first, _: first),
        gf.col("huge").accumulate(np.bitwise_xor),
        gf.col("flag").accumulate(lambda a, b: a != b),
    ]
    keys = column("key") if grouped else None
    result = frame().select(each.over("key") if grouped else each for each in exprs)

    def packed(n):
        return (n % 250 + 1) * 256 + n % 7

    assert dict(result.schema) == {name: frame().schema[name] for name in result.columns}
    assert lists(result) == {
        "n": folded(lambda s, n: compose(s, packed(n)), "n", init=256, keys=keys),
        "x": folded(lambda first, _: first, "x", keys=keys),
        "huge": folded(int.__xor__, "huge", keys=keys),
        "flag": folded(bool.__ne__, "flag", keys=keys),
    }


def test_only_totals_at_rows_must_fit_the_type():
    def totals(values):
        return gf.Series("n", values, dtype=gf.Int8).accumulate(lambda a, b: a + b).to_list()

    assert totals([-128, 127, 127, None, -128]) == [-128, -1, 126, None, -2]
    with pytest.raises(gf.ComputeError, match="Int8"):
        totals([-128, 127, 127, None, 2])


def test_a_udf_as_operator_sets_the_type():
    add = gf.udf(returns=gf.Int32)(lambda a, b: a + b)
    result = frame().select(gf.col("byte").accumulate(add))
    assert result.schema["byte"] == gf.Int32
    assert lists(result)["byte"] == folded(int.__add__, "byte")


def test_a_raise_in_an_operator_ends_the_scan():
    def refusing(a, b):
        if b == 99:
            raise ValueError
        return max(a, b)

    with pytest.raises(gf.ComputeError, match=f"(?s)raised.*{line_of(refusing, 2)}"):
        frame().select(gf.col("n").accumulate(refusing))


@pytest.mark.parametrize("grouped", [False, True], ids=["whole", "over"])
def test_recurrence(grouped):
    exprs = [
        gf.recurrence(position, "n", init=0),
        gf.recurrence(smooth, "x", "flag", init=(0.0, np.int32(5), True)),
    ]
    keys = column("key") if grouped else None
    query = frame().lazy().select(each.over("key") if grouped else each for each in exprs)
    result, states = query.collect(), folded(smooth, "x", "flag", init=(0.0, 5, True), keys=keys)
    assert list(result.schema.values()) == [gf.Int64, gf.Float64, gf.Int32, gf.Boolean]
    assert lists(result) == {
        "n": folded(position, "n", init=0, keys=keys),
        **{f"field_{i}": [state and state[i] for state in states] for i in range(3)},
    }
    assert query.explain().count("walk each group") == 2


def test_recurrence_follows_a_filter_and_an_order():
    digits = gf.recurrence(
        lambda s, d: (s[0] * 10 + d, 0), "d", init=(0, 0), names=["digits", None]
    ).over("k", order_by="t")
    data = {"k": [1, 1, 2, 1, 1], "t": [3, 1, 0, 2, 0], "d": [1, 2, 3, 4, 5]}
    source = gf.LazyFrame(data)
    assert lists(source.filter(gf.col("d") < 5).select(digits).collect()) == {
        "digits": [241, 2, 3, 24]
    }
    assert lists(source.filter(gf.col("d") < 0).select(digits).collect()) == {"digits": []}


def test_a_step_that_fails_names_its_line():
    def halving(state, n):
        return state / 2 + n

    with pytest.raises(gf.ComputeError, match=f"(?s)does not fit.*{line_of(halving, 1)}"):
        frame().select(gf.recurrence(halving, "n", init=0))
    with pytest.raises(gf.InvalidOperationError, match="a tuple of 2 numbers"):
        frame().select(gf.recurrence(lambda s, n: s[0] + n, "n", init=(0, 0)))


@pytest.mark.parametrize(
    ("inputs", "options", "complaint"),
    [
        ((), {"init": 0}, "at least one column"),
        (("n",), {"init": None}, "init must be"),
        (("n",), {"init": ()}, "init must be"),
        (("n",), {"init": ((0, 0), 0)}, "init must be"),
        (("n",), {"init": (0, 0), "names": ["a"]}, "has 2 fields"),
        (("n", "x"), {"init": 0}, "takes 2 arguments"),
    ],
)
def test_wrong_arguments_of_recurrence(inputs, options, complaint):
    with pytest.raises(gf.InvalidOperationError, match=complaint):
        gf.recurrence(position, *inputs, **options)
