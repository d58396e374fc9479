"""The text of `explain`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import groupby

from gpuframe import progress
from gpuframe.columns import Table
from gpuframe.execution.partitioned.local import LocalWorkers
from gpuframe.execution.prepared import PreparedProgram
from gpuframe.execution.profiling import Cost, Profile, metered, total
from gpuframe.execution.query import Query
from gpuframe.execution.stages.generic import LIBRARY_STEPS, describe_stage
from gpuframe.execution.stages.host_calls import describe_host_work
from planner.distributed.strategies import describe_strategies
from planner.ir.display import show_plan
from planner.ir.plan import Plan
from planner.ir.source import Source
from planner.physical.program import ExtensionStage, Launch, Pipeline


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
            f"stream {each.label} (about {size:,} bytes)" for each, size in sizes.items()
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
                add(f"{number}. {' -> '.join(stage.description)}", [place])
    return lines


def _transfer(source: Source, table: Table) -> str:
    names = ", ".join(map(repr, table.schema)) or "no columns"
    return f"upload {names} of {source.label} ({table.rows:,} rows)"
