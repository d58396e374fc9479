"""A deterministic product of floats, as the last value of a segmented scan in row order."""

from __future__ import annotations

from functools import partial

from planner.ir.machine import FLOAT64
from planner.ir.types import Float64
from planner.lowering.aggregate.group_table import GroupTable
from planner.lowering.builder import working_buffer
from planner.lowering.keys import KeyEncoding, integer_key
from planner.lowering.pipeline import PipelineBuilder
from planner.lowering.sorting import group_edges, order_of
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.operand import Operand
from planner.physical.program import Allocation
from planner.physical.values import ROW, YES, Constant, Value, load

_EMPTY_PRODUCT = Constant(FLOAT64, 1.0)


def product_in_row_order(table: GroupTable, factor: Value, when: Value, has_rows: Value) -> Value:
    """The product for the table's reader."""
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
