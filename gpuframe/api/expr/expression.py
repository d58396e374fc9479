"""Expressions, and the conditional that `when` starts."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NoReturn

from gpuframe.api.expr.arguments import (
    ExprOrSeries,
    IntoExpr,
    IntoExprs,
    as_conditions,
    as_expression,
    as_expressions,
    flattened,
)
from gpuframe.api.expr.elementwise import Elementwise
from gpuframe.api.expr.reductions import Reductions
from gpuframe.api.expr.selection import Selector, Selectors, excluding
from gpuframe.api.expr.sort_keys import Flags, SortKeys, for_each_key
from gpuframe.api.expr.unbound import (
    ExprScope,
    UnboundExpr,
    aliased,
    named_after_source,
    renamed,
    row_by_row,
)
from gpuframe.api.frame.base import Immutable, Pipes, Unfinished
from gpuframe.api.missing import ExplainsMissing
from planner.bind.checks import require_name
from planner.bind.expressions import aggregates, scalars, windows
from planner.bind.relations.rows import predicate_of
from planner.errors import InvalidOperationError
from planner.ir.expr import Direction, Named


class Expr(Elementwise, Reductions["Expr"], Immutable, Pipes):
    """A computation on one or more columns, checked when a frame's method receives it.

    Start one with `col`, `lit` or `when`.
    """

    __slots__ = ()

    def __init__(self, unbound: UnboundExpr) -> None:
        self._unbound = unbound

    def __repr__(self) -> str:
        return f"<Expr {self._unbound.describe()}>"

    def __reduce__(self) -> NoReturn:
        raise InvalidOperationError("An expression cannot be pickled. Build it where it is used.")

    def _from_unbound(self, unbound: UnboundExpr) -> Expr:
        return Expr(unbound)

    _from_reduction = _from_unbound

    def alias(self, name: str) -> Expr:
        """Name the result. Otherwise it takes the name of its leftmost operand."""
        return Expr(aliased(self._unbound, name))

    @property
    def name(self) -> NameMethods:
        """Ways to name the results of an expression over several columns."""
        return NameMethods(self._unbound)

    def exclude(self, columns: Selectors, *more_columns: Selector) -> Expr:
        """Without the columns that have these names, patterns or types.

        >>> sales.select(gf.all().exclude(gf.String, "price")).columns
        ['units']
        """
        return Expr(excluding(self._unbound, flattened((columns, *more_columns))))

    def implode(self) -> Expr:
        """All the values, in row order, as one list."""
        return self._reduce("implode")

    def len(self) -> Expr:
        """How many rows there are, null or not."""
        return self._reduce("len")

    def filter(self, *predicates: IntoExprs, **constraints: IntoExpr) -> Expr:
        """The values at the rows where every predicate is true, to aggregate or to select.

        >>> sales.select(gf.col("units").filter(shop="north").sum()).item()
        3
        """
        conditions = as_conditions(predicates, constraints, "filter")
        return self._combine("filter", aggregates.filtered, *conditions)

    def unique(self, *, maintain_order: bool = False) -> Expr:
        """The distinct values, always in order of first appearance.

        >>> sales.select(gf.col("shop").unique().str.join("/")).item()
        'north/south'
        """
        return self._combine("unique", aggregates.distinct)

    def head(self, n: int = 10) -> Expr:
        """The first `n` values."""
        first = partial(aggregates.head_or_tail, n=n, last=False)
        return self._combine("head", first, shown=[n])

    def tail(self, n: int = 10) -> Expr:
        """The last `n` values."""
        last = partial(aggregates.head_or_tail, n=n, last=True)
        return self._combine("tail", last, shown=[n])

    def sort(self, *, descending: bool = False, nulls_last: bool = False) -> Expr:
        """Sort this column independently of the others."""
        (flip,) = for_each_key("sort", "descending", descending, 1)
        direction = Direction(flip, *for_each_key("sort", "nulls_last", nulls_last, 1))
        return self._combine("sort", lambda x: windows.sort_by(x, ((x, direction),)))

    def get(self, index: int | Expr) -> Expr:
        """The value at one position, which counts from the end if negative.

        >>> sales.select(gf.col("shop").get(gf.col("price").arg_max())).item()
        'north'
        """
        return self._combine("get", windows.get, as_expression(index))

    def min_by(self, by: IntoExpr) -> Expr:
        """The value in the first row where `by` is least."""
        return self.get(Expr(as_expression(by)).arg_min())

    def max_by(self, by: IntoExpr) -> Expr:
        """The value in the first row where `by` is greatest."""
        return self.get(Expr(as_expression(by)).arg_max())

    def sort_by(
        self,
        by: IntoExprs,
        *more_by: IntoExpr,
        descending: Flags | None = None,
        nulls_last: Flags | None = None,
    ) -> Expr:
        """The values in the stable order of other columns. `first` or `last` of it needs no sort.

        >>> sales.select(gf.col("units").sort_by("price").first()).item()
        2
        """
        keys = SortKeys((by, *more_by))

        def make(scope: ExprScope) -> Named:
            order = keys.resolve(scope, descending, nulls_last)
            return tuple((n, windows.sort_by(x, order)) for n, x in scope.resolve(self._unbound))

        return Expr(UnboundExpr("sort_by", make, (self._unbound, *keys.unbound_exprs)))

    def over(
        self,
        partition_by: IntoExprs = None,
        *more_exprs: IntoExpr,
        order_by: IntoExprs = None,
        descending: Flags | None = None,
        nulls_last: Flags | None = None,
    ) -> Expr:
        """Evaluate within each group of the keys, and give each row its own result.

        A group's rows are taken in the frame's order, or in the stable order of `order_by`.

        >>> sales.select(gf.len().over("shop")).to_series().to_list()
        [2, 1, 2, 1]
        >>> total = gf.col("price").cum_sum().over("shop", order_by="price", descending=True)
        >>> sales.select(total).to_series().to_list()
        [5.5, 2.0, 4.0, 0.5]
        """
        keys = as_expressions(more_exprs if partition_by is None else (partition_by, *more_exprs))
        order_keys = SortKeys([] if order_by is None else [order_by])

        def make(scope: ExprScope) -> Named:
            operands, groups = scope.resolve(self._unbound), scope.nodes(keys)
            order = order_keys.resolve(scope, descending, nulls_last)
            return tuple((name, aggregates.over(node, groups, order)) for name, node in operands)

        return Expr(UnboundExpr("over", make, (self._unbound, *keys, *order_keys.unbound_exprs)))


class NameMethods(ExplainsMissing):
    """Each renames every column that an expression stands for."""

    def __init__(self, unbound: UnboundExpr) -> None:
        self._unbound = unbound

    def keep(self) -> Expr:
        """Use the name of the first column that the expression reads."""
        return Expr(named_after_source(self._unbound))

    def prefix(self, prefix: str) -> Expr:
        """Put `prefix` before each name."""
        require_name("name.prefix", prefix)
        return Expr(renamed("name.prefix", self._unbound, lambda name: prefix + name, prefix))

    def suffix(self, suffix: str) -> Expr:
        """Put `suffix` after each name."""
        require_name("name.suffix", suffix)
        return Expr(renamed("name.suffix", self._unbound, lambda name: name + suffix, suffix))

    def to_lowercase(self) -> Expr:
        """Put each name in lower case."""
        return self.map(str.lower)

    def to_uppercase(self) -> Expr:
        """Put each name in upper case."""
        return self.map(str.upper)

    def map(self, function: Callable[[str], str]) -> Expr:
        """Name each column `function(name)`."""

        def new_name(name: str) -> str:
            require_name("name.map", result := function(name))
            return result

        return Expr(renamed("name.map", self._unbound, new_name))


class When(ExprOrSeries, Unfinished):
    """A conditional whose last condition still needs its `then`."""

    def __init__(self, earlier: tuple[UnboundExpr, ...], conditions: list[UnboundExpr]) -> None:
        if not conditions:
            raise InvalidOperationError("when: give at least one condition.")
        self._earlier = earlier
        self._condition = row_by_row("when", lambda *each: predicate_of("when", each), conditions)

    @property
    def _unbound(self) -> UnboundExpr:  # type: ignore[override]
        raise InvalidOperationError(f"{self._condition.describe()} has no value. Add then().")

    def then(self, statement: IntoExpr) -> Then:
        """The value where the condition is the first to hold. Write text as `lit("text")`."""
        return Then((*self._earlier, as_expression(statement), self._condition))


class Then(Expr):
    """A conditional that is null where no condition holds, unless it is continued."""

    __slots__ = ("_branches",)

    def __init__(self, branches: tuple[UnboundExpr, ...]) -> None:
        self._branches = branches
        super().__init__(self.otherwise(None)._unbound)

    def when(self, *predicates: IntoExprs, **constraints: IntoExpr) -> When:
        """Add a condition, tested where the earlier ones do not hold."""
        return When(self._branches, as_conditions(predicates, constraints))

    def otherwise(self, statement: IntoExpr) -> Expr:
        """The value where no condition holds."""
        operands = (*self._branches, as_expression(statement))
        return Expr(row_by_row("case", scalars.when_then, operands))
