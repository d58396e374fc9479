"""The types that kernels compute with, including the 128-bit integer that Numba lacks."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any

from numba import types
from numba.core.typing.templates import AbstractTemplate
from numba.extending import lower_builtin

boolean, float32, float64 = types.boolean, types.float32, types.float64
int8, int16, int32, int64 = types.int8, types.int16, types.int32, types.int64
uint8, uint16, uint32, uint64 = types.uint8, types.uint16, types.uint32, types.uint64
# Two branches that assign one variable must both give it this type: it unifies with no other.
int128 = text = types.Integer("int128")


class Pointer:
    """`Pointer[int32]` annotates a kernel's parameter."""

    def __class_getitem__(cls, element: Any) -> Any:
        return types.CPointer({int: int64, float: float64}.get(element, element))


Block = types.CPointer(int64)


_ARITHMETIC = {"add": "add", "sub": "sub", "mul": "mul", "lshift": "shl", "rshift": "ashr"}
_BITWISE = {"and": "and_", "or": "or_", "xor": "xor"}
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}


def _int128_operators() -> Iterator[tuple[Any, Any, tuple[str, ...]]]:
    """Each operator, its signature, and the builder's method and leading arguments."""
    for name, instruction in (_ARITHMETIC | _BITWISE).items():
        for method in (f"__{name}__", f"__i{name}__"):
            yield getattr(operator, method), int128(int128, int128), (instruction,)
    for name, symbol in _COMPARISONS.items():
        yield getattr(operator, name), boolean(int128, int128), ("icmp_signed", symbol)
    yield operator.neg, int128(int128), ("neg",)
    yield operator.invert, int128(int128), ("not_",)


def _lower_as(operation: Any, signature: Any, instruction: tuple[str, ...]) -> None:
    method, *leading = instruction
    lower_builtin(operation, *signature.args)(
        lambda _, builder, __, args: getattr(builder, method)(*leading, *args)
    )


def _template(operation: Any, signature: Any, target: str) -> Any:
    class Wide(AbstractTemplate):  # type: ignore[misc]
        key = operation
        metadata = {"target": target}  # noqa: RUF012

        def generic(self, args: tuple[Any, ...], _: dict[str, Any]) -> Any:
            whole = all(isinstance(arg, types.Integer | types.Boolean) for arg in args)
            return signature if whole and int128 in args else None

    return Wide


def admit_int128(typing_context: Any, target: str) -> None:
    """Type the operators of int128 ahead of Numba's rules, which would make it a float or fail."""
    typing_context.refresh()
    for operation, signature, _ in _int128_operators():
        function = typing_context.resolve_value_type(operation)
        function.templates = (_template(operation, signature, target), *function.templates)


for _definition in _int128_operators():
    _lower_as(*_definition)


def _lower_as_wrapping(instruction: str) -> None:
    """Numba marks signed arithmetic `nsw`, which lets LLVM assume that it never overflows.

    Hashes, packed keys, overflow checks and dead rows all rely on wrapping. Narrower integers are
    computed in int64. Numba's registry is process-wide, so only our functions lose the flag.
    """

    def lower(_: Any, builder: Any, __: Any, args: Any) -> Any:
        flags = () if "gpuframe" in builder.function.name else ("nsw",)
        return getattr(builder, instruction)(*args, flags=flags)

    for method in (f"__{instruction}__", f"__i{instruction}__"):
        lower_builtin(getattr(operator, method), int64, int64)(lower)


for _instruction in ("add", "sub", "mul"):
    _lower_as_wrapping(_instruction)


# Numba's pointers forget that a Boolean is one bit in a register and one byte in memory.
@lower_builtin(operator.getitem, types.CPointer(boolean), types.Integer)  # type: ignore[untyped-decorator]
def _load_boolean(context: Any, builder: Any, _: Any, args: Any) -> Any:
    return context.unpack_value(builder, boolean, builder.gep(args[0], [args[1]]))


@lower_builtin(operator.setitem, types.CPointer(boolean), types.Integer, boolean)  # type: ignore[untyped-decorator]
def _store_boolean(context: Any, builder: Any, _: Any, args: Any) -> None:
    context.pack_value(builder, boolean, args[2], builder.gep(args[0], [args[1]]))
