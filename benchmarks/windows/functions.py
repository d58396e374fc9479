"""Users' functions beside the same built-in expressions, and array scans beside the library's."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import gpuframe as gf
from benchmarks.core.bench import Bench, ensure_close
from benchmarks.trial import Bar, Peer, Result, Trial
from gpuframe import arrays

_MATRIX = 10_000, 8_000


@gf.udf(returns=gf.Float64)
def _speed(miles: float, minutes: float) -> float:
    return miles / minutes * 60


@gf.udf(returns=gf.Float64)
def _distance(x: float, y: float) -> float:
    return math.sqrt(x * x + y * y) if x > y else x - y


def _udf(custom: gf.Expr, built_in: gf.Expr, bench: Bench) -> Trial:
    frame = bench.arrays.frame({name: bench.arrays.uniform(bench.rows) + 1.0 for name in "xy"})

    def check(ours: gf.DataFrame, theirs: gf.DataFrame) -> None:
        ensure_close(bench.arrays.column(ours, "x"), bench.arrays.column(theirs, "x"))

    peer = Peer("builtin", lambda: frame.select(built_in))
    return Trial(lambda: frame.select(custom), peer, check, partial(_at_most, 1.1))


def _cumsum(axis: int, bench: Bench) -> Trial:
    """The matrix is smaller only if the suite has too few rows to fill it."""
    width = min(_MATRIX[1], math.isqrt(bench.rows))
    height = min(_MATRIX[0], bench.rows // width)
    matrix = bench.arrays.uniform(height * width).reshape(height, width)
    return Trial(
        lambda: arrays.cumsum(matrix, axis),
        Peer(bench.arrays.name, lambda: matrix.cumsum(axis)),
        lambda ours, theirs: ensure_close(ours, theirs, 1e-12),
        partial(_at_most, 1),
    )


def _at_most(limit: float, result: Result) -> list[Bar]:
    return [Bar(1 / result.speedup, f"x {result.peer_name}'s time", at_most=limit)]


_X, _Y = gf.col("x"), gf.col("y")

JOBS: dict[str, Callable[[Bench], Trial]] = {
    "udf_arithmetic": partial(_udf, _speed(_X, _Y), _X / _Y * 60),
    "udf_branch": partial(
        _udf,
        _distance(_X, _Y),
        gf.when(_X > _Y).then((_X * _X + _Y * _Y).sqrt()).otherwise(_X - _Y),
    ),
    "cumsum_axis_0": partial(_cumsum, 0),
    "cumsum_axis_1": partial(_cumsum, 1),
}
