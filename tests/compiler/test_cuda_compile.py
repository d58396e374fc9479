"""Every kind of kernel compiles for an H100. This needs a CUDA extra, but no GPU."""

import os
from functools import cache
from importlib.util import find_spec

import pytest

import gpuframe as gf
from gpuframe.targets.cuda import PROFILE
from tests.kernel_kinds import QUERIES, generic_kernels, n, sample_frame, x
from tests.programs import kernel_texts

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(
        not find_spec("numba_cuda") and not os.environ.get("GPUFRAME_REQUIRE_CUDA_COMPILER"),
        reason="numba-cuda is not installed: add the cuda12 or cuda13 extra",
    ),
]

H100 = (9, 0)


@pytest.fixture(scope="module")
def table():
    with gf.config(target="cpu"):
        yield sample_frame()


@cache
def compiles(text):
    from gpuframe.targets.cuda.compiler import compile_kernel

    symbol, cubin = compile_kernel(text, H100)
    return cubin.startswith(b"\x7fELF") and symbol.encode() in cubin


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES.keys())
def test_generated_kernels_compile(table, query):
    texts = list(kernel_texts(query(table)._plan, PROFILE))
    assert texts
    assert all(compiles(text) for text in texts)


@pytest.mark.parametrize(
    ("query", "is_fenced"), [("text_groups", False), ("new_text_groups", True)]
)
def test_only_keys_of_new_text_are_fenced(table, query, is_fenced):
    from gpuframe.targets.cuda.compiler import compile_ptx

    texts = kernel_texts(QUERIES[query](table)._plan, PROFILE)
    (text,) = [text for text in texts if "insert(" in text]
    assert (b"fence.acq_rel.gpu" in compile_ptx(text, H100)[1]) == is_fenced


def test_the_larger_of_two_narrowed_arguments_is_chosen_by_halves():
    from gpuframe.targets.cuda.compiler import compile_ptx

    text = (
        "from .primitives import *\n"
        "def kernel(block: Block, out: Pointer[int64], a: int, b: int):\n"
        "    out[0] = int64(select(int32(a) < int32(b), int32(b), int32(a)))\n"
    )
    assert b"selp.b64" not in compile_ptx(text, H100)[1]
    assert compiles(text)


def test_arguments_in_memory_compile(table, monkeypatch):
    monkeypatch.setattr("gpuframe.codegen.kernel.MAX_ARGUMENTS", 1)
    (text,) = kernel_texts(table.select(x * 2.5, n - 9)._plan, PROFILE)
    assert "float_from(more[" in text
    assert compiles(text)


def test_a_compile_error_names_the_line(table):
    def shout(n):
        return n.upper()

    (text,) = kernel_texts(table.select(gf.udf(returns=int)(shout)(n))._plan, PROFILE)
    with pytest.raises(gf.InvalidOperationError, match=r"compiled: Unknown.*\n.*\n.*n\.upper"):
        compiles(text)


@pytest.mark.parametrize(("module", "name"), list(generic_kernels()))
def test_generic_kernel_compiles(module, name):
    assert compiles(f"from .{module} import {name} as kernel\n")


def test_array_sweep_compiles():
    imports = "from .primitives import *\nfrom .scan.arrays import summing, sweeping\n"
    assert compiles(f"{imports}kernel = sweeping(summing, uint8, int128, int64)\n")
