"""What a query will do, in words."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from gpuframe import progress, settings
from gpuframe.columns import Table
from gpuframe.execution.partitioned.local import LocalWorkers
from gpuframe.execution.partitioned.planning import optimized
from gpuframe.execution.prepared import PreparedProgram
from gpuframe.execution.profiling import Cost, Profile, metered, total
from gpuframe.execution.query import execute, prepared_program
from gpuframe.execution.sources import BoundPlan, bind, target_of
from gpuframe.execution.stages.generic import LIBRARY_STEPS
from gpuframe.execution.stages.host_calls import describe_host_work
from gpuframe.execution.streaming import bytes_to_read, must_stream, stream
from planner import optimizer
from planner.distributed.strategies import describe_strategies
from planner.errors import OutOfMemoryError
from planner.ir.display import show_plan
from planner.ir.plan import Plan
from planner.ir.source import Source
from planner.physical.program import Launch, Pipeline


def explain(
    plan: Plan, *, optimize: bool = True, kernels: bool = False, analyze: bool = False
) -> str:
    """Strategies follow from statistics, so this loads the columns that it needs of any file."""
    if not must_stream(plan):
        try:
            return _joined(_at_once(plan, optimize, kernels, analyze))
        except OutOfMemoryError:
            # As in `collect`, a query on files is then tried in batches.
            if settings.is_reproducible() or not bytes_to_read(plan):
                raise
    return _joined(_streamed(plan, optimize, analyze))


def _at_once(plan: Plan, optimize: bool, kernels: bool, analyze: bool) -> dict[str, list[str]]:
    bound, costs, totals = _analyzed(plan, optimize) if analyze else (bind(plan), [], [])
    prepared = prepared_program(bound, optimize)
    transfers = [_transfer(source, table) for source, table in bound.transfers.items()]
    transfers += filter(None, map(describe_host_work, prepared.program.stages))
    sections = {
        "Plan": show_plan(optimizer.optimize(bound.plan) if optimize else bound.plan).splitlines(),
        "Pipelines": _stages(prepared, costs) or ["none: the columns are shared as they are"],
        "Target": [bound.target.describe()],
        "Transfers": transfers or ["none"],
    }
    if analyze:
        sections["Totals"] = totals
    if kernels:
        for number, pipeline in enumerate(prepared.pipelines, 1):
            sections[f"Kernel {number}"] = pipeline.source.text.splitlines()
    return sections


def _streamed(plan: Plan, optimize: bool, analyze: bool) -> dict[str, list[str]]:
    """Pipelines follow from each batch's statistics, so there are none to show."""
    target = target_of(plan)
    workers, budget = LocalWorkers(target), target.budget()
    best = optimized(plan, target) if optimize else optimizer.prune_columns(plan)
    sizes = bytes_to_read(plan)
    sections = {
        "Plan": show_plan(best).splitlines(),
        "Streaming": [
            f"{sum(sizes.values()):,} bytes to read, with a budget of {budget:,}",
            f"a batch takes {workers.scan_bytes:,} bytes, and a small side up to "
            f"{workers.broadcast_bytes:,}",
            *describe_strategies(best),
        ],
        "Target": [target.describe()],
        "Transfers": [
            f"stream {each.label} (about {size:,} bytes)" for each, size in sizes.items()
        ],
    }
    if analyze:
        with progress.Task("analyzing"), metered(target) as running:
            running.rows_out = sum(map(len, stream(plan, optimize)))
        sections["Totals"] = [f"run: {running}"]
    return sections


def _joined(sections: dict[str, list[str]]) -> str:
    return "\n".join(
        "\n".join([f"{title}:", *(f"  {line}".rstrip() for line in lines)])
        for title, lines in sections.items()
    )


def _analyzed(plan: Plan, optimize: bool) -> tuple[BoundPlan, list[Cost], list[str]]:
    """Run the query, for the cost of each stage and lines about the whole."""
    target, profile = target_of(plan), Profile()
    with progress.Task("analyzing"):
        with metered(target) as loading:
            bound = bind(plan)
        with metered(target) as planning:
            prepared_program(bound, optimize)
        with metered(target) as running:
            running.rows_out = execute(bound, optimize, profile).rows
    phases = {"load": loading} if bound.transfers else {}
    phases |= {"plan": planning, "run": running}
    return bound, profile.costs, [f"{name}: {cost}" for name, cost in phases.items()]


def _stages(prepared: PreparedProgram, costs: Sequence[Cost]) -> list[str]:
    lines: list[str] = []

    def add(title: str, places: list[int]) -> None:
        lines.append(title)
        if costs:
            lines.append(f"     {total([costs[place] for place in places])}")

    stages, number = prepared.program.stages, 0
    for kind, run in groupby(range(len(stages)), lambda place: type(stages[place])):
        places = list(run)
        if kind in LIBRARY_STEPS:
            add(f"-  {LIBRARY_STEPS[kind]}{f' ({len(places)} times)' * (len(places) > 1)}", places)
        for place in places:
            if isinstance(stage := stages[place], Launch):
                add(f"-  run {stage.function}", [place])
            elif isinstance(stage, Pipeline):
                number += 1
                add(f"{number}. {' -> '.join(stage.description)}", [place])
    return lines


def _transfer(source: Source, table: Table) -> str:
    names = ", ".join(map(repr, table.schema)) or "no columns"
    return f"upload {names} of {source.label} ({table.rows:,} rows)"
