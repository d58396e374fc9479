"""Sorts, top-k, and partitions of rows by slot."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from planner.functions.checked_int import as_int
from planner.ir.machine import BOOLEAN, INT32, INT64, UINT8, UINT16, UINT32, UINT64, Machine
from planner.ir.plan import Sort
from planner.ir.types import Float64, Int64
from planner.lowering.builder import ProgramBuilder, working_buffer
from planner.lowering.expressions import evaluate
from planner.lowering.keys import KeyEncoding, NormalizedKey, integer_key
from planner.lowering.pipeline import Materialized, PipelineBuilder, row_storage
from planner.optimizer.cardinality import estimate_rows
from planner.physical import values
from planner.physical.abi import TEXT_CHUNK_BYTES
from planner.physical.device import kernels
from planner.physical.operand import Operand
from planner.physical.program import Allocation, Argsort, RankText, Size
from planner.physical.values import (
    ONE,
    ROW,
    YES,
    BufferRef,
    Value,
    apply,
    binary,
    compare,
    integer,
    load,
)

_normalized_keys = kernels.sort.normalized_keys
# Below this, sorting everything is as quick as the two passes that narrow the rows down.
_TOP_K_FROM_ROWS = 50_000
_MIN_BUCKETS = 4096
_CHUNK_SIZE = 1 << 8 * TEXT_CHUNK_BYTES + 4


def lower_sort(builder: ProgramBuilder, sort: Sort, pipeline: PipelineBuilder) -> PipelineBuilder:
    """`pipeline` is the sort's input, whose keys are row-local."""

    def encodings(rows: PipelineBuilder) -> list[KeyEncoding]:
        return [KeyEncoding(evaluate(rows, k.expr), k.descending, k.nulls_last) for k in sort.keys]

    if sort.limit and estimate_rows(sort.input) > max(_TOP_K_FROM_ROWS, 16 * sort.limit):
        pipeline = builder.materialize(pipeline).scan() if pipeline.is_costly else pipeline
        _filter_by_threshold(builder, pipeline, encodings(pipeline), sort.limit)
    source = builder.materialize(pipeline)
    rows = source.scan()
    return in_order(builder, source, order_of(builder, rows, encodings(rows)), sort.limit)


def in_order(
    builder: ProgramBuilder, source: Materialized, order: BufferRef, limit: int | None = None
) -> PipelineBuilder:
    rows, max_rows = source.rows, source.max_rows
    if limit is not None:
        rows, max_rows = builder.derive(min, rows, limit), min(max_rows, limit)
    return PipelineBuilder(rows, max_rows, source.at(load(order, ROW)), ["sorted rows"])


def order_of(
    builder: ProgramBuilder, pipeline: PipelineBuilder, encodings: Sequence[KeyEncoding]
) -> BufferRef:
    """End an unfiltered pipeline with the row numbers that sort it."""
    words = sort_words(builder, pipeline, encodings)
    builder.add(Argsort(order := working_buffer(INT64), words))
    return order


def sort_words(
    builder: ProgramBuilder, pipeline: PipelineBuilder, encodings: Sequence[KeyEncoding]
) -> tuple[BufferRef, ...]:
    """End an unfiltered pipeline with unsigned words that order as its keys do."""
    ranked = [_ranked(builder, pipeline, each) if each.is_text else each for each in encodings]
    pipeline.description.append("sort keys")
    builder.write(pipeline, words := _words(ranked))
    return tuple(words)


def sorted_column(
    builder: ProgramBuilder, pipeline: PipelineBuilder, value: Operand
) -> tuple[BufferRef, BufferRef, Size]:
    """End a pipeline with `value` in memory, the row numbers that sort it, and their count."""
    encoding = KeyEncoding(value)
    if encoding.is_text or (value.in_place and not pipeline.is_filtered):
        pipeline.columns = {"value": value}
        source = builder.materialize(pipeline)
        scan = source.scan()
        order = order_of(builder, scan, [KeyEncoding(scan.columns["value"])])
        return source.buffers["value"], order, source.rows
    # One pass writes both the values and their keys.
    column, words = builder.new_buffer(value.layout(), value.template), _words([encoding])
    pipeline.description.append("sort keys")
    count = builder.write(pipeline, {column: value, **words})
    builder.add(Argsort(order := working_buffer(INT64), tuple(words)))
    return column, order, count


def _words(encodings: Sequence[KeyEncoding]) -> dict[BufferRef, Operand]:
    normalized = NormalizedKey(encodings)
    words = normalized.words([each.model for each in encodings])
    return {
        working_buffer(word_storage(size)): Operand(Int64, word)
        for word, size in zip(words, normalized.sizes, strict=True)
    }


def word_storage(size: int) -> Machine:
    """A radix sort's time follows the width of its keys."""
    return next(each for each in (UINT8, UINT16, UINT32, UINT64) if size <= each.limits.size)


