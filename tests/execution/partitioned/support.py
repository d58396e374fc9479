"""Running queries under a memory limit, or in parts of a set size."""

import gc
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import gpuframe as gf
from gpuframe.execution.partitioned.local import LocalWorkers
from gpuframe.execution.query import Query
from gpuframe.targets import current_target


@contextmanager
def limited(nbytes):
    """Leaves `nbytes` beside other tests' frames, and checks that the measured peak kept to it."""
    gc.collect()  # Frames that wait in cycles would otherwise make room once the limit is met.
    memory = current_target().memory
    limit = memory.in_use + nbytes
    memory.reset_peak()
    with gf.config(memory_limit=limit):
        yield
    assert memory.peak <= limit


def scan_of(table, folder, name="rows", **options):
    pq.write_table(table, path := folder / f"{name}.parquet", **options)
    return gf.scan_parquet(path)


class SmallWorkers(LocalWorkers):
    """Splits a few thousand rows as others split billions.

    A task of more than `max_rows` is answered as if it had run out of memory.
    """

    def __init__(self, partition_bytes=16_000, broadcast_bytes=None, max_rows=None, gathers=True):
        super().__init__(current_target())
        self.partition_bytes, self.gathers, self._most_rows = partition_bytes, gathers, max_rows
        self.broadcast_bytes = partition_bytes if broadcast_bytes is None else broadcast_bytes

    def run(self, tasks):
        for task in tasks:
            rows = sum(part.rows for parts in task.inputs.values() for part in parts)
            if self._most_rows and rows > self._most_rows:
                yield gf.OutOfMemoryError(f"{rows} rows are too many.")
            else:
                yield from super().run([task])


def in_parts(frame, optimize=True, **options):
    query = Query(frame._plan, optimize, to_sink=True)
    table = query.collect_on(query.partitioned_plan(), SmallWorkers(**options))
    return gf.DataFrame._from_table(table)


def events(rows, seed=0):
    """Every stretch of these has the same ranges and nulls, so that parts share their kernels."""
    random = np.random.default_rng(seed)

    def with_nulls(values):
        return pa.array(values, mask=random.random(rows) < 0.1)

    return pa.table(
        {
            "id": random.permutation(rows) + 100_000,
            "few": random.integers(0, 3, rows),
            "many": with_nulls(random.integers(0, rows // 4 + 1, rows) + 100_000),
            "n": with_nulls(random.integers(-50, 50, rows)),
            "x": with_nulls(random.normal(size=rows)),
            "y": random.normal(size=rows),
            "name": with_nulls(random.choice(["ash", "birch", "cedar", "oak"], rows)),
        }
    )
