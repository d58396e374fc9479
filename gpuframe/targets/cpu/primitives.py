"""The CPU's primitives: a worker thread is a block of one warp of one lane."""

from __future__ import annotations

from typing import Any

from numba import njit, types
from numba.core.registry import cpu_target

from gpuframe.compiler.intrinsics import *  # noqa: F403
from gpuframe.compiler.intrinsics import I32, I64, call_function, integer_atomic, plain, primitive
from gpuframe.compiler.machine_types import *  # noqa: F403
from gpuframe.compiler.machine_types import admit_int128
from gpuframe.compiler.udf.device_functions import user_compiler
from gpuframe.compiler.udf.faults import *  # noqa: F403
from gpuframe.targets.cpu import BLOCK_HEADER_WORDS
from gpuframe.targets.cpu.inlining import DeviceCompiler

BLOCK, WARP, WARP_BITS = 1, 1, 0

# With these a kernel cannot raise on division, and its object code needs only libc and libm.
OPTIONS = {
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "_nrt": False,
}

admit_int128(cpu_target.typing_context, "cpu")
device = exported = njit(forceinline=True, pipeline_class=DeviceCompiler, **OPTIONS)
user_function = user_compiler(device, "numba.core")


def _header_word(block: Any, index: int) -> Any:
    return types.int64(block), lambda builder, at: builder.load(builder.gep(at, [I64(index)]))


@primitive
def thread() -> Any:
    return types.int32(), lambda _: I32(0)


@primitive
def block_index(block: Any) -> Any:
    return _header_word(block, 0)


@primitive
def block_count(block: Any) -> Any:
    return _header_word(block, 1)


@primitive
def block_memory(block: Any) -> Any:
    return block(block), lambda builder, at: builder.gep(at, [I64(BLOCK_HEADER_WORDS)])


@primitive
def load_if(condition: Any, pointer: Any, index: Any) -> Any:
    def emit(builder: Any, wanted: Any, at: Any, offset: Any) -> Any:
        # Reading a zero from the stack in place of branching keeps a filter's loop predictable.
        context = builder.numba_context
        with builder.goto_entry_block():
            nothing = builder.alloca(context.get_data_type(pointer.dtype))
            builder.store(context.get_data_type(pointer.dtype)(None), nothing)
        chosen = builder.select(wanted, builder.gep(at, [offset]), nothing)
        return context.unpack_value(builder, pointer.dtype, chosen)

    return pointer.dtype(types.boolean, pointer, types.int64), emit


@primitive
def issue_loads() -> Any:
    return types.void(), lambda _: None


@primitive
def sync() -> Any:
    return types.void(), lambda _: None


sync_warp = sync


@primitive
def ballot(vote: Any) -> Any:
    return types.uint32(types.boolean), lambda builder, bit: builder.zext(bit, I32)


@primitive
def shuffle(value: Any, lane: Any) -> Any:
    return plain(value)(plain(value), types.int32), lambda _, own, __: own


shuffle_up = shuffle


@primitive
def atomic_add(pointer: Any, index: Any, value: Any) -> Any:
    return integer_atomic("fadd" if isinstance(pointer.dtype, types.Float) else "add", pointer)


@primitive
def load_relaxed(words: Any, index: Any) -> Any:
    def emit(builder: Any, at: Any, offset: Any) -> Any:
        return builder.load_atomic(builder.gep(at, [offset]), "monotonic", 8)

    return types.int64(words, types.int64), emit


@primitive
def store_relaxed(words: Any, index: Any, value: Any) -> Any:
    def emit(builder: Any, at: Any, offset: Any, word: Any) -> None:
        builder.store_atomic(word, builder.gep(at, [offset]), "monotonic", 8)

    return types.void(words, types.int64, types.int64), emit


@primitive
def fence() -> Any:
    return types.void(), lambda builder: builder.fence("acq_rel")


@primitive
def backoff() -> Any:
    # With more workers than cores, the one being waited for may need this core.
    return types.void(), lambda builder: call_function(builder, "sched_yield", I32)
