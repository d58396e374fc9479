"""From a plan to its result. Programs are cached; results and join tables never are."""

from __future__ import annotations

import weakref
from collections import OrderedDict
from functools import partial

from gpuframe import progress, settings
from gpuframe.columns import Table
from gpuframe.execution.prepared import PreparedProgram, StageRunner
from gpuframe.execution.result_compaction import detach
from gpuframe.execution.run import Run, WrongGuessError
from gpuframe.execution.sources import BoundPlan, bind, sources_of
from gpuframe.execution.streaming import collect_from_files
from gpuframe.locks import fork_safe_lock
from planner import optimizer
from planner.errors import too_deep
from planner.ir.plan import Plan
from planner.ir.source import Source
from planner.lowering import Program, lower
from planner.lowering.strategies import Forced, forced
from planner.physical.profile import TargetProfile

_MAX_PROGRAMS = 512

_Key = tuple[str, bool, str, Forced, bool]

# A plan's digest covers its sources' identities, and tables never change, so a cached program's
# statistics stay true. It holds their dictionaries, so it goes when any of its tables does.
_programs: OrderedDict[_Key, tuple[PreparedProgram, list[weakref.ref[Table]]]] = OrderedDict()
_lock = fork_safe_lock()


class _QueryTask(progress.Task):
    _running: tuple[PreparedProgram, int] | None = None

    def run_stage(self, prepared: PreparedProgram, number: int, run: Run) -> None:
        self._running = prepared, number
        prepared.stages[number](run)

    def state(self) -> tuple[float | None, str]:
        if self._running is None:
            return super().state()
        prepared, number = self._running
        verb = "compiling" if prepared.target.is_compiling else "running"
        return number / len(prepared.stages), f"{verb} step {number + 1} of {len(prepared.stages)}"


def collect(plan: Plan, *, optimize: bool = True) -> Table:
    sources = sources_of(plan)
    for source in sources:
        if not isinstance(source, Table):
            return collect_from_files(plan, optimize, partial(_at_once, plan, sources, optimize))
    return _at_once(plan, sources, optimize)


def _at_once(plan: Plan, sources: list[Source], optimize: bool) -> Table:
    if not progress.is_shown():
        return execute(bind(plan, sources), optimize)
    with _QueryTask("loading and planning") as task:
        return execute(bind(plan, sources), optimize, task.run_stage)


def execute(bound: BoundPlan, optimize: bool, runner: StageRunner | None = None) -> Table:
    prepared = prepared_program(bound, optimize)
    while True:
        try:
            with bound.target.activated():
                return detach(prepared.run(bound.tables, runner), bound.tables.values())
        except WrongGuessError as wrong:
            prepared = _prepare_anew(bound, optimize, prepared.program.wrong_guesses | {wrong.name})


def prepare(plan: Plan, *, optimize: bool = True) -> Program:
    return prepared_program(bind(plan), optimize).program


def prepared_program(bound: BoundPlan, optimize: bool) -> PreparedProgram:
    with _lock:
        key = _key(bound, optimize)
        if (entry := _programs.pop(key, None)) is not None:
            _programs[key] = entry
            return entry[0]
    return _prepare_anew(bound, optimize, frozenset())


def lowered(
    plan: Plan,
    profile: TargetProfile,
    optimize: bool,
    wrong_guesses: frozenset[str],
    reproducible: bool,
) -> Program:
    try:
        plan = optimizer.optimize(plan) if optimize else plan
        return lower(plan, profile, wrong_guesses, reproducible=reproducible)
    except RecursionError:
        raise too_deep("collect") from None


def _key(bound: BoundPlan, optimize: bool) -> _Key:
    return bound.plan.digest, optimize, bound.target.name, forced(), settings.is_reproducible()


def _prepare_anew(
    bound: BoundPlan, optimize: bool, wrong_guesses: frozenset[str]
) -> PreparedProgram:
    key = _key(bound, optimize)
    # The mode comes from the key, since another thread may change the setting meanwhile.
    program = lowered(
        bound.plan, bound.target.profile, optimize, wrong_guesses, reproducible=key[-1]
    )
    prepared = PreparedProgram(program, bound.target)
    watchers = [
        weakref.ref(table, lambda _: _programs.pop(key, None)) for table in bound.tables.values()
    ]
    with _lock:
        _programs[key] = prepared, watchers
        while len(_programs) > _MAX_PROGRAMS:
            _programs.popitem(last=False)
    return prepared
