"""A table of groups whose floats, and whose order, are the same in every run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from planner.functions.aggregates.registry import AggregateContext
from planner.ir.expr import Aggregate
from planner.ir.machine import FLOAT64, INT64
from planner.ir.types import Float, Float64
from planner.lowering.aggregate.group_table import GroupContext, GroupTable
from planner.lowering.builder import ProgramBuilder, working_buffer
from planner.lowering.keys import KeyEncoding, integer_key
from planner.lowering.pipeline import MAX_ROWS, PipelineBuilder, row_storage
from planner.lowering.reproducible.sums import FixedPointSums, GroupConstants, in_cached_ranges
from planner.lowering.scans import substituted
from planner.lowering.sorting import group_edges, in_order, order_of
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.operand import Operand
from planner.physical.program import Allocation
from planner.physical.values import (
    ROW,
    YES,
    Apply,
    BufferRef,
    Constant,
    Value,
    all_of,
    apply,
    binary,
    load,
)

_fixed_point = kernels.aggregate.fixed_point
_Largest = Callable[[Value, Value], Value]
"""Gives the group's largest unsigned word, among the rows where a condition holds."""

_INVERTED_ROW = apply("invert", INT64, ROW)
_EMPTY_PRODUCT = Constant(FLOAT64, 1.0)


def new_table(
    builder: ProgramBuilder, rows: PipelineBuilder, keys: Sequence[Operand], expected_groups: float
) -> GroupTable:
    """The kind of table that the program's mode calls for."""
    kind = ReproducibleTable if builder.program.reproducible else GroupTable
    return kind(builder, rows, keys, expected_groups)


class ReproducibleTable(GroupTable):
    """The first pass accumulates only integers, among them the bounds for fixed-point sums.

    Which slot of a hash table a key gets is a race, so such groups go in the order of first rows.
    """

    def __init__(
        self,
        builder: ProgramBuilder,
        rows: PipelineBuilder,
        keys: Sequence[Operand],
        expected_groups: float,
    ) -> None:
        super().__init__(builder, rows, keys, expected_groups)
        # Later passes read a row's slot back, which leaves the cache to their own tables.
        self._slots_of_rows = working_buffer(row_storage(4 * rows.max_rows))
        kept = values.load(self._slots_of_rows, ROW)
        self._own_slot = self._slot if self.index.is_dense else values.convert(kept, INT64)
        self._constants = GroupConstants(self, self._own_slot)
        self._sums = FixedPointSums(self, self._constants)
        self._totals: dict[tuple[Value, Value], Value] = {}
        self._pivoted: dict[Value, Value] = {}
        """For each pivot, the values that it is one of."""

    def read_all(self) -> PipelineBuilder:
        if self.index.is_dense:
            return super().read_all()
        self.reader = self._in_first_row_order.fork()
        self.read_slot, self.reader.columns = self.reader.columns["slot"].value, {}
        return self.reader

    def read_keys(self) -> list[Operand]:
        def at_slot(key: Operand) -> Operand:
            value, valid = substituted([key.value, key.valid], {ROW: self.read_slot})
            return replace(key, value=value, valid=valid)

        return list(map(at_slot, super().read_keys()))

    def group_number(self) -> Value:
        if self.index.is_dense:
            return self._own_slot
        return values.load(self._numbers, *self.index.find(self.keys))

    def pivot(self, value: Value, when: Value) -> Value:
        pivot = self._constants.at_row(self._first(value, when, self._largest_at_slot))
        self._pivoted[pivot] = value
        return pivot

    def float_sum(self, term: Value, when: Value) -> Value:
        if (term, when) not in self._totals:
            views = self._largest_at_slot, self._largest_at_group
            bounds = (self._bound(term, when, largest) for largest in views)
            self._totals[term, when] = self._sums.add(term, when, *bounds)
        return self._totals[term, when]

    def close(self) -> None:
        again = self.rows.fork()
        if self._sums and not self.index.is_dense:
            self.rows.store(self._slots_of_rows, ROW, self._slot)
            self._allocations.append(Allocation(self._slots_of_rows, self.rows.rows))
        super().close()
        self._constants.write()
        self._sums.run(again, self._own_slot)

    def _passes(self, width: int) -> Iterable[PipelineBuilder]:
        # A hashed row has no slot to be chosen by until this very pass inserts its key.
        if self._sums and self.index.is_dense:
            return in_cached_ranges(self, self.rows, self._slot, width)
        return super()._passes(width)

    def _ctx(self, checks: PipelineBuilder, node: Aggregate, where: Value) -> AggregateContext:
        return _ReproducibleContext(checks, node, YES, self, where)

    @cached_property
    def _in_first_row_order(self) -> PipelineBuilder:
        """The hash table's groups, with a column of their slots."""
        slots = self.index.max_slots(self.rows.max_rows)
        groups = PipelineBuilder(self.index.slots, min(slots, MAX_ROWS), {}, ["groups"])
        groups.keep(self.index.is_claimed())
        first_row = apply("invert", INT64, self._largest_at_slot(_INVERTED_ROW, YES))
        groups.columns["slot"] = integer_key(ROW, slots)
        groups.columns["first"] = integer_key(first_row, self.rows.max_rows)
        materialized = self.builder.materialize(groups)
        firsts = materialized.scan()
        order = order_of(self.builder, firsts, [KeyEncoding(firsts.columns["first"])])
        ordered = in_order(self.builder, materialized.only("slot"), order)
        ordered.description = ["groups by first row"]
        return ordered

    @cached_property
    def _numbers(self) -> BufferRef:
        """For each slot that has a group, its place among the groups."""
        groups = self._in_first_row_order.fork()
        numbers = working_buffer(row_storage(self.rows.max_rows))
        groups.store(numbers, groups.columns["slot"].value, ROW)
        self.builder.add(groups.build("number the groups", [Allocation(numbers, self.index.slots)]))
        return numbers

    def _largest_at_slot(self, word: Value, when: Value) -> Value:
        """For a pipeline over the slots or, with no keys, for any."""
        if self.keys:
            return values.load(*self._cell("LARGEST", word, when, ROW))
        cell = self._cell("LARGEST", word, when, self._own_slot)
        return apply(_fixed_point.invariant_load, INT64, *cell)

    def _largest_at_group(self, word: Value, when: Value) -> Value:
        if self.keys:
            return self.word("LARGEST", word, when)
        return self._largest_at_slot(word, when)

    def _first(self, value: Value, when: Value, largest: _Largest) -> Value:
        """The group's first value, by arg-max: its bits go under the row's number, in sections."""
        width = min(64 - self.rows.row_limit.bit_length(), 32)
        mask, bits = Constant(INT64, (1 << width) - 1), values.bits_of(value)
        rank, first = binary("<<", _INVERTED_ROW, Constant(INT64, width)), values.zero(INT64)
        for shift in (Constant(INT64, each) for each in range(0, 64, width)):
            section = binary("&", binary(">>", bits, shift), mask)
            winner = binary("&", largest(binary("|", rank, section), when), mask)
            first = binary("|", first, binary("<<", winner, shift))
        return values.float_from(first)

    def _bound(self, term: Value, when: Value, largest: _Largest) -> Value:
        """At least the magnitude of each of the group's terms.

        The first pass has no pivots yet, so distances from one are bounded by the values' range.
        """
        match term:
            case Apply(operation="-", args=(value, pivot)) if self._pivoted.get(pivot) == value:
                key = apply(_fixed_point.ordered_key, INT64, value)
                ends = largest(key, when), largest(apply("invert", INT64, key), when)
                first = self._first(value, when, largest)
                return apply(_fixed_point.max_distance, FLOAT64, *ends, first)
            case Apply(operation="*", args=(left, right)) if self._reads_pivot(term):
                return binary("*", *(self._bound(each, when, largest) for each in (left, right)))
        assert not self._reads_pivot(term), "only products of distances may read a pivot"
        return values.float_from(largest(apply(_fixed_point.magnitude_bits, INT64, term), when))

    def _reads_pivot(self, term: Value) -> bool:
        return any(value in self._pivoted for value in values.reached_from(term))


