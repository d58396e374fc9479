"""Measuring each stage of a run, for `explain(analyze=True)`."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace

from gpuframe.columns import Column
from gpuframe.execution.prepared import PreparedProgram
from gpuframe.execution.run import Run
from gpuframe.targets.base import Target
from planner.physical.program import Compaction, Pipeline

_BYTE_UNITS = (("GB", 1e9), ("MB", 1e6), ("kB", 1e3))


@dataclass
class Cost:
    seconds: float = 0.0
    """Without `compile_seconds`."""
    compile_seconds: float = 0.0
    uploaded_bytes: int = 0
    downloaded_bytes: int = 0
    bytes_in: int = 0
    bytes_out: int = 0
    rows_in: int | None = None
    rows_out: int | None = None

    def __str__(self) -> str:
        parts = [
            _in_and_out("rows", self.rows_in, self.rows_out, "{:,}".format),
            f"time {_duration(self.seconds)}",
            _in_and_out("bytes", self.bytes_in or None, self.bytes_out or None, _size),
            f"transfers {_size(self.uploaded_bytes)} up, {_size(self.downloaded_bytes)} down",
            f"compile {_duration(self.compile_seconds)}",
        ]
        return " | ".join(filter(None, parts))


def total(costs: Sequence[Cost]) -> Cost:
    """Rows are left out, since different stages count different things."""
    if len(costs) == 1:
        return costs[0]
    names = [field.name for field in fields(Cost) if not field.name.startswith("rows")]
    return Cost(**{name: sum(getattr(cost, name) for cost in costs) for name in names})


@contextmanager
def metered(target: Target) -> Iterator[Cost]:
    """What a block costs, which is known once it ends."""
    target.synchronize()
    cost, before, start = Cost(), replace(target.meter), time.perf_counter()
    yield cost
    target.synchronize()
    cost.compile_seconds = target.meter.compile_seconds - before.compile_seconds
    cost.seconds = time.perf_counter() - start - cost.compile_seconds
    cost.uploaded_bytes = target.meter.uploaded_bytes - before.uploaded_bytes
    cost.downloaded_bytes = target.meter.downloaded_bytes - before.downloaded_bytes


class Profile:
    """A stage runner that keeps each stage's cost, in the last attempt at the query."""

    def __init__(self) -> None:
        self.costs: list[Cost] = []

    def __call__(self, prepared: PreparedProgram, number: int, run: Run) -> None:
        stage, buffers = prepared.program.stages[number], set(prepared.buffers[number])
        given = buffers & run.columns.keys()
        with metered(run.target) as cost:
            prepared.stages[number](run)
        made = [run.columns[buffer] for buffer in buffers - given if buffer in run.columns]
        cost.bytes_in = _bytes_of(run.columns[buffer] for buffer in given)
        cost.bytes_out = _bytes_of(made)
        if isinstance(stage, Pipeline):
            cost.rows_in = run.size(stage.rows)
            if isinstance(stage.sizing, Compaction):
                cost.rows_out = run.counts[stage.sizing.produced]
            elif stage.allocations and all(each.rows == stage.rows for each in stage.allocations):
                cost.rows_out = cost.rows_in
        elif made:
            cost.rows_out = max(column.length for column in made)
        self.costs[number:] = [cost]


def _bytes_of(columns: Iterable[Column]) -> int:
    return sum(part.nbytes for each in columns for part in (each.data, each.validity) if part)


def _in_and_out(
    subject: str, before: int | None, after: int | None, show: Callable[[int], str]
) -> str:
    sides = [f"{show(n)} {side}" for n, side in ((before, "in"), (after, "out")) if n is not None]
    return f"{subject} {', '.join(sides)}" if sides else ""


def _size(nbytes: int) -> str:
    scaled = (f"{nbytes / size:.1f} {unit}" for unit, size in _BYTE_UNITS if nbytes >= size)
    return next(scaled, f"{nbytes} B")


def _duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.2f} ms" if seconds else "none"
