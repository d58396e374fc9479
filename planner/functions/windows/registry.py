"""How a function of ordered rows is defined, and how a call to one is built.

A definition sees its rows partitioned: each group's rows stand together and in order, at places
numbered from zero. It never deals with keys or sorting, so the one definition serves the whole
frame, `over` and `agg`. This one counts the rows since a group's last true value:

    @ordered_function("since", of_one(lambda dtype: Int64 if dtype == Boolean else None))
    def _since(site: OrderedSite, x: Operand) -> Operand:
        one, zero = Constant("int64", 1), Constant("int64", 0)
        count = site.running(kernels.scan.operators.add, one, zero, restart=x.is_true)
        return exact(Int64, count, Bounds(0, site.row_limit))

Import its module in `planner.functions`, and build a call with `ordered("since", x)`. To give the
call groups and an order, put it in `Window(keys, order).around(...)`.

To read other places, store the operand and guard the read, which is otherwise unchecked:

    (column,) = site.stored(x)
    previous = read(column, binary("-", site.place, one), negation(site.starts_group))

Values are recipes, and stay usable after a pipeline has ended. A pipeline runs only the scans that
it reads, so a scan whose result is stored, and from then on read from memory, runs once.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar

from planner.errors import SchemaError
from planner.functions.aggregates.registry import ResultType
from planner.functions.registry import CallContext, Signature, Typed
from planner.functions.scaling import Guesses
from planner.ir.display import show
from planner.ir.expr import Direction, Expr, WindowCall
from planner.ir.machine import Machine
from planner.ir.source import Layout
from planner.physical.device import DeviceFunction
from planner.physical.operand import Operand
from planner.physical.values import NO, YES, Address, BufferRef, RuntimeSize, Value
from planner.regression.model import Model

State = TypeVar("State", Value, tuple[Value, ...])


class WindowContext(CallContext, Guesses, Protocol):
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

    def stored(self, *operands: Operand) -> list[BufferRef]:
        """The operands in memory, for `operand.read` or a kernel. One pipeline writes them all.

        Each slot has its operand's `layout()`, unless it is a column that was in memory already.
        """
        ...

    def stored_as(self, storage: Machine, *values: Value) -> list[BufferRef]:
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

    def fit_windows(
        self, model: Model, window_size: int | None, min_samples: int, variables: Sequence[Operand]
    ) -> BufferRef:
        """The least-squares estimates of each place's window, which equal calls share."""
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


@dataclass(frozen=True)
class WindowFunction:
    signature: Signature
    lower: Callable[..., Operand]
    """Takes an `WindowContext` and an `Operand` for each argument."""
    streams: Callable[[WindowCall], bool]
    """Whether `lower` needs no more than forward scans, `place`, `first` and `starts_group`.
    With no keys or order, such a call joins the kernel of a filter before it."""
    can_raise: Callable[[WindowCall], bool]
    propagates_nulls: bool
    """The result is null, and cannot fail, at a row where an argument is null."""
    reads_codes: bool
    """`lower` takes dictionary codes as they are. Otherwise it is given text."""


ORDERED_FUNCTIONS: dict[str, WindowFunction] = {}


def window_function(
    name: str,
    signature: Signature,
    *,
    streams: Callable[[WindowCall], bool] = lambda _: False,
    can_raise: Callable[[WindowCall], bool] = lambda _: False,
    propagates_nulls: bool = False,
    reads_codes: bool = False,
) -> Callable[[Callable[..., Operand]], Callable[..., Operand]]:
    """Register the decorated lowering as the function `name`."""

    def register(lower: Callable[..., Operand]) -> Callable[..., Operand]:
        ORDERED_FUNCTIONS[name] = WindowFunction(
            signature, lower, streams, can_raise, propagates_nulls, reads_codes
        )
        return lower

    return register


def ordered(name: str, *args: Expr, options: tuple[Any, ...] = ()) -> Expr:
    """A type-checked call of an ordered function."""
    function = ORDERED_FUNCTIONS[name]
    args, dtype = function.signature(name, args, options)
    built = WindowCall(dtype, name, options, args=args)
    return replace(built, fallible=True) if function.can_raise(built) else built


def of_one(result_type: ResultType) -> Signature:
    """The signature of a function whose type follows from its first argument's."""

    def signature(name: str, args: tuple[Expr, ...], options: tuple[Any, ...]) -> Typed:
        x = args[0]
        dtype = None if not x.dtype.is_comparable() else result_type(x.dtype)
        if dtype is None:
            raise SchemaError(
                f"{name}: {show(x)} is {x.dtype}, which {name} does not take. Cast it first."
            )
        return args, dtype

    return signature
