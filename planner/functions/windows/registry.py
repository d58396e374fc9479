"""How a window function is defined, and how a call to one is built.

A definition sees its rows partitioned: each group's rows are contiguous and in order, and a row's
`place` is its index among them all. It never handles keys or sorting, so one definition serves the
whole frame, `over` and `agg`. This one counts the rows since a group's last true value:

    @WindowFunction("since", of_one(lambda dtype: Int64 if dtype == Boolean else None))
    def _since(ctx: WindowContext, x: Operand) -> Operand:
        one, zero = Constant(INT64, 1), Constant(INT64, 0)
        count = ctx.running(kernels.scan.operators.add, one, zero, restart=x.is_true)
        return exact(Int64, count, Bounds(0, ctx.row_limit))

Build a call with `window_call("since", x)`, and give it keys and an order with
`Window(keys, order).around(...)`. To read another row, materialize the operand and guard the
read, which has no bounds check:

    (column,) = ctx.materialize(x)
    previous = read(column, binary("-", ctx.place, one), negation(ctx.starts_group))

Values are lazy, and stay usable after a pipeline has ended. A pipeline runs only the scans that
it reads, so a scan whose result is materialized runs once.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar

from planner.functions.aggregates.registry import ResultType, checked_type
from planner.functions.registry import CallContext, Definition, Options, Signature
from planner.functions.scaling import Guesses
from planner.ir.expr import Direction, Expr, WindowCall
from planner.ir.machine import Machine
from planner.ir.source import Layout
from planner.physical.device import DeviceFunction
from planner.physical.operand import Operand
from planner.physical.program import ExtensionStage
from planner.physical.values import NO, YES, Address, BufferRef, RuntimeSize, Value

if TYPE_CHECKING:
    from planner.functions.windows.frames import WindowFrame

State = TypeVar("State", Value, tuple[Value, ...])


class WindowContext(CallContext[Options], Guesses, Protocol[Options]):
    """One call's view of the partitioned rows. Places are int64."""

    @property
    def row_limit(self) -> int:
        """There are no more rows than this."""
        ...

    @property
    def rows(self) -> int | RuntimeSize:
        """How many rows there are, in all groups. `values.integer` makes it a value."""
        ...

    @property
    def is_grouped(self) -> bool: ...

    @property
    def place(self) -> Value: ...

    @property
    def first(self) -> Value:
        """The place of the group's first row. It costs loads from the cache, and no scan."""
        ...

    @property
    def end(self) -> Value:
        """The place after the group's last row."""
        ...

    @property
    def starts_group(self) -> Value: ...

    @property
    def ends_group(self) -> Value: ...

    def running(
        self,
        operator: DeviceFunction,
        term: State,
        identity: State,
        when: Value = YES,
        *,
        restart: Value = NO,
        reverse: bool = False,
        commutes: bool = False,
    ) -> State:
        """The inclusive scan of `term` within the group, skipping rows where `when` is false.

        `operator` is an associative device function `module.name` of `gpuframe/kernels`. It takes
        the state of the rows visited earlier and of those visited later, each a number or a flat
        tuple of two or more, and returns one of exactly the same machine types. `identity` must
        leave a state unchanged from either side, and be the same for every row.

        A row where `restart` holds begins afresh, as the first that is visited in a group does.
        A reversed scan runs in a pipeline of its own, and its results are stored columns.
        """
        ...

    def materialize(self, *operands: Operand) -> list[BufferRef]:
        """The operands in memory, for `operand.read` or a kernel. One pipeline writes them all.

        Each buffer has its operand's `layout()`, unless it is a column that was in memory already.
        """
        ...

    def materialize_as(self, storage: Machine, *values: Value) -> list[BufferRef]:
        """Machine values in memory, with a storage that a generic kernel can rely on."""
        ...

    def once(self, key: object, compute: Callable[[], list[BufferRef]]) -> list[BufferRef]:
        """Columns that are computed once for all calls with these arguments and this `key`."""
        ...

    def sorted_places(self, keys: Sequence[tuple[Operand, Direction]]) -> BufferRef:
        """The int64 places that sort each group's rows, stably."""
        ...

    def group_starts(self) -> tuple[BufferRef, int | RuntimeSize]:
        """The int64 place of each group's first row, in order, and the number of groups."""
        ...

    def add(self, stage: ExtensionStage) -> None:
        """Add a stage that reads materialized columns."""
        ...

    def derive(self, function: Callable[..., int], *sizes: int | RuntimeSize) -> int | RuntimeSize:
        """Arithmetic on counts, on the host."""
        ...

    def allocate(
        self, layout: Layout, rows: int | RuntimeSize, *, zeroed: bool = False
    ) -> BufferRef:
        """Memory for the next `launch` or `perform` to fill. Every row starts valid."""
        ...

    def launch(
        self,
        function: DeviceFunction,
        items: int | RuntimeSize,
        *args: BufferRef | Address | RuntimeSize | float | None,
    ) -> None:
        """Add a stage that runs a generic kernel, as `Target.run` does, unless `items` is zero."""
        ...

    def perform(self, description: str, items: int | RuntimeSize, call: Value) -> None:
        """Add a pipeline that makes a `void` call for each `ROW` below `items`."""
        ...


@dataclass
class WindowFunction(Definition):
    """To run on a partitioned table, a function needs one of `carry`, `frame` and `decompose`."""

    signature: Signature
    _: KW_ONLY
    streams: Callable[[WindowCall], bool] = lambda _: False
    """Whether the lowering needs only forward scans, `place`, `first` and `starts_group`.
    With no keys or order, such a call is fused with a filter before it."""
    can_raise: Callable[[WindowCall], bool] = lambda _: False
    propagates_nulls: bool = False
    """The result is null, and cannot fail, at a row where an argument is null."""
    reads_codes: bool = False
    """The lowering takes dictionary codes as they are. Otherwise it is given decoded text."""
    sorts: bool = False
    """It sorts its first argument by the others, in the directions that are its options."""
    carry: Callable[[WindowCall], Literal["forward", "backward"] | None] = lambda _: None
    """The direction of a scan whose last result in a partition can seed the next partition."""
    frame: Callable[[WindowCall], WindowFrame | None] = lambda _: None
    """The rows that a result depends on. Partitions overlap by as many."""
    decompose: Callable[[WindowCall], Expr | None] = lambda _: None
    """The same result over a whole table, from functions that have a `carry` or a `frame`."""


def window_call(name: str, *args: Expr, options: tuple[Any, ...] = ()) -> Expr:
    """A type-checked call of a window function."""
    function = WindowFunction.named(name)
    options = function.options(*options)
    args, dtype = function.signature(name, args, options)
    built = WindowCall(dtype, name, options, args=args)
    return replace(built, fallible=True) if function.can_raise(built) else built


def of_one(result_type: ResultType) -> Signature:
    """The signature of a function whose type follows from its first argument's."""
    return lambda name, args, _: (args, checked_type(name, args[0], result_type))
