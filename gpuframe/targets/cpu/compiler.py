"""Numba's part in compiling for this processor."""

from __future__ import annotations

from numba import njit

from gpuframe.compiler.binding import bind
from gpuframe.compiler.device_functions import entry_module, linkable, wrapper_text
from gpuframe.compiler.instructions import DeviceCode, Operation
from gpuframe.targets.cpu import primitives


def compile_function(operation: Operation, symbol: str) -> DeviceCode:
    function, parameters = bind(wrapper_text(operation), primitives)
    (wrapper := primitives.device(function)).compile(parameters)
    compiled = wrapper.overloads[parameters]
    entry = entry_module(symbol, compiled, compiled.target_context)
    return linkable(symbol, compiled, [str(entry), str(compiled.library._get_module_for_linking())])


def compile_kernel(text: str) -> tuple[str, bytes]:
    kernel, parameters = bind(text, primitives)
    compiled = njit(parameters, **primitives.OPTIONS)(kernel).overloads[parameters]
    # A private call, which is why Numba's version is capped.
    return compiled.fndesc.llvm_func_name, compiled.library._get_compiled_object()
