"""One seeded table, and plain Python as the oracle for users' functions."""

from functools import cache

import numpy as np
import pyarrow as pa

import gpuframe as gf

ROWS = 40_009


@cache
def table():
    rng = np.random.default_rng(4)

    def some_null(values):
        return pa.array(values, mask=rng.random(ROWS) < 0.1)

    return pa.table(
        {
            # Int64 in int8 storage.
            "n": some_null(rng.integers(-100, 100, ROWS)),
            "byte": rng.integers(0, 256, ROWS).astype("uint8"),
            "huge": rng.integers(0, 2**64, ROWS, dtype="uint64"),
            "x": some_null(rng.integers(-800, 800, ROWS) / 8),
            "single": (rng.integers(1, 800, ROWS) / 8).astype("float32"),
            "flag": some_null(rng.random(ROWS) < 0.5),
            # One huge group, many tiny ones, and the group of nulls.
            "key": some_null(np.where(rng.random(ROWS) < 0.7, 7, rng.integers(0, 9000, ROWS))),
        }
    )


@cache
def frame():
    return gf.from_arrow(table())


@cache
def column(name):
    return table()[name].to_pylist()


def mapped(function, *names):
    rows = zip(*map(column, names), strict=True)
    return [None if None in row else function(*row) for row in rows]


def folded(step, *names, init=None, keys=None):
    """Each row's state. With no `init`, a group starts from its first value."""
    states, results = {}, []
    for key, *row in zip(keys or [0] * ROWS, *map(column, names), strict=True):
        if None not in row:
            state = states.get(key, init)
            states[key] = row[0] if state is None else step(state, *row)
        results.append(None if None in row else states[key])
    return results


def lists(result):
    return result.to_arrow().to_pydict()


def line_of(function, offset=0):
    """A pattern for the place that an error names."""
    code = getattr(function, "__wrapped__", function).__code__
    return f'{code.co_filename}", line {code.co_firstlineno + offset}\\b'
