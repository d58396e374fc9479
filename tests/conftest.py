"""Fixtures for the whole suite. GPUFRAME_TARGET picks the target for a run."""

import os

import pytest

pytest.register_assert_rewrite("tests.support")

if "PYTEST_XDIST_WORKER" in os.environ:  # Every core has a test process already.
    os.environ.setdefault("GPUFRAME_COMPILE_PROCESSES", "0")


@pytest.fixture(params=[True, False], ids=["optimized", "as_written"])
def optimize(request):
    """Runs a test with the optimizer on and off: pass it to `collect(optimize=...)`."""
    return request.param
