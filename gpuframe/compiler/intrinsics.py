"""Primitives whose LLVM form is the same on both targets."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

I1, I32, I64, I128 = (ir.IntType(bits) for bits in (1, 32, 64, 128))
F64 = ir.DoubleType()


def primitive(typer: Callable[..., tuple[Any, Callable[..., Any]]]) -> Any:
    """Declare an intrinsic whose `typer` returns a signature and `emit(builder, *args)`.

    Numba converts the arguments to the signature's types before `emit` sees them.
    """

    def define(*args: Any) -> tuple[Any, Callable[..., Any]]:
        signature, emit = typer(*args[1:])

        def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
            builder.numba_context = context
            result = emit(builder, *values)
            return context.get_dummy_value() if signature.return_type == types.void else result

        return signature, lower

    # Numba reads the parameter list, and packs the arguments of a `*args` function into a tuple.
    by_arity: list[Callable[..., Any]] = [
        lambda _: define(_),
        lambda _, a: define(_, a),
        lambda _, a, b: define(_, a, b),
        lambda _, a, b, c: define(_, a, b, c),
        lambda _, a, b, c, d: define(_, a, b, c, d),
    ]
    definition = by_arity[typer.__code__.co_argcount]
    definition.__name__ = typer.__name__
    return intrinsic(prefer_literal=True)(definition)


def call_function(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def llvm_type(builder: Any, kind: Any) -> Any:
    return builder.numba_context.get_value_type(kind)


def plain(kind: Any) -> Any:
    """A type without the literal values that Numba attaches to constants."""
    if isinstance(kind, types.BaseTuple):
        return types.BaseTuple.from_types([plain(part) for part in kind])
    return types.unliteral(kind)


@primitive
def registers(count: Any, kind: Any) -> Any:
    element = kind.instance_type

    def emit(builder: Any, *_: Any) -> Any:
        stored = builder.numba_context.get_data_type(element)
        return cgutils.alloca_once(builder, stored, count.literal_value)

    return types.CPointer(element)(count, kind), emit


@primitive
def pointer_to(address: Any, kind: Any) -> Any:
    result = types.CPointer(kind.instance_type)
    if isinstance(address, types.CPointer):
        return result(address, kind), lambda b, old, _: b.bitcast(old, llvm_type(b, result))
    return result(types.int64, kind), lambda b, word, _: b.inttoptr(word, llvm_type(b, result))


@primitive
def address_of(pointer: Any) -> Any:
    return types.int64(pointer), lambda builder, at: builder.ptrtoint(at, I64)


@primitive
def advance(pointer: Any, count: Any) -> Any:
    return pointer(pointer, types.int64), lambda builder, at, by: builder.gep(at, [by])


@primitive
def load_unaligned(address: Any) -> Any:
    def emit(builder: Any, at: Any) -> Any:
        return builder.load(builder.inttoptr(at, I64.as_pointer()), align=1)

    return types.int64(types.int64), emit


@primitive
def store_unaligned(address: Any, word: Any) -> Any:
    def emit(builder: Any, at: Any, value: Any) -> None:
        builder.store(value, builder.inttoptr(at, I64.as_pointer()), align=1)

    return types.void(types.int64, types.int64), emit


@primitive
def select(condition: Any, if_true: Any, if_false: Any) -> Any:
    # An untyped constant takes the other side's type; otherwise the wider side wins.
    typed = [side for side in (if_true, if_false) if not isinstance(side, types.Literal)]
    kind = max(
        map(plain, typed or [if_true]),
        key=lambda side: (isinstance(side, types.Float), getattr(side, "bitwidth", 0)),
    )
    return kind(types.boolean, kind, kind), lambda builder, *args: builder.select(*args)


@primitive
def bits_of(value: Any) -> Any:
    return types.int64(types.float64), lambda builder, real: builder.bitcast(real, I64)


@primitive
def float_from(bits: Any) -> Any:
    return types.float64(types.int64), lambda builder, word: builder.bitcast(word, F64)


@primitive
def fma(a: Any, b: Any, c: Any) -> Any:
    real = types.float64
    return real(real, real, real), lambda b, *args: call_function(b, "llvm.fma.f64", F64, *args)


@primitive
def popcount(bits: Any) -> Any:
    if plain(bits) in (types.int32, types.uint32):
        return types.int32(bits), lambda builder, word: builder.ctpop(word)
    return types.int64(types.int64), lambda builder, word: builder.ctpop(word)


@primitive
def leading_zeros(word: Any) -> Any:
    return types.int64(types.int64), lambda builder, bits: builder.ctlz(bits, I1(0))


def integer_atomic(operation: str, pointer: Any) -> Any:
    def emit(builder: Any, at: Any, index: Any, value: Any) -> Any:
        return builder.atomic_rmw(operation, builder.gep(at, [index]), value, "monotonic")

    return pointer.dtype(pointer, types.int64, pointer.dtype), emit


@primitive
def atomic_or(pointer: Any, index: Any, value: Any) -> Any:
    return integer_atomic("or", pointer)


@primitive
def atomic_and(pointer: Any, index: Any, value: Any) -> Any:
    return integer_atomic("and", pointer)


@primitive
def atomic_max(pointer: Any, index: Any, value: Any) -> Any:
    return integer_atomic("max" if pointer.dtype.signed else "umax", pointer)


@primitive
def compare_and_swap(pointer: Any, index: Any, expected: Any, value: Any) -> Any:
    def emit(builder: Any, at: Any, offset: Any, old: Any, new: Any) -> Any:
        outcome = builder.cmpxchg(builder.gep(at, [offset]), old, new, "monotonic", "monotonic")
        return builder.extract_value(outcome, 0)

    return pointer.dtype(pointer, types.int64, pointer.dtype, pointer.dtype), emit


def _bit_width(kind: Any) -> int:
    return 32 if kind == ir.FloatType() else 64 if kind == F64 else int(kind.width)


def split(builder: Any, value: Any) -> Iterator[Any]:
    """A number, or a nested tuple of numbers, as 32-bit pieces."""
    if isinstance(value.type, ir.Aggregate):
        for index in range(len(value.type.elements)):
            yield from split(builder, builder.extract_value(value, index))
        return
    width = _bit_width(value.type)
    bits = builder.bitcast(value, ir.IntType(width))
    if width <= 32:
        yield builder.zext(bits, I32)
    else:
        for shift in range(0, width, 32):
            yield builder.trunc(builder.lshr(bits, bits.type(shift)), I32)


def join(builder: Any, kind: Any, pieces: Iterator[Any]) -> Any:
    """The inverse of `split`."""
    if isinstance(kind, ir.Aggregate):
        whole = kind(ir.Undefined)
        for index, element in enumerate(kind.elements):
            whole = builder.insert_value(whole, join(builder, element, pieces), index)
        return whole
    word = ir.IntType(_bit_width(kind))
    if word.width <= 32:
        return builder.bitcast(builder.trunc(next(pieces), word), kind)
    bits = word(0)
    for shift in range(0, word.width, 32):
        bits = builder.or_(bits, builder.shl(builder.zext(next(pieces), word), word(shift)))
    return builder.bitcast(bits, kind)


def _count_pieces(kind: Any) -> int:
    if isinstance(kind, types.BaseTuple):
        return sum(map(_count_pieces, kind))
    return max(1, getattr(kind, "bitwidth", 1) // 32)


@primitive
def piece_count(value: Any) -> Any:
    count = _count_pieces(plain(value))
    return types.literal(count)(plain(value)), lambda *_: I64(count)


@primitive
def to_pieces(value: Any) -> Any:
    result = types.UniTuple(types.uint32, _count_pieces(plain(value)))
    return result(plain(value)), lambda b, whole: cgutils.pack_array(b, list(split(b, whole)))


@primitive
def from_pieces(like: Any, pieces: Any) -> Any:
    def emit(builder: Any, model: Any, at: Any) -> Any:
        offsets = range(_count_pieces(plain(like)))
        return join(builder, model.type, (builder.load(builder.gep(at, [I64(i)])) for i in offsets))

    return plain(like)(plain(like), types.CPointer(types.uint32)), emit
