"""Primitives that let a user's function fail without ending the kernel.

Numba's functions return a status, and each caller passes a bad one straight up. `abandon_if`
returns a fault's code that way, and `attempt` is the one caller that stops it.
"""

from __future__ import annotations

from typing import Any

from numba import types
from numba.core import cgutils

from gpuframe.compiler.intrinsics import F64, I32, I128, llvm_type, plain, primitive
from gpuframe.compiler.machine_types import int128
from planner.physical.abi import Fault

__all__ = ["abandon_if", "attempt", "has_integer_type", "widened"]

# Smaller statuses are exceptions from Numba's own library, which are blamed on the first line.
_FIRST_STATUS = 1 << 16
_NUMBERS = (types.Boolean, types.Integer, types.Float)


class WrongResultError(Exception):
    """A function returns something that is not of the declared shape."""


def _abandon_if(builder: Any, condition: Any, code: Any) -> None:
    with builder.if_then(condition, likely=False):
        builder.ret(builder.add(code, I32(_FIRST_STATUS)))


@primitive
def abandon_if(condition: Any, code: Any) -> Any:
    return types.void(types.boolean, types.int32), _abandon_if


@primitive
def attempt(function: Any, args: Any) -> Any:
    kinds = tuple(plain(args))
    function.dispatcher.get_call_template(kinds, {})
    compiled = function.dispatcher.overloads[kinds]
    result = types.Tuple([types.int32, compiled.signature.return_type])

    def emit(builder: Any, _: Any, packed: Any) -> Any:
        context = builder.numba_context
        context.add_linking_libs([compiled.library])
        status, value = context.call_internal_no_propagate(
            builder, compiled.fndesc, compiled.signature, cgutils.unpack_tuple(builder, packed)
        )
        own = builder.sub(status.code, I32(_FIRST_STATUS))
        code = builder.select(builder.icmp_signed(">", own, I32(0)), own, I32(1 + Fault.RAISED))
        failed = status.is_error
        fields = (
            builder.select(failed, code, I32(0)),
            builder.select(failed, value.type(None), value),
        )
        return context.make_tuple(builder, result, fields)

    return result(function, plain(args)), emit


@primitive
def has_integer_type(value: Any) -> Any:
    verdict = isinstance(value, types.Integer)
    return types.boolean(plain(value)), lambda *_: cgutils.bool_t(verdict)


@primitive
def widened(value: Any) -> Any:
    return int128(plain(value)), lambda builder, number: _widened(builder, number, plain(value))


def _widened(builder: Any, number: Any, kind: Any) -> Any:
    if not isinstance(kind, types.Integer | types.Boolean):
        return I128(0)
    return (builder.sext if getattr(kind, "signed", False) else builder.zext)(number, I128)


@primitive
def fitted(site: Any, value: Any, like: Any) -> Any:
    """`value`, which must fit the type of `like`: a number, or a tuple of numbers."""
    given, wanted = plain(value), plain(like)
    is_tuple = isinstance(wanted, types.BaseTuple)
    sources = list(given) if is_tuple and isinstance(given, types.BaseTuple) else [given]
    goals = list(wanted) if is_tuple else [wanted]
    same_shape = isinstance(given, types.BaseTuple) == is_tuple and len(sources) == len(goals)
    if not (same_shape and all(isinstance(source, _NUMBERS) for source in sources)):
        shape = f"a tuple of {len(goals)} numbers" if is_tuple else "a number"
        raise WrongResultError(f"It must return {shape} on every path, and returns {given}.")
    result = types.BaseTuple.from_types(list(map(_held, goals))) if is_tuple else _held(wanted)

    def emit(builder: Any, code: Any, whole: Any, _: Any) -> Any:
        misfit = builder.add(code, I32(Fault.MISFIT))
        numbers = cgutils.unpack_tuple(builder, whole) if is_tuple else [whole]
        fields = [
            _fitted(builder, misfit, *each) for each in zip(numbers, sources, goals, strict=True)
        ]
        return builder.numba_context.make_tuple(builder, result, fields) if is_tuple else fields[0]

    return result(types.int32, given, wanted), emit


def _held(kind: Any) -> Any:
    """Functions see every narrow integer as an int64, which keeps closest to Python."""
    return types.int64 if isinstance(kind, types.Integer) and kind.bitwidth < 64 else kind


def _fitted(builder: Any, code: Any, number: Any, source: Any, goal: Any) -> Any:
    def cast(value: Any, old: Any, new: Any) -> Any:
        return builder.numba_context.cast(builder, value, old, new)

    def require(*conditions: Any) -> None:
        for condition in conditions:
            _abandon_if(builder, builder.not_(condition), code)

    def is_infinite(real: Any) -> Any:
        # NVVM has no `llvm.fabs`.
        ends = (real.type(float("inf")), real.type(float("-inf")))
        return builder.or_(*(builder.fcmp_ordered("==", real, end) for end in ends))

    if source == goal:
        return cast(number, source, _held(goal))
    if isinstance(goal, types.Float):
        result = cast(number, source, goal)
        if isinstance(source, types.Float) and source.bitwidth > goal.bitwidth:
            require(builder.icmp_unsigned("==", is_infinite(number), is_infinite(result)))
        return result
    low, high = (0, 1) if goal == types.boolean else (goal.minval, goal.maxval)
    if isinstance(source, types.Float):
        real = cast(number, source, types.float64)
        require(
            builder.fcmp_ordered(">=", real, F64(float(low))),
            builder.fcmp_ordered("<", real, F64(float(high + 1))),
        )
        result = cast(real, types.float64, _held(goal))
        require(builder.fcmp_ordered("==", cast(result, _held(goal), types.float64), real))
        return result
    wide = _widened(builder, number, source)
    require(builder.icmp_signed(">=", wide, I128(low)), builder.icmp_signed("<=", wide, I128(high)))
    return builder.trunc(wide, llvm_type(builder, _held(goal)))
