"""New processes, each with caches that are empty or hold only the warm-up."""

from __future__ import annotations

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar

from benchmarks.trial import ensure
from gpuframe.targets import current_target

_T = TypeVar("_T")

# CuPy and the driver cache machine code too, which would flatter a second run of the suite.
_CACHES = {"GPUFRAME_CACHE_DIR": "kernels", "CUPY_CACHE_DIR": "cupy", "CUDA_CACHE_PATH": "driver"}
_COMMAND = """
import sys
from gpuframe.command_line import main
status = main()
print("numba" in sys.modules)
sys.exit(status)
"""
_CALL = """
import pathlib, pickle, sys
file = pathlib.Path(sys.argv[1])
file.write_bytes(pickle.dumps(pickle.loads(file.read_bytes())()))
"""


class Finished(NamedTuple):
    seconds: float
    """From the start of the process to its exit."""
    last_line: str


class Launcher(NamedTuple):
    """Starts processes that share the caches under `home`."""

    home: Path
    tier: str = "auto"

    def python(self, *arguments: object) -> Finished:
        variables = {name: str(self.home / folder) for name, folder in _CACHES.items()}
        variables |= {"GPUFRAME_TARGET": current_target().name, "GPUFRAME_TIER": self.tier}
        command, environment = [sys.executable, *map(str, arguments)], os.environ | variables
        # Pipes would stay open until the compiler's processes had ended too.
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
            start = time.perf_counter()
            status = subprocess.call(command, env=environment, stdout=out, stderr=errors)
            seconds = time.perf_counter() - start
            out.seek(0)
            errors.seek(0)
            ensure(status == 0, f"exit status {status}: {_last_line(errors.read())}")
            return Finished(seconds, _last_line(out.read()))

    def gpuframe(self, *arguments: object) -> tuple[float, bool]:
        """Runs the `gpuframe` command. Gives its seconds, and whether it imported Numba."""
        seconds, last_line = self.python("-c", _COMMAND, *arguments)
        return seconds, last_line == "True"

    def call(self, function: Callable[[], _T]) -> _T:
        file = self.home / "call.pickle"
        file.write_bytes(pickle.dumps(function))
        self.python("-c", _CALL, file)
        returned: _T = pickle.loads(file.read_bytes())
        return returned


class Caches:
    """Makes caches under `scratch`. The warm-up stays under `kept`, for later runs to resume."""

    def __init__(self, scratch: Path, kept: Path) -> None:
        self._scratch, self._warm = scratch, kept / f"warm-up-{current_target().name}"

    def empty(self, tier: str = "auto") -> Launcher:
        return Launcher(Path(tempfile.mkdtemp(dir=self._scratch)), tier)

    def warmed_up(self) -> Launcher:
        _ = self._warm_up
        launcher = self.empty()
        # This keeps the folders' modes. gpuframe ignores a cache that others can write to.
        shutil.copytree(self._warm, launcher.home, dirs_exist_ok=True)
        return launcher

    def time_warm_up(self) -> float:
        """From nothing. It must come before any call of `warmed_up`."""
        if self._warm.exists():
            shutil.rmtree(self._warm)
        return self._warm_up

    @cached_property
    def _warm_up(self) -> float:
        self._warm.mkdir(mode=0o700, parents=True, exist_ok=True)
        return Launcher(self._warm).gpuframe("warm-up")[0]


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
