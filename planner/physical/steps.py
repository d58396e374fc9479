"""What a pipeline does for each row, in order. A row is live until a step drops it."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import Literal, NamedTuple

from planner.ir.source import Dictionary
from planner.physical.operand import Operand
from planner.physical.values import YES, BufferRef, HostFunction, Position, ScanOp, Value


class Evidence(NamedTuple):
    """A value that an error shows for the failing row, and the user's columns behind it."""

    operand: Operand
    source: str


@dataclass(frozen=True, eq=False)
class Failure:
    message: str
    evidence: tuple[Evidence, ...] = ()
    """The pipeline itself never computes these: see `diagnosis`."""
    noun: str = "value"
    """The message's word for a piece of evidence, such as "value" or "key"."""


@dataclass(frozen=True)
class TableFull:
    """The pipeline runs again with a larger hash table."""


@dataclass(frozen=True)
class WrongGuess:
    """A speculation failed, such as that a join's keys are unique. The query is lowered again."""

    name: str


Problem = Failure | TableFull | WrongGuess


@dataclass(frozen=True)
class Faults:
    """A failure chosen at run time: `code` is its index in `failures`, from 1."""

    code: Value
    failures: tuple[Failure, ...]


@dataclass(frozen=True)
class FilterRows:
    condition: Value


@dataclass(frozen=True)
class Check:
    """Where `condition` holds, report the problem and drop the row."""

    condition: Value
    problem: Problem | Faults
    drops_row: bool = True
    """False if later steps can safely process the row. The query's result is discarded anyway."""


@dataclass(frozen=True)
class Warn:
    condition: Value
    message: str


@dataclass(frozen=True)
class Prefetch:
    """Start the loads that `values` need, so that they overlap whatever comes next."""

    values: tuple[Value, ...]


@dataclass(frozen=True)
class PrefixScan:
    """A single-pass scan of the live rows, which computes all of `totals` and `position`."""

    totals: tuple[ScanOp, ...] = ()
    position: Position | None = None
    reproducible: bool = False
    """Whether tiles combine in a fixed order."""
    rows_per_thread: int | None = None
    """None leaves the size of a tile to code generation."""


@dataclass(frozen=True)
class ReportCount:
    """Write the number of rows that `position` counted to the status words."""

    position: Position


@dataclass(frozen=True)
class Store:
    pointer: Value
    index: Value
    value: Value
    when: Value = YES


@dataclass(frozen=True)
class Effect:
    """Make a call for its effect."""

    call: Value


class Tier(Enum):
    """Where a block pre-aggregates, before it flushes to the global table."""

    REGISTERS = "registers"
    THREAD = "a table for each thread"
    BLOCK = "a table for each block"
    GLOBAL = "global atomics behind a block cache"


MergeOp = Literal["COUNT", "ADD_INT", "ADD_FLOAT", "LARGEST", "MULTIPLY_INT", "MULTIPLY_FLOAT"]
"""How an accumulator merges: the name of a constant of `abi`."""


@dataclass(frozen=True)
class Accumulator:
    operation: MergeOp
    value: Value
    when: Value


@dataclass(frozen=True)
class Accumulate:
    table: Value
    group: Value
    accumulators: tuple[Accumulator, ...]
    tier: Tier
    block_groups: int
    """The capacity in groups of a block's pre-aggregation table."""
    of_limbs: bool = False
    """Whether the accumulators are the limbs of fixed-point sums, three to each."""


@dataclass(frozen=True)
class ExtensionStep:
    """A client's step. Its fields hold its values, and it registers with `write_extension`."""


@dataclass(frozen=True, eq=False)
class OnHost:
    """A stage: `function` of a column's values, or of a dictionary's entries."""

    result: BufferRef
    values: BufferRef | Dictionary
    function: HostFunction
    label: str
    used: BufferRef | None = None
    """A byte for each entry of the dictionary, which is zero if the function should skip it."""


@dataclass(frozen=True, eq=False)
class UploadLists:
    """A stage: upload a host column of lists to the target."""

    result: BufferRef
    column: BufferRef


@dataclass(frozen=True, eq=False)
class HostCall:
    """A host stage that later steps need, and the store of its input.

    Lowering splits the pipeline here, so code generation never sees this step.
    """

    stage: OnHost | UploadLists
    store: Store | None = None
    places: BufferRef | None = None
    """If the input is compacted: each live row's position in it."""


Step = (
    FilterRows
    | Check
    | Warn
    | Prefetch
    | PrefixScan
    | ReportCount
    | Store
    | Effect
    | Accumulate
    | ExtensionStep
    | HostCall
)
