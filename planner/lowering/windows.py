"""Expressions that read other rows: row numbers, cumulatives, and aggregates given back to rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from planner import values
from planner.display import show
from planner.errors import InvalidOperationError
from planner.estimates import estimate_distinct
from planner.expr import Aggregate, Call, Case, Cumulative, Expr, Over, RowIndex, walk
from planner.functions.aggregates import AGGREGATES
from planner.functions.cumulatives import CUMULATIVES
from planner.lowering.builder import Builder
from planner.lowering.expressions import evaluate
from planner.lowering.groups import GroupTable
from planner.lowering.keys import whole_key
from planner.lowering.steps import Prefix
from planner.lowering.stream import Stream, StreamSite
from planner.plan import Plan
from planner.values import YES, Running, Value

_FETCHED_BY_ROW = ("first", "last")


def normalise(expr: Expr, keys: tuple[Expr, ...] = ()) -> Expr:
    """`expr` within groups of `keys`, with each `Over` directly around one primitive aggregate."""
    done: dict[Expr, Expr] = {}

    def visit(node: Expr) -> Expr:
        if node.is_row_local:
            return node
        if node not in done:
            done[node] = rewrite(node)
        return done[node]

    def rewrite(node: Expr) -> Expr:
        if isinstance(node, Over):
            inner = tuple(dict.fromkeys((*keys, *map(visit, node.keys))))
            return normalise(node.operand, inner)
        if isinstance(node, Cumulative) and keys:
            raise InvalidOperationError(
                f"{show(node)}: a cumulative within groups is not supported."
            )
        if isinstance(node, Aggregate) and (expand := AGGREGATES[node.function].expand):
            return visit(expand(node, keys))
        node = node.with_args(tuple(map(visit, node.args)))
        return Over(node.dtype, args=(node, *keys)) if isinstance(node, Aggregate) else node

    return visit(expr)


def outermost(exprs: Sequence[Expr]) -> list[Expr]:
    """The parts of normalised expressions that read other rows, and are inside no such part."""

    def is_plain(expr: Expr) -> bool:
        return expr.is_row_local or isinstance(expr, Call | Case)

    entered = walk(*exprs, into=lambda expr: not expr.is_row_local and is_plain(expr))
    return [expr for expr in entered if not is_plain(expr)]


def prepared(builder: Builder, stream: Stream, exprs: Sequence[Expr], passes: int) -> Stream:
    """The stream, stored first if normalised `exprs` need row numbers or would repeat costly work.

    `passes` is how many of their windows need no pass of their own.
    """
    windows = [expr.operand for expr in walk(*exprs) if isinstance(expr, Over)]
    by_row = any(isinstance(w, Aggregate) and w.function in _FETCHED_BY_ROW for w in windows)
    numbered = any(isinstance(expr, RowIndex) for expr in walk(*windows))
    if by_row or numbered or (stream.is_costly and len(windows) > passes):
        return builder.settle(stream)
    return stream


def resolve(builder: Builder, plan: Plan, stream: Stream, exprs: Sequence[Expr]) -> None:
    """Lower what reads other rows in normalised `exprs`, so that `evaluate` can do the rest."""
    pending = [expr for expr in outermost(exprs) if (expr, YES) not in stream.known]
    if not pending:
        return
    windows = [expr for expr in pending if isinstance(expr, Over)]
    cumulatives = [expr for expr in pending if isinstance(expr, Cumulative)]
    inputs = [arg for window in windows for arg in (*window.operand.args, *window.keys)]
    resolve(builder, plan, stream, inputs + [expr.args[0] for expr in cumulatives])

    for keys in dict.fromkeys(window.keys for window in windows):
        table = group_table(builder, plan, stream, keys)
        table.read_back(stream)
        for window in windows:
            if window.keys == keys:
                assert isinstance(window.operand, Aggregate)
                stream.known[window, YES] = table.result(window.operand)
        table.close()
        stream.story.append("look up each row's group" if keys else "broadcast")
    _scan(stream, cumulatives)
    if RowIndex() in pending:
        stream.known[RowIndex(), YES] = whole_key(stream.position(), stream.most_rows)


def group_table(builder: Builder, plan: Plan, stream: Stream, keys: Sequence[Expr]) -> GroupTable:
    expected = estimate_distinct(plan, keys) if keys else 1
    return GroupTable(builder, stream, [evaluate(stream, key) for key in keys], expected)


def _scan(stream: Stream, cumulatives: Sequence[Cumulative]) -> None:
    """Cumulatives that do not depend on one another share one scan."""
    if not cumulatives:
        return
    operands = [evaluate(stream, expr.args[0]) for expr in cumulatives]
    place, totals = len(stream.steps), list[Running]()
    for expr, operand in zip(cumulatives, operands, strict=True):
        counts = expr.function == "cum_count"
        site = _Scanning(stream, expr, operand.valid, totals)
        result = CUMULATIVES[expr.function].lower(site, operand)
        stream.known[expr, YES] = result if counts else result.only_where(operand.valid)
    stream.steps.insert(place, Prefix(tuple(totals)))
    stream.story.append(f"scan {', '.join(expr.function for expr in cumulatives)}")


@dataclass(frozen=True)
class _Scanning(StreamSite):
    totals: list[Running]

    @property
    def row_limit(self) -> int:
        return self.stream.row_limit

    def running(self, operator: str, value: Value, identity: Value, when: Value) -> Value:
        term = values.select(when, value, identity)
        self.totals.append(Running(value.machine, operator, term, identity, commutes=True))
        return self.totals[-1]
