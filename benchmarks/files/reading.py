"""`read_parquet` beside Polars: lineitem from five writers, many small files, and a tiny one.

The files are in the page cache, and gpuframe keeps nothing between reads but their footers.
"""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

import gpuframe as gf
from benchmarks.report import Report
from benchmarks.tpch.data import write_parquet
from benchmarks.trial import Bar, Peer, Result, Trial, ensure, run_trial
from gpuframe.targets import current_target
from gpuframe.threads import in_parallel

_SMALL_FILES, _SMALL_ROWS = 2000, 1000
_ROW_GROUP_ROWS = 2**20
"""pyarrow's default."""
_COMPARED_SLICES, _SLICE_ROWS = 8, 10_000

_SPEEDUPS = {"tpchgen": 3, "duckdb": 2, "pyarrow": 2, "polars": 1.3, "gpuframe": 1.3}
"""The bar for each writer's file. The last two are in Zstd, and the others in Snappy."""
_JOBS = [*(f"read_{writer}" for writer in _SPEEDUPS), "read_many", "read_tiny"]


def run(scale: float, data: Path | None, report: Report) -> None:
    if not (names := report.wanted(_JOBS)):
        return
    with tempfile.TemporaryDirectory() as folder:
        source = write_parquet(scale, data or folder, ["lineitem"])["lineitem"]
        kinds = [name.removeprefix("read_") for name in names]
        paths = list(in_parallel(partial(_written, source), kinds))
        target = current_target().describe()
        report.begin("Reading", scale=scale, target=target, threads=pa.cpu_count())
        for name, kind, path in zip(names, kinds, paths, strict=True):
            report.add(run_trial(name, partial(_trial, kind, path)))


def _trial(kind: str, path: Path) -> Trial:
    import polars as pl

    memory, beyond = current_target().memory, [0]

    def ours() -> gf.DataFrame:
        memory.reset_peak()
        frame = gf.read_parquet(path)
        peak = memory.peak
        memory.reset_peak()  # Now it is what is in use.
        beyond.append(peak - memory.peak)
        return frame

    def bars(result: Result) -> Sequence[Bar]:
        if kind == "tiny":
            return [Bar(1e3 * result.seconds, " ms", at_most=5)]
        return [
            Bar(result.speedup, "x Polars", at_least=_SPEEDUPS.get(kind, 1)),
            Bar(max(beyond) / 1e9, " GB beyond the result", at_most=1),
        ]

    return Trial(ours, Peer("Polars", partial(pl.read_parquet, path)), _check, bars)


def _check(ours: gf.DataFrame, theirs: Any) -> None:
    """Every row counts in a total, and a few slices are compared value by value."""
    import polars as pl

    def totals(api: Any, frame: Any) -> Any:
        def counted(name: str, dtype: Any) -> Any:
            column = api.col(name)
            if dtype == pl.String:
                return column.str.len_bytes().cast(api.Int64)
            return column if dtype.is_decimal() else column.cast(api.Int64)

        return frame.select([counted(*each).sum() for each in theirs.schema.items()]).rows()

    ensure(ours.shape == theirs.shape, f"the shape is {ours.shape}, not {theirs.shape}")
    ensure(totals(gf, ours) == totals(pl, theirs), "a column has another total")
    for start in range(0, theirs.height, max(_SLICE_ROWS, theirs.height // _COMPARED_SLICES)):
        found = pl.DataFrame(ours.slice(start, _SLICE_ROWS).to_arrow())
        ensure(found.equals(theirs.slice(start, _SLICE_ROWS)), f"rows differ from {start:,} on")


def _written(source: Path, kind: str) -> Path:
    if kind == "tpchgen":
        return source
    path = source.with_name(f"lineitem-{kind}")
    if not path.exists():
        # An interrupted run must not leave a part that the next one takes for the whole.
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            _WRITERS[kind](source, draft := Path(folder) / path.name)
            draft.rename(path)
    return path


def _by_duckdb(source: Path, path: Path) -> None:
    import duckdb

    duckdb.connect().read_parquet(str(source)).write_parquet(str(path))


def _by_pyarrow(source: Path, path: Path) -> None:
    file = pq.ParquetFile(source)
    with pq.ParquetWriter(path, file.schema_arrow) as writer:
        for batch in file.iter_batches(_ROW_GROUP_ROWS):
            writer.write_batch(batch)


def _by_polars(source: Path, path: Path) -> None:
    import polars as pl

    pl.scan_parquet(source).sink_parquet(path)


def _by_gpuframe(source: Path, path: Path) -> None:
    gf.read_parquet(source).write_parquet(path)


def _as_many(source: Path, folder: Path) -> None:
    folder.mkdir()
    batches = pq.ParquetFile(source).iter_batches(_SMALL_ROWS)
    for number, batch in zip(range(_SMALL_FILES), batches, strict=False):
        pq.write_table(pa.table(batch), folder / f"{number:04}.parquet")


def _as_tiny(source: Path, path: Path) -> None:
    pq.write_table(pa.table(next(pq.ParquetFile(source).iter_batches(_SMALL_ROWS))), path)


_WRITERS: dict[str, Callable[[Path, Path], None]] = {
    "duckdb": _by_duckdb,
    "pyarrow": _by_pyarrow,
    "polars": _by_polars,
    "gpuframe": _by_gpuframe,
    "many": _as_many,
    "tiny": _as_tiny,
}
