"""`is_in` a list of literals."""

from __future__ import annotations

import math
from array import array
from collections.abc import Sequence

from planner.functions.coercion import adapted, beside, common_type, expect_computable
from planner.functions.registry import CallContext, ScalarFunction, Typed
from planner.functions.scalar.casts import as_float64, cast
from planner.functions.scalar.comparison import holds, is_nan, threshold
from planner.functions.scalar.enums import find_text
from planner.ir.expr import Expr, Literal
from planner.ir.machine import BOOLEAN, FLOAT64, INT64, INT128
from planner.ir.types import Boolean, Enum, Float, Null, String
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.operand import Operand, boolean, of_literal
from planner.physical.values import Argument, Blob, Value, apply

_MAX_TESTED_IN_TURN = 8
"""A longer list is searched, so that the kernel's text does not grow with it."""


def _signature(name: str, args: tuple[Expr, ...], options: tuple[Literal, ...]) -> Typed:
    (operand,) = args
    expect_computable(name, operand)
    # One item stands for each type, but any text might fail to spell a date.
    is_text = operand.dtype == String
    samples = {
        item if item.dtype == String and not is_text else item.dtype: item for item in options
    }
    dtype = common_type(name, (operand, *samples.values()))
    if is_text and dtype.is_instant():
        # Only a literal meets dates: it spells one, and the other items must then do so too.
        return _signature(name, adapted(name, (operand, *samples.values()))[:1], options)
    needs_cast = isinstance(dtype, Float) or operand.dtype == Null
    return (cast(operand, dtype) if needs_cast else operand,), Boolean


@ScalarFunction("is_in", _signature, reads_codes=True, selectivity=0.25)
def _is_in(ctx: CallContext, operand: Operand) -> Operand:
    items = [beside(item, operand.dtype) for item in ctx.options if item.value is not None]
    if isinstance(operand.dtype, Enum):
        items = [item for item in items if item.dtype == operand.dtype]
    if len(items) <= _MAX_TESTED_IN_TURN:
        return boolean(values.any_of(*(holds("==", operand, of_literal(item)) for item in items)))
    if isinstance(operand.dtype, Float):
        return boolean(_among_floats(operand, items))
    search = _among_texts if operand.bounds is None else _among_integers
    return boolean(search(operand, items))


def _among_integers(operand: Operand, items: Sequence[Literal]) -> Value:
    low, high = operand.range
    points = {
        threshold(operand, item.dtype, item.value) for item in items if item.value is not None
    }
    keys = sorted(int(point) for point in points if point.denominator == 1 and low <= point <= high)
    machine = INT64 if operand.range.within(INT64.limits) else INT128
    content = b"".join(key.to_bytes(machine.nbytes, "little", signed=True) for key in keys)
    wanted = values.convert(operand.value, machine)
    return _search(operand, wanted, len(keys), Blob(machine.pointer, content))


def _among_floats(operand: Operand, items: Sequence[Literal]) -> Value:
    numbers = [item.value for item in items if isinstance(item.value, float)]
    keys = sorted({number for number in numbers if not math.isnan(number)})
    table = Blob(FLOAT64.pointer, array("d", keys).tobytes())
    lists_nan = Argument(BOOLEAN, any(map(math.isnan, numbers)))
    found = _search(operand, as_float64(operand), len(keys), table)
    return values.any_of(found, values.all_of(lists_nan, is_nan(operand)))


def _among_texts(operand: Operand, items: Sequence[Literal]) -> Value:
    position = find_text(operand, sorted({str(item.value) for item in items}))
    return values.compare(">=", position, values.zero(INT64))


def _search(operand: Operand, wanted: Value, count: int, table: Blob) -> Value:
    args = (wanted, values.integer(count), table)
    return apply(kernels.core.search.contains_number, BOOLEAN, *args, when=operand.valid)
