"""Every kind of kernel compiles for an H100. This needs a CUDA extra, but no GPU."""

import os
from functools import cache
from importlib.util import find_spec

import pytest

import gpuframe as gf
from gpuframe.compiler import catalog, kernel_cache
from gpuframe.compiler.build import FusedKernel, GenericKernel, Interpreter, linker_input
from gpuframe.compiler.warm_up import generic_job
from gpuframe.targets.cuda import PROFILE, compiler_for
from tests.kernel_kinds import QUERIES, n, sample_frame, x
from tests.programs import kernel_texts

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(
        not find_spec("numba_cuda") and not os.environ.get("GPUFRAME_REQUIRE_CUDA_COMPILER"),
        reason="numba-cuda is not installed: add the cuda12 or cuda13 extra",
    ),
]

H100, T4 = (9, 0), (7, 5)


@pytest.fixture(scope="module")
def table():
    with gf.config(target="cpu"):
        yield sample_frame()


def compiler_of(capability):
    return compiler_for(capability, str(kernel_cache.version_of("numba-cuda")))


def is_cubin(symbol, code):
    return code.startswith(b"\x7fELF") and symbol.encode() in code


@cache
def compiles(text):
    return is_cubin(*FusedKernel(text).make(compiler_of(H100)))


def ptx_of(text):
    from gpuframe.targets.cuda.linker import linked_ptx

    return linked_ptx(*linker_input(compiler_of(H100), text), H100)


@pytest.mark.parametrize("capability", [H100, T4], ids=["sm_90", "sm_75"])
def test_the_interpreter_compiles(capability):
    """Before sm_80 a warp finds its least position by shuffles."""
    instruction_set, code = Interpreter().make(compiler_of(capability))
    assert instruction_set.keys() >= set(catalog.operations())
    assert is_cubin(*code)


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES.keys())
def test_generated_kernels_compile(table, query):
    texts = list(kernel_texts(query(table)._plan, PROFILE))
    assert texts
    assert all(compiles(text) for text in texts)


@pytest.mark.parametrize(
    ("query", "is_fenced"), [("text_groups", False), ("new_text_groups", True)]
)
def test_only_keys_of_new_text_are_fenced(table, query, is_fenced):
    texts = kernel_texts(QUERIES[query](table)._plan, PROFILE)
    (text,) = [text for text in texts if "insert(" in text]
    assert (b"fence.acq_rel.gpu" in ptx_of(text)) == is_fenced


def test_the_larger_of_two_narrowed_arguments_is_chosen_by_halves():
    from gpuframe.targets.cuda.compiler import compile_ptx

    text = (
        "from .primitives import *\n"
        "def kernel(block: Block, out: Pointer[int64], a: int, b: int):\n"
        "    out[0] = int64(select(int32(a) < int32(b), int32(b), int32(a)))\n"
    )
    assert b"selp.b64" not in compile_ptx(text, H100)[1]
    assert is_cubin(*GenericKernel(text).make(compiler_of(H100)))
    assert b"selp.b64" not in ptx_of(text)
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


@pytest.mark.parametrize("path", catalog.generic_kernels())
def test_generic_kernel_compiles(path):
    assert is_cubin(*generic_job(path).make(compiler_of(H100)))


def test_array_sweep_compiles():
    imports = "from .primitives import *\nfrom .scan.arrays import summing, sweeping\n"
    job = GenericKernel(f"{imports}kernel = sweeping(summing, uint8, int128, int64)\n")
    assert is_cubin(*job.make(compiler_of(H100)))
