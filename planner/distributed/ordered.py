"""How a window function without keys crosses from one partition to the next.

A prefix scan takes a carry: its result at the end of each earlier partition is prepended to the
rows. A function with a bounded frame takes an overlap (a halo) of its neighbours' rows. Others are
first rewritten in terms of those two.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from planner.distributed.rows import flagged
from planner.functions import aggregate, call, literal
from planner.functions.windows.ewm import StateOptions
from planner.functions.windows.frames import WindowFrame
from planner.functions.windows.range_frames import Offset
from planner.functions.windows.registry import WindowFunction
from planner.functions.windows.rolling import framed
from planner.ir.expr import Column, Expr, Named, RowIndex, WindowCall
from planner.ir.helper_names import helper_name
from planner.ir.plan import Concat, Filter, GroupBy, Join, Plan, Project, unused_name


@dataclass(frozen=True)
class Carried:
    backward: bool

    def __str__(self) -> str:
        return "a carry between batches"


@dataclass(frozen=True)
class Overlapping:
    """By rows, or by the values of `by`."""

    by: Expr | None = None

    def __str__(self) -> str:
        return "batches overlap"


@dataclass(frozen=True)
class Indivisible:
    function: str

    def __str__(self) -> str:
        return f"{self.function} needs all rows at once"


def kind_of(node: WindowCall) -> Carried | Overlapping | Indivisible:
    function = WindowFunction.of(node)
    if direction := function.carry(node):
        return Carried(direction == "backward")
    frame = function.frame(node)
    if frame is None or frame.start is None or frame.end is None:
        return Indivisible(node.function)
    return Overlapping(node.args[-1] if frame.order else None)


def reach_of(nodes: Sequence[WindowCall]) -> WindowFrame:
    """A frame that holds each row itself and all of these functions' frames."""
    frames = [frame for node in nodes if (frame := WindowFunction.of(node).frame(node))]
    offsets = [Offset(0), *(end for f in frames for end in (f.start, f.end) if end is not None)]
    amounts, months = zip(*offsets, strict=True)
    # Adding months can put two times out of order by under a day, so one more is taken.
    start = Offset(min(amounts), min(months) - any(months))
    return WindowFrame(start, Offset(max(amounts), max(months) + any(months)), frames[0].order)


def frame_counts(rows: Plan, by: Expr, reach: WindowFrame) -> Plan:
    """For each row, how many lie from its frame's start onward, and how many up to its end."""
    frames = {"onward": replace(reach, end=None), "so_far": replace(reach, start=None)}
    counts = ((name, framed("count", literal(1), frame=f, by=by)) for name, f in frames.items())
    return Project(rows, tuple(counts))


def with_overlap(rows: Plan, outputs: Named, own: Plan) -> Plan:
    """`own` has one row: the start and stop of the partition's own rows among `rows`."""
    names = [unused_name(stem, rows.schema, dict(outputs)) for stem in ("row", "start", "stop")]
    ends = own.rename_columns(names[1:])
    both = Join(rows.append_columns((*outputs, (names[0], RowIndex()))), ends, "inner")
    row, start, stop = map(both.column, names)
    inside = Filter(both, call("and", call("ge", row, start), call("lt", row, stop)))
    return inside.select([*rows.schema, *dict(outputs)])


class Scans:
    """Carried functions of one direction. A carry has a column for each of their arguments."""

    def __init__(self, rows: Plan, outputs: Named, backward: bool) -> None:
        self._rows, self._backward = rows, backward
        self._inputs: dict[str, Expr] = {}
        self._totals: dict[str, Expr] = {}
        self._families: dict[Expr, tuple[Expr, ...]] = {}
        self._taken = [*rows.schema, *dict(outputs)]
        self._outputs = tuple((name, self._on_columns(window.args[0])) for name, window in outputs)

    @property
    def summary(self) -> Plan:
        """A partition's carry: one row that stands for all of its rows in later partitions."""
        end = "first" if self._backward else "last"
        totals = Project(Project(self._rows, tuple(self._inputs.items())), (*self._totals.items(),))
        ends = ((n, aggregate(end, c, where=call("is_not_null", c))) for n, c in totals.all_columns)
        return GroupBy(totals, (), tuple(ends))

    def after(self, summaries: Plan) -> Plan:
        own = self._rows.append_columns(tuple(self._inputs.items()))
        flag = unused_name("is_carry", own.schema, self._taken)
        parts = flagged(summaries, own.schema, flag, 1), flagged(own, own.schema, flag, 0)
        both = Concat(parts[::-1] if self._backward else parts)
        scanned = Project(
            both, (*self._rows.all_columns, *self._outputs, (flag, both.column(flag)))
        )
        return Filter(scanned, call("eq", both.column(flag), literal(0))).select(self._taken)

    def _on_columns(self, node: Expr) -> Expr:
        assert isinstance(node, WindowCall)
        has_fields = isinstance(node.options, StateOptions)

        def field(scan: WindowCall, index: int) -> WindowCall:
            return replace(scan, options=scan.options._replace(field=index)) if has_fields else scan

        if (family := field(node, 0)) not in self._families:
            terms = enumerate(node.args, len(self._inputs))
            names = [unused_name(helper_name(f"term{n}", arg), self._taken) for n, arg in terms]
            self._families[family] = tuple(Column(node.dtype, name) for name in names)
            for index, (name, arg) in enumerate(zip(names, node.args, strict=True)):
                assert arg.dtype == node.dtype, "a scan's result must be able to stand for rows"
                self._inputs[name] = arg
                self._totals[name] = field(replace(node, args=self._families[family]), index)
        return node.with_args(self._families[family])
