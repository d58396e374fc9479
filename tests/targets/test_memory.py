"""The memory limit: what is counted, what is refused, and what is left afterwards."""

import gc

import numpy as np
import pytest

import gpuframe as gf
from benchmarks.core.arrays import arrays_for
from gpuframe import settings
from gpuframe.host_memory import available_bytes
from gpuframe.targets import current_target
from tests.execution.partitioned.support import limited

ROWS = 100_000
MB = 1_000_000


@pytest.fixture
def target():
    gc.collect()  # Earlier tests' frames must not be freed in mid-count.
    return current_target()


@pytest.fixture(scope="module")
def frame():
    return gf.DataFrame({"x": np.random.default_rng(0).random(ROWS)})


@pytest.mark.parametrize(
    ("given", "nbytes"),
    [
        ("2GB", 2 * 10**9),
        ("1.5 GiB", 3 << 29),
        ("512mb", 512 * MB),
        ("100B", 100),
        (2e9, 2 * 10**9),
        (np.int64(7), 7),
        ("auto", None),
    ],
)
def test_a_limit_lasts_for_its_block(given, nbytes):
    with gf.config(memory_limit="1TB"):
        with gf.config(memory_limit=given):
            assert settings.memory_limit() == nbytes
        assert settings.memory_limit() == 10**12


@pytest.mark.parametrize(
    "wrong", [0, -1, 0.5, True, float("inf"), "", "2", "2 G", "0GB", "lots", []]
)
def test_a_bad_limit_changes_nothing(wrong):
    with pytest.raises(gf.InvalidOperationError, match="memory_limit must be"):
        gf.config(strict=True, memory_limit=wrong)
    assert (settings.memory_limit(), settings.is_strict()) == (None, False)


def test_bytes_count_until_their_last_user_has_gone(target):
    with limited(3 * MB):
        before, buffer = target.memory.in_use, target.allocate(2 * MB)
        array = target.lend(buffer.part(16, 16), (16,), np.dtype("u1"))
        del buffer
        assert target.budget() == pytest.approx(MB, abs=512)
        assert not target.has_room(2 * MB)
        with pytest.raises(gf.OutOfMemoryError, match=r"2,000,\d+ bytes are needed and .* free"):
            target.allocate(2 * MB)
        del array
        assert target.memory.in_use <= before
        assert target.memory.peak == pytest.approx(before + 2 * MB, abs=512)


def test_memory_that_only_a_cycle_holds_is_reclaimed(target):
    with limited(3 * MB):
        cycle = [target.allocate(2 * MB)]
        cycle.append(cycle)
        del cycle
        assert target.allocate(2 * MB).nbytes == 2 * MB


def test_what_the_hardware_refuses_is_no_peak(target):
    target.memory.reset_peak()
    with pytest.raises(gf.OutOfMemoryError, match="are needed"):
        target.allocate(1 << 50)
    assert target.memory.peak < 1 << 40
    assert 0 < target.budget() < target.free_bytes()


@pytest.mark.parametrize("storage", ["uint8", "uint32", "uint64"])
def test_a_sorts_scratch_counts(storage, target):
    values = np.random.default_rng(0).integers(0, 256, ROWS).astype(storage)
    keys, needed = target.uploaded(values.view("u1")), target.sort_bytes(values.itemsize, ROWS)
    with limited(9 * ROWS), pytest.raises(gf.OutOfMemoryError, match=f"{needed:,} bytes"):
        target.argsort(keys, storage, ROWS)
    with limited(needed):
        order = target.argsort(keys, storage, ROWS)
        assert target.memory.peak - target.memory.in_use == pytest.approx(
            needed - 8 * ROWS, abs=512
        )
    assert np.array_equal(target.download(order).view("i8"), values.argsort(kind="stable"))


def test_the_peak_agrees_with_the_allocators_own(frame, target):
    arrays = arrays_for(target.name)
    frame.sort("x")
    with limited(100 * MB):
        before = target.memory.in_use
        theirs = arrays.peak_bytes(lambda: frame.sort("x"))
        assert 0.95 * theirs <= target.memory.peak - before <= 1.5 * theirs


def test_what_cannot_fit_names_its_step_and_loses_nothing(frame, target):
    values, message = frame["x"].to_numpy(), r"sort.* bytes are needed and [\d,]+ are free"
    with limited(MB):
        before = target.memory.in_use
        with pytest.raises(
            gf.OutOfMemoryError, match=f"(?i){message}, with memory_limit="
        ) as caught:
            frame.sort("x")
        assert target.memory.in_use <= before, caught
        assert frame["x"].max() == values.max()
    assert np.array_equal(frame.sort("x")["x"].to_numpy(), np.sort(values))


def test_a_file_that_cannot_fit_is_named(frame, target, tmp_path):
    frame.write_ipc(path := tmp_path / "rows.arrow")
    with limited(MB // 2), pytest.raises(gf.OutOfMemoryError, match="read_ipc: .*rows.arrow"):
        gf.read_ipc(path)


@pytest.mark.parametrize(
    ("groups", "files", "available"),
    [
        ("0::/pod/job", {"pod/job/memory.max": "max"}, 1024 * MB),
        (
            "0::/pod/job",
            {
                "pod/job/memory.max": "max",
                "pod/memory.max": 100 * MB,
                "pod/memory.current": 70 * MB,
                "pod/memory.stat": f"anon 1\ninactive_file {5 * MB}\nactive_file {15 * MB}",
            },
            50 * MB,
        ),
        (
            "4:memory:/docker/unseen\n0::/",
            {
                "memory/memory.limit_in_bytes": 100 * MB,
                "memory/memory.usage_in_bytes": 70 * MB,
                "memory/memory.stat": f"total_inactive_file {10 * MB}",
            },
            40 * MB,
        ),
    ],
    ids=["no_limit", "version_2_above", "version_1"],
)
def test_a_containers_limit_bounds_the_hosts_memory(groups, files, available, tmp_path):
    contents = {f"sys/fs/cgroup/{name}": content for name, content in files.items()}
    contents |= {"proc/self/cgroup": groups, "proc/meminfo": f"MemAvailable: {MB} kB"}
    for name, content in contents.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert available_bytes(tmp_path) == available
