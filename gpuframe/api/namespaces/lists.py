"""The `.list` methods of Expr and Series."""

from __future__ import annotations

from gpuframe.api.expr.arguments import IntoExpr, as_expression, as_value
from gpuframe.api.expr.operators import Namespace, Owner
from planner.bind.checks import non_negative


class ListMethods(Namespace[Owner]):
    """Functions of lists of numbers, times or text. A null list gives null."""

    def _way_to(self, name: str) -> str | None:
        return "To compute on the items, explode() the frame, and group_by() it again."

    def len(self) -> Owner:
        """The number of items, null or not."""
        return self._owner._call("list_len")

    def get(self, index: IntoExpr, *, null_on_oob: bool = False) -> Owner:
        """The item at `index`, which counts from the end if negative."""
        return self._owner._call("list_get", as_expression(index), options=(bool(null_on_oob),))

    def first(self) -> Owner:
        """The first item, or null."""
        return self.get(0, null_on_oob=True)

    def last(self) -> Owner:
        """The last item, or null."""
        return self.get(-1, null_on_oob=True)

    def slice(self, offset: IntoExpr, length: IntoExpr = None) -> Owner:
        """`length` items from `offset`, which counts from the end if negative."""
        return self._owner._call("list_slice", as_expression(offset), as_expression(length))

    def head(self, n: int = 5) -> Owner:
        """The first `n` items."""
        return self.slice(0, non_negative("list.head", "n", n))

    def tail(self, n: int = 5) -> Owner:
        """The last `n` items."""
        return self.slice(-non_negative("list.tail", "n", n), n)

    def join(self, separator: IntoExpr, *, ignore_nulls: bool = True) -> Owner:
        """Concatenate each list's strings, with `separator` between them."""
        return self._owner._call("list_join", as_value(separator), options=(bool(ignore_nulls),))
