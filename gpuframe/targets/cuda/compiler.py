"""Numba's part in compiling for a GPU. This needs the CUDA extra, but no GPU."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np

if not hasattr(np, "row_stack"):  # numba-cuda 0.30 looks it up, and NumPy 2.5 dropped it
    vars(np)["row_stack"] = np.vstack

from numba import cuda
from numba.core.compiler_lock import global_compiler_lock
from numba.cuda import compiler
from numba.cuda.cudadrv.nvvm import llvm_replace

from gpuframe.compiler.binding import bind
from gpuframe.compiler.device_functions import entry_module, linkable, wrapper_text
from gpuframe.compiler.instructions import DeviceCode, Operation
from gpuframe.targets.cuda import primitives
from gpuframe.targets.cuda.linker import Capability, assemble, to_ptx


def compile_function(operation: Operation, symbol: str, capability: Capability) -> DeviceCode:
    function, parameters = bind(wrapper_text(operation), primitives)
    with _compiling_for(capability):
        compiled = compiler.compile_cuda(
            function, None, parameters, forceinline=True, cc=capability
        )
        entry = entry_module(symbol, compiled, compiled.fndesc.call_conv)
    return linkable(symbol, compiled, map(llvm_replace, [str(entry), *compiled.library.llvm_strs]))


def compile_kernel(text: str, capability: Capability) -> tuple[str, bytes]:
    symbol, ptx = compile_ptx(text, capability)
    return symbol, assemble(ptx, capability)[0]


def compile_ptx(text: str, capability: Capability) -> tuple[str, bytes]:
    kernel, parameters = bind(text, primitives)
    resident_blocks = kernel.__globals__.get("RESIDENT_BLOCKS")
    bounds = (primitives.BLOCK, resident_blocks) if resident_blocks else primitives.BLOCK
    with _compiling_for(capability):
        # Numba's public calls go on to PTX, and cannot turn contraction off.
        library, _ = compiler._compile_pyfunc_with_fixup(
            kernel, parameters, device=False, cc=capability, abi="numba", launch_bounds=bounds
        )
    return library._entry_name, to_ptx(list(map(llvm_replace, library.llvm_strs)), capability)


@contextmanager
def _compiling_for(capability: Capability) -> Iterator[None]:
    """Device functions ask for the current device, which would open a context, or fail."""
    with global_compiler_lock:
        ask_driver = cuda.dispatcher.get_current_device
        cuda.dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=capability)
        try:
            yield
        finally:
            cuda.dispatcher.get_current_device = ask_driver
