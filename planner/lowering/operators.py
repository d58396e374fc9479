"""Each kind of plan node as steps of a pipeline. Only a pipeline breaker ends one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce, singledispatch

from planner.ir.display import show
from planner.ir.expr import Column, Expr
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
from planner.lowering.join.hash_join import lower_expand, lower_join
from planner.lowering.pipeline import MAX_ROWS, Materialized, PipelineBuilder
from planner.lowering.sorting import lower_sort
from planner.lowering.window import expressions
from planner.optimizer.cardinality import estimate_rows
from planner.physical import values
from planner.physical.batch_source import BatchSource
from planner.physical.operand import null
from planner.physical.steps import Evidence, Failure, UploadLists
from planner.physical.values import NO, YES, BufferRef, binary, compare, integer
from planner.rewrites.operators import in_first_row_order
from planner.rewrites.window_normal_form import aggregate_of, normalise, outermost

_MIN_IDLE_LANES = 8


@singledispatch
def lower_node(plan: Plan, builder: ProgramBuilder) -> PipelineBuilder:
    raise AssertionError(f"{plan} has no lowering")


@lower_node.register
def _scan(plan: Scan, builder: ProgramBuilder) -> PipelineBuilder:
    source, program = plan.source, builder.program
    assert isinstance(source, StoredSource)
    buffers = {name: BufferRef(source.layout(name)) for name in plan.columns}
    for name, buffer in buffers.items():
        program.inputs[buffer] = source.serial, name
        program.templates[buffer] = (program.inputs[buffer],)
    if isinstance(source, BatchSource):
        return Materialized(source.count, source.max_rows, buffers, f"read {source.label}").scan()
    return Materialized(source.rows, source.rows, buffers, f"read {source.label}").scan()


@lower_node.register
def _rows(plan: Rows, builder: ProgramBuilder) -> PipelineBuilder:
    return PipelineBuilder(plan.count, plan.count, {}, [f"count to {plan.count:,}"])


@lower_node.register
def _spool(plan: Spool, builder: ProgramBuilder) -> PipelineBuilder:
    return builder.share(plan).scan()


def lower_with_windows(
    builder: ProgramBuilder, plan: Plan, exprs: Sequence[Expr]
) -> tuple[PipelineBuilder, list[Expr]]:
    """The rows of `plan`, and `exprs` in a form that `evaluate` can lower on them."""
    exprs = [expr if isinstance(expr, Column) else normalise(expr) for expr in exprs]
    computed = [expr for expr in exprs if not isinstance(expr, Column)]
    pipeline = expressions.prepared(builder, builder.lower(plan), computed, passes=0)
    expressions.resolve(builder, plan, pipeline, computed)
    return pipeline, exprs


@lower_node.register
def _project(plan: Project, builder: ProgramBuilder) -> PipelineBuilder:
    if is_wide(plan):
        return lower_wide(builder, plan)
    pipeline, exprs = lower_with_windows(builder, plan.input, plan.expressions)
    columns = {
        name: evaluate(pipeline, expr) for name, expr in zip(plan.schema, exprs, strict=True)
    }
    inputs = set(map(id, pipeline.columns.values()))
    if computed := [name for name, column in columns.items() if id(column) not in inputs]:
        pipeline.description.append(
            f"compute {', '.join(repr(stem_of(name)) for name in computed)}"
        )
    pipeline.set_columns(columns)
    # A chain of projections grows wide one column at a time.
    is_full = sum(not column.origin for column in columns.values()) > MAX_COMPUTED
    return builder.materialize(pipeline).scan() if is_full else pipeline


@lower_node.register
def _filter(plan: Filter, builder: ProgramBuilder) -> PipelineBuilder:
    pipeline, (predicate,) = lower_with_windows(builder, plan.input, [plan.predicate])
    # Term by term, so that each loads its columns only for the rows that are left.
    for term in conjuncts(predicate) if predicate.is_row_local else [predicate]:
        pipeline.keep(evaluate(pipeline, term).is_true)
    pipeline.description.append(f"filter {show(plan.predicate)}")
    return pipeline


@lower_node.register
def _group_by(plan: GroupBy, builder: ProgramBuilder) -> PipelineBuilder:
    if is_wide(plan):
        return lower_wide(builder, plan)
    if plan.maintain_order and plan.keys:
        return builder.lower(in_first_row_order(plan))
    keys = tuple(normalise(key) for _, key in plan.keys)
    distinct_keys = tuple(dict.fromkeys(keys))
    results = [normalise(expr, distinct_keys) for _, expr in plan.aggregates]
    aggregates = outermost(results)
    rows = builder.lower(plan.input)
    if _would_diverge(plan, rows):
        rows = builder.materialize_if_needed(rows)
    rows = expressions.prepared(builder, rows, [*keys, *results], len(aggregates))
    inputs = [arg for window in aggregates for arg in window.args[0].args]
    expressions.resolve(builder, plan.input, rows, [*keys, *inputs])

    table = expressions.group_table(builder, plan.input, rows, distinct_keys)
    groups = table.read_all()
    for window in aggregates:
        groups.known[window, YES] = table.result(aggregate_of(window))
    table.close()
    decoded = dict(zip(distinct_keys, table.read_keys(), strict=True))
    columns = [*(decoded[key] for key in keys), *(evaluate(groups, expr) for expr in results)]
    groups.set_columns(dict(zip(plan.schema, columns, strict=True)))
    return groups


def _would_diverge(plan: GroupBy, rows: PipelineBuilder) -> bool:
    """Whether to compact after a selective join: hashing text in sparse lanes diverges warps."""
    keys = (rows.columns[name] for _, key in plan.keys for name in key.columns)
    return (
        rows.is_costly
        and rows.is_filtered
        and any(key.value.machine == TEXT for key in keys)
        and _MIN_IDLE_LANES * estimate_rows(plan.input) < rows.max_rows
    )


lower_node.register(Join, lower_join)
lower_node.register(AsofJoin, lower_asof_join)
lower_node.register(Expand, lower_expand)


@lower_node.register
def _sort(plan: Sort, builder: ProgramBuilder) -> PipelineBuilder:
    if plan.is_row_local:
        return lower_sort(builder, plan, builder.lower(plan.input))
    names = [unused_name(f"key{number}", plan.schema) for number in range(len(plan.keys))]
    keyed = plan.input.append_columns(tuple(zip(names, plan.expressions, strict=True)))
    keys = (replace(key, expr=keyed.column(n)) for key, n in zip(plan.keys, names, strict=True))
    return builder.lower(Project(Sort(keyed, tuple(keys), plan.limit), plan.all_columns))


@lower_node.register
def _slice(plan: Slice, builder: ProgramBuilder) -> PipelineBuilder:
    pipeline, offset, length = builder.lower(plan.input), plan.offset, plan.length
    if offset >= 0 and length is not None and not pipeline.is_filtered:
        pipeline.rows = builder.derive(min, pipeline.rows, offset + length)
    source = builder.materialize(pipeline)

    def clipped(rows: int, past_start: int | None) -> int:
        start = offset if offset >= 0 else rows + offset
        return rows if past_start is None else min(max(start + past_start, 0), rows)

    start = builder.derive(lambda rows: clipped(rows, 0), source.rows)
    count = builder.derive(lambda rows: clipped(rows, length) - clipped(rows, 0), source.rows)
    buffers = {
        name: builder.take(buffer, None, start, count) for name, buffer in source.buffers.items()
    }
    max_rows = source.max_rows if length is None else min(source.max_rows, length)
    return Materialized(count, max_rows, buffers).scan()


@lower_node.register
def _gather(plan: Gather, builder: ProgramBuilder) -> PipelineBuilder:
    source, pipeline = builder.materialize(builder.lower(plan.left)), builder.lower(plan.right)
    (index,), count = pipeline.columns.values(), integer(source.rows)
    row = binary(
        "+", index.value, values.select(compare("<", index.value, integer(0)), count, integer(0))
    )
    outside = values.any_of(compare("<", row, integer(0)), compare(">=", row, count))
    failure = Failure(Gather.OUT_OF_RANGE, (Evidence(index, ""),), "index")
    pipeline.check(values.all_of(index.valid, outside), failure)
    pipeline.set_columns(source.at(values.convert(row, INT64), index.valid))
    pipeline.description.append("gather")
    return pipeline


@lower_node.register
def _concat(plan: Concat, builder: ProgramBuilder) -> PipelineBuilder:
    parts = [builder.materialize(_without_null_columns(builder.lower(part))) for part in plan.parts]
    buffers = {}
    for name, dtype in plan.schema.items():
        if isinstance(dtype, List):
            _onto_one_side(builder, parts, name)
        layouts = [part.buffers[name].layout for part in parts if name in part.buffers]
        layout = reduce(_common_layout, layouts or [null(dtype).layout()])
        layout = replace(layout, nullable=layout.nullable or len(layouts) < len(parts))
        pieces = [part.buffers.get(name, part.rows) for part in parts]
        buffers[name] = builder.concatenate(layout, pieces)
    rows = builder.derive(lambda *counts: sum(counts), *(part.rows for part in parts))
    return Materialized(rows, min(sum(part.max_rows for part in parts), MAX_ROWS), buffers).scan()


def _onto_one_side(builder: ProgramBuilder, parts: Sequence[Materialized], name: str) -> None:
    """Upload a column of lists wherever it is on the host, if some part has it on the target."""
    held = [part.buffers for part in parts if name in part.buffers]
    on_host = [buffers for buffers in held if buffers[name].layout.storage == HOST]
    for buffers in on_host if len(on_host) < len(held) else ():
        uploaded = BufferRef(Layout(buffers[name].layout.dtype, TEXT, nullable=True))
        builder.add(UploadLists(uploaded, buffers[name]))
        buffers[name] = uploaded


def _without_null_columns(pipeline: PipelineBuilder) -> PipelineBuilder:
    """Null padding, as in an outer join, must not erase the other inputs' dictionary or bounds."""
    pipeline.columns = {name: each for name, each in pipeline.columns.items() if each.valid != NO}
    return pipeline


def _common_layout(first: Layout, second: Layout) -> Layout:
    nullable = first.nullable or second.nullable
    if first.dictionary is not second.dictionary:
        return Layout(String, TEXT, nullable)
    if first.bounds is None or second.bounds is None:
        return replace(first, nullable=nullable)
    bounds: Bounds = first.bounds.union(second.bounds)
    return replace(first, storage=narrowest_storage(bounds), nullable=nullable, bounds=bounds)
