"""Reaching a target's compiler, in this process or in several. Numba loads only when it is used."""

from __future__ import annotations

import contextlib
import os
import pickle
import subprocess
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module

from gpuframe.targets import kernel_cache
from planner.errors import GpuFrameError
from planner.functions import snapshots

# Starting a process and its Numba costs about as much as this many kernels.
_KERNELS_A_PROCESS = 2


@dataclass(frozen=True)
class Compiler:
    target: str
    options: tuple[object, ...] = ()

    def compile(self, text: str) -> tuple[str, bytes]:
        """The entry symbol and the machine code of the function `kernel` in `text`."""
        module = import_module(f"gpuframe.targets.{self.target}.compiler")
        entry: tuple[str, bytes] = module.compile_kernel(text, *self.options)
        return entry

    def compile_into_cache(self, texts: Mapping[str, str]) -> None:
        """`texts` are by cache key. One that fails here is compiled again when it is launched."""
        work = sorted(texts.items(), key=lambda item: len(item[1]), reverse=True)
        processes = min(len(os.sched_getaffinity(0)), len(work) // _KERNELS_A_PROCESS)
        if processes > 1:
            with ThreadPoolExecutor(processes) as pool:
                list(pool.map(self._in_new_process, (work[i::processes] for i in range(processes))))

    def _in_new_process(self, work: list[tuple[str, str]]) -> None:
        # A fork would copy the CUDA context, and multiprocessing's spawn reruns the user's script.
        command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        functions = snapshots.published_in("".join(text for _, text in work))
        job = pickle.dumps((self, work, functions))
        subprocess.run(command, input=job, env=environment, check=False)


def serve() -> None:
    compiler, work, functions = pickle.load(sys.stdin.buffer)
    snapshots.publish(functions)
    for key, text in work:
        with contextlib.suppress(GpuFrameError):
            kernel_cache.write(key, *compiler.compile(text))
