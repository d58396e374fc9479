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


@pytest.fixture(autouse=True, scope="session")
def launches_are_checked():
    """A kernel reads whatever follows too few arguments, so count them at every generic launch."""
    from gpuframe.targets.base import Target
    from planner.physical.device import spelling
    from tests.kernel_kinds import generic_kernels

    run, parameter_counts = Target.run, generic_kernels()

    def checked(self, function, items, *args, **options):
        assert len(args) == parameter_counts[spelling(function)[:2]], function
        run(self, function, items, *args, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Target, "run", checked)
        yield
