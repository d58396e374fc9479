"""`frame.plot` and `series.plot`: drawing charts with matplotlib."""

from __future__ import annotations

import datetime
import math
from collections.abc import Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any

from gpuframe.api.display import charts
from gpuframe.api.display.charts import Chart, label_of
from gpuframe.api.expr import functions
from gpuframe.api.expr.arguments import IntoExpr
from gpuframe.api.interop.export import optional_module
from gpuframe.api.missing import ExplainsMissing

if TYPE_CHECKING:
    from gpuframe.api.frame.lazyframe import LazyFrame
    from gpuframe.api.frame.series import Series

_DEFAULT_BINS = 50
_MAX_UNROTATED_CHARACTERS = 60
"""Bar labels longer than this in total are rotated, so that they do not overlap."""


class _Plot(ExplainsMissing):
    def _way_to(self, name: str) -> str:
        return "The charts are hist, line and bar. For another, draw from sample(n).to_pandas()."


class FramePlot(_Plot):
    """Each chart is reduced on the target, drawn on `ax` or a new figure, and returns the axes."""

    def __init__(self, frame: LazyFrame) -> None:
        self._frame = frame

    def hist(
        self,
        x: IntoExpr,
        bins: Sequence[float] | None = None,
        *,
        bin_count: int | None = None,
        color: IntoExpr = None,
        ax: Any = None,
    ) -> Any:
        """Count `x` between the edges `bins`, or in `bin_count` equal bins (50 by default).

        Each value of `color` gets its own outline.
        """
        pyplot = _matplotlib("plot.hist", "pyplot")
        count = _DEFAULT_BINS if bins is None and bin_count is None else bin_count
        chart, ax = charts.histogram(self._frame, x, color, bins, count), _axes(pyplot, ax)
        marks = [ax.stairs(ys, xs, fill=color is None) for xs, ys in chart.traces.values()]
        return _labelled(ax, chart, marks)

    def line(self, x: IntoExpr, y: IntoExpr, *, color: IntoExpr = None, ax: Any = None) -> Any:
        """`y` in order of `x`, with a line for each value of `color`. Every peak is kept.

        Rows with a null, a NaN or an infinity are left out.
        """
        pyplot = _matplotlib("plot.line", "pyplot")
        chart, ax = charts.line(self._frame, x, y, color), _axes(pyplot, ax)
        marks = [ax.plot(xs, ys, linewidth=1)[0] for xs, ys in chart.traces.values()]
        if any(isinstance(xs[0], datetime.date) for xs, _ in chart.traces.values()):
            locator = ax.xaxis.get_major_locator()
            dates = _matplotlib("plot.line", "dates")
            ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, locator.tz))
        return _labelled(ax, chart, marks)

    def bar(self, x: IntoExpr, y: IntoExpr = None, *, ax: Any = None) -> Any:
        """A bar for each value of `x`: the aggregate `y`, the sum of any other `y`, or a count.

        Text keeps its order of first appearance. Of more than 40 bars, the greatest are drawn.
        """
        pyplot = _matplotlib("plot.bar", "pyplot")
        chart, ax = charts.bars(self._frame, x, y), _axes(pyplot, ax)
        keys, heights = chart.traces.get(None, ([], []))
        places, labels = range(len(keys)), list(map(label_of, keys))
        ax.bar(places, [math.nan if each is None else each for each in heights])
        is_crowded = len(labels) * max(map(len, labels), default=0) > _MAX_UNROTATED_CHARACTERS
        turned = {"rotation": 90, "fontsize": "small"} if is_crowded else {}
        ax.set_xticks(places, labels, parse_math=False, **turned)
        return _labelled(ax, chart, [])


class SeriesPlot(_Plot):
    """The charts of `DataFrame.plot`, for one column."""

    def __init__(self, values: Series) -> None:
        self._name, self._frame = values.name, values.to_frame().lazy()

    def hist(
        self, bins: Sequence[float] | None = None, *, bin_count: int | None = None, ax: Any = None
    ) -> Any:
        """Count the values between the edges `bins`, or in `bin_count` equal bins."""
        return FramePlot(self._frame).hist(self._name, bins, bin_count=bin_count, ax=ax)

    def line(self, *, ax: Any = None) -> Any:
        """The values against their positions."""
        index = "row" if self._name == "index" else "index"
        rows = self._frame.with_row_index(index)
        return FramePlot(rows).line(index, functions.col(self._name), ax=ax)

    def bar(self, *, ax: Any = None) -> Any:
        """How often each value occurs."""
        return FramePlot(self._frame).bar(self._name, ax=ax)


def _matplotlib(operation: str, module: str) -> ModuleType:
    return optional_module(operation, f"matplotlib.{module}", "gpuframe[plot]")


def _axes(pyplot: ModuleType, given: Any) -> Any:
    return pyplot.subplots(layout="constrained")[1] if given is None else given


def _labelled(ax: Any, chart: Chart, marks: list[Any]) -> Any:
    # matplotlib would read text between dollar signs as a formula.
    ax.set_xlabel(label_of(chart.x_name), parse_math=False)
    ax.set_ylabel(label_of(chart.y_name), parse_math=False)
    if chart.note:
        ax.set_title(chart.note)
    if chart.color_name is not None and marks:
        legend = ax.legend(marks, map(label_of, chart.traces), title=label_of(chart.color_name))
        for text in (legend.get_title(), *legend.get_texts()):
            text.set_parse_math(False)
    return ax
