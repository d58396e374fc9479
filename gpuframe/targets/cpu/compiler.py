"""Kernel text to an object file for this processor."""

from __future__ import annotations

from numba import njit

from gpuframe.compiler.binding import bind
from gpuframe.targets.cpu import primitives


def compile_kernel(text: str) -> tuple[str, bytes]:
    kernel, parameters = bind(text, primitives)
    compiled = njit(parameters, **primitives.OPTIONS)(kernel).overloads[parameters]
    # A private call, which is why Numba's version is capped.
    return compiled.fndesc.llvm_func_name, compiled.library._get_compiled_object()
