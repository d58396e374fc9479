"""Queries on two worker processes give what one process does, whatever happens to a worker."""

import subprocess
import sys

import polars as pl
import pyarrow as pa
import pytest
from distributed import Client, Event

import gpuframe as gf
from gpuframe.execution.cluster import tasks
from gpuframe.execution.cluster.tasks import Batch, RecomputedError
from gpuframe.execution.cluster.workers import ClusterWorkers
from gpuframe.targets import current_target
from tests.execution.cluster.support import (
    PART_BYTES,
    eventually,
    kill_after,
    trades,
    uploaded_bytes,
)
from tests.execution.partitioned.support import in_parts
from tests.support import assert_matches


@pytest.fixture
def table(tmp_path, parts_of):
    parts_of(PART_BYTES)
    return trades(tmp_path)


def totals(lib, rows):
    """There are too many groups for one task, so they are shuffled."""
    return rows.group_by("account").agg(lib.col("units").sum())


def in_one_process(query):
    """Run first, it compiles the kernels once for both workers."""
    return in_parts(query, partition_bytes=PART_BYTES).to_arrow()


def test_workers_read_the_files_and_keep_nothing(client, table):
    arrow, rows = table
    alone = in_one_process(totals(gf, rows))
    here, there = uploaded_bytes(), client.run(uploaded_bytes)
    ours = totals(gf, rows).collect(client=client)
    assert uploaded_bytes() - here < arrow["units"].nbytes
    assert all(nbytes > there[worker] for worker, nbytes in client.run(uploaded_bytes).items())
    assert_matches(ours, totals(pl, pl.from_arrow(arrow)), ordered=False)
    assert_matches(ours, alone, ordered=False)
    assert eventually(lambda: not client.who_has())


def test_an_enum_keeps_its_order_between_workers(client, tmp_path, parts_of):
    parts_of(PART_BYTES)
    enum = gf.Enum(["low", "medium", "high", "unused"])
    rows = gf.DataFrame({"risk": ["high", "low", "medium"] * 4000}, {"risk": enum})
    rows.write_parquet(path := tmp_path / "risks.parquet", row_group_size=1000)
    query = gf.scan_parquet(path).select(gf.col("risk").max())
    ours = query.collect(client=client)
    assert (ours.dtypes, ours.item()) == ([enum], "high")


def test_a_cumulative_carries_from_worker_to_worker(client, table):
    arrow, rows = table
    query = rows.select(gf.col("units").cum_sum())
    alone, ours = in_one_process(query), query.collect(client=client)
    assert_matches(ours, alone)
    assert_matches(ours, pl.from_arrow(arrow).select(pl.col("units").cum_sum()))


@pytest.mark.long
def test_a_frame_in_memory_and_a_users_function_travel(client, tmp_path):
    arrow, step = trades(tmp_path)[0].select(["units"]), 3
    stepped = gf.udf(returns=gf.Int64)(lambda n: n * step + 1)("units")
    ours = gf.from_arrow(arrow).lazy().select(stepped).collect(client=client)
    assert_matches(ours, pl.from_arrow(arrow).select(pl.col("units") * step + 1))


def test_what_cannot_be_distributed_is_refused_by_name(client, table):
    running = gf.recurrence(lambda held, units: max(held + units, 0), "units", init=0)
    with pytest.raises(gf.InvalidOperationError, match="recurrence .* cannot be distributed"):
        table[1].select(running).collect(client=client)


def test_a_workers_error_is_the_users(client, table, tmp_path):
    path = tmp_path / "trades.parquet"
    content = path.read_bytes()
    path.write_bytes(content[:4] + bytes(len(content) // 2) + content[4 + len(content) // 2 :])
    with pytest.raises(gf.FileError, match="cannot read .*trades.parquet") as caught:
        totals(gf, table[1]).collect(client=client)
    assert eventually(lambda: not client.who_has()), caught


def test_workers_follow_the_clients_memory_limit(client, table):
    with gf.config(memory_limit=400_000):
        workers = ClusterWorkers(client)
    workers.close()
    assert 0 < workers.partition_bytes <= 50_000
    assert all(limit is None for limit in client.run(gf.settings.memory_limit).values())


def test_a_result_that_comes_out_differently_is_never_cut():
    first, second = (Batch.of(pa.table({"k": order})) for order in ([1, 2], [2, 1]))
    assert tasks.rows_of(tasks.cut(0, 1, first, first.checksum), None).to_pydict() == {"k": [1]}
    for redone in (second, gf.OutOfMemoryError("This time there was no room.")):
        with pytest.raises(RecomputedError):
            tasks.cut(1, 2, redone, first.checksum)


def test_clients_that_cannot_be_used(client, table, monkeypatch):
    closed = Client(client.scheduler.address, set_as_default=False)
    closed.close()
    for wrong, message in [(client.cluster, "not LocalCluster"), (closed, "is closed")]:
        with pytest.raises(gf.InvalidOperationError, match=message):
            table[1].collect(client=wrong)
    monkeypatch.setattr(tasks, "edition", lambda: "another gpuframe")
    with pytest.raises(gf.TargetError, match="this process has another gpuframe"):
        table[1].collect(client=client)


def test_every_task_checks_its_workers_version():
    order = tasks.TaskSpec(b"", {}, tasks.Settings.current()._replace(edition="another gpuframe"))
    with pytest.raises(gf.TargetError, match="this process has another gpuframe"):
        tasks.compute(order)


def test_a_busy_workers_version_is_checked(client, table):
    def pretend(edition):
        tasks.edition = lambda: edition

    busy, release = next(iter(client.nthreads())), Event("release", client)
    waiting = client.submit(lambda event: event.wait(120), release, workers=[busy])
    client.run(pretend, "another gpuframe", workers=[busy])
    try:
        with pytest.raises(gf.TargetError, match="a worker has another gpuframe"):
            table[1].collect(client=client)
    finally:
        client.run(pretend, tasks.edition(), workers=[busy])
        release.set()
        waiting.result()


def test_a_cancelled_query_raises_our_error(client, table, monkeypatch):
    outcome = ClusterWorkers._outcome

    def cancelled_first(self, *futures):
        client.cancel(futures)
        return outcome(self, *futures)

    monkeypatch.setattr(ClusterWorkers, "_outcome", cancelled_first)
    with pytest.raises(gf.TargetError, match="cancelled the query"):
        totals(gf, table[1]).collect(client=client)


def test_a_worker_that_falls_back_to_the_cpu_tells_the_caller(client, table):
    def pretend(notices):
        tasks.fallback_notices = lambda: notices

    client.run(pretend, ["Running on the CPU."])
    try:
        with pytest.warns(gf.GpuFrameWarning, match="on a worker: Running on the CPU"):
            totals(gf, table[1]).collect(client=client)
    finally:
        client.run(pretend, [])


def test_workers_are_on_the_target_of_the_tests(client):
    names = client.run(lambda: gf.targets.current_target().name)
    assert list(names.values()) == [current_target().name] * 2


def test_a_worker_killed_in_mid_query_changes_no_answer(client, table, monkeypatch):
    arrow, rows = table
    killed = kill_after(5, client, monkeypatch)
    ours = totals(gf, rows).collect(client=client)
    assert killed and killed[0] not in client.nthreads()
    assert_matches(ours, totals(pl, pl.from_arrow(arrow)), ordered=False)


def test_importing_gpuframe_does_not_import_dask():
    code = "import sys, gpuframe; sys.exit(bool({'dask', 'distributed'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)
