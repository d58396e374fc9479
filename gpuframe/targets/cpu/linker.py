"""LLVM IR to an object file for this processor, without Numba."""

from __future__ import annotations

from collections.abc import Sequence

from llvmlite import binding as llvm

from gpuframe.compiler.llvm_ir import FunctionWriter

# Numba's calling convention, so that generic kernels and these are launched alike.
_STATUS, _LEADING_PARAMETERS = "i32 0", ("i8* %result", "i8* %exception")


def link(kernel: FunctionWriter, modules: Sequence[str]) -> bytes:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(
        llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), opt=3, jit=True
    )
    context = llvm.create_context()  # The global one would keep every kernel's types and constants.
    with llvm.parse_assembly(kernel.text(_STATUS, _LEADING_PARAMETERS), context) as linked:
        linked.triple, linked.data_layout = machine.triple, str(machine.target_data)
        for module in modules:
            linked.link_in(llvm.parse_assembly(module, context))
        options = llvm.create_pipeline_tuning_options(speed_level=3)
        options.loop_vectorization, options.slp_vectorization = True, False
        builder = llvm.create_pass_builder(machine, options)
        builder.getModulePassManager().run(linked, builder)
        code: bytes = machine.emit_object(linked)
    return code
