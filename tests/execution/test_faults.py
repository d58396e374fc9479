"""Failed allocations, interrupts, full disks, threads and long sessions lose nothing."""

import gc
import itertools
import resource
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import gpuframe as gf
from gpuframe.compiler import kernel_cache
from gpuframe.targets import current_target
from tests.support import assert_matches
from tests.targets.test_targets import QUERY, run_python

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
            wrapper.has_failed = True
            raise error()
        return function(*args, **options)

    wrapper.has_failed = False
    return wrapper


def no_memory():
    return gf.OutOfMemoryError("8 bytes are needed and 0 are free.")


@pytest.mark.parametrize(
    ("method", "error"),
    [
        ("allocate", no_memory),
        *((each, KeyboardInterrupt) for each in ("allocate", "upload", "read_words", "download")),
    ],
)
def test_each_step_fails_in_turn(frames, monkeypatch, method, error):
    target, before, right = current_target(), in_use(), expected()
    working = getattr(target, method)
    for step in itertools.count():
        failing = failing_at(step, working, error)
        with monkeypatch.context() as patch:
            patch.setattr(target, method, failing, raising=False)
            try:
                assert report(gf, gf.from_arrow(ORDERS), frames[1]).rows() == right
            except type(error()):
                assert failing.has_failed
            else:
                # A query may do without memory, but it must not swallow an interrupt.
                assert error is no_memory or not failing.has_failed
        assert report(gf, *frames).rows() == right
        if not failing.has_failed:
            break
    assert step > 1
    assert in_use() <= before + 4096
    assert_matches(frames[0], ORDERS)
    assert_matches(frames[1], SHOPS)


SIGNALLED = """
import os, signal, threading
from tests.execution.test_faults import ORDERS, SHOPS, expected, gf, pa, report

orders, shops = gf.from_arrow(pa.concat_tables([ORDERS] * 200)), gf.from_arrow(SHOPS)
right = [(town, 200 * units) for town, units in expected()]
assert report(gf, orders, shops).rows() == right
signal.signal(signal.SIGINT, signal.default_int_handler)
stopped = 0
for delay in range(1, 21):
    timer = threading.Timer(delay / 1000, os.kill, (os.getpid(), signal.SIGINT))
    try:
        timer.start()
        while timer.is_alive():
            assert report(gf, orders, shops).rows() == right
    except KeyboardInterrupt:
        stopped += 1
    assert report(gf, orders, shops).rows() == right
# Python drops an interrupt that lands in a finalizer.
assert stopped > 0
"""

INTERRUPTED_AS_A_THREAD_STARTS = """
import contextlib
from concurrent.futures import ThreadPoolExecutor
import numpy as np
import gpuframe as gf

def interrupted(*args):
    ThreadPoolExecutor.submit = submit
    submit(*args)
    raise KeyboardInterrupt

frame, scaled = gf.DataFrame({"x": np.ones(10_000_000)}), gf.col("x") * 2.5
frame.select(scaled)
submit, ThreadPoolExecutor.submit = ThreadPoolExecutor.submit, interrupted
with contextlib.suppress(KeyboardInterrupt):
    frame.select(scaled)
ThreadPoolExecutor.submit = submit
assert frame.select(scaled)["x"].sum() == 25_000_000
"""


@pytest.mark.long
@pytest.mark.parametrize(
    "program", [SIGNALLED, INTERRUPTED_AS_A_THREAD_STARTS], ids=["signal", "thread_starts"]
)
def test_the_query_after_an_interrupt_is_right(program):
    ran = run_python(program)
    assert ran.returncode == 0, ran.stderr


@contextmanager
def disk_full_after(nbytes):
    """The system refuses to write past this place in any file."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (nbytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    "method",
    ["write_ipc_stream"]
    + [f"{way}_{kind}" for way in ("write", "sink") for kind in ("ipc", "parquet", "csv")],
)
def test_the_disk_fills_during_a_write(frames, method, tmp_path):
    path = tmp_path / "orders"
    write = getattr(frames[0].lazy() if method.startswith("sink") else frames[0], method)
    write(path)
    size = path.stat().st_size
    path.write_bytes(b"old")
    for room in (0, size // 2, size - 1):
        refusal = pytest.raises(gf.FileError, match=f"{method}: cannot write .*orders.*too large")
        with refusal, disk_full_after(room):
            write(path)
        assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
    write(path)
    assert_matches(getattr(gf, f"read_{method.split('_')[1]}")(path), ORDERS)


def test_the_disk_fills_under_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUFRAME_CACHE_DIR", str(tmp_path))
    with disk_full_after(100):
        kernel_cache.write("entry", bytes(1000))
    assert not list(tmp_path.iterdir())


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


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def pooled_bytes():
    """What the allocators themselves have handed out, which neither Python nor our ledger sees."""
    if current_target().name != "cuda":
        return pa.total_allocated_bytes()
    import cupy

    return pa.total_allocated_bytes() + cupy.get_default_memory_pool().used_bytes()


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
        pooled, resident = pooled_bytes(), resident_bytes()
        run(8000)
        assert in_use() == on_target
        assert pooled_bytes() <= pooled
        # The 800 tables that were uploaded take twice this.
        assert resident_bytes() - resident < 32_000_000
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