@dataclass(frozen=True)
class _ReproducibleContext(GroupContext):
    table: ReproducibleTable

    def accumulate(self, operation: str, value: Value, when: Value) -> Value:
        if value.machine == FLOAT64 and operation == "add":
            return self.table.float_sum(value, all_of(self.where, when))
        # An integer product's float estimate only tells whether it overflows.
        if operation == "multiply" and isinstance(self.dtype, Float):
            has_rows = self.has_rows(when)
            return _product_in_row_order(self.table, value, all_of(self.where, when), has_rows)
        return super().accumulate(operation, value, when)


def _product_in_row_order(table: GroupTable, factor: Value, when: Value, has_rows: Value) -> Value:
    """The product for the table's reader, as the last value of a segmented scan in row order."""
    builder, slots = table.builder, table.index.max_slots(table.rows.max_rows)
    number, slot = table.group_number(), table.index.find(table.keys)[0]
    rows = table.rows.fork()
    rows.keep(when)
    rows.columns = {"factor": Operand(Float64, factor)}
    rows.columns |= {"number": integer_key(number, slots), "slot": integer_key(slot, slots)}
    source = builder.materialize(rows)
    scan = source.scan()
    order = order_of(builder, scan, [KeyEncoding(scan.columns["number"])]) if table.keys else None

    def at(name: str, place: Value, exists: Value = YES) -> Value:
        row = load(order, place, exists) if order else place
        return source.at(row, exists)[name].value

    is_first, is_last = group_edges(partial(at, "slot"), source.rows)
    places = PipelineBuilder(source.rows, source.max_rows, {}, ["rows by group"])
    terms, products = (at("factor", ROW),), working_buffer(FLOAT64)
    (running,) = places.running(
        kernels.scan.operators.multiply, terms, (_EMPTY_PRODUCT,), restart=is_first
    )
    places.store(products, at("slot", ROW), running, is_last)
    builder.add(places.build("multiply in order", [Allocation(products, table.index.slots)]))
    exists = values.all_of(table.readable, has_rows)
    return values.select(exists, load(products, table.read_slot, exists), _EMPTY_PRODUCT)
