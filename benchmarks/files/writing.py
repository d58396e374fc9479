"""Writing TPC-H's lineitem from a frame, beside Polars, each with its default options.

Our time includes an `fsync`, and Polars' does not. With `--data` on a disk, that is the disk's
speed: `/dev/shm` times the engines.
"""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import gpuframe as gf
from benchmarks.report import Report
from benchmarks.tpch.data import write_parquet
from benchmarks.trial import Bar, Peer, Result, Trial, ensure, run_trial
from gpuframe.targets import current_target

_ROWS_AT_SCALE_1 = 6_000_000
_READERS: dict[str, Callable[[Path], pa.Table]] = {
    "write_parquet": partial(pq.read_table, page_checksum_verification=True),
    "write_ipc": lambda path: pa.ipc.open_file(pa.memory_map(str(path))).read_all(),
}


def run(rows: int | None, data: Path | None, report: Report) -> None:
    if not (names := report.wanted(_READERS)):
        return
    target = current_target()
    scale = (rows or (12 * 10**6 if target.name == "cuda" else 3 * 10**6)) / _ROWS_AT_SCALE_1
    if data:
        data.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=data) as folder:
        source = write_parquet(scale, data or folder, ["lineitem"])["lineitem"]
        rows = pq.read_metadata(source).num_rows
        report.begin("Writing", rows=rows, target=target.describe(), threads=pa.cpu_count())
        for name in names:
            report.add(run_trial(name, partial(_trial, name, source, Path(folder))))


def _trial(method: str, source: Path, folder: Path) -> Trial:
    import polars as pl

    ours, theirs = folder / "ours", folder / "polars"

    def check(_ours: None, _theirs: None) -> None:
        ensure(_READERS[method](ours).equals(pq.read_table(source)), "pyarrow reads other rows")
        read = getattr(pl, method.replace("write", "read"))
        ensure(read(ours).equals(read(theirs)), "Polars reads other rows")

    def bars(result: Result) -> Sequence[Bar]:
        size, peers_size = ours.stat().st_size, theirs.stat().st_size
        result.details.update(bytes=size, peer_bytes=peers_size)
        return [
            Bar(result.speedup, "x Polars", at_least=1),
            Bar(size / peers_size, f"x its {peers_size / 1e6:,.0f} MB", at_most=1.2),
        ]

    peer = Peer("Polars", partial(getattr(pl.read_parquet(source), method), theirs))
    return Trial(partial(getattr(gf.read_parquet(source), method), ours), peer, check, bars)
