"""Fixtures for the whole suite. GPUFRAME_TARGET picks the target for a run."""

import pytest

pytest.register_assert_rewrite("tests.support")


@pytest.fixture(params=[True, False], ids=["optimized", "as_written"])
def optimize(request):
    """Runs a test with the optimizer on and off: pass it to `collect(optimize=...)`."""
    return request.param
