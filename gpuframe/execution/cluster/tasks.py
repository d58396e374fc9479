"""The Dask tasks that run on a worker, and the serialized rows and plans that they take."""

from __future__ import annotations

import asyncio
import pickle
import sys
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from hashlib import blake2b
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa

from gpuframe import io, settings, user_warnings
from gpuframe.columns.arrow.buffers import from_ipc_stream, to_ipc_stream
from gpuframe.execution.partitioned.fragments import Chunk, FragmentRunner
from gpuframe.execution.partitioned.workers import Fragment
from gpuframe.locks import fork_safe_lock
from gpuframe.targets import current_target, fallback_notices
from gpuframe.targets.base import HostBytes, Target
from gpuframe.threads import in_parallel
from planner.errors import OutOfMemoryError, TargetError
from planner.ir.node import Node
from planner.physical.batch_source import Placeholder

# The memory budget is the process's, so its threads use the target one at a time.
_target_lock = fork_safe_lock()


class RecomputedError(Exception):
    """A lost result came out differently the second time, so the query must start again.

    Groups have no fixed order. Cutting one version here and the other there would repeat rows.
    """


@dataclass(frozen=True)
class Batch:
    """An Arrow IPC stream, in an array because Dask moves and spills those without a copy."""

    stream: HostBytes
    checksum: int

    @classmethod
    def of(cls, table: pa.Table) -> Batch:
        stream = np.frombuffer(to_ipc_stream(table), np.uint8)
        return cls(stream, zlib.crc32(stream.data))

    def __sizeof__(self) -> int:
        return self.stream.nbytes


def pickled(value: object, root: Node) -> bytes:
    """`value`, which holds a plan. Children go first, so that depth costs no recursion."""
    return pickle.dumps((list(_children_first(root)), value), pickle.HIGHEST_PROTOCOL)


def unpickled(content: bytes) -> object:
    return pickle.loads(content)[1]


def _children_first(root: Node) -> Iterator[Node]:
    seen: set[int] = set()
    stack: list[tuple[object, bool]] = [(root, False)]
    while stack:
        item, is_expanded = stack.pop()
        if isinstance(item, tuple):
            stack += ((each, False) for each in item)
        elif isinstance(item, Node) and is_expanded:
            yield item
        elif isinstance(item, Node) and id(item) not in seen:
            seen.add(id(item))
            stack += [(item, True), (tuple(vars(item).values()), False)]


class Settings(NamedTuple):
    """The settings that a worker inherits from the client. Its target is its own."""

    strict: bool
    memory_limit: int | None
    tier: str
    edition: str
    """Checked by every task, since a worker may join at any time."""

    @classmethod
    def current(cls) -> Settings:
        return cls(settings.is_strict(), settings.memory_limit(), settings.tier(), edition())


class RowRange(NamedTuple):
    """Rows from `start` up to `stop`, of an origin that has `rows`."""

    origin: Any
    """A `FileRange`, a `Batch` or its future, which a task gets as a position among its batches."""
    rows: int
    start: int
    stop: int
    checksum: int | None = None


@dataclass(frozen=True)
class TaskSpec:
    """Dask looks for futures within tuples and dictionaries, and leaves this alone."""

    fragment: bytes
    inputs: Mapping[Placeholder, Sequence[RowRange]]
    settings: Settings


class Report(NamedTuple):
    """What the driver learns of a result. The rows stay where they are."""

    rows: int
    nbytes: int
    bucket_ends: Sequence[int]
    checksum: int
    warnings: Sequence[str]


@dataclass(frozen=True)
class Result(Batch):
    report: Report


def budget(chosen: tuple[Any, ...]) -> int:
    with _following(Settings(*chosen)) as target:
        _runner(target).forget()
        return target.budget()


async def budget_now(chosen: tuple[Any, ...]) -> int:
    """Not a task: for `Client.run`, which calls it on the worker's event loop."""
    return await asyncio.to_thread(budget, chosen)


def compute(spec: TaskSpec, *batches: Batch | OutOfMemoryError) -> Result | OutOfMemoryError:
    def read(rows: RowRange) -> Chunk:
        origin: Any = batches[rows.origin] if isinstance(rows.origin, int) else rows.origin
        is_file = isinstance(origin, io.FileRange)
        if is_file and origin.by_kernels and rows.stop - rows.start == rows.rows:
            return origin
        table = origin.read() if is_file else rows_of(origin, rows.checksum)
        return table.slice(rows.start, rows.stop - rows.start)

    _require_same_edition(spec.settings)
    fragment = cast(Fragment, unpickled(spec.fragment))
    tables = in_parallel(read, (each for own in spec.inputs.values() for each in own))
    inputs = {given: list(islice(tables, len(own))) for given, own in spec.inputs.items()}
    tables.close()
    with _following(spec.settings) as target, user_warnings.gathered() as warnings:
        output = _runner(target).run(fragment, inputs)
    warnings += (f"collect: on a worker: {notice}" for notice in fallback_notices())
    if isinstance(output, OutOfMemoryError):
        return output
    batch = Batch.of(*output.handle)
    report = Report(output.rows, output.nbytes, output.bucket_ends, batch.checksum, warnings)
    return Result(batch.stream, batch.checksum, report)


def report(result: Result | OutOfMemoryError) -> Report | OutOfMemoryError:
    return result if isinstance(result, OutOfMemoryError) else result.report


def cut(start: int, stop: int, batch: Batch | OutOfMemoryError, checksum: int | None) -> Batch:
    return Batch.of(rows_of(batch, checksum).slice(start, stop - start))


def keep(batch: Batch) -> Batch:
    return batch


def forget() -> None:
    with _target_lock:
        _runner(current_target()).forget()


def rows_of(batch: Batch | OutOfMemoryError, checksum: int | None) -> pa.Table:
    """`checksum` is that of the rows that the driver was told of, which fitted the first time."""
    if isinstance(batch, OutOfMemoryError) or checksum not in (None, batch.checksum):
        raise RecomputedError
    return from_ipc_stream(pa.py_buffer(batch.stream))


@cache
def edition() -> str:
    """Plans are internal and users' functions travel as bytecode, so both must be the same."""
    source, top = blake2b(digest_size=4), Path(settings.__file__).parents[1]
    for package in ("gpuframe", "planner"):
        for path in sorted((top / package).rglob("*.py")):
            source.update(path.read_bytes())
    python = ".".join(map(str, sys.version_info[:2]))
    return f"Python {python} and the gpuframe with checksum {source.hexdigest()}"


def _require_same_edition(chosen: Settings) -> None:
    if chosen.edition != edition():
        raise TargetError(
            f"collect: a worker has {edition()}, and this process has {chosen.edition}. "
            "Install the same on every machine."
        )


@contextmanager
def _following(chosen: Settings) -> Iterator[Target]:
    _require_same_edition(chosen)
    with (
        _target_lock,
        settings.config(
            strict=chosen.strict or None, memory_limit=chosen.memory_limit, tier=chosen.tier
        ),
    ):
        yield current_target()


@cache
def _runner(target: Target) -> FragmentRunner:
    return FragmentRunner(target)
