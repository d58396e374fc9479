"""Window functions, and aggregates used as windows. Each call becomes one `Over` node."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from sqlglot import exp

from planner.errors import SchemaError, suggestion
from planner.functions import call, case, cast, conjunction, cumulative, literal, window_call
from planner.functions.aggregates.registry import AggregateFunction
from planner.functions.scalar.require import require
from planner.functions.windows.frames import WindowFrame
from planner.functions.windows.offsets import nth_in_frame
from planner.functions.windows.range_frames import Offset
from planner.functions.windows.rolling import framed
from planner.ir.expr import TRUE, Aggregate, Expr, Literal, Window, walk
from planner.ir.messages import operation_of
from planner.ir.types import Float64, Int64, Integer, Null
from planner.sql.bind.calls import aggregate_call
from planner.sql.bind.casts import converted
from planner.sql.bind.coercion import as_condition
from planner.sql.bind.dispatch import binds
from planner.sql.bind.pending import FirstOccurrence, SqlAggregate
from planner.sql.bind.scope import Scope
from planner.sql.functions.aggregates import AGGREGATES, sql_aggregate
from planner.sql.functions.signatures import WINDOW_FUNCTIONS
from planner.sql.functions.window_frames import (
    ROWS_BEFORE,
    WHOLE_PARTITION,
    Framing,
    bind_framing,
    bind_within_window,
)
from planner.sql.parse.errors import BindError, unsupported

_ZERO, _ONE = literal(0), literal(1)
_ROW_NUMBER = call("add", ROWS_BEFORE, _ONE)
_ROWS = call("add", _ROW_NUMBER, window_call("rows_after"))

_PICKS_A_VALUE = ("lag", "lead", "first_value", "last_value", "nth_value")


@dataclass(frozen=True)
class _Call:
    framing: Framing
    ignores_nulls: bool

    def counted(self, value: Expr) -> Expr:
        return call("is_not_null", value) if self.ignores_nulls else TRUE


@binds(exp.Window, parts="partition_by order spec alias over")
def _window(node: exp.Window, scope: Scope) -> Expr:
    framing = bind_framing(node, scope)
    function, where = node.this, None
    if isinstance(function, exp.Filter):
        function, where = function.this, function.expression.this
    function, treatment = _null_treatment(function)
    name, nodes, distinct = aggregate_call(function)
    if nodes and treatment is None:
        nodes[-1], treatment = _null_treatment(nodes[-1])
    if treatment and name not in _PICKS_A_VALUE:
        raise unsupported(f"IGNORE NULLS or RESPECT NULLS in {name}()", hint="Use FILTER.")
    args = [bind_within_window(arg, scope) for arg in nodes]
    if name in AGGREGATES:
        condition = TRUE if where is None else as_condition(bind_within_window(where, scope))
        (formula,) = sql_aggregate(name, args, condition, distinct=distinct).args
        return framing.window.around(_in_frame(name, formula, framing))
    if name not in WINDOW_FUNCTIONS:
        hint = suggestion(name, sorted({*WINDOW_FUNCTIONS, *AGGREGATES}))
        raise unsupported(f"The window function {name}()", function, hint)
    if distinct or where:
        raise BindError(f"DISTINCT and FILTER are for aggregates, and {name}() is not one.")
    context = _Call(framing, treatment is exp.IgnoreNulls)
    return framing.window.around(WINDOW_FUNCTIONS.build(name, args, context))


def _null_treatment(node: exp.Expr) -> tuple[exp.Expr, type[exp.Expr] | None]:
    is_treated = isinstance(node, exp.IgnoreNulls | exp.RespectNulls)
    return (node.this, type(node)) if is_treated else (node, None)


def _in_frame(name: str, formula: Expr, framing: Framing) -> Expr:
    """An aggregate's formula, with each reduction in it taken over the row's frame."""

    def is_own(part: Expr) -> bool:
        return not isinstance(part, SqlAggregate)

    def visit(part: Expr) -> Expr:
        if not is_own(part):
            return part
        if isinstance(part, FirstOccurrence):
            return _is_first_of(part.args, framing)
        rebuilt = part.map_args(visit)
        if not isinstance(rebuilt, Aggregate) or framing.frame == WHOLE_PARTITION:
            return rebuilt
        is_nested = any(isinstance(each, Aggregate) for each in walk(*part.args, into=is_own))
        if is_nested or (result := _over_frame(rebuilt, framing)) is None:
            raise unsupported(f"{name}() over this frame", hint="It takes a whole partition.")
        return cast(result, part.dtype)

    return visit(formula)


def _is_first_of(values: Sequence[Expr], framing: Framing) -> Expr:
    """DISTINCT keeps each value's first row, which only a frame from the start is sure to hold."""
    if framing.frame.start is not None:
        raise unsupported("DISTINCT in a frame that does not start at UNBOUNDED PRECEDING")
    keys, order = framing.window
    return call("eq", Window((*keys, *values), order).around(ROWS_BEFORE), _ZERO)


