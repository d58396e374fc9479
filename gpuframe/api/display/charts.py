"""Reduces a frame on its target to the few points that a chart draws."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from gpuframe.api.display.formatting import printable
from gpuframe.api.expr import functions
from gpuframe.api.expr.arguments import IntoExpr, as_expression
from gpuframe.api.expr.expression import Expr
from gpuframe.api.expr.functions import col
from gpuframe.api.expr.unbound import ExprScope, single
from planner.bind.relations.concat import concat
from planner.errors import InvalidOperationError, SchemaError
from planner.ir.expr import Expr as Node
from planner.ir.types import Enum, Float, Float64, Int64

if TYPE_CHECKING:
    from gpuframe.api.frame.dataframe import DataFrame
    from gpuframe.api.frame.lazyframe import LazyFrame

LINE_BUCKETS = 2000
"""More than a wide figure's width in pixels."""
MAX_BARS = 40
MAX_COLORS = 10
"""matplotlib's colors repeat after this many."""


class Chart(NamedTuple):
    x_name: str
    y_name: str
    traces: dict[Any, tuple[list[Any], list[Any]]]
    """The xs and ys for each value of the color. Without a color there is one key, None."""
    color_name: str | None = None
    note: str = ""


def histogram(
    frame: LazyFrame, x: IntoExpr, color: IntoExpr, bins: Sequence[float] | None, count: int | None
) -> Chart:
    """A trace's xs are its edges, so there is one more of them than of ys."""
    x_name, xs = _resolved("plot.hist", frame, x)
    _require_number("plot.hist", x_name, xs)
    color_name = _color_name("plot.hist", frame, color)
    rows = _selected("plot.hist", frame, color, x=x)
    counts = (
        rows["x"].hist(bins, bin_count=count)
        if color is None
        else rows.group_by("color").hist("x", bins, bin_count=count)
    )
    if bins is not None and not all(map(math.isfinite, bins)):
        raise InvalidOperationError("plot.hist: an infinite edge cannot be drawn. Use clip().")
    traces = _traces(counts, "breakpoint", "count")
    for edges, _ in traces.values():
        edges.insert(0, _lowest_edge(rows, edges) if bins is None else bins[0])
    return Chart(x_name, "count", traces, color_name)


def line(frame: LazyFrame, x: IntoExpr, y: IntoExpr, color: IntoExpr) -> Chart:
    """M4 downsampling: each bucket of x keeps its first, last, lowest and highest point."""
    (x_name, xs), (y_name, ys) = (_resolved("plot.line", frame, each) for each in (x, y))
    is_time = xs.dtype.is_instant()
    if not (is_time or xs.dtype.is_numeric()):
        raise SchemaError(f"plot.line: {x_name!r} is {xs.dtype}, not a number or time. Use bar().")
    _require_number("plot.line", y_name, ys)
    color_name = _color_name("plot.line", frame, color)
    rows = _selected("plot.line", frame, color, x=x, y=y)
    place = (col("x").cast(Int64) if is_time else col("x")).cast(Float64)
    points = rows.lazy().with_columns(col("y").cast(Float64), place=place)
    points = points.filter(col("place").is_finite(), col("y").is_finite())
    if rows.height > 4 * LINE_BUCKETS:
        points = _outline(points, [] if color is None else ["color"])
    return Chart(x_name, y_name, _traces(points.sort("x").collect(), "x", "y"), color_name)


def bars(frame: LazyFrame, x: IntoExpr, y: IntoExpr) -> Chart:
    x_name, keys = _resolved("plot.bar", frame, x)
    height = functions.len().alias("count") if y is None else Expr(as_expression(y))
    y_name, heights = _resolved("plot.bar", frame, height)
    _require_number("plot.bar", y_name, heights)
    height = (height if heights.is_scalar else height.sum()).cast(Float64).fill_nan(None)
    groups = frame.group_by(Expr(as_expression(x)).alias("x"), maintain_order=True)
    totals, note = groups.agg(y=height).collect(), ""
    if totals.height > MAX_BARS:
        note = f"The {MAX_BARS} greatest of {totals.height:,}"
        totals = totals.top_k(MAX_BARS, by="y")
    elif keys.dtype.is_exact() or isinstance(keys.dtype, Float):
        totals = totals.sort("x", nulls_last=True)
    return Chart(x_name, y_name, _traces(totals, "x", "y"), note=note)


def label_of(value: object) -> str:
    return "null" if value is None else printable(str(value))


def _resolved(operation: str, frame: LazyFrame, value: IntoExpr) -> tuple[str, Node]:
    (output,) = ExprScope(operation, frame._plan).outputs([single(as_expression(value))])
    return output


def _color_name(operation: str, frame: LazyFrame, color: IntoExpr) -> str | None:
    return None if color is None else _resolved(operation, frame, color)[0]


def _require_number(operation: str, name: str, node: Node) -> None:
    if not node.dtype.is_numeric():
        raise SchemaError(f"{operation}: {name!r} is {node.dtype}, not a number. Cast it first.")


def _selected(operation: str, frame: LazyFrame, color: IntoExpr, **axes: IntoExpr) -> DataFrame:
    """A DataFrame of the axes, and of "color" if there is one."""
    if color is None:
        return frame.select(**axes).collect()
    rows = frame.select(**axes, color=color).collect()
    if (colors := rows["color"].n_unique()) > MAX_COLORS:
        raise InvalidOperationError(
            f"{operation}: {_color_name(operation, frame, color)!r} has {colors:,} values, and at "
            f"most {MAX_COLORS} colors can be told apart. Filter the rows first."
        )
    return rows


def _lowest_edge(rows: DataFrame, upper_edges: list[float]) -> float:
    if len(upper_edges) > 1:
        return 2 * upper_edges[0] - upper_edges[1]
    value = col("x").cast(Float64)
    least: float | None = rows.select(value.filter(value.is_finite()).min()).item()
    return least or 0.0


def _outline(points: LazyFrame, keys: list[str]) -> LazyFrame:
    x, y, place = col("x"), col("y"), col("place")
    share = ((place - place.min()) / (place.max() - place.min())).fill_nan(0)
    bucketed = points.with_columns(bucket=(share * LINE_BUCKETS).cast(Int64))
    corners = [
        (x.min(), y.filter(x == x.min()).first()),
        (x.filter(y == y.min()).min(), y.min()),
        (x.filter(y == y.max()).min(), y.max()),
        (x.max(), y.filter(x == x.max()).last()),
    ]
    named = {
        f"{axis}{number}": value
        for number, corner in enumerate(corners)
        for axis, value in zip("xy", corner, strict=True)
    }
    slices = bucketed.group_by(*keys, "bucket").agg(**named).collect().lazy()
    parts = [slices.select(*keys, x=f"x{n}", y=f"y{n}") for n in range(len(corners))]
    return points._from_plan(concat([part._plan for part in parts], "vertical"))


def _traces(rows: DataFrame, x: str, y: str) -> dict[Any, tuple[list[Any], list[Any]]]:
    colors = rows["color"].to_list() if "color" in rows else [None] * rows.height
    traces: dict[Any, tuple[list[Any], list[Any]]] = {}
    for color, across, up in zip(colors, rows[x], rows[y], strict=True):
        # NaN != NaN, so give all NaNs one key.
        xs, ys = traces.setdefault(color if color == color else math.nan, ([], []))
        xs.append(across)
        ys.append(up)
    dtype = rows.schema.get("color")
    if isinstance(dtype, Enum):
        return {key: traces[key] for key in (*dtype.categories, None) if key in traces}
    return {key: traces[key] for key in sorted(traces, key=lambda key: (key is None, key))}
