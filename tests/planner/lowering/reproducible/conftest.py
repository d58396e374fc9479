"""Every test here runs with the mode on."""

import pytest

import gpuframe as gf


@pytest.fixture(autouse=True)
def reproducible():
    with gf.config(reproducible=True):
        yield
