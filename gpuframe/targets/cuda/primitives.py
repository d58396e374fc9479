"""The GPU's primitives."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import cuda, types
from numba.cuda.descriptor import cuda_target

from gpuframe.compiler.intrinsics import *  # noqa: F403
from gpuframe.compiler.intrinsics import (
    F64,
    I1,
    I32,
    I64,
    I128,
    call_function,
    integer_atomic,
    join,
    llvm_type,
    plain,
    primitive,
    split,
)
from gpuframe.compiler.machine_types import *  # noqa: F403
from gpuframe.compiler.machine_types import admit_int128
from gpuframe.compiler.udf.device_functions import user_compiler
from gpuframe.compiler.udf.faults import *  # noqa: F403
from gpuframe.targets.cuda import PROFILE

BLOCK, WARP, WARP_BITS = PROFILE.block, PROFILE.warp, 5

_SHARED_SPACE = 3
_SHUFFLE_BY_INDEX, _SHUFFLE_UP = 0, 1

admit_int128(cuda_target.typing_context, "cuda")
device = exported = cuda.jit(device=True, forceinline=True)
user_function = user_compiler(device, "numba.cuda.core")


def _assembly(builder: Any, code: str, constraints: str, result: Any, *args: Any) -> Any:
    """Inline PTX. Unless it clobbers memory, the compiler may move or drop it."""
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(ir.InlineAsm(kind, code, constraints, "~{memory}" in constraints), args)


def _special_register(builder: Any, name: str) -> Any:
    return call_function(builder, f"llvm.nvvm.read.ptx.sreg.{name}.x", I32)


@primitive
def thread() -> Any:
    return types.int32(), lambda builder: _special_register(builder, "tid")


@primitive
def block_index(block: Any) -> Any:
    return types.int64(block), lambda b, _: b.zext(_special_register(b, "ctaid"), I64)


@primitive
def block_count(block: Any) -> Any:
    return types.int64(block), lambda b, _: b.zext(_special_register(b, "nctaid"), I64)


@primitive
def block_memory(block: Any) -> Any:
    def emit(builder: Any, _: Any) -> Any:
        memory = builder.module.globals.get("block_memory")
        if memory is None:
            memory = ir.GlobalVariable(
                builder.module, ir.ArrayType(I64, 0), "block_memory", _SHARED_SPACE
            )
            memory.linkage, memory.align = "external", 16
        return builder.addrspacecast(memory, I64.as_pointer())

    return block(block), emit


def _predicated_load(builder: Any, wanted: Any, address: Any, kind: Any) -> Any:
    """A predicated load needs no branch, so consecutive loads are all in flight at once."""
    bits, flag = kind.bitwidth, builder.zext(wanted, I32)
    guard = "{{ .reg .pred p; setp.ne.b32 p, ${0}, 0; {1} @p ld.global.nc.{2}; }}".format
    if bits == 128:
        code = guard(2, "mov.b64 $0, 0; mov.b64 $1, 0;", "v2.b64 {$0, $1}, [$3]")
        pair = _assembly(
            builder, code, "=&l,=&l,r,l", ir.LiteralStructType([I64] * 2), flag, address
        )
        return join(builder, I128, split(builder, pair))
    width, register = (64, "l") if bits == 64 else (32, "r")
    extension = "b" if bits >= 32 else "s" if kind.signed else "u"
    code = guard(1, f"mov.b{width} $0, 0;", f"{extension}{bits} $0, [$2]")
    word = _assembly(builder, code, f"=&{register},r,l", ir.IntType(width), flag, address)
    return builder.bitcast(builder.trunc(word, ir.IntType(bits)), llvm_type(builder, kind))


@primitive
def load_if(condition: Any, pointer: Any, index: Any) -> Any:
    def emit(builder: Any, wanted: Any, at: Any, offset: Any) -> Any:
        address = builder.ptrtoint(builder.gep(at, [offset]), I64)
        return _predicated_load(builder, wanted, address, pointer.dtype)

    return pointer.dtype(types.boolean, pointer, types.int64), emit


@primitive
def issue_loads() -> Any:
    # A branch that is never taken: the assembler moves loads past barriers, but not past this.
    code = "{ .reg .pred p; .reg .b32 y; mov.u32 y, %nctaid.y; setp.eq.u32 p, y, 2; @p trap; }"
    return types.void(), lambda builder: _assembly(builder, code, "~{memory}", ir.VoidType())


@primitive
def sync() -> Any:
    return types.void(), lambda b: call_function(b, "llvm.nvvm.barrier0", ir.VoidType())


@primitive
def sync_warp() -> Any:
    code = "bar.warp.sync -1;"
    return types.void(), lambda builder: _assembly(builder, code, "~{memory}", ir.VoidType())


@primitive
def ballot(vote: Any) -> Any:
    def emit(builder: Any, bit: Any) -> Any:
        both = ir.LiteralStructType([I32, I1])
        ballot_mode, everyone = I32(3), I32(-1)
        votes = call_function(builder, "llvm.nvvm.vote.sync", both, everyone, ballot_mode, bit)
        return builder.extract_value(votes, 0)

    return types.uint32(types.boolean), emit


def _shuffle(value: Any, mode: int, farthest_lane: int) -> Any:
    def emit(builder: Any, own: Any, source: Any) -> Any:
        def moved(piece: Any) -> Any:
            both, everyone = ir.LiteralStructType([I32, I1]), I32(-1)
            args = (everyone, I32(mode), piece, source, I32(farthest_lane))
            return builder.extract_value(
                call_function(builder, "llvm.nvvm.shfl.sync.i32", both, *args), 0
            )

        return join(builder, own.type, map(moved, split(builder, own)))

    return plain(value)(plain(value), types.int32), emit


@primitive
def shuffle(value: Any, lane: Any) -> Any:
    return _shuffle(value, _SHUFFLE_BY_INDEX, WARP - 1)


@primitive
def shuffle_up(value: Any, distance: Any) -> Any:
    return _shuffle(value, _SHUFFLE_UP, 0)


@primitive
def atomic_add(pointer: Any, index: Any, value: Any) -> Any:
    if pointer.dtype != types.float64:
        return integer_atomic("add", pointer)

    def emit(builder: Any, at: Any, offset: Any, real: Any) -> Any:
        name = "llvm.nvvm.atomic.load.add.f64.p0f64"
        return call_function(builder, name, F64, builder.gep(at, [offset]), real)

    return types.float64(pointer, types.int64, types.float64), emit


@primitive
def load_relaxed(words: Any, index: Any) -> Any:
    def emit(builder: Any, at: Any, offset: Any) -> Any:
        code = "ld.relaxed.gpu.b64 $0, [$1];"
        return _assembly(builder, code, "=l,l,~{memory}", I64, builder.gep(at, [offset]))

    return types.int64(words, types.int64), emit


@primitive
def store_relaxed(words: Any, index: Any, value: Any) -> Any:
    def emit(builder: Any, at: Any, offset: Any, word: Any) -> None:
        code = "st.relaxed.gpu.b64 [$0], $1;"
        _assembly(builder, code, "l,l,~{memory}", ir.VoidType(), builder.gep(at, [offset]), word)

    return types.void(words, types.int64, types.int64), emit


@primitive
def fence() -> Any:
    code = "fence.acq_rel.gpu;"
    return types.void(), lambda builder: _assembly(builder, code, "~{memory}", ir.VoidType())


@primitive
def backoff() -> Any:
    code = "nanosleep.u32 1200;"  # On an H100, shorter sleeps gave slower scans.
    return types.void(), lambda builder: _assembly(builder, code, "~{memory}", ir.VoidType())