def _ranked(
    builder: ProgramBuilder, pipeline: PipelineBuilder, encoding: KeyEncoding
) -> KeyEncoding:
    (texts,) = builder.columns_of(pipeline, encoding.model)
    builder.add(RankText(ranks := working_buffer(INT64), texts))
    rank = load(ranks, ROW)
    return replace(encoding, model=integer_key(rank, pipeline.row_limit, encoding.model.valid))


def _filter_by_threshold(
    builder: ProgramBuilder, pipeline: PipelineBuilder, encodings: list[KeyEncoding], limit: int
) -> None:
    """Top-k by threshold: filter on the normalized key's first word before sorting.

    Rows go round-robin into buckets, and the threshold is the `limit`-th best of the buckets'
    maxima. At least `limit` rows reach it, and with buckets to spare few others do.
    """
    leading = []
    for encoding in encodings:
        leading.append(replace(encoding, model=_abbreviated(encoding)))
        if encoding.is_text or len(encoding.sizes) > 1:
            break
    word = NormalizedKey(leading).words([encoding.model for encoding in leading])[0]
    priority = apply("invert", INT64, values.convert(word, INT64))

    buckets = max(_MIN_BUCKETS, 1 << (2 * limit).bit_length())
    best, order = working_buffer(UINT64), working_buffer(INT64)
    maxima = values.Address(INT64.pointer, best)
    bucketing = pipeline.fork()
    bucket = binary("&", ROW, integer(buckets - 1))
    bucketing.call(kernels.aggregate.accumulate.update_max, maxima, bucket, priority)
    builder.add(bucketing.build("maximum of each bucket", [Allocation(best, buckets, zeroed=True)]))
    builder.add(Argsort(order, (best,)))
    threshold = load(maxima, load(order, integer(buckets - limit)))
    pipeline.keep(apply(_normalized_keys.at_least_unsigned, BOOLEAN, priority, threshold))
    pipeline.description.append(f"filter by the threshold of the top {limit:,}")


def _abbreviated(encoding: KeyEncoding) -> Operand:
    """An abbreviated key: one word that orders as the key does, but may have more ties."""
    key = encoding.model
    if encoding.is_text:
        chunk = apply(_normalized_keys.text_chunk, INT64, key.value, values.zero(INT64), when=YES)
        return integer_key(chunk, _CHUNK_SIZE, key.valid)
    if len(encoding.sizes) > 1:
        # Such bounds are mostly far too wide, and the top bits then tell no rows apart.
        return Operand(Float64, as_int(key).as_float(), key.valid)
    return key


@dataclass(frozen=True)
class GroupedRows:
    """Rows ordered by slot: those of a slot that is `occupied` are `order[starts[s] : ends[s]]`."""

    order: BufferRef
    occupied: BufferRef
    starts: BufferRef
    ends: BufferRef


def partition(
    builder: ProgramBuilder,
    source: Materialized,
    slot_name: str,
    slots: Size,
    then_by: Sequence[str] = (),
) -> GroupedRows:
    """Partition materialized rows, stably, by a column of slot numbers below `slots`."""
    rows = source.scan()
    order = order_of(
        builder, rows, [KeyEncoding(rows.columns[name]) for name in (slot_name, *then_by)]
    )
    storage = row_storage(source.max_rows)
    occupied, starts, ends = working_buffer(INT32), working_buffer(storage), working_buffer(storage)

    def slot_at(place: Value, exists: Value) -> Value:
        return source.at(load(order, place, exists), exists)[slot_name].value

    slot, (is_first, is_last) = slot_at(ROW, YES), group_edges(slot_at, source.rows)
    places = PipelineBuilder(source.rows, source.max_rows, {}, ["sorted rows"])
    places.store(starts, slot, ROW, is_first)
    places.store(ends, slot, binary("+", ROW, ONE), is_last)
    places.call(kernels.core.bitmap.set_bit, values.address(occupied), slot, when=is_first)
    tables = Allocation(starts, slots), Allocation(ends, slots)
    bitmap = Allocation(occupied, slots, bits_per_row=1, zeroed=True)
    builder.add(places.build("mark where each key starts and ends", [bitmap, *tables]))
    return GroupedRows(order, occupied, starts, ends)


def group_edges(key_at: Callable[[Value, Value], Value], rows: Size) -> tuple[Value, Value]:
    """Head and tail flags of rows that are sorted by `key_at(place, exists)`."""

    def differs(neighbour: Value, exists: Value) -> Value:
        is_other = compare("!=", key_at(neighbour, exists), key_at(ROW, YES))
        return values.any_of(values.negation(exists), is_other)

    is_first = differs(binary("-", ROW, ONE), compare(">", ROW, values.zero(INT64)))
    after = binary("+", ROW, ONE)
    return is_first, differs(after, compare("<", after, integer(rows)))
