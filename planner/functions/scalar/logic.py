"""Three-valued and bitwise logic, tests for null, and choosing between operands."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from planner.functions.checked_int import as_int, checked, fixed
from planner.functions.coercion import expect, expect_computable, mismatch, unify
from planner.functions.registry import CallContext, ScalarFunction, Typed, balanced, returning
from planner.functions.scalar.casts import cast
from planner.ir.constants import held
from planner.ir.expr import TRUE, Call, Case, Expr, Literal, Scalar
from planner.ir.types import Boolean, Bounds, DataType, Null, integer_bounds
from planner.physical import values
from planner.physical.operand import Operand, boolean, exact
from planner.physical.values import NO, YES, Value, all_of, any_of, negation


def conjunction(terms: Iterable[Expr]) -> Expr:
    """All of `terms`, tested left to right."""
    tests = [term for term in terms if term != TRUE]
    return balanced("and", tests) if tests else TRUE


def case(branches: Sequence[tuple[Expr, Expr]], otherwise: Expr | None) -> Expr:
    """The value of the first branch whose condition is true."""
    results = [*(value for _, value in branches), otherwise or Literal(Null, None)]
    expect_computable("when", *results)
    *chosen, fallback = unify("when", results)
    args: list[Expr] = []
    for (condition, _), value in zip(branches, chosen, strict=True):
        expect("when", condition, lambda dtype: dtype == Boolean, "a Boolean condition")
        args += [cast(condition, Boolean), value]
    return Case(fallback.dtype, args=(*args, fallback)) if args else fallback


def choose(condition: Value, if_true: Operand, if_false: Operand) -> Operand:
    """One of two operands of the same type, row by row."""
    if condition == YES or if_false.valid == NO:
        return if_true.only_where(condition)
    if condition == NO or if_true.valid == NO:
        return if_false.only_where(negation(condition))
    ours, theirs = if_true.codes, if_false.codes
    if not (ours and theirs and ours.dictionary is theirs.dictionary):
        if_true, if_false = if_true.decoded(), if_false.decoded()
    value = values.select(condition, if_true.value, if_false.value)
    valid = values.select(condition, if_true.valid, if_false.valid)
    bounds = if_true.bounds and if_true.bounds.union(if_false.range)
    return Operand(if_true.dtype, value, valid, bounds, if_true.codes)


def alike(name: str, args: tuple[Expr, ...], options: object) -> Typed:
    """The signature of a function that gives back one of its arguments."""
    expect_computable(name, *args)
    args = unify(name, args)
    return args, args[0].dtype


def _first_present(node: Call, *constants: Scalar) -> Scalar:
    return next((constant for constant in constants if constant is not None), None)


@ScalarFunction(
    "coalesce",
    alike,
    propagates_nulls=False,
    reads_codes=True,
    fold=_first_present,
    short_circuits=lambda x: x.valid,
)
def _coalesce(ctx: CallContext, first: Operand, *others: Operand) -> Operand:
    for other in others:
        first = replace(choose(first.valid, first, other), valid=any_of(first.valid, other.valid))
    return first


def _define_null_test(name: str, wants_null: bool) -> None:
    def fold(node: Call, constant: Scalar) -> bool:
        return (constant is None) == wants_null

    @ScalarFunction(
        name,
        returning(Boolean),
        propagates_nulls=False,
        reads_codes=True,
        fold=fold,
        selectivity=0.05 if wants_null else 0.95,
    )
    def lower(ctx: CallContext, operand: Operand) -> Operand:
        return boolean(negation(operand.valid) if wants_null else operand.valid)


_define_null_test("is_null", True)
_define_null_test("is_not_null", False)


def _has_bits(dtype: DataType) -> bool:
    return dtype == Boolean or dtype.is_integer()


def _bits_signature(name: str, args: tuple[Expr, ...], options: object) -> Typed:
    for arg in args:
        expect(name, arg, _has_bits, "a Boolean or an integer")
    if not any(arg.dtype.is_integer() for arg in args):
        return tuple(cast(arg, Boolean) for arg in args), Boolean
    unified = unify(name, args)
    if any(arg.dtype == Boolean for arg in args) or not unified[0].dtype.is_integer():
        raise mismatch(name, *args)
    return unified, unified[0].dtype


def _bitwise(symbol: str, left: Operand, right: Operand) -> Operand:
    low, high = left.range.union(right.range)
    bits = max(high, ~low, 0).bit_length()
    bounds = integer_bounds(bits + 1) if low < 0 else integer_bounds(bits, signed=False)
    if symbol == "&" and (
        masks := [side.range.high for side in (left, right) if side.range.low >= 0]
    ):
        bounds = Bounds(0, min(masks))
    value = values.binary(symbol, left.value, right.value)
    return exact(left.dtype, value, bounds, all_of(left.valid, right.valid))


def _folding(operation: Callable[[int, int], int], decisive: bool | None) -> Callable[..., Scalar]:
    def fold(node: Call, left: int | None, right: int | None) -> Scalar:
        if left is not None and right is not None:
            return held(node.dtype, operation(left, right))
        return decisive if node.dtype == Boolean and decisive in (left, right) else None

    return fold


def _define_connective(
    name: str, symbol: str, operation: Callable[[int, int], int], decisive: bool
) -> None:
    """Kleene logic on Booleans, where a `decisive` operand gives the result. Else bitwise."""

    def decides(x: Operand) -> Value:
        return NO if x.dtype != Boolean else x.is_true if decisive else x.is_false

    fold = _folding(operation, decisive)

    @ScalarFunction(
        name, _bits_signature, propagates_nulls=False, fold=fold, infix=name, short_circuits=decides
    )
    def lower(ctx: CallContext, left: Operand, right: Operand) -> Operand:
        if ctx.dtype != Boolean:
            return _bitwise(symbol, left, right)
        is_known = any_of(all_of(left.valid, right.valid), decides(left), decides(right))
        return boolean((any_of if decisive else all_of)(left.value, right.value), is_known)


_define_connective("and", "&", operator.and_, decisive=False)
_define_connective("or", "|", operator.or_, decisive=True)


@ScalarFunction(
    "xor", _bits_signature, fold=_folding(operator.xor, None), infix="xor", sql=("xor",), arity=2
)
def _xor(ctx: CallContext, left: Operand, right: Operand) -> Operand:
    return _bitwise("^", left, right)


def _all_ones(dtype: DataType) -> int:
    return sum(dtype.limits)


@ScalarFunction(
    "not",
    _bits_signature,
    fold=lambda node, bits: held(node.dtype, _all_ones(node.dtype) - bits),
    selectivity=0.9,
)
def _not(ctx: CallContext, operand: Operand) -> Operand:
    if ctx.dtype == Boolean:
        return boolean(negation(operand.value))
    return checked(ctx, fixed(_all_ones(ctx.dtype)) - as_int(operand))
