"""Least squares for each group: sort the rows by group, and leave the rest to `FitGroups`.

Only row numbers are sorted. Float64 columns are read where they are, even behind a filter.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from planner.ir.expr import Aggregate, Over
from planner.ir.machine import BOOLEAN, FLOAT64, INT8, INT64, UINT64
from planner.ir.types import Float64, Int64
from planner.lowering.aggregate.group_table import GroupTable
from planner.lowering.builder import ProgramBuilder, working_buffer
from planner.lowering.expressions import evaluate
from planner.lowering.pipeline import Materialized, PipelineBuilder
from planner.lowering.sorting import word_storage
from planner.physical import values
from planner.physical.operand import Operand
from planner.physical.program import Allocation, Argsort
from planner.physical.steps import Store
from planner.physical.values import (
    ROW,
    YES,
    BufferRef,
    Constant,
    Value,
    address,
    binary,
    compare,
    integer,
    load,
)
from planner.regression.model import Model
from planner.regression.physical import FitGroups
from planner.rewrites.window_normal_form import aggregate_of

_ONE = Constant(INT64, 1)


def fit_groups(
    builder: ProgramBuilder,
    rows: PipelineBuilder,
    model: Model,
    variables: Sequence[Operand],
    make_table: Callable[[], GroupTable],
    results: tuple[BufferRef, ...],
    clusters: GroupTable | None = None,
    partials: BufferRef | None = None,
) -> tuple[GroupTable, Materialized, BufferRef]:
    """`variables` are the regressors, the response and any weights. `rows` is left as it is.

    Gives the table, and the groups' keys and slots in the order of their results.
    """
    is_usable, weights = are_numbers(variables), variables[model.size - 1 :]
    for weight in weights:
        is_usable = values.all_of(is_usable, compare("!=", weight.value, values.zero(FLOAT64)))
    columns = [each.in_place or working_buffer(FLOAT64) for each in variables]
    written = {c: x.value for c, x in zip(columns, variables, strict=True) if not x.in_place}
    cluster_numbers = None
    if clusters:
        written[cluster_numbers := working_buffer(UINT64)] = clusters.group_number()
        clusters.close()
        is_usable = values.all_of(is_usable, clusters.keys[0].valid)
    written[flags := working_buffer(INT8)] = is_usable
    _write_in_place(builder, rows.fork(), written, "compute the variables", zeroed=False)
    is_fitted = values.convert(load(address(flags), ROW), BOOLEAN)

    table = make_table()
    groups = table.read_all()
    fitted, present = (table.word("COUNT", _ONE, when) for when in (is_fitted, YES))
    table.close()
    end = groups.prefix_sum(fitted)
    decoded = table.read_keys()
    keys = {builder.new_buffer(key.layout(), key.template): key for key in decoded}
    numbers = {
        working_buffer(INT64): Operand(Int64, value)
        for value in (end, binary("-", present, fitted), table.read_slot)
    }
    ends, dropped, slots = numbers
    count = builder.write(groups, keys | numbers)

    # Rows that are not fitted keep the key zero, and so come before every group.
    numbering = rows.fork()
    numbering.keep(is_fitted)
    key = working_buffer(word_storage(table.index.max_slots(rows.max_rows) + 1))
    number = binary("+", table.group_number(), _ONE)
    _write_in_place(builder, numbering, {key: number}, "number the groups", zeroed=True)
    order = working_buffer(INT64)
    builder.add(Argsort(order, (key, cluster_numbers) if cluster_numbers else (key,)))
    listed = cluster_numbers, order, ends, dropped
    builder.add(
        FitGroups(results, model, tuple(columns), *listed, partials, builder.program.reproducible)
    )
    most, by_number = min(groups.max_rows, max(rows.max_rows, 1)), enumerate(keys)
    return table, Materialized(count, most, {str(n): key for n, key in by_number}), slots


def fit_of(coefficient: Aggregate) -> Aggregate:
    """What the coefficients of one fit have in common."""
    return replace(coefficient, options=coefficient.options._replace(term=None))


def read_coefficients(
    builder: ProgramBuilder,
    rows: PipelineBuilder,
    windows: Sequence[Over],
    make_table: Callable[[], GroupTable],
) -> None:
    """Make `windows`, which are coefficients over the same keys, known to the rows."""
    fits: dict[Aggregate, dict[Over, int]] = {}
    for window in windows:
        call = aggregate_of(window)
        fits.setdefault(fit_of(call), {})[window] = call.options.term
    for call, terms in fits.items():
        model, estimates = call.options.model, working_buffer(FLOAT64)
        where = evaluate(rows, call.where).is_true
        variables = [evaluate(rows, expr, where) for expr in call.inputs]
        variables[0] = variables[0].only_where(where)
        table, groups, slots = fit_groups(builder, rows, model, variables, make_table, (estimates,))
        index, numbers = table.index, working_buffer(INT64)
        listing = PipelineBuilder(groups.rows, groups.max_rows, {}, ["groups"])
        listing.steps.append(Store(address(numbers), load(address(slots), ROW), ROW))
        builder.add(
            listing.build("store each slot's fit number", [Allocation(numbers, index.slots)])
        )
        slot, found = index.find(table.keys)
        fit = load(address(numbers), slot, found)
        for window, term in terms.items():
            rows.known[window, YES] = estimate_of(estimates, model, fit, term, found)
    rows.description.append("look up each row's fit")


def _write_in_place(
    builder: ProgramBuilder,
    rows: PipelineBuilder,
    outputs: dict[BufferRef, Value],
    sink: str,
    zeroed: bool,
) -> None:
    """Each live row writes at its own number, whatever has been filtered out."""
    rows.steps += [Store(address(buffer), ROW, value) for buffer, value in outputs.items()]
    room = [Allocation(buffer, rows.rows, zeroed=zeroed) for buffer in outputs]
    builder.add(rows.build(sink, room))


def estimate_of(
    estimates: BufferRef, model: Model, fit: Value, term: int, when: Value = YES
) -> Operand:
    """`estimates` has each term of each fit, with NaN for null."""
    index = binary("+", binary("*", fit, integer(len(model.terms))), integer(term))
    value = values.load(values.address(estimates), index, when)
    return Operand(Float64, value, compare("==", value, value))


def are_numbers(variables: Sequence[Operand]) -> Value:
    """Whether a row has neither a null nor a NaN."""
    return values.all_of(
        *(each.valid for each in variables),
        *(compare("==", each.value, each.value) for each in variables),
    )
