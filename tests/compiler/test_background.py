"""Interrupts, exits, forks and bad caches leave no stray process, torn entry or wrong answer."""

import os
import signal

import pytest

from gpuframe.targets import current_target
from tests.compiler.caches import (
    PATIENCE_SECONDS,
    PRELUDE,
    children_of,
    entries_in,
    fill,
    living_processes,
    run,
    started,
    torn_entries,
    wait_for,
    words_from,
)

WARM_UP = ["-m", "gpuframe", "warm-up"]
MAKE_HOT = "check(); check(); assert target._pending\n"


def identities(folder):
    """An entry that is written again is another file."""
    return {entry.name: entry.stat().st_ino for entry in folder.iterdir()}


def damage(entry):
    entry.write_bytes(entry.read_bytes()[:-9])


def compilers_of(process):
    """Waits for a child to start, unless the process fails first."""
    wait_for(lambda: children_of(process) or process.poll() is not None)
    children = children_of(process)
    assert children, process.stderr.read()
    return children


@pytest.mark.parametrize("ending", ["exit", "interrupt"])
@pytest.mark.parametrize("is_warm", [True, False], ids=["fused_kernel", "warm_up"])
def test_a_process_ends_while_another_compiles_for_it(tmp_path, is_warm, ending):
    fill(tmp_path, ["function", "interpreter"] if is_warm else ["function"])
    program = PRELUDE + (MAKE_HOT if is_warm else "check()\n") + "print(flush=True); input()"
    with started(["-c", program], tmp_path, processes=1) as process:
        process.stdout.readline()
        compilers = compilers_of(process)
        if ending == "interrupt":
            os.killpg(process.pid, signal.SIGINT)
            process.wait(PATIENCE_SECONDS)
        _, errors = process.communicate("\n", PATIENCE_SECONDS)
    is_interrupted = ending == "interrupt"
    assert process.returncode == (-signal.SIGINT if is_interrupted else 0), errors
    assert errors.count("Traceback") == is_interrupted, errors
    assert not compilers & living_processes().keys()
    assert not torn_entries(tmp_path)


ENDLESS_JOB = """
import os, time
from dataclasses import dataclass
from gpuframe.compiler.build import Job

@dataclass(frozen=True)
class Endless(Job):
    def make(self, compiler):
        open(os.path.join(os.path.dirname(__file__), "started"), "w").close()
        time.sleep(3600)
"""


def test_a_compiler_stops_when_its_parent_is_killed(tmp_path):
    (tmp_path / "endless.py").write_text(ENDLESS_JOB)
    program = f"""
sys.path.append("{tmp_path}")
from endless import Endless
target.compile_in_background(Endless())
input()
"""
    with started(["-c", PRELUDE + program], tmp_path, processes=1) as process:
        compilers = compilers_of(process)
        wait_for((tmp_path / "started").exists)
    wait_for(lambda: not compilers & living_processes().keys())


def test_the_pool_outlives_a_job_that_cannot_be_sent(tmp_path):
    program = """
from gpuframe.compiler import build, catalog
from gpuframe.compiler.processes import Urgency, shared_pool

for job in build.FusedKernel(lambda: 0), build.Function(next(iter(catalog.operations()))):
    print(shared_pool().submit(target.compiler, job, Urgency.AWAITED).result() is not None)
"""
    assert run(program, tmp_path, processes=1) == ["False", "True"]


def test_a_compiler_of_another_version_is_not_used(tmp_path):
    program = """
from gpuframe.compiler import build, catalog, kernel_cache
from gpuframe.compiler.processes import Urgency, shared_pool

kernel_cache.key = lambda *_: "before-the-upgrade"
job = build.Function(next(iter(catalog.operations())))
print(shared_pool().submit(target.compiler, job, Urgency.AWAITED).result())
"""
    assert run(program, tmp_path, processes=1) == ["None"]


@pytest.mark.parametrize(("mebibytes", "expected"), [(100, "0"), (2048, "3"), (1 << 20, "15")])
def test_a_small_container_on_a_large_host_starts_few_compilers(tmp_path, mebibytes, expected):
    program = f"""
from gpuframe.compiler import processes

os.sched_getaffinity = lambda _: range(64)
processes.available_bytes = lambda: {mebibytes} << 20
print(processes.process_limit())
"""
    assert run(program, tmp_path, processes="") == [expected]


