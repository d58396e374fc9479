"""Fixtures for the whole suite. GPUFRAME_TARGET and GPUFRAME_TIER pick how a run computes."""

import os
from functools import partial

import pytest

import gpuframe as gf
from gpuframe.codegen import generate_interpreted
from gpuframe.compiler import catalog
from gpuframe.compiler.front_end import parse
from gpuframe.execution.stages.tiers import TieredKernel
from gpuframe.targets.base import Target
from tests.kernel_kinds import generic_kernels

pytest.register_assert_rewrite("tests.support")

# No compiler outlives the test that needed it, and no test's tier depends on a race with one.
os.environ.setdefault("GPUFRAME_COMPILE_PROCESSES", "0")


@pytest.fixture(params=[True, False], ids=["optimized", "as_written"])
def optimize(request):
    """Runs a test with the optimizer on and off: pass it to `collect(optimize=...)`."""
    return request.param


@pytest.fixture(params=["interpreted", "compiled"])
def tier(request):
    """Runs a test on each tier."""
    with gf.config(tier=request.param):
        yield request.param


@pytest.fixture
def compiled():
    """For a test that is about fused kernels."""
    with gf.config(tier="compiled"):
        yield


@pytest.fixture(autouse=True, scope="session")
def launches_are_checked():
    """A kernel reads whatever follows too few arguments, so count them at every generic launch."""
    run, parameter_counts = Target.run, generic_kernels()

    def checked(self, function, items, *args, **options):
        assert len(args) == parameter_counts[str(function)], function
        run(self, function, items, *args, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Target, "run", checked)
        yield


_checked_texts = set()


@pytest.fixture(autouse=True)
def operations_are_in_the_catalog():
    """One that is missing would go unnoticed: its pipeline would only wait for the compiler."""
    prepare, unchecked = TieredKernel.__init__, {}

    def recording(self, pipeline, target):
        prepare(self, pipeline, target)
        if (text := self.source.text) not in _checked_texts and "from .udf." not in text:
            unchecked[text] = (
                target,
                generate_interpreted(pipeline, target.profile, self.source).text,
            )

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TieredKernel, "__init__", recording)
        yield
    for text, (target, interpreted) in unchecked.items():
        parse(interpreted, partial(_result_of, target))
        _checked_texts.add(text)


def _result_of(target, operation):
    if operation not in catalog.operations():
        pytest.fail(f"The catalog lacks {operation}.")
    return target.compiler.function(operation).result
