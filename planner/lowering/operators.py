"""Each kind of plan node as steps of a stream. Only what must see every row ends a pipeline."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce, singledispatch

from planner.ir.display import show
from planner.ir.expr import Aggregate, Column, Expr, Over
from planner.ir.helper_names import stem_of
from planner.ir.machine import HOST, INT64, TEXT, narrowest_storage
from planner.ir.plan import (
    AsofJoin,
    Concat,
    Expand,
    Filter,
    Gather,
    GroupBy,
    Join,
    Plan,
    Project,
    Rows,
    Scan,
    Slice,
    Sort,
    Spool,
    unused_name,
)
from planner.ir.predicates import conjuncts
from planner.ir.source import Layout, StoredSource
from planner.ir.types import Bounds, List, String
from planner.lowering.builder import ProgramBuilder
from planner.lowering.column_batches import MAX_COMPUTED, is_wide, lower_wide
from planner.lowering.expressions import evaluate
from planner.lowering.join.asof import lower_asof_join
from planner.lowering.join.hash_join import lower_join, lower_repeat
from planner.lowering.pipeline import MAX_ROWS, Materialized, PipelineBuilder
from planner.lowering.sorting import lower_sort
from planner.lowering.window import expressions
from planner.optimizer.cardinality import estimate_rows
from planner.physical import values
from planner.physical.batch_source import BatchSource
from planner.physical.operand import null
from planner.physical.program import source_column
from planner.physical.steps import Evidence, Failure, UploadLists
from planner.physical.values import NO, YES, BufferRef, binary, compare, integer
from planner.rewrites.groups import in_first_row_order
from planner.rewrites.window_normal_form import normalise, outermost

_IDLE_FROM_LANES = 8


@singledispatch
def stream_of(plan: Plan, builder: ProgramBuilder) -> PipelineBuilder:
    raise AssertionError(f"{plan} has no lowering")


@stream_of.register
def _scan(plan: Scan, builder: ProgramBuilder) -> PipelineBuilder:
    source, program = plan.source, builder.program
    assert isinstance(source, StoredSource)
    slots = {name: BufferRef(source.layout(name)) for name in plan.columns}
    for name, slot in slots.items():
        program.inputs[slot] = source_column(source, name)
        program.templates[slot] = (program.inputs[slot],)
    if isinstance(source, BatchSource):
        return Materialized(source.count, source.max_rows, slots, f"read {source.label}").stream()
    return Materialized(source.rows, source.rows, slots, f"read {source.label}").stream()


@stream_of.register
def _rows(plan: Rows, builder: ProgramBuilder) -> PipelineBuilder:
    return PipelineBuilder(plan.count, plan.count, {}, [f"count to {plan.count:,}"])


@stream_of.register
def _shared(plan: Spool, builder: ProgramBuilder) -> PipelineBuilder:
    return builder.share(plan).stream()


def lower_with_windows(
    builder: ProgramBuilder, plan: Plan, exprs: Sequence[Expr]
) -> tuple[PipelineBuilder, list[Expr]]:
    """The rows of `plan`, and `exprs` in a form that `evaluate` can lower on them."""
    exprs = [expr if isinstance(expr, Column) else normalise(expr) for expr in exprs]
    computed = [expr for expr in exprs if not isinstance(expr, Column)]
    stream = expressions.prepared(builder, builder.stream(plan), computed, passes=0)
    expressions.resolve(builder, plan, stream, computed)
    return stream, exprs


@stream_of.register
def _project(plan: Project, builder: ProgramBuilder) -> PipelineBuilder:
    if is_wide(plan):
        return lower_wide(builder, plan)
    stream, exprs = lower_with_windows(builder, plan.input, plan.expressions)
    columns = {name: evaluate(stream, expr) for name, expr in zip(plan.schema, exprs, strict=True)}
    inputs = set(map(id, stream.columns.values()))
    if computed := [name for name, column in columns.items() if id(column) not in inputs]:
        stream.description.append(f"compute {', '.join(repr(stem_of(name)) for name in computed)}")
    stream.set_columns(columns)
    # A chain of projections grows wide one column at a time.
    is_full = sum(not column.origin for column in columns.values()) > MAX_COMPUTED
    return builder.store(stream).stream() if is_full else stream


@stream_of.register
def _filter(plan: Filter, builder: ProgramBuilder) -> PipelineBuilder:
    stream, (predicate,) = lower_with_windows(builder, plan.input, [plan.predicate])
    # Term by term, so that each loads its columns only for the rows that are left.
    for term in conjuncts(predicate) if predicate.is_row_local else [predicate]:
        stream.keep(evaluate(stream, term).is_true)
    stream.description.append(f"filter {show(plan.predicate)}")
    return stream


@stream_of.register
def _group_by(plan: GroupBy, builder: ProgramBuilder) -> PipelineBuilder:
    if is_wide(plan):
        return lower_wide(builder, plan)
    if plan.maintain_order and plan.keys:
        return builder.stream(in_first_row_order(plan))
    keys = tuple(normalise(key) for _, key in plan.keys)
    distinct_keys = tuple(dict.fromkeys(keys))
    results = [normalise(expr, distinct_keys) for _, expr in plan.aggregates]
    aggregates = outermost(results)
    rows = builder.stream(plan.input)
    if _would_idle_lanes(plan, rows):
        rows = builder.settle(rows)
    rows = expressions.prepared(builder, rows, [*keys, *results], len(aggregates))
    inputs = [arg for window in aggregates for arg in window.args[0].args]
    expressions.resolve(builder, plan.input, rows, [*keys, *inputs])

    table = expressions.group_table(builder, plan.input, rows, distinct_keys)
    groups = table.read_all()
    for window in aggregates:
        assert isinstance(window, Over)
        assert isinstance(window.operand, Aggregate)
        groups.known[window, YES] = table.result(window.operand)
    table.close()
    decoded = dict(zip(distinct_keys, table.read_keys(), strict=True))
    columns = [*(decoded[key] for key in keys), *(evaluate(groups, expr) for expr in results)]
    groups.set_columns(dict(zip(plan.schema, columns, strict=True)))
    return groups


def _would_idle_lanes(plan: GroupBy, rows: PipelineBuilder) -> bool:
    """Whether a join leaves few rows with text to hash, each of which would hold up a warp."""
    keys = (rows.columns[name] for _, key in plan.keys for name in key.columns)
    return (
        rows.is_costly
        and rows.is_filtered
        and any(key.value.machine == TEXT for key in keys)
        and _IDLE_FROM_LANES * estimate_rows(plan.input) < rows.max_rows
    )


@stream_of.register
def _join(plan: Join, builder: ProgramBuilder) -> PipelineBuilder:
    return lower_join(builder, plan)


@stream_of.register
def _asof_join(plan: AsofJoin, builder: ProgramBuilder) -> PipelineBuilder:
    return lower_asof_join(builder, plan)


@stream_of.register
def _repeat(plan: Expand, builder: ProgramBuilder) -> PipelineBuilder:
    return lower_repeat(builder, plan)


@stream_of.register
def _sort(plan: Sort, builder: ProgramBuilder) -> PipelineBuilder:
    if all(key.expr.is_row_local for key in plan.keys):
        return lower_sort(builder, plan, builder.stream(plan.input))
    names = [unused_name(f"key{number}", plan.schema) for number in range(len(plan.keys))]
    keyed = Project(plan.input, (*plan.all_columns, *zip(names, plan.expressions, strict=True)))
    keys = (replace(key, expr=keyed.column(n)) for key, n in zip(plan.keys, names, strict=True))
    return builder.stream(Project(Sort(keyed, tuple(keys), plan.limit), plan.all_columns))


@stream_of.register
def _slice(plan: Slice, builder: ProgramBuilder) -> PipelineBuilder:
    stream, offset, length = builder.stream(plan.input), plan.offset, plan.length
    if offset >= 0 and length is not None and not stream.is_filtered:
        stream.rows = builder.derive(min, stream.rows, offset + length)
    stored = builder.store(stream)

    def clipped(rows: int, past_start: int | None) -> int:
        start = offset if offset >= 0 else rows + offset
        return rows if past_start is None else min(max(start + past_start, 0), rows)

    start = builder.derive(lambda rows: clipped(rows, 0), stored.rows)
    count = builder.derive(lambda rows: clipped(rows, length) - clipped(rows, 0), stored.rows)
    slots = {name: builder.take(slot, None, start, count) for name, slot in stored.slots.items()}
    max_rows = stored.max_rows if length is None else min(stored.max_rows, length)
    return Materialized(count, max_rows, slots).stream()


@stream_of.register
def _gather(plan: Gather, builder: ProgramBuilder) -> PipelineBuilder:
    stored, stream = builder.store(builder.stream(plan.left)), builder.stream(plan.right)
    (index,), count = stream.columns.values(), integer(stored.rows)
    row = binary(
        "+", index.value, values.select(compare("<", index.value, integer(0)), count, integer(0))
    )
    outside = values.any_of(compare("<", row, integer(0)), compare(">=", row, count))
    failure = Failure(Gather.OUT_OF_RANGE, (Evidence(index, ""),), "index")
    stream.check(values.all_of(index.valid, outside), failure)
    stream.set_columns(stored.at(values.convert(row, INT64), index.valid))
    stream.description.append("gather")
    return stream


@stream_of.register
def _concat(plan: Concat, builder: ProgramBuilder) -> PipelineBuilder:
    parts = [builder.store(_without_null_columns(builder.stream(part))) for part in plan.parts]
    slots = {}
    for name, dtype in plan.schema.items():
        if isinstance(dtype, List):
            _onto_one_side(builder, parts, name)
        layouts = [part.slots[name].layout for part in parts if name in part.slots]
        layout = reduce(_common_layout, layouts or [null(dtype).layout()])
        layout = replace(layout, nullable=layout.nullable or len(layouts) < len(parts))
        pieces = [part.slots.get(name, part.rows) for part in parts]
        slots[name] = builder.concatenate(layout, pieces)
    rows = builder.derive(lambda *counts: sum(counts), *(part.rows for part in parts))
    return Materialized(rows, min(sum(part.max_rows for part in parts), MAX_ROWS), slots).stream()


def _onto_one_side(builder: ProgramBuilder, parts: Sequence[Materialized], name: str) -> None:
    """Upload a column of lists wherever it is on the host, if some part has it on the target."""
    held = [part.slots for part in parts if name in part.slots]
    on_host = [slots for slots in held if slots[name].layout.storage == HOST]
    for slots in on_host if len(on_host) < len(held) else ():
        uploaded = BufferRef(Layout(slots[name].layout.dtype, TEXT, nullable=True))
        builder.add(UploadLists(uploaded, slots[name]))
        slots[name] = uploaded


def _without_null_columns(stream: PipelineBuilder) -> PipelineBuilder:
    """Padding, as in an outer join, must not cost the other parts their dictionary or bounds."""
    stream.columns = {name: each for name, each in stream.columns.items() if each.valid != NO}
    return stream


def _common_layout(first: Layout, second: Layout) -> Layout:
    nullable = first.nullable or second.nullable
    if first.dictionary is not second.dictionary:
        return Layout(String, TEXT, nullable)
    if first.bounds is None or second.bounds is None:
        return replace(first, nullable=nullable)
    bounds: Bounds = first.bounds.union(second.bounds)
    return replace(first, storage=narrowest_storage(bounds), nullable=nullable, bounds=bounds)
