"""No edit is answered by a stale kernel, and none reaches a query that is already built."""

import math
import subprocess
import sys
from types import ModuleType

import numpy as np
import pytest

import gpuframe as gf
from gpuframe.compiler import processes
from gpuframe.execution.query import Query
from gpuframe.targets import current_target
from planner.functions.udf.capture import snapshot
from tests.planner.functions.udf.rows import line_of

CELL = """
RATE, TABLE = 2, (1, 2)
def helper(n, offset=0, *, scale=1): return (n + offset) * scale
def closing(bias):
    return lambda n: helper(n) * RATE + TABLE[1] + settings.FEE + bias
function = closing(0)
"""

EDITS = {
    "global": "RATE = 3",
    "type_of_a_global": "RATE = 2.0",
    "numpy_global": "import numpy; RATE = numpy.int8(2)",
    "tuple": "TABLE = (1, 3)",
    "helper": "def helper(n, offset=0, *, scale=1): return (n - offset) * scale",
    "default": "helper.__defaults__ = (1,)",
    "keyword_default": "helper.__kwdefaults__ = {'scale': 2}",
    "closure": "function.__closure__[0].cell_contents = 1",
    "attribute_of_a_module": "settings.FEE = 1",
}


def notebook():
    """Functions that have no source."""
    scope = {"settings": ModuleType("settings")}
    scope["settings"].FEE = 0
    exec(CELL, scope)
    return scope


def digest(function):
    return snapshot("udf", function, 1, "int64").digest


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS.keys())
def test_an_edit_changes_the_fingerprint(edit):
    scope = notebook()
    assert digest(scope["function"]) == digest(notebook()["function"])
    exec(edit, scope)
    assert digest(scope["function"]) != digest(notebook()["function"])


def test_a_query_keeps_the_function_as_it_was_when_built():
    frame, scope = gf.LazyFrame({"n": [10]}), notebook()
    function = gf.udf(returns=int)(scope["function"])
    early = frame.select(function("n"))
    exec("\n".join(EDITS.values()), scope)
    assert frame.select(function("n")).collect().item() == scope["function"](10) == 41
    assert early.collect().item() == 22
    compiled = current_target().compilations
    assert frame.select(gf.udf(returns=int)(notebook()["function"])("n")).collect().item() == 22
    assert current_target().compilations == compiled


def test_the_sign_of_a_captured_zero_counts():
    assert len({digest(lambda x, zero=zero: x * zero) for zero in (0.0, -0.0, 0, False)}) == 4


LIST, ARRAY = [1], np.ones(3)


def recursive(n):
    return n and recursive(n - 1)


def catching(n):
    try:
        return 1 // n
    except ZeroDivisionError:
        return 0


@pytest.mark.parametrize(
    ("function", "complaint"),
    [
        (lambda n: LIST[n], "LIST is of type list"),
        (lambda n: ARRAY[n], "ARRAY is of type ndarray"),
        (lambda n: np.zeros(n), "np.zeros cannot be called"),
        (lambda n: np.random.rand() * n, "np.random.rand cannot be called"),
        (lambda n: print(n), "print cannot be called"),
        (lambda n: missing + n, "'missing' is not defined"),  # noqa: F821
        (recursive, "calls itself"),
        (catching, "try, with"),
    ],
)
def test_what_cannot_be_frozen_is_refused_at_once(function, complaint):
    with pytest.raises(gf.InvalidOperationError, match=f"(?s){complaint}.*{line_of(function)}"):
        gf.udf(returns=int)(function)("n")


def test_only_functions_are_taken():
    with pytest.raises(gf.InvalidOperationError, match="not a plain function"):
        gf.col("n").accumulate("sum")


@pytest.mark.long
def test_other_processes_compile_from_snapshots(tmp_path, monkeypatch, compiled):
    monkeypatch.setenv("GPUFRAME_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("GPUFRAME_COMPILE_PROCESSES", "2")
    frame = gf.LazyFrame({"n": [10]})
    queries = [frame.select(gf.udf(returns=int)(lambda n, k=k: n + k)("n")) for k in range(4)]
    try:
        pool, compiler = processes.shared_pool(), current_target().compiler
        for query in queries:
            (job,) = Query(query._plan).load()[0].prepared().kernel_jobs()
            assert pool.submit(compiler, job, processes.Urgency.AWAITED).result() is not None
        assert [query.collect().item() for query in queries] == [10, 11, 12, 13]
    finally:
        processes.shared_pool().close()
        processes._pool.cache_clear()


@pytest.mark.long
def test_a_new_process_runs_the_cached_kernel():
    script = (
        "import math, gpuframe as gf\n"
        "gamma = gf.udf(returns=float)(lambda x: math.gamma(x))\n"
        "print(gf.DataFrame({'x': [4.5]}).select(gamma('x')).item())\n"
        "print(gf.targets.current_target().compilations)"
    )
    for _ in range(2):
        run = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert list(map(float, run.stdout.split())) == [pytest.approx(math.gamma(4.5)), 0]
