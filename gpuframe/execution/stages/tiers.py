"""Choosing, at each launch, between the interpreter and a pipeline's fused kernel.

The interpreter starts at once and is several times slower. The fused kernel is used if it is
cached. Otherwise it is compiled in the background once the pipeline has proved worth it, and is
waited for only where interpreting would take longer than compiling.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gpuframe import settings
from gpuframe.codegen import generate, generate_interpreted
from gpuframe.compiler.build import FusedKernel
from gpuframe.compiler.interpreter.assembler import Bytecode, NotInterpretableError, assemble
from gpuframe.compiler.processes import process_limit
from gpuframe.execution.stages.arguments import Arguments, as_bytes
from gpuframe.targets.base import Buffer, Target
from gpuframe.targets.loading import Launcher
from planner.physical.program import Pipeline
from planner.physical.values import Blob

_INSTRUCTIONS_THAT_DOUBLE_A_LINK = 150
_NUMBA_SECONDS = 3
"""To start Numba, for a device function that is not built ahead."""
_LAUNCH_SECONDS = 1e-4
"""What the interpreter adds to a launch, mostly to upload the bytecode."""
_HOT_LAUNCHES = 2
_HOT_SHARE = 0.5
"""Of the time to compile: a kernel that has been interpreted for this long is worth compiling."""
_REMEMBERED_KERNELS = 4096


class Tier(NamedTuple):
    arguments: Arguments
    launch: Launcher


@dataclass
class _History:
    """The estimated time in the interpreter of one kernel text, over every query that has it."""

    seconds: float = 0.0


class TieredKernel:
    def __init__(self, pipeline: Pipeline, target: Target) -> None:
        self._pipeline, self._target = pipeline, target
        self.source = generate(pipeline, target.profile)
        self.job = FusedKernel(self.source.text)
        self.blobs: dict[Blob, Buffer] = {}
        self._fused: Tier | None = None
        self._launches = 0
        # Not a `cached_property`: in Python 3.11 that holds a lock, which a fork could find held.
        self._interpreted: tuple[Tier, Bytecode] | None = None
        self._is_compiled_only = False

    def choose(self, rows: int) -> Tier:
        target, tier = self._target, settings.tier()
        if tier != "compiled" and (interpreted := self._instead(rows, tier == "interpreted")):
            target.meter.interpreted_launches += 1
            return interpreted
        if self._fused is None:
            self._fused = Tier(Arguments(self.source, target, self.blobs), target.kernel(self.job))
        target.meter.compiled_launches += 1
        return self._fused

    def _instead(self, rows: int, is_forced: bool) -> Tier | None:
        """The interpreter, if it should run in place of the fused kernel."""
        if self._is_compiled_only:
            return None
        if not is_forced and (self._fused or self._target.is_ready(self.job)):
            return None
        if not self._target.interpreter(build=is_forced):
            return None
        self._interpreted = self._interpreted or self._assemble()
        if not self._interpreted:
            self._is_compiled_only = True
            return None
        tier, code = self._interpreted
        return tier if is_forced or self._is_quicker(code, rows) else None

    def _is_quicker(self, code: Bytecode, rows: int) -> bool:
        """Whether to interpret this launch. It also starts the compiler, if that will pay."""
        history = _history(self._target, self.job)
        seconds = _LAUNCH_SECONDS + rows * code.instructions / self._target.interpreted_per_second
        size = 1 + code.instructions / _INSTRUCTIONS_THAT_DOUBLE_A_LINK
        to_compile = size * self._target.link_seconds
        history.seconds += seconds
        self._launches += 1
        # With no process to compile beside the query, the launches so far must pay for the wait.
        at_stake = seconds if process_limit() else history.seconds
        if at_stake >= to_compile + _NUMBA_SECONDS or (
            at_stake >= to_compile and not _needs_numba(self._target, self.job)
        ):
            return False
        if self._launches >= _HOT_LAUNCHES or history.seconds > _HOT_SHARE * to_compile:
            self._target.compile_in_background(self.job)
        return True

    def _assemble(self) -> tuple[Tier, Bytecode] | None:
        """None for what only the compiler can run: a user's function, or a very wide row."""
        target, start = self._target, time.perf_counter()
        source = generate_interpreted(self._pipeline, target.profile, self.source)
        # Coded scans take more block memory than the planner allowed for.
        fits = source.block_words <= max(self.source.block_words, target.profile.block_words)
        code = _assembled(target, source.text) if fits else None
        target.meter.compile_seconds += time.perf_counter() - start
        return code and (
            Tier(Arguments(source, target, self.blobs), _Interpreting(target, code)),
            code,
        )


@lru_cache(_REMEMBERED_KERNELS)
def _history(target: Target, job: FusedKernel) -> _History:
    return _History()


@lru_cache(_REMEMBERED_KERNELS)
def _needs_numba(target: Target, job: FusedKernel) -> bool:
    return job.needs_numba(target.compiler)


@lru_cache(_REMEMBERED_KERNELS)
def _assembled(target: Target, text: str) -> Bytecode | None:
    interpreter = target.interpreter()
    assert interpreter
    try:
        return assemble(text, interpreter.instruction_set, target.compiler.frame_words)
    except NotInterpretableError:
        return None


class _Interpreting:
    """Launches the interpreter as if it were the pipeline's own kernel."""

    def __init__(self, target: Target, code: Bytecode) -> None:
        self._target, self._code_bytes = target, len(code.code)
        self._program = np.frombuffer(code.constants + code.code, np.uint8)

    def __call__(self, blocks: int, block_words: int, args: Sequence[int | float]) -> None:
        interpreter = self._target.interpreter()
        assert interpreter
        table = self._target.uploaded(as_bytes(args), self._program)
        code = table.address + table.nbytes - self._code_bytes
        interpreter.launch(blocks, block_words, (table.address, code, self._code_bytes // 8))
