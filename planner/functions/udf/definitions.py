"""UDFs as expressions: row by row, as a scan's operator, and as a recurrence's step."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from planner.errors import SchemaError
from planner.functions.registry import CallContext, ScalarFunction, Typed, call
from planner.functions.scalar.casts import cast, float_result
from planner.functions.scalar.numeric.arithmetic import fit
from planner.functions.udf.capture import Declared, machine_name, snapshot
from planner.functions.udf.snapshots import Snapshot
from planner.functions.windows.registry import WindowContext, WindowFunction, window_call
from planner.ir.display import show, show_name
from planner.ir.expr import Expr, FunctionCall, Literal
from planner.ir.helper_names import user_columns
from planner.ir.machine import (
    FLOAT64,
    INT8,
    INT32,
    INT64,
    INT128,
    TUPLE,
    UINT8,
    UINT64,
    VOID,
    Machine,
)
from planner.ir.source import Layout
from planner.ir.types import Boolean, DataType, Float, Int32, Int64, Integer, Null, UInt64
from planner.physical import values
from planner.physical.abi import EMPTY_STATE
from planner.physical.device import DeviceFunction, kernels
from planner.physical.operand import Operand, boolean, exact, of_literal, read
from planner.physical.values import (
    ROW,
    YES,
    Apply,
    BufferRef,
    Constant,
    Value,
    apply,
    binary,
    compare,
    convert,
)

_calls = kernels.udf.calls
# Enough threads to occupy every multiprocessor of a GPU.
_SPREAD_THREADS = 1 << 18
_EMPTY = Constant(INT32, EMPTY_STATE)


class UdfOptions(NamedTuple):
    function: Snapshot
    dtype: DataType


class RecurrenceOptions(NamedTuple):
    function: Snapshot
    init: tuple[Literal, ...]
    field: int


def is_plain_number(dtype: DataType) -> bool:
    """Whether users' functions can take and give the type."""
    return dtype == Boolean or isinstance(dtype, Integer | Float)


def _seen_as(dtype: DataType) -> Machine:
    """The type in which a function gets a value. Narrow integers would not act as Python's do."""
    is_narrow = dtype == Null or (isinstance(dtype, Integer) and dtype.bits < 64)
    return INT64 if is_narrow else machine_name(dtype)


def udf(function: Snapshot, returns: DataType, *args: Expr) -> Expr:
    return call("udf", *args, options=(function, returns))


def accumulation(op: object) -> Callable[[Expr], Expr]:
    """Snapshots `op` now. The result has the type that it declares, or else the column's."""
    frozen = snapshot("accumulate", op, 2, None)
    declared = op.returns if isinstance(op, Declared) else None

    def accumulate(x: Expr) -> Expr:
        _require_numbers("accumulate", (x,))
        x = cast(x, declared or (Int64 if x.dtype == Null else x.dtype))
        options = UdfOptions(replace(frozen, returns=_total_type(x.dtype)), x.dtype)
        return window_call("accumulate", x, options=options)

    return accumulate


def scan_operator(op: Snapshot, dtype: DataType) -> tuple[DeviceFunction, Machine]:
    """The operator for `accumulate`, and the machine type of the value in its state."""
    total = _total_type(dtype)
    held = Machine(total.removeprefix("u"))  # Row code has no unsigned registers.
    return op.compiled_by(_calls.scan_operator, total, held), held


def _total_type(dtype: DataType) -> str:
    """As for sums, a scan runs in 64 bits, and only its totals at rows must fit `dtype`."""
    return FLOAT64 if isinstance(dtype, Float) else _seen_as(dtype)


def recurrence(step: Snapshot, init: tuple[Literal, ...], field: int, *inputs: Expr) -> Expr:
    """One field of the state."""
    return window_call("recurrence", *inputs, options=(step, init, field))


def _require_numbers(name: str, args: Sequence[Expr]) -> None:
    for arg in args:
        if not (is_plain_number(arg.dtype) or arg.dtype == Null):
            raise SchemaError(
                f"{name}: {show(arg)} is {arg.dtype}, and a function takes only integers, floats "
                "and Booleans. Cast it, or pass a number computed from it."
            )


def _signature(name: str, args: tuple[Expr, ...], options: UdfOptions | RecurrenceOptions) -> Typed:
    _require_numbers(name, args)
    return args, (options if isinstance(options, UdfOptions) else options.init[options.field]).dtype


def _label(node: FunctionCall) -> str:
    return f"{node.options.function.name}({', '.join(map(show_name, user_columns(node)))})"


_scanning = partial(
    WindowFunction,
    signature=_signature,
    can_raise=lambda _: True,
    propagates_nulls=True,
    label=_label,
    display=lambda node: (f"{node.function}[{node.options.function.name}]", node.args, ()),
)


def _tuple(items: Sequence[Value]) -> Value:
    return apply("tuple", TUPLE, *items)


def _as_seen(operand: Operand) -> Value:
    machine = _seen_as(operand.dtype)
    # A parameter is 64 bits wide whatever its planned type, so the conversion is always spelt out.
    return apply("convert", machine, operand.value)


