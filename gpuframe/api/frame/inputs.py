"""The functions that make a frame from Arrow data, SQL or other frames."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeVar

from gpuframe.api.frame.base import Planned, plan_of
from gpuframe.api.frame.construction import table_of_arrow
from gpuframe.api.frame.dataframe import DataFrame
from gpuframe.api.frame.lazyframe import LazyFrame
from planner.bind.relations import concat as stacking
from planner.errors import InvalidOperationError
from planner.ir.plan import scan
from planner.sql import parse_query

_Frame = TypeVar("_Frame", bound=Planned)


def from_arrow(data: Any) -> DataFrame:
    """Copy to the target anything that exports an Arrow table: pyarrow, Polars, pandas, DuckDB."""
    return DataFrame._from_table(table_of_arrow("from_arrow", data))


def from_pandas(data: Any, *, include_index: bool | None = None) -> DataFrame:
    """Copy a pandas DataFrame to the target. NaN becomes null.

    The index becomes the first columns, unless it is unnamed integers. `include_index` overrides.
    """
    if include_index and hasattr(data, "to_frame"):
        data = data.to_frame()
    return DataFrame._from_table(table_of_arrow("from_pandas", data, include_index))


def sql(query: str, /, **tables: Any) -> LazyFrame:
    """A SELECT statement in DuckDB's dialect, over frames or anything that exports Arrow.

    >>> gf.sql("SELECT shop FROM s WHERE units > 2", s=sales).collect().rows()
    [('north',), ('south',)]
    """
    if not isinstance(query, str):
        raise InvalidOperationError(
            f"sql: expected the query's text, not {type(query).__name__}. Pass tables by keyword."
        )
    plans = {
        name: table._plan if isinstance(table, Planned) else scan(table_of_arrow("sql", table))
        for name, table in tables.items()
    }
    return LazyFrame._from_plan(parse_query(query, plans))


def concat(items: Iterable[_Frame], *, how: stacking.ConcatMethod = "vertical") -> _Frame:
    """The rows of several frames, one frame after another. The result is lazy if the first is.

    "diagonal" matches columns by name and fills the gaps with nulls. The "_relaxed" forms cast
    each column to a type that holds every frame's values.

    >>> gf.concat([sales, sales]).shape
    (8, 3)
    """
    frames = list(items) if isinstance(items, Iterable) else []
    if not frames:
        raise InvalidOperationError("concat: give a list of one or more frames.")
    plan = stacking.concat([plan_of("concat", frame) for frame in frames], how)
    return frames[0]._from_plan(plan)
