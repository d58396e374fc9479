"""Reshaping: pivot, unpivot, dummy variables and binning."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from typing import Literal as OneOf
from typing import get_args

from planner.bind.checks import require_choice, require_distinct, require_key, require_name
from planner.bind.relations.concat import concat
from planner.errors import InvalidOperationError
from planner.functions import aggregate, call, case, cast, common_type, conjunction, literal
from planner.functions.scalar.require import require
from planner.ir.expr import Expr, Literal, Named
from planner.ir.plan import GroupBy, Plan, Project, Slice
from planner.ir.types import Enum, Null, String, UInt8

PivotAggregate = OneOf["min", "max", "first", "last", "sum", "mean", "median", "len", "item"]
ColumnNaming = OneOf["auto", "combine"]

MAX_NEW_COLUMNS = 1000
"""Each column is code in a kernel. Far more usually means a mistake, such as pivoting on an id."""


def unpivot(plan: Plan, on: Named, index: Named, variable_name: str, value_name: str) -> Plan:
    for name in (variable_name, value_name):
        require_name("unpivot", name)
    names = [*(name for name, _ in index), variable_name, value_name]
    require_distinct("unpivot", names, "Pass another variable_name or value_name.")
    if not on:
        return Slice(unpivot(plan, (("", Literal(Null, None)),), index, *names[-2:]), 0, 0)
    columns = [column for _, column in on]
    has_text = len({c.dtype for c in columns}) > 1 and any(c.dtype.is_text() for c in columns)
    dtype = String if has_text else common_type("unpivot", columns)
    parts = [
        Project(plan, (*index, (variable_name, literal(name)), (value_name, cast(column, dtype))))
        for name, column in on
    ]
    return concat(parts, "vertical")


def pivot(
    plan: Plan,
    on: Named,
    headings: Sequence[Sequence[object]],
    index: Named,
    values: Named,
    *,
    function: PivotAggregate | None,
    maintain_order: bool,
    separator: str,
    column_naming: ColumnNaming,
) -> Plan:
    """Each of `headings` has a value for each column of `on`."""
    require_choice("pivot", "aggregate_function", function, (None, *get_args(PivotAggregate)))
    require_choice("pivot", "column_naming", column_naming, get_args(ColumnNaming))
    _require_few("pivot", on, len(headings) * len(values))
    for _, key in (*on, *index):
        require_key("pivot", key)
    combines = len(values) > 1 or column_naming == "combine"
    cells = tuple(
        (
            f"{name}{separator}" * combines + _title(heading),
            _cell(function or "item", value, _matches(on, heading)),
        )
        for name, value in values
        for heading in headings
    )
    remedy = "Rename the index, or pass column_naming='combine'."
    require_distinct("pivot", [name for name, _ in index + cells], remedy)
    return GroupBy(plan, index, cells, bool(maintain_order))


def dummies(name: str, column: Expr, categories: Sequence[object], separator: str) -> Named:
    on = ((name, column),)
    _require_few("to_dummies", on, len(categories))
    return tuple(
        (f"{name}{separator}{_title([category])}", cast(_matches(on, [category]), UInt8))
        for category in categories
    )


def cut(
    value: Expr, breaks: Sequence[float], labels: Sequence[str] | None, left_closed: bool
) -> Expr:
    if not (value.dtype.is_numeric() or value.dtype == Null):
        raise InvalidOperationError(f"cut: expected numbers, not {value.dtype}. Cast them first.")
    edges = _edges(breaks)
    if labels is None:
        ends = [repr(edge).removesuffix(".0") for edge in (-math.inf, *edges, math.inf)]
        shape = "[{}, {})" if left_closed else "({}, {}]"
        labels = list(map(shape.format, ends, ends[1:]))
    if len(labels) != len(edges) + 1 or not all(isinstance(label, str) for label in labels):
        raise InvalidOperationError(
            f"cut: {len(edges)} breaks make {len(edges) + 1} bins. Give one text label for each."
        )
    # NaN is greater than infinity, so it falls in no bin.
    tests = [call("lt" if left_closed else "le", value, literal(edge)) for edge in edges]
    tests.append(call("le", value, literal(math.inf)))
    bins = Enum(dict.fromkeys(labels))
    return case([(test, literal(x, bins)) for test, x in zip(tests, labels, strict=True)], None)


def _edges(breaks: Sequence[float]) -> list[float]:
    try:
        edges = sorted(map(float, breaks))
    except (TypeError, ValueError):
        edges = [math.nan]
    if not all(map(math.isfinite, edges)) or not len(set(edges)) == len(edges) <= MAX_NEW_COLUMNS:
        raise InvalidOperationError(
            f"cut: breaks must be at most {MAX_NEW_COLUMNS} different finite numbers, "
            f"not {breaks!r:.80}."
        )
    return edges


def _matches(on: Named, heading: Sequence[object]) -> Expr:
    pairs = zip(on, heading, strict=True)
    return conjunction([call("eq_missing", column, literal(value)) for (_, column), value in pairs])


def _cell(function: str, value: Expr, where: Expr) -> Expr:
    rows = aggregate("len", where=where)
    if function != "item":
        return rows if function == "len" else aggregate(function, value, where=where)
    problem = "pivot found several rows for one cell. Pass an aggregate_function, such as 'sum'."
    is_single = require(call("le", rows, literal(1)), problem, noun="row count")
    return case([(is_single, aggregate("first", value, where=where))], None)


def _title(heading: Sequence[object]) -> str:
    def spelled(value: object, is_quoted: bool) -> str:
        is_bare = isinstance(value, bool | int | float | None)
        return json.dumps(value, ensure_ascii=False) if is_bare or is_quoted else str(value)

    if len(heading) == 1:
        return spelled(heading[0], False)
    return "{" + ",".join(spelled(value, isinstance(value, str)) for value in heading) + "}"


def _require_few(operation: str, on: Named, count: int) -> None:
    if count > MAX_NEW_COLUMNS:
        raise InvalidOperationError(
            f"{operation}: the values of {', '.join(repr(name) for name, _ in on)} would make more "
            f"than {MAX_NEW_COLUMNS} columns. Filter them first, or use group_by()."
        )
