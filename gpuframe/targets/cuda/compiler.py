"""Kernel text to a cubin. This needs the CUDA extra, but no GPU."""

from __future__ import annotations

import re
from types import SimpleNamespace

import numpy as np

if not hasattr(np, "row_stack"):  # numba-cuda 0.30 looks it up, and NumPy 2.5 dropped it
    vars(np)["row_stack"] = np.vstack

from cuda.bindings import nvjitlink
from numba import cuda
from numba.core.compiler_lock import global_compiler_lock
from numba.cuda import compiler
from numba.cuda.cudadrv import nvvm

from gpuframe.compiler.binding import bind
from gpuframe.targets.cuda import primitives

Capability = tuple[int, int]

_NARROW_ORDERING = re.compile(rb"setp\.[lg][te]\.[su](?:16|32)\s+(%p\d+), %\w+, %\w+;")
_WIDE_SELECT = re.compile(rb"selp\.[bsu]64\s+(%\w+), (%\w+), (%\w+), (%p\d+);")
_SELECT_BY_HALVES = (
    rb"{ .reg .b32 a<2>, b<2>; mov.b64 {a0, a1}, \2; mov.b64 {b0, b1}, \3; "
    rb"selp.b32 a0, a0, b0, \4; selp.b32 a1, a1, b1, \4; mov.b64 \1, {a0, a1}; }"
)


def compile_kernel(text: str, capability: Capability) -> tuple[str, bytes]:
    """A cubin loads under any driver of its major version; PTX from a newer toolkit would not."""
    symbol, ptx = compile_ptx(text, capability)
    return symbol, assemble(ptx, capability)[0]


def compile_ptx(text: str, capability: Capability) -> tuple[str, bytes]:
    kernel, parameters = bind(text, primitives)
    resident_blocks = kernel.__globals__.get("RESIDENT_BLOCKS")
    bounds = (primitives.BLOCK, resident_blocks) if resident_blocks else primitives.BLOCK
    with global_compiler_lock:
        # Device functions ask for the current device, which would open a context, or fail.
        ask_driver = cuda.dispatcher.get_current_device
        cuda.dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=capability)
        try:
            library, _ = compiler._compile_pyfunc_with_fixup(
                kernel,
                parameters,
                device=False,
                cc=capability,
                abi="numba",
                launch_bounds=bounds,
            )
        finally:
            cuda.dispatcher.get_current_device = ask_driver
    # Numba's public calls cannot stop NVVM from contracting a * b + c into one rounding, which
    # would make a row's result depend on the target.
    architecture = "compute_{}{}".format(*capability)
    ptx = nvvm.compile_ir(library.llvm_strs, arch=architecture, opt=3, fma=False)
    return library._entry_name, with_split_selects(ptx)


def with_split_selects(ptx: bytes) -> bytes:
    """Work around a ptxas bug: split a 64-bit `selp` on a narrower comparison into halves.

    NVVM writes the larger of two int32s that came from int64s as such a `selp`. The assemblers of
    CUDA 12.9 to 13.5 turn it back into a 32-bit maximum, and may then keep only 16 bits of that.
    """
    narrow = set(_NARROW_ORDERING.findall(ptx))
    return _WIDE_SELECT.sub(
        lambda select: select.expand(_SELECT_BY_HALVES) if select[4] in narrow else select[0], ptx
    )


def assemble(ptx: bytes, capability: Capability) -> tuple[bytes, str]:
    """The cubin, and the assembler's report of registers and spills."""
    options = ["-arch=sm_{}{}".format(*capability), "-verbose", "-no-cache"]
    linker = nvjitlink.create(len(options), options)
    try:
        nvjitlink.add_data(linker, nvjitlink.InputType.PTX, ptx, len(ptx), "kernel")
        nvjitlink.complete(linker)
        cubin = bytearray(nvjitlink.get_linked_cubin_size(linker))
        nvjitlink.get_linked_cubin(linker, cubin)
        report = bytearray(nvjitlink.get_info_log_size(linker))
        nvjitlink.get_info_log(linker, report)
    finally:
        nvjitlink.destroy(linker)
    return bytes(cubin), report.decode().rstrip("\0")
