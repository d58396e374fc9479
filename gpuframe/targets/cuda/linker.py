"""LLVM IR to a cubin, through NVVM and nvJitLink. This needs neither Numba nor a GPU."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from cuda.bindings import nvjitlink, nvvm
from cuda.pathfinder import find_bitcode_lib

from gpuframe.compiler.llvm_ir import FunctionWriter
from gpuframe.targets.cuda import PROFILE

Capability = tuple[int, int]

_REGISTERS = 1 << 16
"""Of a processor, on every GPU that is supported."""
_DATA_LAYOUT = (
    "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-"
    "f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
)
_NARROW_ORDERING = re.compile(rb"setp\.[lg][te]\.[su](?:16|32)\s+(%p\d+), %\w+, %\w+;")
_WIDE_SELECT = re.compile(rb"selp\.[bsu]64\s+(%\w+), (%\w+), (%\w+), (%p\d+);")
_SELECT_BY_HALVES = (
    rb"{ .reg .b32 a<2>, b<2>; mov.b64 {a0, a1}, \2; mov.b64 {b0, b1}, \3; "
    rb"selp.b32 a0, a0, b0, \4; selp.b32 a1, a1, b1, \4; mov.b64 \1, {a0, a1}; }"
)


def link(kernel: FunctionWriter, modules: Sequence[str], capability: Capability) -> bytes:
    """A cubin loads under any driver of its major version; PTX from a newer toolkit would not."""
    # Launch bounds cap the kernel's registers, but not those of the functions that it calls.
    blocks = kernel.resident_blocks
    options = [f"-maxrregcount={_REGISTERS // (blocks * PROFILE.block)}"] if blocks else []
    return assemble(linked_ptx(kernel, modules, capability), capability, *options)[0]


def linked_ptx(kernel: FunctionWriter, modules: Sequence[str], capability: Capability) -> bytes:
    # By default NVVM makes a binary search of every switch, even the interpreter's.
    options = ["-jump-table-density=50"] if kernel.has_switch else []
    return to_ptx([_kernel_module(kernel), *modules], capability, *options)


def _kernel_module(kernel: FunctionWriter) -> str:
    reference = f"void ({', '.join(kernel.parameter_types)})* @kernel"
    properties = {"kernel": 1, "maxntidx": PROFILE.block, "minctasm": kernel.resident_blocks}
    notes = [f'{reference}, !"{name}", i32 {n}' for name, n in properties.items() if n]
    version = ", ".join(f"i32 {number}" for number in nvvm.ir_version())
    lines = [
        'target triple = "nvptx64-nvidia-cuda"',
        f'target datalayout = "{_DATA_LAYOUT}"',
        kernel.text("void"),
        "!nvvmir.version = !{!0}",
        f"!nvvm.annotations = !{{{', '.join(f'!{i + 1}' for i in range(len(notes)))}}}",
        *(f"!{index} = !{{{note}}}" for index, note in enumerate([version, *notes])),
    ]
    return "\n".join(lines)


def to_ptx(modules: Sequence[str], capability: Capability, *more: str) -> bytes:
    # Contracting a * b + c into one rounding would make a row's result depend on the target.
    options = ["-arch=compute_{}{}".format(*capability), "-opt=3", "-fma=0", *more]
    program = nvvm.create_program()
    try:
        for module in map(str.encode, modules):
            nvvm.add_module_to_program(program, module, len(module), "module")
        if any('@"__nv_' in module for module in modules):
            nvvm.lazy_add_module_to_program(program, _libdevice(), len(_libdevice()), "libdevice")
        nvvm.compile_program(program, len(options), options)
        ptx = bytearray(nvvm.get_compiled_result_size(program))
        nvvm.get_compiled_result(program, ptx)
    except nvvm.nvvmError as error:
        log = bytearray(nvvm.get_program_log_size(program))
        nvvm.get_program_log(program, log)
        error.add_note(log.decode())
        raise
    finally:
        nvvm.destroy_program(program)
    return with_split_selects(bytes(ptx))


@cache
def _libdevice() -> bytes:
    return Path(find_bitcode_lib("device")).read_bytes()


def with_split_selects(ptx: bytes) -> bytes:
    """Work around a ptxas bug: split a 64-bit `selp` on a narrower comparison into halves.

    NVVM writes the larger of two int32s that came from int64s as such a `selp`. The assemblers of
    CUDA 12.9 to 13.5 turn it back into a 32-bit maximum, and may then keep only 16 bits of that.
    """
    narrow = set(_NARROW_ORDERING.findall(ptx))
    return _WIDE_SELECT.sub(
        lambda select: select.expand(_SELECT_BY_HALVES) if select[4] in narrow else select[0], ptx
    )


def assemble(ptx: bytes, capability: Capability, *more: str) -> tuple[bytes, str]:
    """The cubin, and the assembler's report of registers and spills."""
    options = ["-arch=sm_{}{}".format(*capability), "-verbose", "-no-cache", *more]
    linker = nvjitlink.create(len(options), options)
    try:
        nvjitlink.add_data(linker, nvjitlink.InputType.PTX, ptx, len(ptx), "kernel")
        nvjitlink.complete(linker)
        cubin = bytearray(nvjitlink.get_linked_cubin_size(linker))
        nvjitlink.get_linked_cubin(linker, cubin)
        report = bytearray(nvjitlink.get_info_log_size(linker))
        nvjitlink.get_info_log(linker, report)
    except nvjitlink.nvJitLinkError as error:
        log = bytearray(nvjitlink.get_error_log_size(linker))
        nvjitlink.get_error_log(linker, log)
        error.add_note(log.decode())
        raise
    finally:
        nvjitlink.destroy(linker)
    return bytes(cubin), report.decode().rstrip("\0")
