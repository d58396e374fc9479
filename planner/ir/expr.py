"""Typed expressions. Build them through `planner.functions`, which checks and coerces types."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import field, replace
from functools import cached_property, wraps
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from planner.ir.node import Node, node, preorder
from planner.ir.types import Boolean, DataType, Int64

Scalar = bool | int | float | str | None

_T = TypeVar("_T")


def _from_args(compute: Callable[[Any], _T]) -> cached_property[_T]:
    """A cached property that depends on the same property of the args, computed in post-order.

    Recursion through a property, `map` or a generator passes through C, and some releases of
    Python allow only a few hundred such levels, whatever the recursion limit.
    """
    name = compute.__name__

    @wraps(compute)
    def deepest_first(expr: Expr) -> _T:
        waiting = list(expr.args)
        while waiting:
            last = waiting[-1]
            if missing := [arg for arg in last.args if arg.args and name not in arg.__dict__]:
                waiting += missing
            elif waiting.pop().args and name not in last.__dict__:
                last.__dict__[name] = compute(last)
        return compute(expr)

    return cached_property(deepest_first)


@node
class Expr(Node):
    dtype: DataType
    args: tuple[Expr, ...] = field(default=(), kw_only=True)

    def with_args(self, args: tuple[Expr, ...]) -> Expr:
        return self if args == self.args else replace(self, args=args)

    def map_args(self, change: Callable[[Expr], Expr]) -> Expr:
        return self.with_args(tuple([change(arg) for arg in self.args]))

    @_from_args
    def columns(self) -> frozenset[str]:
        """The names of the input columns that this reads."""
        return columns_read(self.args)

    @_from_args
    def is_row_local(self) -> bool:
        """Whether a row's result depends on that row alone."""
        local_kind = isinstance(self, Column | Literal | Call | Case)
        return local_kind and all(arg.is_row_local for arg in self.args)

    @_from_args
    def is_scalar(self) -> bool:
        """Whether this has one value for a whole frame or group."""
        if isinstance(self, Literal | Aggregate):
            return True
        return isinstance(self, Call | Case) and all(arg.is_scalar for arg in self.args)

    @_from_args
    def can_raise(self) -> bool:
        """Whether some input could make this raise or warn, judging by types alone."""
        fallible = isinstance(self, FunctionCall) and self.fallible
        return fallible or any(arg.can_raise for arg in self.args)


@node
class Column(Expr):
    name: str

    # A wide table has many of these, so they cache nothing.
    is_row_local, is_scalar, can_raise = True, False, False

    @property
    def columns(self) -> frozenset[str]:
        return frozenset([self.name])


@node
class Literal(Expr):
    """A constant's physical value: days for a date, ticks for a time, digits for a decimal."""

    value: Scalar
    weak: bool = False
    """Written with no type, so it takes the type of the operand beside it when it fits."""


@node
class FunctionCall(Expr):
    """A call of the registered `function`. `options` are constants, in the type that it defines."""

    function: str
    options: Any = ()
    fallible: bool = False


@node
class Call(FunctionCall):
    """A scalar function of `args`."""


@node
class Case(Expr):
    """`args` are condition, value, condition, value, ..., and last the value otherwise."""

    @property
    def branches(self) -> list[tuple[Expr, Expr]]:
        return list(zip(self.args[:-1:2], self.args[1::2], strict=True))

    @property
    def otherwise(self) -> Expr:
        return self.args[-1]


@node
class Aggregate(FunctionCall):
    """A reduction of `inputs` over the rows of a group for which `where`, the last arg, is true.

    Outside a group-by the group is the whole frame, and every row gets the result.
    """

    @property
    def inputs(self) -> tuple[Expr, ...]:
        return self.args[:-1]

    @property
    def where(self) -> Expr:
        return self.args[-1]


@node
class WindowCall(FunctionCall):
    """A window function, with a value for each of a group's ordered rows: a scan, a shift, a rank.

    Outside an `Over` or a group-by the group is the whole frame.
    """


class Direction(NamedTuple):
    descending: bool = False
    nulls_last: bool = False


Ordering = tuple[tuple[Expr, Direction], ...]


@node
class Over(Expr):
    """`operand` evaluated within each group of `keys`, whose rows are sorted stably by order keys.

    `args` are the operand, an order key for each of `directions`, and then the keys. An `Over`
    inside another ignores the outer one, unless it `refines` it.
    """

    directions: tuple[Direction, ...] = ()
    refines: bool = False
    """The operand is one `WindowCall` whose arguments belong to the surrounding window. For that
    function alone, the keys split the window's groups and the order comes before the window's."""

    @property
    def operand(self) -> Expr:
        return self.args[0]

    @property
    def keys(self) -> tuple[Expr, ...]:
        return self.args[1 + len(self.directions) :]

    @property
    def window(self) -> Window:
        order_by = self.args[1 : 1 + len(self.directions)]
        return Window(self.keys, tuple(zip(order_by, self.directions, strict=True)))


class Window(NamedTuple):
    """PARTITION BY and ORDER BY. The default is the whole frame in its current order."""

    keys: tuple[Expr, ...] = ()
    order: Ordering = ()

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return (*(key for key, _ in self.order), *self.keys)

    def around(self, operand: Expr, *, refines: bool = False) -> Over:
        directions = tuple(direction for _, direction in self.order)
        return Over(operand.dtype, directions, refines, args=(operand, *self.expressions))


@node
class Filtered(Expr):
    """`args[0]` at the rows where `args[1]` is true.

    It changes the length, so no plan holds one: an aggregate or a `select` absorbs it.
    """


@node
class RowIndex(Expr):
    """The row's position in the operator's input, from 0."""

    dtype: DataType = Int64


TRUE, FALSE = Literal(Boolean, True), Literal(Boolean, False)

Named = tuple[tuple[str, Expr], ...]
"""Output columns, in order."""


def columns_read(exprs: Iterable[Expr]) -> frozenset[str]:
    return frozenset().union(*[expr.columns for expr in exprs])


def walk(*roots: Expr, into: Callable[[Expr], bool] | None = None) -> Iterator[Expr]:
    """Each distinct subexpression once, parents first, not entering those that `into` refuses."""
    if into is None:
        return preorder(roots, attrgetter("args"))
    return preorder(roots, lambda expr: expr.args if into(expr) else ())


def transform(root: Expr, rewrite: Callable[[Expr], Expr | None]) -> Expr:
    """Rewrite bottom-up. `rewrite` returns a replacement of the same type, or None."""
    return _transformed(root, rewrite, {})


def _transformed(
    expr: Expr, rewrite: Callable[[Expr], Expr | None], done: dict[Expr, Expr]
) -> Expr:
    # A recursive closure would be a reference cycle, which only the garbage collector frees.
    if (result := done.get(expr)) is None:
        args = [_transformed(arg, rewrite, done) for arg in expr.args]
        rebuilt = expr.with_args(tuple(args))
        result = done[expr] = rewrite(rebuilt) or rebuilt
    return result


def substitute(root: Expr, columns: Mapping[str, Expr]) -> Expr:
    """Put expressions in place of the named columns."""
    return transform(root, lambda e: columns.get(e.name) if isinstance(e, Column) else None)
