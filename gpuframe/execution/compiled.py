"""A plan's cached program, which is lowered again when a run disproves one of its guesses."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from gpuframe import settings
from gpuframe.columns import Table
from gpuframe.execution.prepared import PreparedProgram, StageRunner
from gpuframe.execution.run import WrongGuessError
from gpuframe.targets.base import Target
from planner.physical.program import Program
from planner.physical.values import RuntimeSize

Lowering = Callable[[frozenset[str]], Program]
"""Lowers the plan without the named guesses. It is never stored, since a plan holds its tables."""


class CompiledQuery:
    def __init__(self, target: Target, *, learns: bool = True) -> None:
        """With `learns`, a guess that one run disproved is not tried by later runs."""
        self._target, self._learns = target, learns
        self._wrong_guesses: frozenset[str] = frozenset()
        self._programs: dict[frozenset[str], PreparedProgram] = {}

    def prepared(self, lower: Lowering, wrong: frozenset[str] = frozenset()) -> PreparedProgram:
        wrong = wrong or self._wrong_guesses
        if (program := self._programs.get(wrong)) is None:
            program = self._programs[wrong] = PreparedProgram(lower(wrong), self._target)
        return program

    def invalidate(self) -> None:
        """The sources' layouts have changed, so the next run lowers the plan again."""
        self._programs.clear()

    def run(
        self,
        lower: Lowering,
        tables: Mapping[int, Table],
        counts: Mapping[RuntimeSize, int] | None = None,
        runner: StageRunner | None = None,
    ) -> Table:
        """`tables` has each source by its serial, and `counts` the rows of any that are batches."""
        wrong = self._wrong_guesses
        while True:
            program = self.prepared(lower, wrong)
            try:
                if program.has_run or self._interprets():
                    return program.run(tables, counts, runner)
                with self._target.compiling_ahead(program.kernel_jobs()):
                    return program.run(tables, counts, runner)
            except WrongGuessError as guess:
                wrong |= {guess.name}
            if self._learns:
                self._wrong_guesses = wrong

    def _interprets(self) -> bool:
        tier = settings.tier()
        return tier == "interpreted" or (tier == "auto" and self._target.interpreter() is not None)
