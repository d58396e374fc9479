"""The text of `explain`, and the measurements of each stage that `analyze=True` adds."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import groupby

from gpuframe import progress
from gpuframe.columns import Column, Table
from gpuframe.execution.partitioned.local import LocalWorkers
from gpuframe.execution.prepared import PreparedProgram
from gpuframe.execution.query import Query
from gpuframe.execution.run import Run
from gpuframe.execution.stages.generic import LIBRARY_STEPS, describe_stage
from gpuframe.execution.stages.host_calls import describe_host_work
from gpuframe.targets.base import Target
from planner.distributed.strategies import describe_strategies
from planner.ir.display import show_plan
from planner.ir.plan import Plan
from planner.ir.source import Source
from planner.physical.program import Compaction, ExtensionStage, Launch, Pipeline

_BYTE_UNITS = (("GB", 1e9), ("MB", 1e6), ("kB", 1e3))


def explain(
    plan: Plan, *, optimize: bool = True, kernels: bool = False, analyze: bool = False
) -> str:
    """Strategies follow from statistics, so this loads the columns that it needs of any file."""
    sections = Query(plan, optimize).run(
        partial(_in_memory, kernels=kernels, analyze=analyze), partial(_streamed, analyze=analyze)
    )
    return "\n".join(
        "\n".join([f"{title}:", *(f"  {line}".rstrip() for line in lines)])
        for title, lines in sections.items()
    )


def _in_memory(query: Query, kernels: bool, analyze: bool) -> dict[str, list[str]]:
    target, profile = query.target, Profile()
    if analyze:
        with progress.Task("analyzing"):
            with metered(target) as loading:
                loaded, uploads = query.load()
            with metered(target) as planning:
                loaded.prepared()
            with metered(target) as running:
                running.rows_out = loaded.run(profile).rows
    else:
        loaded, uploads = query.load()
    prepared = loaded.prepared()
    transfers = [_transfer(source, table) for source, table in uploads.items()]
    transfers += _host_decoding({each: table.decoded_on_host for each, table in uploads.items()})
    transfers += filter(None, map(describe_host_work, prepared.program.stages))
    stages = _stages(prepared, profile.costs)
    sections = {
        "Plan": show_plan(loaded.optimized()).splitlines(),
        "Pipelines": stages or ["none: the columns are shared as they are"],
        "Target": [target.describe()],
        "Transfers": transfers or ["none"],
    }
    if analyze:
        load = [f"load: {loading}"] if uploads else []
        sections["Totals"] = [*load, f"plan: {planning}", f"run: {running}"]
    if kernels:
        for number, pipeline in enumerate(prepared.pipelines, 1):
            sections[f"Kernel {number}"] = pipeline.source.text.splitlines()
    return sections


def _streamed(query: Query, analyze: bool) -> dict[str, list[str]]:
    """Pipelines follow from each batch's statistics, so there are none to show."""
    target, sizes = query.target, query.bytes_to_read()
    workers, budget, plan = LocalWorkers(target), target.budget(), query.partitioned_plan()
    sections = {
        "Plan": show_plan(plan).splitlines(),
        "Streaming": [
            f"{sum(sizes.values()):,} bytes to read, with a budget of {budget:,}",
            f"a batch takes {workers.scan_bytes:,} bytes, and a small side up to "
            f"{workers.broadcast_bytes:,}",
            *describe_strategies(plan),
        ],
        "Target": [target.describe()],
        "Transfers": [
            *(f"stream {each.label} (about {size:,} bytes)" for each, size in sizes.items()),
            *_host_decoding(query.decoded_on_host()),
        ],
    }
    if analyze:
        with progress.Task("analyzing"), metered(target) as running:
            running.rows_out = sum(map(len, query.batches(plan)))
        sections["Totals"] = [f"run: {running}"]
    return sections


def _stages(prepared: PreparedProgram, costs: Sequence[Cost]) -> list[str]:
    lines: list[str] = []

    def add(title: str, places: list[int]) -> None:
        lines.append(title)
        if costs:
            lines.append(f"     {total([costs[place] for place in places])}")

    stages, number = prepared.program.stages, 0
    for kind, run in groupby(range(len(stages)), lambda place: type(stages[place])):
        places = list(run)
        if kind in LIBRARY_STEPS or issubclass(kind, ExtensionStage):
            times = f" ({len(places)} times)" * (len(places) > 1)
            add(f"-  {describe_stage(stages[places[0]])}{times}", places)
        for place in places:
            if isinstance(stage := stages[place], Launch):
                add(f"-  run {stage.function}", [place])
            elif isinstance(stage, Pipeline):
                number += 1
                add(f"{number}. {describe_stage(stage)}", [place])
    return lines


def _host_decoding(reasons: dict[Source, dict[str, str]]) -> list[str]:
    return [
        f"decode {name!r} of {source.label} on the host: {reason}"
        for source, own in reasons.items()
        for name, reason in own.items()
    ]


def _transfer(source: Source, table: Table) -> str:
    names = ", ".join(map(repr, table.schema)) or "no columns"
    return f"upload {names} of {source.label} ({table.rows:,} rows)"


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
    interpreted_launches: int = 0
    compiled_launches: int = 0

    def __str__(self) -> str:
        parts = [
            _in_and_out("rows", self.rows_in, self.rows_out, "{:,}".format),
            f"time {_duration(self.seconds)}",
            _in_and_out("bytes", self.bytes_in or None, self.bytes_out or None, _size),
            f"transfers {_size(self.uploaded_bytes)} up, {_size(self.downloaded_bytes)} down",
            f"compile {_duration(self.compile_seconds)}",
            _tiers({"interpreted": self.interpreted_launches, "compiled": self.compiled_launches}),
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
    for name in (field.name for field in fields(before)):
        setattr(cost, name, getattr(target.meter, name) - getattr(before, name))
    cost.seconds = time.perf_counter() - start - cost.compile_seconds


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


def _tiers(launches: dict[str, int]) -> str:
    used = {tier: count for tier, count in launches.items() if count}
    shown = (tier if len(used) == 1 else f"{tier} ({count:,})" for tier, count in used.items())
    return f"tier {', '.join(shown)}" if used else ""


def _size(nbytes: int) -> str:
    scaled = (f"{nbytes / size:.1f} {unit}" for unit, size in _BYTE_UNITS if nbytes >= size)
    return next(scaled, f"{nbytes} B")


def _duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.2f} ms" if seconds else "none"
