"""Each time starts from the path: it covers opening, decoding, uploading and the query."""

from __future__ import annotations

import math
import tempfile
from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import gpuframe as gf
from benchmarks.files import reading, writing
from benchmarks.report import Report
from benchmarks.trial import Bar, Peer, Result, Trial, ensure, run_trial
from gpuframe.targets import current_target
from gpuframe.threads import in_parallel

_BATCH_ROWS = 2**20
_PARQUET_FILES = 8
"""pyarrow writes a file on one thread, so one large file would take most of the suite's time."""

_MODES = ["AIR", "MAIL", "RAIL", "SHIP", "TRUCK"]
_NUMBERS = ["id", "day", "quantity", "price", "discount"]


def run(options: Namespace, report: Report) -> None:
    _run_scans(options, report)
    reading.run(options.scale, options.data, report)
    writing.run(options.rows, options.data, report)


def _run_scans(options: Namespace, report: Report) -> None:
    if not (names := report.wanted(_JOBS)):
        return
    target = current_target()
    rows = options.rows or (8 * 10**7 if target.name == "cuda" else 10**7)
    batches = in_parallel(partial(_batch, rows), range(0, rows, _BATCH_ROWS))
    table = pa.Table.from_batches(list(batches))
    with tempfile.TemporaryDirectory() as folder:
        report.begin("Files", rows=rows, target=target.describe(), threads=pa.cpu_count())
        for name in names:
            report.add(run_trial(name, partial(_JOBS[name], table, Path(folder))))


def _batch(rows: int, start: int) -> pa.RecordBatch:
    count, random = min(_BATCH_ROWS, rows - start), np.random.default_rng(start)
    columns = {
        "id": np.arange(start, start + count),
        "day": random.integers(0, 2500, count, np.int32),
        "quantity": random.integers(1, 51, count),
        "price": random.uniform(0, 100_000, count),
        "discount": random.integers(0, 11, count) / 100,
        "mode": pa.array(_MODES).take(random.integers(0, len(_MODES), count)),
    }
    return pa.record_batch(columns)


def _parquet(key: str, table: pa.Table, folder: Path) -> Trial:
    path = folder / "parquet"
    if not path.exists():
        path.mkdir()
        share = -(-table.num_rows // _PARQUET_FILES)

        def write(part: int) -> None:
            pq.write_table(table.slice(part * share, share), path / f"{part}.parquet")

        list(in_parallel(write, range(_PARQUET_FILES)))

    def ours() -> gf.DataFrame:
        revenue = (gf.col("price") * (1 - gf.col("discount"))).sum()
        return gf.scan_parquet(path).group_by(key).agg(revenue, gf.sum("quantity")).collect()

    def check(answer: gf.DataFrame, read: pa.Table) -> None:
        revenue = pc.multiply(read["price"], pc.subtract(1, read["discount"]))
        grouped = read.append_column("revenue", revenue).group_by(key)
        expected = grouped.aggregate([("revenue", "sum"), ("quantity", "sum")]).sort_by(key)
        wanted = zip(
            *expected.select([key, "revenue_sum", "quantity_sum"]).to_pydict().values(), strict=True
        )
        for got, want in zip(sorted(answer.rows()), wanted, strict=True):
            ensure(got[::2] == want[::2] and math.isclose(got[1], want[1]), f"{got} is not {want}")

    def bars(result: Result) -> Sequence[Bar]:
        return [Bar(1 / result.speedup, "x pyarrow's read", at_most=1.2)]

    columns = [key, "quantity", "price", "discount"]
    return Trial(ours, Peer("pyarrow", partial(pq.read_table, path, columns=columns)), check, bars)


def _ipc(table: pa.Table, folder: Path) -> Trial:
    path, numbers = folder / "numbers.arrow", table.select(_NUMBERS)
    with pa.ipc.new_file(path, numbers.schema) as writer:
        writer.write_table(numbers)

    def check(answer: gf.DataFrame, read: pa.Table) -> None:
        for name, total in zip(_NUMBERS, answer.select(gf.all().sum()).rows()[0], strict=True):
            expected = pc.sum(read[name]).as_py()
            ensure(math.isclose(total, expected), f"{name} totals {total}, not {expected}")

    def bars(result: Result) -> Sequence[Bar]:
        return [Bar(path.stat().st_size / result.seconds / 1e9, " GB/s", at_least=10)]

    peer = Peer("pyarrow", lambda: pa.ipc.open_file(pa.OSFile(str(path))).read_all())
    return Trial(partial(gf.read_ipc, path), peer, check, bars)


_JOBS: dict[str, Callable[[pa.Table, Path], Trial]] = {
    "parquet_by_day": partial(_parquet, "day"),
    "parquet_by_text": partial(_parquet, "mode"),
    "ipc": _ipc,
}
