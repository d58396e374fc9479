"""Very wide projections and aggregations, split into pipelines of a batch of columns each.

One kernel for them all would spill its registers and take minutes to compile. Batches of like
columns have the same kernel text, so a frame of any width compiles only a few kernels.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from heapq import nlargest
from itertools import chain

from planner.ir.expr import Column, Expr, FunctionCall, Named, walk
from planner.ir.plan import GroupBy, Plan, Project, Spool
from planner.lowering.builder import ProgramBuilder
from planner.lowering.pipeline import Materialized, PipelineBuilder

MAX_COMPUTED = 64
"""The columns that one pipeline computes. Up to here, reading the input only once is worth more."""
_COMPUTED_PER_BATCH = 16
_TILE_SIDE = 4
"""A tile of pairs of columns fills a batch."""


def is_wide(plan: Project | GroupBy) -> bool:
    if isinstance(plan, Project):
        return len(_computed(plan.outputs)) > MAX_COMPUTED
    # Batches are aligned by first-row order, which needs keys that are the same in each.
    has_steady_keys = all(key.is_row_local for _, key in plan.keys)
    return has_steady_keys and len(plan.aggregates) > MAX_COMPUTED


def lower_wide(builder: ProgramBuilder, plan: Project | GroupBy) -> PipelineBuilder:
    source = builder.share(Spool(plan.input))

    def rows(*used: Named) -> Plan:
        """Only the columns that a batch reads, or planning would grow with the width's square."""
        found = _columns(*(expr for outputs in used for _, expr in outputs))
        columns = {each.name: each for each in found}
        narrow = Spool(Project(plan.input, tuple(columns.items())))
        builder.shared[narrow] = replace(
            source, buffers={name: source.buffers[name] for name in columns}
        )
        return narrow

    batches: list[Plan]
    if isinstance(plan, Project):
        copied = tuple(pair for pair in plan.outputs if isinstance(pair[1], Column))
        computed = _in_batches(_computed(plan.outputs), source)
        batches = [Project(rows(each), each) for each in (*computed, copied)]
    else:
        batches = [
            GroupBy(rows(plan.keys, each), plan.keys, each, True)
            for each in _in_batches(plan.aggregates, source)
        ]
    materialized = [builder.materialize(builder.lower(batch)) for batch in batches if batch.schema]
    buffers = {name: buffer for batch in materialized for name, buffer in batch.buffers.items()}
    return replace(materialized[0], buffers={name: buffers[name] for name in plan.schema}).scan()


def _computed(outputs: Named) -> Named:
    return tuple(pair for pair in outputs if not isinstance(pair[1], Column))


def _in_batches(outputs: Named, source: Materialized) -> list[Named]:
    """Batches with the same mix of kinds, in the same order, for as long as the kinds last."""
    waiting: dict[Hashable, list[Named]] = {}
    for bundle in reversed(_bundles(outputs)):
        waiting.setdefault(_kind(bundle, source), []).append(bundle)
    kinds, batches = list(reversed(waiting.values())), []
    while kinds := [bundles for bundles in kinds if bundles]:
        mix = _mix(nlargest(_COMPUTED_PER_BATCH, kinds, key=len))
        for _ in range(min(len(bundles) // count for bundles, count in mix)):
            taken = [bundles.pop() for bundles, count in mix for _ in range(count)]
            batches.append(tuple(chain(*taken)))
    return batches


def _mix(kinds: list[list[Named]]) -> list[tuple[list[Named], int]]:
    """How many bundles of each kind fill a batch, in proportion: by highest averages."""
    counts, room = [0] * len(kinds), _COMPUTED_PER_BATCH
    while fitting := [
        at for at, each in enumerate(kinds) if counts[at] < len(each) and len(each[0]) <= room
    ]:
        best = max(fitting, key=lambda at: len(kinds[at]) / (counts[at] + 1))
        counts[best] += 1
        room -= len(kinds[best][0])
    return [(bundles, count) for bundles, count in zip(kinds, counts, strict=True) if count]


def _bundles(outputs: Named) -> list[Named]:
    """Outputs that stay together, since they share loads, sums and sorts.

    Those are the outputs of the same columns. Where most pairs of some columns are read, as for a
    correlation matrix, they are the outputs in one tile of that matrix.
    """
    pairs = {expr.columns for _, expr in outputs if len(expr.columns) == 2}
    paired = dict.fromkeys(
        column.name for _, expr in outputs if expr.columns in pairs for column in _columns(expr)
    )
    is_matrix = len(pairs) >= _TILE_SIDE * len(paired)
    tiles = {name: place // _TILE_SIDE for place, name in enumerate(paired)}
    together: dict[Hashable, list[tuple[str, Expr]]] = {}
    for name, expr in outputs:
        is_tiled = is_matrix and expr.columns in pairs
        key = frozenset(map(tiles.get, expr.columns)) if is_tiled else expr.columns
        together.setdefault(key, []).append((name, expr))
    return [
        tuple(each[start : start + _COMPUTED_PER_BATCH])
        for each in together.values()
        for start in range(0, len(each), _COMPUTED_PER_BATCH)
    ]


def _kind(bundle: Named, source: Materialized) -> Hashable:
    """Bundles of one kind are likely to have the same row code. Constants are its parameters."""

    def shape(expr: Expr) -> tuple[object, ...]:
        if isinstance(expr, Column):
            layout = source.buffers[expr.name].layout
            return layout.dtype, layout.storage, layout.nullable
        return type(expr), expr.dtype, expr.function if isinstance(expr, FunctionCall) else None

    return tuple(tuple(map(shape, walk(expr))) for _, expr in bundle)


def _columns(*exprs: Expr) -> list[Column]:
    return [each for each in walk(*exprs) if isinstance(each, Column)]
