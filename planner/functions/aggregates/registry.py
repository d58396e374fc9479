"""Aggregates, each defined once in terms of accumulators.

An accumulator is one 64-bit word that starts at zero and merges by a commutative operation, so the
same definition serves a thread, a block and the whole table.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple, Protocol

from planner.errors import SchemaError
from planner.functions.registry import CallContext, Definition, Options
from planner.functions.scaling import Guesses
from planner.ir.display import show
from planner.ir.expr import TRUE, Aggregate, Expr, Window
from planner.ir.plan import GroupBy, Plan
from planner.ir.types import Boolean, DataType, Int64, Null
from planner.physical.operand import Operand
from planner.physical.values import Value


class AggregateContext(CallContext[Options], Guesses, Protocol[Options]):
    """One aggregate's view of its group.

    Arguments are values of the input's rows, and only rows where `when` and the aggregate's own
    filter hold take part. Results are values of the pipeline that reads the finished group.
    """

    @property
    def row_limit(self) -> int:
        """No group has more rows than this."""
        ...

    def count(self, when: Value) -> Value: ...

    def has_rows(self, when: Value) -> Value: ...

    def accumulate(self, operation: str, value: Value, when: Value) -> Value:
        """Merge by `add` or `multiply` (int64, wrapping, or float64), or `largest` (unsigned)."""
        ...

    def pivot(self, value: Value, when: Value) -> Value:
        """A value of the input's rows: one float64 of the group, the same for all of them."""
        ...

    def guess_of_result(self, guess: str, *, wrong_if: Value) -> None:
        """As `guess`, for a condition on the finished group."""
        ...

    def earlier_pass(self) -> AggregateContext:
        """The same group in a pass before this one, whose results are values of the input's rows.

        It must accumulate only integers, which are the same in every run.
        """
        ...

    def at_end(self, operand: Operand, *, last: bool) -> Operand:
        """The operand at the group's first or last row."""
        ...

    def in_row_order(self, value: Value) -> tuple[Value, Value, Value]:
        """An array of every row's int128 `value` that outlives the query, and the group's range."""
        ...

    def in_order(self, operand: Operand) -> Callable[[Value], Operand]:
        """Gives the group's non-null value of each rank, and null for a group that has none."""
        ...


ResultType = Callable[[DataType], DataType | None]
"""The result's type for the first input's, or None if that is not accepted."""


Partial = Callable[[Expr], Expr]
"""Has each partition compute an aggregate, and gives the column of those partial results."""

Rewrite = Callable[[Aggregate, tuple[Expr, ...]], Expr]
"""Takes a call and the group's keys."""


class Joint(NamedTuple):
    """For an aggregate whose calls share one computation, as a model's coefficients do."""

    key: Callable[[Aggregate], Aggregate]
    """What the calls that share one have in common."""
    lower: Callable[..., None]
    """Takes the builder, the rows, the calls' `Over`s and a maker of their `GroupTable`."""
    as_plan: Callable[[GroupBy], Plan]
    """Rewrites a group-by whose outputs are calls with one key, which has no lowering."""


@dataclass
class AggregateFunction(Definition):
    result_type: ResultType
    _: KW_ONLY
    can_raise: Callable[[DataType], bool] = lambda _: False
    takes_opaque: bool = False
    skips_nulls: bool = True
    yields: Literal["count", "total", "value", "position", "list"] | None = None
    """What kind of result it has: a `value` is one of its inputs. For estimates and rewrites."""
    expand: Rewrite | None = None
    """In place of a lowering: the same result from other aggregates."""
    joint: Joint | None = None
    """In place of a lowering, where no accumulators give the result."""
    rollup: str = ""
    """The aggregate that combines this one's partial results."""
    merge: Callable[[Aggregate, Partial], Expr] | None = None
    """Its final phase, where a `rollup` will not do or is exact only for Float64."""
    decompose: Rewrite | None = None
    """With neither of those: the same result from window functions and aggregates that merge."""
    with_order: Callable[[Aggregate, Window], Expr] | None = None
    """Its result if the group were in the window's order. Set exactly when row order matters."""
    end: Literal["first", "last"] | None = None
    """It fetches its input at this row of the group, by row number."""
    rolling: str = ""
    """The reduction of `windows.rolling.framed` that computes it over a SQL frame."""
    running: Callable[[Expr], Expr] | None = None
    """With no such reduction: a scan that serves a frame from UNBOUNDED PRECEDING."""
    is_distinct: bool = False
    """It counts each value once."""

    @property
    def is_mergeable(self) -> bool:
        return bool(self.merge or self.rollup)


def checked_type(
    name: str, x: Expr, result_type: ResultType, takes_opaque: bool = False
) -> DataType:
    dtype = result_type(x.dtype) if takes_opaque or x.dtype.is_comparable() else None
    if dtype is None:
        raise SchemaError(
            f"{name}: {show(x)} is {x.dtype}, which {name} does not take. Cast it first."
        )
    return dtype


def aggregate(
    name: str, *inputs: Expr, where: Expr = TRUE, options: tuple[Any, ...] = ()
) -> Aggregate:
    """A type-checked aggregate."""
    function = AggregateFunction.named(name)
    if where.dtype not in (Boolean, Null):
        raise SchemaError(f"{name}: the filter {show(where)} is {where.dtype}, not Boolean.")
    dtypes = [checked_type(name, x, function.result_type, function.takes_opaque) for x in inputs]
    dtype = dtypes[0] if inputs else Int64  # Only `len` has no input.
    options = function.options(*options)
    return Aggregate(dtype, name, options, function.can_raise(dtype), args=(*inputs, where))


def joint_of(expr: Expr) -> Joint | None:
    return AggregateFunction.of(expr).joint if isinstance(expr, Aggregate) else None


def with_filter_of(node: Aggregate, name: str, *inputs: Expr) -> Expr:
    """Another aggregate of the rows that `node` reads."""
    return aggregate(name, *inputs, where=node.where)
