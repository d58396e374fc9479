"""Lists: making them from groups and text, and taking them apart. See `kernels/core/lists.py`."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from planner.errors import SchemaError
from planner.functions.aggregates.registry import AggregateContext, AggregateFunction
from planner.functions.coercion import expect_integers
from planner.functions.registry import CallContext, ScalarFunction, Signature, Typed
from planner.functions.scalar.enums import spellings
from planner.functions.scalar.string.building import count_in, made
from planner.functions.scalar.string.substrings import as_text, of_texts, valid_together
from planner.functions.windows.registry import window_call
from planner.ir.display import show_typed
from planner.ir.expr import Aggregate, Expr, Window
from planner.ir.machine import BOOLEAN, FLOAT64, INT64, INT128, TEXT, float_machine
from planner.ir.types import Bounds, DataType, Enum, Float, Int64, List, Null, String
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.operand import Operand, exact
from planner.physical.values import Value, all_of, apply, binary, compare, convert, select

_lists = kernels.core.lists
_MAX_ITEMS = 2**44
_NULL_ITEM = apply(_lists.null_item, INT128)


class GetOptions(NamedTuple):
    null_on_oob: bool


class JoinOptions(NamedTuple):
    ignore_nulls: bool
    """Otherwise a null item makes the result null."""


def as_item(x: Operand) -> Value:
    value = x.decoded().value
    if isinstance(x.dtype, Float):
        value = apply(kernels.primitives.bits_of, INT64, convert(value, FLOAT64))
    return select(x.valid, convert(value, INT128), _NULL_ITEM)


def _from_item(item: Value, dtype: DataType, exists: Value) -> Operand:
    valid = all_of(exists, compare("!=", item, _NULL_ITEM))
    if dtype.is_exact():
        return exact(dtype, item, dtype.limits, valid)
    if isinstance(dtype, Float):
        real = apply(kernels.primitives.float_from, FLOAT64, convert(item, INT64))
        return Operand(dtype, convert(real, float_machine(dtype.bits)), valid)
    return Operand(dtype, select(valid, convert(item, TEXT), values.zero(TEXT)), valid)


def _of_a_list(result: Callable[[List], DataType]) -> Signature:
    """A list, and then integers."""

    def signature(name: str, args: tuple[Expr, ...], options: object) -> Typed:
        items, *numbers = args
        if not isinstance(items.dtype, List):
            raise SchemaError(
                f"{name}: expected a list of numbers, times or text, not {show_typed(items)}."
            )
        expect_integers(name, *numbers)
        return args, result(items.dtype)

    return signature


def _count(items: Operand) -> Value:
    return apply(_lists.list_length, INT64, items.value)


def _of_sorted(node: Aggregate, window: Window) -> Expr:
    keys, directions = zip(*window.order, strict=True)
    return node.map_args(
        lambda x: x if x.is_scalar else window_call("sort_by", x, *keys, options=directions)
    )


@AggregateFunction(
    "implode",
    lambda dtype: None if dtype == Null else List(dtype),
    skips_nulls=False,
    yields="list",
    with_order=_of_sorted,
)
def _implode(ctx: AggregateContext, x: Operand) -> Operand:
    items, start, end = ctx.in_row_order(as_item(x))
    return Operand(ctx.dtype, apply(_lists.list_view, TEXT, items, start, end))


@ScalarFunction(
    "split", of_texts(List(String)), sql=("string_split", "str_split", "split"), arity=2
)
def _split(ctx: CallContext, text: Operand, separator: Operand) -> Operand:
    pieces = _lists.write_split, (text.value, separator.value)
    return Operand(ctx.dtype, made(valid_together(text, separator), pieces))


@ScalarFunction("list_len", _of_a_list(lambda _: Int64))
def _len(ctx: CallContext, items: Operand) -> Operand:
    return exact(Int64, _count(items), Bounds(0, _MAX_ITEMS))


@ScalarFunction(
    "list_get",
    _of_a_list(lambda dtype: dtype.inner),
    options=GetOptions,
    can_raise=lambda node: not node.options.null_on_oob,
    label="list.get",
)
def _get(ctx: CallContext[GetOptions], items: Operand, index: Operand) -> Operand:
    """A negative index counts from the end."""
    zero, place = values.zero(INT64), count_in(index)
    place = binary("+", place, select(compare("<", place, zero), _count(items), zero))
    is_inside = all_of(compare(">=", place, zero), compare("<", place, _count(items)))
    if not ctx.options.null_on_oob:
        ctx.fail_if(values.negation(is_inside), "an index is out of range. Pass null_on_oob=True")
    exists = all_of(valid_together(items, index), is_inside)
    item = apply(_lists.item_at, INT128, items.value, place, when=exists)
    return _from_item(item, ctx.dtype, exists)


@ScalarFunction("list_slice", _of_a_list(lambda dtype: dtype), propagates_nulls=False)
def _slice(ctx: CallContext, items: Operand, offset: Operand, length: Operand) -> Operand:
    """A null length runs to the end."""
    count = select(length.valid, count_in(length), values.integer(2 * _MAX_ITEMS))
    part = apply(_lists.list_slice, TEXT, items.value, count_in(offset), count)
    return Operand(ctx.dtype, part, valid_together(items, offset))


def _join_signature(name: str, args: tuple[Expr, ...], options: object) -> Typed:
    items, separator = args
    if not (isinstance(items.dtype, List) and items.dtype.inner.is_text()):
        raise SchemaError(
            f"{name}: expected a list of text, not {show_typed(items)}. Cast its items first."
        )
    return (items, as_text(name, separator)), String


@ScalarFunction("list_join", _join_signature, options=JoinOptions, scans_input=True)
def _join(ctx: CallContext[JoinOptions], items: Operand, separator: Operand) -> Operand:
    valid = valid_together(items, separator)
    if not ctx.options.ignore_nulls:
        valid = all_of(
            valid, values.negation(apply(_lists.has_null, BOOLEAN, items.value, when=valid))
        )
    texts = items.value
    if isinstance(items.dtype, List) and isinstance(items.dtype.inner, Enum):
        texts = made(valid, (_lists.write_categories, (texts, *spellings(items.dtype.inner))))
    return Operand(String, made(valid, (_lists.write_joined, (texts, separator.value))), valid)
