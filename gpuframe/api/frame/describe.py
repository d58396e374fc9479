"""The table of statistics that `describe` gives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from gpuframe.api.expr.reductions import quantile_options
from gpuframe.api.frame.reshaping import first_values
from gpuframe.columns import Table
from gpuframe.columns.arrow.upload import upload_batches
from gpuframe.columns.dictionary import TextDictionary
from gpuframe.execution.like_columns import collect_each
from gpuframe.execution.query import Query, collect
from gpuframe.targets import current_target
from planner.bind.checks import require_distinct
from planner.bind.relations.columns import select
from planner.errors import InvalidOperationError
from planner.functions import aggregate, call, cast
from planner.ir.expr import Expr
from planner.ir.plan import Plan, Scan
from planner.ir.types import Boolean, DataType, Date, Datetime, Int64, List, Null, String
from planner.lowering.column_batches import MAX_COMPUTED

_ORDERED_STATISTICS: dict[DataType, tuple[str, ...]] = {
    Boolean: ("mean", "min", "max"),
    String: ("min", "max"),
}
"""What applies, besides the counts, to the types that are neither numbers nor times."""

_Statistic = tuple[str, tuple[Any, ...]]
"""An aggregate's name and options."""
_Found = dict[str, Any]
"""A column's statistics, by their labels."""


def described(plan: Plan, percentiles: Sequence[float] | float | None, interpolation: str) -> Table:
    """Kernels compute every statistic. Only the results are laid out on the host."""
    if not plan.schema:
        raise InvalidOperationError("describe: the frame has no columns. Select some.")
    require_distinct("describe", ["statistic", *plan.schema], "Rename that column first.")
    query = _Describe(tuple(_statistics(percentiles, interpolation).items()))
    labels = [label for label, _ in query.statistics]
    columns = {"statistic": pa.array(labels)}
    for (name, dtype), found in zip(plan.schema.items(), _computed(query, plan), strict=True):
        columns[name] = _laid_out(dtype, [found.get(label) for label in labels])
    table = pa.table(columns)
    # A dictionary for so few texts would cost each column more launches than its statistics did.
    return upload_batches(table.schema, [table], current_target(), "frame", plain_texts=columns)


@dataclass(frozen=True)
class _Describe:
    """The query for one row of statistics, each named by its column's place and its label."""

    statistics: tuple[tuple[str, _Statistic], ...]

    def __call__(self, plan: Plan) -> Plan:
        cells = (
            (f"{place} {label}", cell)
            for place, (_, column) in enumerate(plan.all_columns)
            for label, statistic in self.statistics
            if (cell := _cell(column, *statistic)) is not None
        )
        return select(plan, tuple(cells))

    def only(self, *names: str) -> _Describe:
        return _Describe(tuple(pair for pair in self.statistics if pair[0] in names))


def _computed(query: _Describe, plan: Plan) -> list[_Found]:
    """Column by column if the rows are in memory anyway, and otherwise as one query."""
    # A narrow query is fused with its input, whereas a wide one would materialize it too.
    if not isinstance(plan, Scan) and len(plan.schema) * len(query.statistics) <= MAX_COMPUTED:
        return _in_one_query(query, plan)
    # The counts read all that the statistics do, so they tell whether files must be streamed.
    counts = tuple((name, aggregate("count", column)) for name, column in plan.all_columns)
    return Query(select(plan, counts)).run(
        lambda _: _by_column(query, _in_memory(plan)), lambda _: _in_one_query(query, plan)
    )


def _in_memory(plan: Plan) -> Table:
    """A frame's own table where there is one, since its programs are cached with it."""
    source = plan.source if isinstance(plan, Scan) else None
    if isinstance(source, Table) and list(source.schema) == list(plan.schema):
        return source
    return Query(plan).collect_in_memory()


def _in_one_query(query: _Describe, plan: Plan) -> list[_Found]:
    cells = collect(query(plan)).columns
    found: list[_Found] = [{} for _ in plan.schema]
    for name, value in zip(cells, first_values(list(cells.values())), strict=True):
        place, label = name.split()
        found[int(place)][label] = value
    return found


def _by_column(query: _Describe, table: Table) -> list[_Found]:
    """Codes are described as integers, so that columns with different dictionaries are alike."""
    columns = list(table.columns.values())
    texts = {
        column: dictionary.texts
        for column in columns
        if column.layout.dtype == String
        and isinstance(dictionary := column.layout.dictionary, TextDictionary)
    }
    others = [column for column in columns if column not in texts]
    codes = [
        replace(column, layout=replace(column.layout, dtype=Int64, dictionary=None), field=None)
        for column in texts
    ]
    results = collect_each(query, others, table)
    results += collect_each(query.only("count", "null_count", "min", "max"), codes, table)
    values = iter(first_values([cell for each in results for cell in each.columns.values()]))
    found = {
        column: {name.split()[1]: next(values) for name in result.columns}
        for column, result in zip([*others, *texts], results, strict=True)
    }
    for column, entries in texts.items():
        if (cells := found[column])["count"]:
            cells |= {end: entries[cells[end]].as_py() for end in ("min", "max")}
    return [found[column] for column in columns]


def _statistics(
    percentiles: Sequence[float] | float | None, interpolation: str
) -> dict[str, _Statistic]:
    shares = [percentiles] if isinstance(percentiles, int | float) else percentiles
    given = () if shares is None else shares
    quantiles = sorted(quantile_options("describe", share, interpolation) for share in given)
    return {
        **{name: (name, ()) for name in ("count", "null_count", "mean")},
        "std": ("std", (1,)),
        "min": ("min", ()),
        **{f"{100 * options.fraction:g}%": ("quantile", options) for options in quantiles},
        "max": ("max", ()),
    }


def _cell(column: Expr, name: str, options: tuple[Any, ...]) -> Expr | None:
    dtype = column.dtype
    if name in ("count", "null_count"):
        return aggregate("len", where=call("is_not_null" if name == "count" else "is_null", column))
    if dtype.is_temporal() and name == "quantile":
        return cast(aggregate(name, cast(column, Int64), options=options), dtype)
    if dtype.is_temporal() and name != "std":
        return aggregate(
            name, cast(column, Datetime()) if (dtype, name) == (Date, "mean") else column
        )
    applies = _ORDERED_STATISTICS.get(String if dtype.is_text() else dtype, ())
    return (
        aggregate(name, column, options=options) if dtype.is_numeric() or name in applies else None
    )


def _laid_out(dtype: DataType, values: Sequence[Any]) -> pa.Array:
    if dtype.is_numeric() or dtype in (Boolean, Null) or isinstance(dtype, List):
        return pa.array([None if value is None else float(value) for value in values], pa.float64())
    return pa.array([None if value is None else str(value) for value in values], pa.string())
