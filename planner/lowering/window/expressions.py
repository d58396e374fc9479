"""Expressions that read other rows, lowered once for `over`, `agg` and the whole frame alike.

An aggregate fills a table of groups, which each row then reads. A window function runs on rows that
are partitioned by its window, and its result is scattered back.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from planner.functions.aggregates.registry import AggregateFunction, joint_of
from planner.functions.registry import ScalarFunction
from planner.functions.windows.registry import WindowFunction
from planner.ir.expr import Aggregate, Call, Case, Expr, Over, RowIndex, Window, WindowCall, walk
from planner.ir.plan import Plan
from planner.ir.types import String
from planner.lowering.aggregate.group_table import GroupTable
from planner.lowering.builder import ProgramBuilder
from planner.lowering.expressions import evaluate
from planner.lowering.keys import KeyEncoding, integer_key
from planner.lowering.pipeline import PipelineBuilder
from planner.lowering.reproducible.groups import new_table
from planner.lowering.window.functions import Domain
from planner.lowering.window.partitioning import WindowOrder
from planner.optimizer.cardinality import estimate_distinct
from planner.physical.operand import read
from planner.physical.values import YES
from planner.rewrites.window_normal_form import aggregate_of, outermost, reads_only


def prepared(
    builder: ProgramBuilder, pipeline: PipelineBuilder, exprs: Sequence[Expr], passes: int
) -> PipelineBuilder:
    """The pipeline, materialized if normalised `exprs` need row numbers or repeat costly work.

    `passes` is how many of their aggregates need no pass of their own.
    """
    windows = [expr for expr in walk(*exprs) if isinstance(expr, Over)]
    aggregates = list(filter(_is_aggregate, windows))
    numbered = any(isinstance(expr, RowIndex) for expr in walk(*aggregates))
    repeats = pipeline.is_costly and len(aggregates) > passes
    is_needed = numbered or repeats or any(map(_by_row, windows))
    return builder.materialize_if_needed(pipeline) if is_needed else pipeline


def _is_aggregate(window: Over) -> bool:
    return isinstance(window.operand, Aggregate)


def _by_row(window: Over) -> bool:
    call = window.operand
    if isinstance(call, WindowCall):
        return window.window != Window() or not WindowFunction.of(call).streams(call)
    return isinstance(call, Aggregate) and AggregateFunction.of(call).end is not None


def resolve(
    builder: ProgramBuilder, plan: Plan, pipeline: PipelineBuilder, exprs: Sequence[Expr]
) -> None:
    """Lower what reads other rows in normalised `exprs`, so that `evaluate` can do the rest."""
    _Resolver(builder, plan, pipeline).resolve(exprs)


def group_table(
    builder: ProgramBuilder, plan: Plan, pipeline: PipelineBuilder, keys: Sequence[Expr]
) -> GroupTable:
    expected = estimate_distinct(plan, keys) if keys else 1
    return new_table(builder, pipeline, [evaluate(pipeline, key) for key in keys], expected)


class _Resolver:
    def __init__(self, builder: ProgramBuilder, plan: Plan, pipeline: PipelineBuilder) -> None:
        self._builder, self._plan, self._pipeline = builder, plan, pipeline
        self._unpartitioned = Domain(builder, pipeline, None)
        self._orders: dict[Window, WindowOrder] = {}

    def resolve(self, exprs: Sequence[Expr]) -> None:
        pipeline, pending = self._pipeline, _unknown(self._pipeline, exprs)
        if not pending:
            return
        windows = [expr for expr in pending if isinstance(expr, Over)]
        self.resolve([part for window in windows for part in _needed_first(window)])
        for window, members in _by_window(filter(_is_aggregate, windows)).items():
            if joins := _string_aggs(pipeline, exprs, members):
                table = group_table(self._builder, self._plan, pipeline, window.keys)
                _once_per_group(pipeline, joins, table)
        windows = [expr for expr in _unknown(pipeline, exprs) if isinstance(expr, Over)]
        for window, members in _by_window(filter(_is_aggregate, windows)).items():
            self._aggregate(window.keys, members)
        calls = _by_window(each for each in windows if isinstance(each.operand, WindowCall))
        in_place = calls.pop(Window(), None)
        for window, members in calls.items():
            self._partitioned(window, _largest_parts(exprs, members))
        # These come last, as every pipeline that branches off later would repeat their checks.
        if in_place:
            self._unpartitioned.lower(in_place)
        if RowIndex() in pending:
            pipeline.known[RowIndex(), YES] = integer_key(pipeline.position(), pipeline.max_rows)

    def _aggregate(self, keys: Sequence[Expr], windows: Sequence[Over]) -> None:
        pipeline = self._pipeline
        make_table = partial(group_table, self._builder, self._plan, pipeline, keys)
        joints = {each: joint_of(each.operand) for each in windows}
        for joint in dict.fromkeys(filter(None, joints.values())):
            joint.lower(
                self._builder, pipeline, [w for w in joints if joints[w] is joint], make_table
            )
        if not (windows := [each for each in windows if not joints[each]]):
            return
        table = make_table()
        table.read_back(pipeline)
        for window in windows:
            pipeline.known[window, YES] = table.result(aggregate_of(window))
        table.close()
        pipeline.description.append("look up each row's group" if keys else "broadcast")

    def _partitioned(self, window: Window, results: Sequence[Expr]) -> None:
        pipeline, order = self._pipeline, self._order(window)
        inputs = {expr: evaluate(pipeline, expr) for expr in _inputs(results, window)}
        places = order.places()
        if inputs:
            places.known = {(expr, YES): moved for expr, moved in order.arrange(inputs).items()}
        domain = Domain(self._builder, places, order.boundaries)

        def lower(exprs: Sequence[Expr]) -> None:
            if pending := [expr for expr in _unknown(places, exprs) if isinstance(expr, Over)]:
                lower([arg for each in pending for arg in each.operand.args])
                domain.lower([each for each in pending if (each, YES) not in places.known])

        lower(results)
        operands = {(expr, YES): evaluate(places, expr) for expr in results}
        pipeline.known |= order.restore(places, operands)

    def _order(self, window: Window) -> WindowOrder:
        if window not in self._orders:
            builder, pipeline = self._builder, self._pipeline
            encodings = [KeyEncoding(evaluate(pipeline, key), *way) for key, way in window.order]
            table = group_table(builder, self._plan, pipeline, window.keys) if window.keys else None
            self._orders[window] = WindowOrder(builder, pipeline, table, encodings)
        return self._orders[window]


def _unknown(pipeline: PipelineBuilder, exprs: Sequence[Expr]) -> list[Expr]:
    return outermost(exprs, lambda expr: (expr, YES) in pipeline.known)


def _by_window(windows: Iterable[Over]) -> dict[Window, list[Over]]:
    members: dict[Window, list[Over]] = {}
    for each in windows:
        members.setdefault(each.window, []).append(each)
    return members


def _needed_first(over: Over) -> list[Expr]:
    """What is lowered before partitioning. Window functions of one window nest inside it."""
    if isinstance(over.operand, WindowCall) and over.window != Window():
        return [*_inputs([over], over.window), *over.window.expressions]
    return [*over.operand.args, *over.keys]


def _inputs(exprs: Sequence[Expr], window: Window) -> list[Expr]:
    """What to move into the window's partition: computed operands, or their columns if no more."""

    def is_ours(expr: Expr) -> bool:
        return (
            isinstance(expr, Over)
            and isinstance(expr.operand, WindowCall)
            and expr.window == window
        )

    def frontier(stays_whole: Callable[[Expr], bool]) -> list[Expr]:
        found, seen, stack = [], set(), list(reversed(exprs))
        while stack:
            if (expr := stack.pop()) in seen or (expr.is_row_local and not expr.columns):
                continue
            seen.add(expr)
            if is_ours(expr):
                stack += reversed(expr.args[0].args)
            elif isinstance(expr, Call | Case) and not stays_whole(expr):
                stack += reversed(expr.args)
            else:
                found.append(expr)
        return found

    def is_movable(expr: Expr) -> bool:
        # A part that can raise must stay under the conditions around it.
        return not (expr.can_raise or any(map(is_ours, outermost([expr]))))

    def reads_bulk(expr: Expr) -> bool:
        return any(arg.dtype == String or not arg.dtype.is_comparable() for arg in expr.args)

    columns = frontier(lambda expr: reads_bulk(expr) and is_movable(expr))
    return min(columns, frontier(is_movable), key=len)