def _over_frame(reduction: Aggregate, framing: Framing) -> Expr | None:
    function = AggregateFunction.of(reduction)
    inputs, where = reduction.inputs or (TRUE,), reduction.where
    frame, by = framing.frame, framing.by
    pick = partial(nth_in_frame, n=_ONE, frame=frame, by=by)
    if function.end:
        return pick(inputs[0], from_end=function.end == "last", where=where)
    if function.is_distinct:
        where = conjunction([where, _is_first_of([*inputs, where], framing)])
    kept = [x if where == TRUE else case([(where, x)], None) for x in inputs]
    if function.running and frame.start is None:
        return pick(function.running(kept[0]), from_end=True)
    if not function.rolling:
        return None
    label = operation_of(reduction) or None
    return framed(
        function.rolling, *kept, frame=frame, by=by, options=reduction.options, label=label
    )


def _rank(context: _Call) -> Expr:
    return cumulative("cum_max", case([(context.framing.starts_peers, _ROW_NUMBER)], _ZERO))


WINDOW_FUNCTIONS.update(
    row_number=lambda _: _ROW_NUMBER,
    rank=_rank,
    **dict.fromkeys(("dense_rank", "rank_dense"), lambda context: context.framing.peer_group),
)


@WINDOW_FUNCTIONS.define("percent_rank")
def _percent_rank(context: _Call) -> Expr:
    others = call("greatest", call("sub", _ROWS, _ONE), _ONE)
    return call("truediv", cast(call("sub", _rank(context), _ONE), Float64), others)


@WINDOW_FUNCTIONS.define("cume_dist")
def _cumulative_distribution(context: _Call) -> Expr:
    so_far = context.framing.by_peers(None, Offset(0))
    rows = framed("count", TRUE, frame=so_far.frame, by=so_far.by)
    return call("truediv", cast(rows, Float64), _ROWS)


@WINDOW_FUNCTIONS.define("ntile")
def _ntile(_: _Call, tiles: Expr) -> Expr:
    """Where the rows do not divide evenly, the first tiles have one more."""
    tiles = _whole(tiles, "The number of tiles")
    is_positive = require(call("gt", tiles, _ZERO), "ntile() needs 1 or more tiles.")
    size, larger = call("floordiv", _ROWS, tiles), call("mod", _ROWS, tiles)
    in_larger = call("floordiv", ROWS_BEFORE, call("add", size, _ONE))
    in_smaller = call("floordiv", call("sub", ROWS_BEFORE, larger), size)
    tile = case([(call("lt", in_larger, larger), in_larger)], in_smaller)
    return case([(is_positive, call("add", tile, _ONE))], None)


@WINDOW_FUNCTIONS.define("nth_value")
def _nth_value(context: _Call, value: Expr, n: Expr, *, from_end: bool = False) -> Expr:
    frame, by, where = context.framing.frame, context.framing.by, context.counted(value)
    n = _whole(n, "The row's number")
    return nth_in_frame(value, n, frame=frame, by=by, from_end=from_end, where=where)


WINDOW_FUNCTIONS.update(
    first_value=lambda context, value: _nth_value(context, value, _ONE),
    last_value=lambda context, value: _nth_value(context, value, _ONE, from_end=True),
)


def _shifted(
    sign: int, context: _Call, value: Expr, offset: Expr = _ONE, default: Expr | None = None
) -> Expr:
    """`sign` is 1 to look back, and -1 to look ahead. The frame plays no part."""
    offset = _whole(offset, "The offset")
    if default is not None and value.dtype != Null:
        default = converted(default, value.dtype, strict=True)
    if isinstance(offset, Literal) and isinstance(offset.value, int) and not context.ignores_nulls:
        fill = [] if default is None else [default]
        return window_call("shift", value, *fill, options=(sign * offset.value,))
    back = call("mul", offset, literal(sign))
    pick = partial(nth_in_frame, value, where=context.counted(value), default=default)
    branches = [
        (call("gt", back, _ZERO), pick(back, frame=WindowFrame(None, Offset(-1)), from_end=True)),
        (call("lt", back, _ZERO), pick(call("neg", back), frame=WindowFrame(Offset(1), None))),
        (call("eq", back, _ZERO), value),
    ]
    return case(branches, None)


WINDOW_FUNCTIONS.update(lag=partial(_shifted, 1), lead=partial(_shifted, -1))


def _whole(value: Expr, what: str) -> Expr:
    if not (isinstance(value.dtype, Integer) or value.dtype == Null):
        raise BindError(f"{what} must be an integer, not {value.dtype}.", kind=SchemaError)
    return cast(value, Int64)
