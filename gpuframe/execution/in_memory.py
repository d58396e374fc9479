"""Running a plan at once, on tables that are all on the target.

Programs are cached; results and join tables never are.
"""

from __future__ import annotations

from gpuframe import progress, settings
from gpuframe.columns import Table
from gpuframe.execution.compiled import CompiledQuery
from gpuframe.execution.prepared import PreparedProgram, StageRunner
from gpuframe.execution.result_compaction import compact_result
from gpuframe.execution.run import Run
from gpuframe.targets.base import Target
from planner import optimizer
from planner.ir.plan import Plan
from planner.lowering import Program, lower
from planner.lowering.strategies import forced
from planner.weak_cache import WeakCache

# A plan's digest covers its sources' identities, and tables never change, so a cached program's
# statistics stay true. It holds their dictionaries, so it is evicted with any of its tables.
_compiled: WeakCache[CompiledQuery] = WeakCache(512)


class InMemoryQuery:
    def __init__(
        self, plan: Plan, tables: dict[int, Table], target: Target, optimize: bool
    ) -> None:
        """`tables` has each source of `plan`, by its serial."""
        self._plan, self._tables, self._target = plan, tables, target
        self._optimized = None if optimize else plan
        self._reproducible = settings.is_reproducible()  # Read once: another thread may change it.
        key = plan.digest, optimize, target.name, forced(), self._reproducible
        if (compiled := _compiled.get(key)) is None:
            _compiled.put(key, compiled := CompiledQuery(target), owners=tables.values())
        self._compiled = compiled

    def optimized(self) -> Plan:
        if self._optimized is None:
            self._optimized = optimizer.optimize(self._plan)
        return self._optimized

    def prepared(self) -> PreparedProgram:
        return self._compiled.prepared(self._lower)

    def run(self, runner: StageRunner | None = None) -> Table:
        with self._target.activated():
            result = self._compiled.run(self._lower, self._tables, None, runner)
            return compact_result(result, self._tables.values())

    def _lower(self, wrong_guesses: frozenset[str]) -> Program:
        plan, profile = self.optimized(), self._target.profile
        return lower(plan, profile, wrong_guesses, reproducible=self._reproducible)


class StageProgress(progress.Task):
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