def test_a_warm_up_that_another_process_abandons_is_taken_up(tmp_path):
    program = """
import threading
from gpuframe.compiler import kernel_cache, warm_up

def attempt(*_):
    print("built")
    return []

def ask():
    warm_up.build_in_background(target.compiler)
    [each.join() for each in threading.enumerate() if each.name == "gpuframe-warm-up"]
    print("asked")

warm_up._attempted = attempt
with kernel_cache.claimed():
    ask()
ask()
ask()
"""
    assert run(program, tmp_path, processes=1) == ["asked", "built", "asked", "asked"]


def test_an_interrupt_that_is_caught_leaves_the_background_compile_running(warm):
    program = f"""{MAKE_HOT}
try:
    print(flush=True)
    input()
except KeyboardInterrupt:
    run_until_compiled()
    print(target.compilations)
"""
    with started(["-c", PRELUDE + program], warm, processes=1) as process:
        process.stdout.readline()
        compilers_of(process)
        os.killpg(process.pid, signal.SIGINT)
        process.wait(PATIENCE_SECONDS)
        assert words_from(process) == ["1"]


def test_a_query_is_still_answered_when_its_compiler_is_killed(warm):
    program = f"""{MAKE_HOT}
print(flush=True)
input()
[future.result() for future in target._pending.values()]
check()
gf.config(tier="compiled")
print(tier_of(check))
"""
    with started(["-c", PRELUDE + program], warm, processes=1) as process:
        process.stdout.readline()
        for compiler in compilers_of(process):
            os.kill(compiler, signal.SIGKILL)
        process.stdin.write("\n")
        assert words_from(process) == ["compiled"]


def test_a_child_forked_with_a_compile_pending_does_not_wait_for_it(warm):
    program = f"""{MAKE_HOT}
if not os.fork():
    signal.alarm({PATIENCE_SECONDS})
    gf.config(tier="compiled")
    try:
        print(tier_of(check))
    except gf.TargetError:
        print("refused")
    sys.exit()
assert os.wait()[1] == 0
run_until_compiled()
"""
    expected = "refused" if current_target().name == "cuda" else "compiled"
    assert run(program, warm, processes=1) == [expected]
    assert not torn_entries(warm)


def test_a_child_forked_while_a_compiler_starts_does_not_stall_its_parent(tmp_path):
    program = """
import subprocess, threading
from gpuframe.compiler import build, catalog
from gpuframe.compiler.processes import Urgency, shared_pool

fork_exec, is_starting = subprocess._fork_exec, threading.Event()

def slowly(*args):
    is_starting.set()
    time.sleep(0.5)
    return fork_exec(*args)

subprocess._fork_exec = slowly
job = build.Function(next(iter(catalog.operations())))
future = shared_pool().submit(target.compiler, job, Urgency.AWAITED)
is_starting.wait()
if not (child := os.fork()):
    signal.pause()
try:
    print(future.result(120) is not None)
finally:
    os.kill(child, signal.SIGKILL)
"""
    assert run(program, tmp_path, processes=1) == ["True"]


@pytest.mark.parametrize("step", ["tiers.assemble", "front_end.ast.parse"])
def test_a_child_forked_while_a_thread_assembles_can_assemble(warm, step):
    if current_target().name == "cuda":
        pytest.skip("A forked child cannot use the GPU.")
    program = f"""
import threading
from gpuframe.compiler import front_end
from gpuframe.execution.stages import tiers

step, has_begun, has_forked = {step}, threading.Event(), threading.Event()

def paused(*args):
    {step} = step
    has_begun.set()
    has_forked.wait()
    return step(*args)

{step} = paused
threading.Thread(target=check).start()
has_begun.wait()
if not os.fork():
    signal.alarm(60)
    print(gf.DataFrame({{"x": [2.5]}}).select(x * x - x).item(), flush=True)
    os._exit(0)
has_forked.set()
os.wait()
"""
    assert run(program, warm) == ["3.75"]


