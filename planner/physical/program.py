"""A lowered query: stages that run in order, passing buffers and run-time sizes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar

from planner.physical.device import DeviceFunction
from planner.physical.steps import OnHost, Step, UploadLists
from planner.physical.values import Address, BufferRef, RuntimeSize

Size = int | RuntimeSize


@dataclass(frozen=True)
class Allocation:
    """Memory for a buffer. A validity bitmap, if it has one, starts with every row valid."""

    buffer: BufferRef
    rows: Size
    bits_per_row: int | None = None
    """For a working table; a column takes what its storage needs."""
    zeroed: bool = False


@dataclass(frozen=True)
class Compaction:
    """A pipeline's output has room for `capacity` rows, and turns out to have `produced`."""

    capacity: RuntimeSize
    produced: RuntimeSize


@dataclass(frozen=True)
class Hashing:
    """A pipeline fills a hash table of `capacity` slots, with `expected` keys or one a row."""

    capacity: RuntimeSize
    expected: int | None


@dataclass(frozen=True)
class Pipeline:
    """One generated kernel."""

    description: tuple[str, ...]
    rows: Size
    steps: tuple[Step, ...]
    allocations: tuple[Allocation, ...]
    sizing: Compaction | Hashing | None = None


@dataclass(frozen=True)
class Derive:
    """Arithmetic on run-time sizes, on the host."""

    result: RuntimeSize
    function: Callable[..., int]
    args: tuple[Size, ...]


@dataclass(frozen=True)
class ReadLast:
    """The last value of an int64 column, or zero if it is empty."""

    result: RuntimeSize
    column: BufferRef


@dataclass(frozen=True)
class Take:
    """`rows[start : start + count]` of a column, or that range itself if there are no `rows`."""

    result: BufferRef
    column: BufferRef
    rows: BufferRef | None
    start: Size
    count: Size


@dataclass(frozen=True)
class Concatenate:
    result: BufferRef
    parts: tuple[BufferRef | Size, ...]
    """A size stands for that many nulls."""


@dataclass(frozen=True)
class Argsort:
    """The stable order of rows by unsigned words, the most significant first."""

    result: BufferRef
    words: tuple[BufferRef, ...]
    needed: Size | None = None
    """How many leading words to sort by, if the rows may prove presorted by the others."""


@dataclass(frozen=True)
class RadixPartition:
    """One stable radix pass: each row's position by the `bits` bits of its uint32 key at `shift`.

    A digit wider than `MAX_BITS` must be the key's last. The rows are then sorted by the full key.
    """

    MAX_BITS: ClassVar[int] = 10
    places: BufferRef
    keys: BufferRef
    shift: Size
    bits: Size


@dataclass(frozen=True)
class RankText:
    """For each row, how many rows have a smaller text."""

    result: BufferRef
    column: BufferRef


@dataclass(frozen=True)
class ExtensionStage:
    """A client's stage. Its fields hold its buffers, and it registers with `run_extension`."""

    description: ClassVar[str]

    def likely_kernels(self) -> tuple[DeviceFunction, ...]:
        return ()


@dataclass(frozen=True)
class Launch:
    """A generic kernel, with threads for `items`. A buffer is passed as its data."""

    function: DeviceFunction
    items: Size
    args: tuple[BufferRef | Address | Size | float | None, ...]
    allocations: tuple[Allocation, ...]
    block_words: int = 0


Stage = (
    Pipeline
    | Launch
    | Derive
    | ReadLast
    | Take
    | Concatenate
    | Argsort
    | RadixPartition
    | RankText
    | ExtensionStage
    | OnHost
    | UploadLists
)

SourceColumn = tuple[int, str]
"""A source's serial and a column's name. A program is cached, so it must not keep a table alive."""


@dataclass
class Program:
    wrong_guesses: frozenset[str]
    """Speculations that a run disproved: unique join keys, no host errors, no extreme floats."""
    reproducible: bool = False
    stages: list[Stage] = field(default_factory=list)
    inputs: dict[BufferRef, SourceColumn] = field(default_factory=dict)
    constants: dict[RuntimeSize, int] = field(default_factory=dict)
    """Sizes that row code referred to before lowering knew their values."""
    templates: dict[BufferRef, tuple[SourceColumn, ...]] = field(default_factory=dict)
    """The source columns whose Arrow type and metadata a buffer's values are exported with."""
    heaps: list[BufferRef] = field(default_factory=list)
    """Buffers whose memory lists point into."""
    outputs: dict[str, BufferRef] = field(default_factory=dict)
    rows: Size = 0
