import pytest

from tests.compiler.caches import fill


@pytest.fixture
def warm(tmp_path):
    """A kernel cache as a warm-up leaves it."""
    return fill(tmp_path / "kernels")
