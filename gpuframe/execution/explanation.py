"""What a query will do, in words."""

from __future__ import annotations

from itertools import groupby

from gpuframe.columns import Table
from gpuframe.execution.prepared import PreparedProgram
from gpuframe.execution.query import prepared_program
from gpuframe.execution.sources import bind
from gpuframe.execution.stages import works_on_host
from planner import rules
from planner.display import show_plan
from planner.lowering.program import (
    Argsort,
    Concatenate,
    Deal,
    Launch,
    Pipeline,
    RankText,
    Solve,
    Stage,
    Take,
)
from planner.plan import Plan
from planner.source import Source

_LIBRARY_STEPS = {
    Take: "copy rows of a column",
    Concatenate: "concatenate a column",
    Argsort: "sort the keys",
    Deal: "partition by a digit of the group number",
    RankText: "rank text",
    Solve: "solve for the coefficients",
}


def explain(plan: Plan, *, optimize: bool = True, kernels: bool = False) -> str:
    """Strategies follow from statistics, so this loads the columns that it needs of any file."""
    bound = bind(plan)
    prepared = prepared_program(bound, optimize)
    transfers = [_transfer(source, table) for source, table in bound.transfers.items()]
    transfers += [
        f"host: pick the rows of a column of type {stage.result.layout.dtype}"
        for stage in prepared.program.stages
        if isinstance(stage, Take) and works_on_host(stage)
    ]
    sections = {
        "Plan": show_plan(rules.optimize(bound.plan) if optimize else bound.plan).splitlines(),
        "Pipelines": _stages(prepared) or ["none: the columns are shared as they are"],
        "Target": [bound.target.describe()],
        "Transfers": transfers or ["none"],
    }
    if kernels:
        for number, pipeline in enumerate(prepared.pipelines, 1):
            sections[f"Kernel {number}"] = pipeline.source.text.splitlines()
    return "\n".join(
        "\n".join([f"{title}:", *(f"  {line}".rstrip() for line in lines)])
        for title, lines in sections.items()
    )


def _stages(prepared: PreparedProgram) -> list[str]:
    lines: list[str] = []
    number = 0
    for kind, run in groupby(prepared.program.stages, type):
        stages: list[Stage] = list(run)
        if kind in _LIBRARY_STEPS:
            lines.append(
                f"-  {_LIBRARY_STEPS[kind]}{f' ({len(stages)} times)' * (len(stages) > 1)}"
            )
        for stage in stages:
            if isinstance(stage, Launch):
                lines.append(f"-  run {stage.function}")
            elif isinstance(stage, Pipeline):
                number += 1
                lines.append(f"{number}. {' -> '.join(stage.story)}")
    return lines


def _transfer(source: Source, table: Table) -> str:
    names = ", ".join(map(repr, table.schema)) or "no columns"
    return f"upload {names} of {source.label} ({table.rows:,} rows)"
