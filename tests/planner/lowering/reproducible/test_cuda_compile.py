"""The kernels that are particular to reproducible mode compile for an H100."""

import re

import pytest

import gpuframe as gf
from gpuframe.targets.cuda import PROFILE
from tests.compiler import test_cuda_compile
from tests.planner.lowering.reproducible.support import OTHERS, QUICK, rows_of
from tests.programs import kernel_texts

pytestmark = test_cuda_compile.pytestmark


@pytest.fixture(scope="module")
def frame():
    with gf.config(target="cpu"):
        return gf.from_arrow(rows_of(200_000)).lazy()


@pytest.mark.parametrize("name", QUICK | OTHERS)
def test_generated_kernels_compile(frame, name):
    texts = kernel_texts((QUICK | OTHERS)[name](frame)._plan, PROFILE)
    assert not any("ADD_FLOAT" in text or "MULTIPLY_FLOAT" in text for text in texts)
    assert all(map(test_cuda_compile.compiles, texts))


def test_the_passes_of_a_sum_scan_in_tiles_of_one_size(frame):
    texts = kernel_texts(OTHERS["sum_of_a_scan"](frame)._plan, PROFILE)
    sizes = [re.findall(r"^ROWS = \d+", text, re.M) for text in texts if "_carry" in text]
    assert sizes == [["ROWS = 4"]] * 2