def _from_word(dtype: DataType, word: Value) -> Operand:
    """An exact result from its 64 bits."""
    if dtype == Boolean:
        return boolean(compare("!=", word, values.zero(INT64)))
    return exact(dtype, convert(word, UINT64) if dtype == UInt64 else word, dtype.limits)


@ScalarFunction(
    "udf",
    _signature,
    options=UdfOptions,
    can_raise=lambda _: True,
    label=_label,
    display=lambda node: (node.options.function.name, node.args, ()),
)
def _udf(ctx: CallContext, *operands: Operand) -> Operand:
    function: Snapshot = ctx.options.function
    is_float = isinstance(ctx.dtype, Float)
    operation = function.compiled_by(_calls.row_function, "bits_of" if is_float else INT64)
    args = _tuple(list(map(_as_seen, operands)))
    both = Apply(INT128, operation, (args,), ctx.guard, loops=function.loops)
    ctx.fail_with(convert(binary(">>", both, Constant(INT32, 64)), INT32), function.complaints())
    word = convert(both, INT64)
    if is_float:
        return float_result(ctx, apply(kernels.primitives.float_from, FLOAT64, word))
    return _from_word(ctx.dtype, word)


@_scanning("accumulate", options=UdfOptions, streams=lambda _: True, carry=lambda _: "forward")
def _accumulate(ctx: WindowContext, x: Operand) -> Operand:
    op: Snapshot = ctx.options.function
    operator, held = scan_operator(op, ctx.dtype)
    term, nothing = (convert(x.value, held), values.zero(INT32)), (values.zero(held), _EMPTY)
    value, mark = ctx.running(operator, term, nothing, x.valid)
    ctx.fail_with(mark, op.complaints())
    if isinstance(ctx.dtype, Float):
        return float_result(ctx, value)
    if ctx.dtype == Boolean:
        return boolean(value)
    return _from_word(UInt64, value) if ctx.dtype == UInt64 else fit(ctx, value, Int64.limits)


@_scanning("recurrence", options=RecurrenceOptions)
def _recurrence(ctx: WindowContext, *operands: Operand) -> Operand:
    step, init, field = ctx.options

    def walk() -> list[BufferRef]:
        outputs = _walk_groups(ctx, step, init, operands)
        faults = values.load(values.address(outputs.pop()), values.zero(INT64))
        ctx.fail_with(faults, step.complaints())
        return outputs

    return read(ctx.once((step, init), walk)[field])


def _walk_groups(
    ctx: WindowContext, step: Snapshot, init: Sequence[Literal], operands: Sequence[Operand]
) -> list[BufferRef]:
    """A column for each field of the state, and then a word for a fault."""
    inputs = ctx.materialize(*operands)
    valid, presence = values.all_of(*(each.valid for each in operands)), values.zero(INT64)
    if valid != YES:
        presence = values.address(ctx.materialize_as(INT8, valid)[0])
    threads, is_walker, first, end = _walkers(ctx)
    outputs = [ctx.allocate(full_layout(each.dtype), ctx.rows) for each in init]
    faults = ctx.allocate(full_layout(Int32), 1, zeroed=True)
    fields = len(init) if isinstance(step.returns, tuple) else 0
    call = apply(
        step.compiled_by(_calls.recurrence, fields, *(_seen_as(each.dtype) for each in operands)),
        VOID,
        first,
        end,
        _tuple([_as_seen(of_literal(each)) for each in init]),
        _tuple(list(map(values.address, inputs))),
        presence,
        _tuple(list(map(values.address, outputs))),
        values.address(faults),
        when=is_walker,
    )
    ctx.perform("walk each group in order", threads, call)
    return [*outputs, faults]


def _walkers(ctx: WindowContext) -> tuple[int | values.RuntimeSize, Value, Value, Value]:
    """How many threads to start, whether one walks a group, and that group's first and end places.

    Few groups get threads that lie far apart, so that they share no warp or worker.
    """
    rows = values.integer(ctx.rows)
    if not ctx.is_grouped:
        return ctx.derive(lambda count: min(count, 1), ctx.rows), YES, values.zero(INT64), rows
    starts, groups = ctx.group_starts()
    gap = ctx.derive(_gap_bits, ctx.rows, groups)
    group = binary(">>", ROW, bits := values.integer(gap))
    is_walker = compare("==", binary("<<", group, bits), ROW)
    following = binary("+", group, Constant(INT64, 1))
    has_next = values.all_of(is_walker, compare("<", following, values.integer(groups)))
    first = values.load(values.address(starts), group, is_walker)
    end = values.select(has_next, values.load(values.address(starts), following, has_next), rows)
    return ctx.derive(int.__lshift__, groups, gap), is_walker, first, end


def _gap_bits(rows: int, groups: int) -> int:
    return (min(rows, _SPREAD_THREADS) // max(groups, 1) | 1).bit_length() - 1


def full_layout(dtype: DataType) -> Layout:
    """A storage as wide as the type, for numbers whose range is not known."""
    storage = UINT8 if dtype == Boolean else machine_name(dtype)
    return Layout(dtype, storage, False, None if isinstance(dtype, Float) else dtype.limits)
