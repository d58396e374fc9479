"""Kernel caches in a known state, and programs that run on them in processes of their own."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from unittest import mock

import gpuframe as gf
from gpuframe.compiler import catalog, kernel_cache
from gpuframe.compiler.build import Function, Interpreter
from gpuframe.compiler.warm_up import generic_job
from gpuframe.targets import current_target

PATIENCE_SECONDS = 600
"""Only so that a hang ends."""

PRELUDE = """
import os, signal, sys, time
import gpuframe as gf
from gpuframe.targets import current_target

target, x = current_target(), gf.col("x")
query = gf.LazyFrame({"x": [4.0, 9.0, 16.0]}).filter(x > 5).select(4 * x.sqrt() - 9)


def tier_of(work):
    before = target.meter.interpreted_launches, target.meter.compiled_launches
    work()
    after = target.meter.interpreted_launches, target.meter.compiled_launches
    tiers = zip(["interpreted", "compiled"], before, after)
    return "+".join(tier for tier, old, new in tiers if new > old)


def check():
    assert query.collect().rows() == [(3.0,), (7.0,)]


def run_until_compiled():
    while tier_of(check) != "compiled":
        time.sleep(0.01)
"""


@cache
def warmed_entries():
    """The paths of what a warm-up builds, by kind, in the suite's own cache."""
    gf.warm_up()
    jobs = {
        "function": map(Function, [*catalog.operations(), *catalog.fused_sums()]),
        "generic": map(generic_job, catalog.generic_kernels()),
        "interpreter": [Interpreter()],
    }
    key = current_target().compiler.key
    return {kind: [kernel_cache.folder() / key(job) for job in each] for kind, each in jobs.items()}


def fill(folder, kinds=("function", "generic", "interpreter")):
    """Adds what the folder lacks of a warm-up, and no fused kernel."""
    folder.mkdir(mode=0o700, exist_ok=True)
    for kind in kinds:
        for entry in warmed_entries()[kind]:
            if not (folder / entry.name).exists():
                shutil.copy(entry, folder)
    return folder


def entries_in(folder, kind):
    if kind == "fused":
        warmed = {entry.name for entries in warmed_entries().values() for entry in entries}
        return [entry for entry in folder.iterdir() if entry.name not in warmed]
    return [folder / entry.name for entry in warmed_entries()[kind]]


def torn_entries(folder):
    with mock.patch.dict(os.environ, GPUFRAME_CACHE_DIR=str(folder)):
        return [entry.name for entry in folder.iterdir() if kernel_cache.read(entry.name) is None]


@contextmanager
def started(arguments, folder, *, processes=0, tier="auto"):
    """Python in a process group of its own, as a shell starts it."""
    variables = {"CACHE_DIR": folder, "COMPILE_PROCESSES": processes, "TIER": tier}
    variables["TARGET"] = current_target().name  # Falling back to the CPU prints a warning.
    with subprocess.Popen(
        [sys.executable, *arguments],
        env=os.environ | {f"GPUFRAME_{name}": str(value) for name, value in variables.items()},
        cwd=Path(gf.__file__).parents[1],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def words_from(process):
    """What it prints, if it ends well."""
    printed, errors = process.communicate(timeout=PATIENCE_SECONDS)
    assert process.returncode == 0, errors
    assert "Traceback" not in errors, errors
    return printed.split()


def run(program, folder, **options):
    with started(["-c", PRELUDE + program], folder, **options) as process:
        return words_from(process)


def wait_for(find):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return found


def living_processes():
    """The parent of each, by their ids."""
    parents = {}
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            state, parent, *_ = (path / "stat").read_text().rpartition(")")[2].split()
            if state != "Z":
                parents[int(path.name)] = int(parent)
    return parents


def children_of(process):
    return {child for child, parent in living_processes().items() if parent == process.pid}
