"""Files for the workers to read, and ways to see and to disturb what they do."""

import os
import signal
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import gpuframe as gf
from gpuframe.execution.cluster.workers import ClusterWorkers
from gpuframe.targets import current_target

ROWS = 12_000
PART_BYTES = 70_000


def trades(folder):
    """A table and its scan. Every row group has the same ranges, so parts share their kernels."""
    random = np.random.default_rng(0)
    x = random.normal(size=ROWS)
    table = pa.table(
        {
            "id": random.permutation(ROWS) + 100_000,
            "desk": random.integers(0, 3, ROWS),
            "account": random.integers(0, ROWS // 3, ROWS) + 100_000,
            "units": random.integers(-50, 50, ROWS),
            "x": x,
            "y": 2 * x + random.normal(size=ROWS),
        }
    )
    pq.write_table(table, path := folder / "trades.parquet", row_group_size=1000)
    return table, gf.scan_parquet(path)


def uploaded_bytes():
    return current_target().meter.uploaded_bytes


def kill_after(results, client, monkeypatch):
    """Kills the worker that holds the driver's result of that number. Gives a list of the dead."""
    client.wait_for_workers(2, timeout=120)
    processes, outcome, seen, killed = client.run(os.getpid), ClusterWorkers._outcome, [], []

    def outcome_and_kill(self, result, reported):
        part = outcome(self, result, reported)
        seen.append(None)
        if len(seen) == results:
            [holder, *_] = client.who_has([result])[result.key]
            os.kill(processes[holder], signal.SIGKILL)
            killed.append(holder)
        return part

    monkeypatch.setattr(ClusterWorkers, "_outcome", outcome_and_kill)
    return killed


def eventually(holds):
    """Dask frees and restarts things in its own time."""
    for _ in range(1200):
        if holds():
            return True
        time.sleep(0.1)
    return False
