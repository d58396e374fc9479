"""What runs on a worker. Each function is one Dask task."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from hashlib import blake2b
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, cast

import pyarrow as pa

from gpuframe import io, notices, settings
from gpuframe.columns.threads import in_parallel
from gpuframe.execution.cluster.shipping import Batch, RecomputedError, pickled, unpickled
from gpuframe.execution.parts.fragments import FragmentRunner
from gpuframe.execution.parts.workers import Fragment
from gpuframe.targets import current_target
from gpuframe.targets.base import Target
from planner.batches import Placeholder
from planner.errors import OutOfMemoryError

# Settings and the memory budget are the process's, so its threads take turns at the target.
_turn = threading.Lock()


class Settings(NamedTuple):
    """What a worker takes over from the client. Its target is its own."""

    strict: bool
    memory_limit: int | None

    @classmethod
    def current(cls) -> Settings:
        return cls(settings.is_strict(), settings.memory_limit())


class Stretch(NamedTuple):
    """Rows from `start` up to `stop`. An integer origin is a position among a task's batches."""

    origin: io.Part | Batch | int
    start: int
    stop: int
    checksum: int | None = None


@dataclass(frozen=True)
class Order:
    """Dask looks for futures within tuples and dictionaries, and leaves this alone."""

    fragment: bytes
    inputs: Mapping[Placeholder, Sequence[Stretch]]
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


class Profile(NamedTuple):
    edition: str
    budget: int


def shipped(fragment: Fragment) -> bytes:
    return pickled(fragment, fragment.plan)


def profile(chosen: tuple[Any, ...]) -> Profile:
    with _following(Settings(*chosen)) as target:
        _runner(target).forget()
        return Profile(edition(), target.budget())


def compute(order: Order, *batches: Batch | OutOfMemoryError) -> Result | OutOfMemoryError:
    def read(stretch: Stretch) -> pa.Table:
        origin = batches[stretch.origin] if isinstance(stretch.origin, int) else stretch.origin
        table = origin.read() if isinstance(origin, io.Part) else rows_of(origin, stretch.checksum)
        return table.slice(stretch.start, stretch.stop - stretch.start)

    fragment = cast(Fragment, unpickled(order.fragment))
    tables = in_parallel(read, (each for own in order.inputs.values() for each in own))
    inputs = {given: list(islice(tables, len(own))) for given, own in order.inputs.items()}
    tables.close()
    with _following(order.settings) as target, notices.gathered() as warnings:
        output = _runner(target).run(fragment, inputs)
    if isinstance(output, OutOfMemoryError):
        return output
    table, batch = output.table, Batch.of(output.table)
    report = Report(table.num_rows, table.nbytes, output.bucket_ends, batch.checksum, warnings)
    return Result(batch.stream, batch.checksum, report)


def report(result: Result | OutOfMemoryError) -> Report | OutOfMemoryError:
    return result if isinstance(result, OutOfMemoryError) else result.report


def cut(start: int, stop: int, batch: Batch | OutOfMemoryError, checksum: int | None) -> Batch:
    return Batch.of(rows_of(batch, checksum).slice(start, stop - start))


def keep(batch: Batch) -> Batch:
    return batch


def forget() -> None:
    with _turn:
        _runner(current_target()).forget()


def rows_of(batch: Batch | OutOfMemoryError, checksum: int | None) -> pa.Table:
    if isinstance(batch, OutOfMemoryError):
        raise RecomputedError  # It fitted the first time, or nothing would ask for its rows.
    return batch.table(checksum)


@cache
def edition() -> str:
    """Plans are internal and users' functions travel as bytecode, so both must be the same."""
    source, top = blake2b(digest_size=4), Path(settings.__file__).parents[1]
    for package in ("gpuframe", "planner"):
        for path in sorted((top / package).rglob("*.py")):
            source.update(path.read_bytes())
    python = ".".join(map(str, sys.version_info[:2]))
    return f"Python {python} and the gpuframe with checksum {source.hexdigest()}"


@contextmanager
def _following(chosen: Settings) -> Iterator[Target]:
    with _turn:
        # A worker may be a thread of the client's process, whose settings must be left alone.
        own = Settings.current()
        strict = True if chosen.strict and not own.strict else None
        limit = None if chosen.memory_limit == own.memory_limit else chosen.memory_limit
        with settings.config(strict=strict, memory_limit=limit):
            yield current_target()


@cache
def _runner(target: Target) -> FragmentRunner:
    return FragmentRunner(target)
