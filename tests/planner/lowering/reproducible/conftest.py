"""Every test here runs with the mode on, on each tier."""

import pytest

import gpuframe as gf


@pytest.fixture(autouse=True)
def reproducible(tier):
    with gf.config(reproducible=True):
        yield
