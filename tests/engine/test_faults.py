"""Failed allocations, interrupts, threads and long sessions leave every frame and answer whole."""

import gc
import itertools
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import gpuframe as gf
from gpuframe.targets import current_target
from tests.engine.test_targets import QUERY, run_python
from tests.support import assert_matches

_RANDOM = np.random.default_rng(0)
ORDERS = pa.table({"shop": _RANDOM.integers(0, 40, 5000) << 40, "units": np.arange(5000) % 97})
SHOPS = pa.table({"shop": np.arange(30) << 40, "town": [f"town {n % 7}" for n in range(30)]})


def report(p, orders, shops, least=10):
    sold = orders.lazy().filter(p.col("units") > least).join(shops.lazy(), on="shop")
    return sold.group_by("town").agg(p.col("units").sum()).sort("units", "town").collect()


def expected(least=10):
    return report(pl, pl.from_arrow(ORDERS), pl.from_arrow(SHOPS), least).rows()


@pytest.fixture(scope="module")
def frames():
    frames = gf.from_arrow(ORDERS), gf.from_arrow(SHOPS)
    assert report(gf, *frames).rows() == expected()
    return frames


def in_use():
    gc.collect()
    return current_target().memory.in_use


def failing_at(step, function, error):
    calls = itertools.count()

    def wrapper(*args, **options):
        if next(calls) == step:
            raise error()
        return function(*args, **options)

    return wrapper


def no_memory():
    return gf.OutOfMemoryError("8 bytes are needed and 0 are free.")


@pytest.mark.parametrize(
    ("method", "error"),
    [
        ("allocate", no_memory),
        *((each, KeyboardInterrupt) for each in ("allocate", "read_words", "download")),
    ],
)
def test_each_step_fails_in_turn(frames, monkeypatch, method, error):
    target, before, right = current_target(), in_use(), expected()
    working = getattr(target, method)
    for step in itertools.count():
        with monkeypatch.context() as patch:
            patch.setattr(target, method, failing_at(step, working, error), raising=False)
            try:
                answer = report(gf, gf.from_arrow(ORDERS), frames[1]).rows()
            except type(error()):
                answer = None
        assert report(gf, *frames).rows() == right
        if answer is not None:
            break
    assert step > 1
    assert answer == right
    assert in_use() <= before + 4096
    assert_matches(frames[0], ORDERS)
    assert_matches(frames[1], SHOPS)


def test_eight_threads_share_frames(frames):
    thresholds = [number % 12 for number in range(96)]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            answers = list(pool.map(lambda least: report(gf, *frames, least).rows(), thresholds))
    finally:
        sys.setswitchinterval(interval)
    assert answers == [expected(least) for least in thresholds[:12]] * 8


@pytest.mark.long
def test_ten_thousand_queries_leak_nothing(frames):
    def run(count):
        for number in range(count):
            orders = gf.from_arrow(ORDERS) if number % 10 == 0 else frames[0]
            report(gf, orders, frames[1], number % 90)

    run(1000)
    tracemalloc.start()
    try:
        run(1000)
        on_target, on_host = in_use(), tracemalloc.get_traced_memory()[0]
        run(8000)
        assert in_use() == on_target
        assert tracemalloc.get_traced_memory()[0] - on_host < 200_000
    finally:
        tracemalloc.stop()


@pytest.mark.long
def test_four_processes_fill_one_cache(tmp_path):
    def run(_):
        return run_python(QUERY, GPUFRAME_CACHE_DIR=str(tmp_path)).stdout.splitlines()

    with ThreadPoolExecutor(4) as pool:
        assert {lines[0] for lines in pool.map(run, range(4))} == {"[(3.0,), (7.0,)]"}
    assert not list(tmp_path.glob("*.part"))
    assert run(None) == ["[(3.0,), (7.0,)]", "False False"]


@pytest.mark.long
def test_a_cache_that_cannot_be_written_is_done_without(tmp_path):
    (tmp_path / "file").touch()
    ran = run_python(QUERY, GPUFRAME_CACHE_DIR=str(tmp_path / "file" / "kernels"))
    assert ran.stdout.splitlines() == ["[(3.0,), (7.0,)]", "True True"]
