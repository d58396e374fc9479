"""Row functions against the same functions run by Python."""

import math

import numpy as np
import pytest

import gpuframe as gf
from gpuframe.targets.cuda import PROFILE
from tests.planner.functions.udf.rows import column, frame, line_of, lists, mapped
from tests.programs import kernel_texts
from tests.support import assert_matches

STEPS = (1, 10, 100)


def clamp(value, low=-50, *, high=50):
    return min(max(value, low), high)


def collatz(n):
    steps = 0
    while n > 1:
        n, steps = (3 * n + 1 if n % 2 else n // 2), steps + 1
    return steps


def with_closure(n):
    def scaled(other):
        return other * n / 2

    return 2 * (scaled(3) + scaled(n))


EXACT = {
    "inner_function": (gf.Int32, with_closure, "n"),
    "wider_than_its_storage": (gf.Int64, lambda n: n * n * n << 20, "n"),
    "unsigned_bytes_go_negative": (gf.Int16, lambda a, n: -a - ~a + (n - a) // 7, "byte", "n"),
    "unsigned_64_bits": (gf.UInt64, lambda h: h ^ (h >> np.uint64(7)), "huge"),
    "booleans": (gf.Boolean, lambda flag, x: flag and x > 0, "flag", "x"),
    "helper_with_defaults": (gf.Float64, lambda x: clamp(x) + clamp(x, 0, high=3), "x"),
    "loop": (gf.UInt8, collatz, "byte"),
    "tuple": (gf.Int32, lambda n: STEPS[n % 3] ** 2, "n"),
    "whole_float": (gf.Int32, lambda x: x * 8, "x"),
    "floor_is_an_int": (gf.Int8, lambda x: math.floor(x) & 3 | math.gcd(int(x), 12), "x"),
    "float32": (gf.Float32, lambda single, flag: single * 2 + float(flag), "single", "flag"),
}


def test_results_and_types_are_pythons():
    exprs = {name: gf.udf(returns=t)(f)(*names) for name, (t, f, *names) in EXACT.items()}
    result = frame().select(**exprs)
    assert dict(result.schema) == {name: case[0] for name, case in EXACT.items()}
    assert lists(result) == {name: mapped(*case[1:]) for name, case in EXACT.items()}


def test_library_functions():
    def mixed(x, n):
        size = np.sqrt(np.abs(x)) + np.maximum(x, n) + np.floor(x / 3) + np.sign(n) + np.square(n)
        return size + math.erf(x) + math.log(abs(x) + 1, 2) + math.gamma(1 + n % 5) * np.pi

    result = frame().select(
        gf.udf(returns=float)(mixed)("x", "n"), erf=gf.udf(returns=float)(math.erf)("x")
    )
    expected = zip(mapped(mixed, "x", "n"), mapped(math.erf, "x"), strict=True)
    assert_matches(result, list(expected), rtol=1e-12, atol=1e-10)


@gf.udf(returns=gf.Int8)
def positive(n):
    if n <= 0:
        raise ValueError(f"{n} is not positive")
    return n


def test_only_rows_that_reach_a_call_can_raise(optimize):
    kept = frame().lazy().filter("n > 0 OR n IS NULL").select(positive("n"))
    branch = frame().lazy().select(gf.when(gf.col("n") > 0).then(positive("n")))
    values = column("n")
    assert lists(kept.collect(optimize=optimize))["n"] == [n for n in values if n is None or n > 0]
    assert lists(branch.collect(optimize=optimize))["n"] == mapped(
        lambda n: n if n > 0 else None, "n"
    )


def test_a_raise_names_its_line_and_does_not_stall_a_scan():
    with pytest.raises(
        gf.ComputeError, match=rf"(?s)positive\(n\).*raised.*{line_of(positive, 3)}"
    ):
        frame().select(positive("n").cum_sum())


@gf.udf(returns=gf.Int8)
def narrow(n):
    return n


@gf.udf(returns=gf.Int64)
def faulty(case, n):
    if case == 0:
        return n * 2**62
    if case == 1:
        return 1 // (n - n)
    if case == 2:
        return n / 8
    if case == 3:
        return narrow(n * 100) // 100
    if case == 4:
        return int(n * math.nan)
    if case == 5:
        return n**41
    if case == 6:
        return 1 << (n + 61)
    return STEPS[n]


@pytest.mark.parametrize(
    ("case", "complaint", "place"),
    [
        (0, "no 64-bit result", line_of(faulty, 3)),
        (1, "divided by zero", line_of(faulty, 5)),
        (2, "does not fit", line_of(faulty, 7)),
        (3, "does not fit", line_of(narrow, 2)),
        (4, "no 64-bit result", line_of(faulty, 11)),
        (5, "no 64-bit result", line_of(faulty, 13)),
        (6, "no 64-bit result", line_of(faulty, 15)),
        (7, "raised", line_of(faulty)),
    ],
    ids=range(8),
)
def test_nothing_wraps(case, complaint, place):
    with pytest.raises(gf.ComputeError, match=f"(?s){complaint}.*{place}"):
        gf.DataFrame({"n": [3]}).select(faulty(case, "n"))


def test_results_at_the_limits_of_their_type():
    same = {t: gf.udf(returns=t)(lambda x: x)("x") for t in (gf.Int64, gf.Float32)}
    assert gf.DataFrame({"x": [-(2.0**63)]}).select(same[gf.Int64]).item() == -(2**63)
    assert gf.DataFrame({"x": [math.inf]}).select(same[gf.Float32]).item() == math.inf
    for dtype, x in [(gf.Int64, 2.0**63), (gf.Int64, math.nan), (gf.Float32, 1e39)]:
        with pytest.raises(gf.ComputeError, match="does not fit"):
            gf.DataFrame({"x": [x]}).select(same[dtype])


def test_a_compile_error_names_the_innermost_line():
    def helper(n):
        doubled = n * 2
        return doubled.upper()

    with pytest.raises(gf.InvalidOperationError, match=f"(?s)'upper'.*{line_of(helper, 2)}"):
        frame().select(gf.udf(returns=int)(lambda n: helper(n) + 1)("n"))


@pytest.mark.parametrize("function", [lambda n: (n, n), lambda n: n if n else None])
def test_a_result_must_be_a_number(function):
    with pytest.raises(gf.InvalidOperationError, match=f"(?s)a number.*{line_of(function)}"):
        frame().select(gf.udf(returns=int)(function)("n"))


def test_wrong_types_and_arguments_are_refused_at_once():
    with pytest.raises(gf.SchemaError, match="cannot return String"):
        gf.udf(returns=gf.String)
    with pytest.raises(gf.SchemaError, match="s is String"):
        gf.LazyFrame({"s": ["a"]}).select(narrow("s"))
    with pytest.raises(gf.InvalidOperationError, match="takes 1 arguments, and would be given 2"):
        narrow("n", "x")
    with pytest.raises(gf.InvalidOperationError, match="at least one column"):
        narrow()


def test_a_function_fuses_and_keeps_its_words_out_of_the_kernel():
    @gf.udf(returns=gf.Float64)
    def secret_name(x):
        return x * 12345.5

    def text(expr):
        (only,) = kernel_texts(frame().lazy().select(expr + 1)._plan, PROFILE)
        return only

    def rows_per_thread(expr):
        return int(text(expr).split("ROWS = ")[1].split()[0])

    assert not any(word in text(secret_name("x")) for word in ("secret", "12345", "test_udf"))
    assert rows_per_thread(secret_name("x")) == rows_per_thread(gf.col("x") * 12345.5)
    assert rows_per_thread(gf.udf(returns=int)(collatz)("n")) < rows_per_thread(secret_name("x"))