def _largest_parts(exprs: Sequence[Expr], members: Sequence[Over]) -> list[Expr]:
    """What to move back: `members`, or arithmetic on them alone where that is fewer columns."""
    is_theirs = partial(reads_only, members=members)

    def is_entered(expr: Expr) -> bool:
        return isinstance(expr, Call | Case) and not (expr.is_row_local or is_theirs(expr))

    combined = list(filter(is_theirs, walk(*exprs, into=is_entered)))
    return combined if len(combined) < len(members) else list(members)


def _string_aggs(
    pipeline: PipelineBuilder, exprs: Sequence[Expr], aggregates: Sequence[Over]
) -> list[Expr]:
    """The largest open parts of `exprs` that join lists of `aggregates`, and read nothing else."""
    lists = [
        each for each in aggregates if AggregateFunction.of(aggregate_of(each)).yields == "list"
    ]

    def is_open(expr: Expr) -> bool:
        return isinstance(expr, Call | Case) and (expr, YES) not in pipeline.known

    def is_shared(expr: Expr) -> bool:
        return is_open(expr) and reads_only(expr, lists) and any(map(_is_join, walk(expr)))

    parts = walk(*exprs, into=lambda expr: is_open(expr) and not is_shared(expr))
    return list(filter(is_shared, parts)) if lists else []


def _once_per_group(pipeline: PipelineBuilder, joins: Sequence[Expr], table: GroupTable) -> None:
    """Materialize `joins` for each slot of a new table of groups, for the rows to read.

    If each row made its own text, their room would grow with the square of a group's size.
    """
    slots = table.read_slots()
    for window in outermost(joins):
        slots.known[window, YES] = table.result(aggregate_of(window))
    table.close()
    texts = table.builder.columns_of(slots, *[evaluate(slots, join) for join in joins])
    for join, text in zip(joins, texts, strict=True):
        pipeline.known[join, YES] = read(text, *table.index.find(table.keys))


def _is_join(expr: Expr) -> bool:
    return isinstance(expr, Call) and ScalarFunction.of(expr).scans_input
