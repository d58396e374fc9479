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


def test_a_warm_up_refuses_a_cache_that_it_cannot_fill(tmp_path):
    (tmp_path / "file").touch()
    with started(WARM_UP, tmp_path / "file" / "kernels") as process:
        printed, errors = process.communicate(timeout=PATIENCE_SECONDS)
    assert (process.returncode, printed) == (1, "")
    assert "Set GPUFRAME_CACHE_DIR" in errors