@pytest.mark.parametrize("processes", [0, 2])
def test_an_interrupted_warm_up_resumes(tmp_path, processes):
    fill(tmp_path, ["function", "interpreter"])
    kernels = entries_in(tmp_path, "generic")
    with started(WARM_UP, tmp_path, processes=processes) as process:
        wait_for(lambda: any(each.exists() for each in kernels) or process.poll() is not None)
        compilers = children_of(process)
        os.killpg(process.pid, signal.SIGINT)
        printed, errors = process.communicate(timeout=PATIENCE_SECONDS)
    assert (process.returncode, printed, errors) == (128 + signal.SIGINT, "", "")
    assert len(compilers) == processes
    assert not compilers & living_processes().keys()
    assert not torn_entries(tmp_path)

    # To keep this short, all the rest but one are copied.
    last = next(each for each in kernels if not each.exists())
    fill(tmp_path)
    last.unlink()
    kept = identities(tmp_path)
    with started(WARM_UP, tmp_path, processes=processes) as process:
        assert words_from(process)[0] == "Ready"
    assert identities(tmp_path) == kept | {last.name: last.stat().st_ino}


@pytest.mark.parametrize(
    "kinds",
    [["function", "generic"], pytest.param(["interpreter"], marks=pytest.mark.long)],
    ids=["function_and_generic", "interpreter"],
)
def test_two_warm_ups_at_once_replace_damaged_entries(warm, kinds):
    names = identities(warm).keys()
    for kind in kinds:
        damage(entries_in(warm, kind)[-1])
    with started(WARM_UP, warm, processes=1) as first, started(WARM_UP, warm) as second:
        assert words_from(first)[0] == words_from(second)[0] == "Ready"
    assert identities(warm).keys() >= names
    assert not torn_entries(warm)
    assert run("print(tier_of(check))", warm) == ["interpreted"]


@pytest.mark.parametrize(
    ("kind", "tier", "used"),
    [
        ("function", "auto", "interpreted"),
        ("function", "compiled", "compiled"),
        ("generic", "auto", "interpreted"),
        ("interpreter", "auto", "compiled"),
        pytest.param("interpreter", "interpreted", "interpreted", marks=pytest.mark.long),
        ("fused", "auto", "compiled"),
    ],
)
def test_a_query_survives_damaged_entries(warm, kind, tier, used):
    program = """
print(tier_of(check))
assert gf.DataFrame({"x": [2.5, None, 1.5]}).sort("x")["x"].to_list() == [None, 1.5, 2.5]
"""
    if kind == "fused":
        run(program, warm, tier="compiled")
    entries = entries_in(warm, kind)
    assert entries
    for entry in entries:
        damage(entry)
    assert run(program, warm, tier=tier) == [used]


def test_a_read_only_cache_serves_both_tiers(warm):
    program = """
import errno, tempfile

def refuse(*_, **__):
    raise OSError(errno.EROFS, os.strerror(errno.EROFS))

tempfile.mkstemp = os.utime = refuse  # Permissions do not stop root.
print(tier_of(check))
run_until_compiled()
"""
    before = identities(warm)
    warm.chmod(0o500)
    try:
        assert run(program, warm, processes=1) == ["interpreted"]
    finally:
        warm.chmod(0o700)
    assert identities(warm) == before


@pytest.mark.parametrize("processes", [0, 1])
def test_a_warm_up_on_a_full_disk_fails_and_queries_do_not(warm, processes):
    entries_in(warm, "function")[0].unlink()
    program = """
import resource

resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
try:
    gf.warm_up()
except gf.FileError as error:
    print("Free some space" in str(error))
gf.config(tier="compiled")
check()
"""
    assert run(program, warm, processes=processes) == ["True"]
    assert not torn_entries(warm)


def test_a_warm_up_refuses_a_cache_that_it_cannot_fill(tmp_path):
    (tmp_path / "file").touch()
    with started(WARM_UP, tmp_path / "file" / "kernels") as process:
        printed, errors = process.communicate(timeout=PATIENCE_SECONDS)
    assert (process.returncode, printed) == (1, "")
    assert "Set GPUFRAME_CACHE_DIR" in errors
