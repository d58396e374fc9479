"""Python's operators, for Expr and Series alike."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn, Self

from gpuframe.api.expr.arguments import IntoExpr, Operand, as_value
from gpuframe.api.expr.unbound import Node, UnboundExpr, called, row_by_row
from gpuframe.api.frame.base import AmbiguousError
from gpuframe.api.missing import ExplainsMissing


class Operators(Operand, ExplainsMissing):
    """Each operation builds an `UnboundExpr`. An Expr keeps it; a Series runs it at once."""

    __slots__ = ()
    __array_ufunc__ = None  # Makes a NumPy scalar on the left defer to the reflected operators.

    def _from_unbound(self, unbound: UnboundExpr) -> Self:
        raise NotImplementedError

    def _map(self, label: str, function: Callable[..., Node], *others: UnboundExpr) -> Self:
        return self._from_unbound(row_by_row(label, function, (self._unbound, *others)))

    def _call(self, name: str, *others: UnboundExpr, options: tuple[Any, ...] = ()) -> Self:
        return self._from_unbound(called(name, self._unbound, *others, options=options))

    def _reflected(self, name: str, left: IntoExpr) -> Self:
        return self._from_unbound(called(name, as_value(left), self._unbound))

    def __bool__(self) -> NoReturn:
        raise AmbiguousError(
            f"The truth value of {type(self).__name__} objects is ambiguous. Write & | ~ for "
            "and, or, not, with each comparison in parentheses, and is_in() for in."
        )

    def __add__(self, other: IntoExpr) -> Self:
        return self._call("add", as_value(other))

    def __radd__(self, other: IntoExpr) -> Self:
        return self._reflected("add", other)

    def __sub__(self, other: IntoExpr) -> Self:
        return self._call("sub", as_value(other))

    def __rsub__(self, other: IntoExpr) -> Self:
        return self._reflected("sub", other)

    def __mul__(self, other: IntoExpr) -> Self:
        return self._call("mul", as_value(other))

    def __rmul__(self, other: IntoExpr) -> Self:
        return self._reflected("mul", other)

    def __truediv__(self, other: IntoExpr) -> Self:
        return self._call("truediv", as_value(other))

    def __rtruediv__(self, other: IntoExpr) -> Self:
        return self._reflected("truediv", other)

    def __floordiv__(self, other: IntoExpr) -> Self:
        return self._call("floordiv", as_value(other))

    def __rfloordiv__(self, other: IntoExpr) -> Self:
        return self._reflected("floordiv", other)

    def __mod__(self, other: IntoExpr) -> Self:
        return self._call("mod", as_value(other))

    def __rmod__(self, other: IntoExpr) -> Self:
        return self._reflected("mod", other)

    def __pow__(self, other: IntoExpr) -> Self:
        return self._call("pow", as_value(other))

    def __rpow__(self, other: IntoExpr) -> Self:
        return self._reflected("pow", other)

    def __and__(self, other: IntoExpr) -> Self:
        return self._call("and", as_value(other))

    def __rand__(self, other: IntoExpr) -> Self:
        return self._reflected("and", other)

    def __or__(self, other: IntoExpr) -> Self:
        return self._call("or", as_value(other))

    def __ror__(self, other: IntoExpr) -> Self:
        return self._reflected("or", other)

    def __xor__(self, other: IntoExpr) -> Self:
        return self._call("xor", as_value(other))

    def __rxor__(self, other: IntoExpr) -> Self:
        return self._reflected("xor", other)

    def __eq__(self, other: IntoExpr) -> Self:  # type: ignore[override]
        return self._call("eq", as_value(other))

    def __ne__(self, other: IntoExpr) -> Self:  # type: ignore[override]
        return self._call("ne", as_value(other))

    def __lt__(self, other: IntoExpr) -> Self:
        return self._call("lt", as_value(other))

    def __le__(self, other: IntoExpr) -> Self:
        return self._call("le", as_value(other))

    def __gt__(self, other: IntoExpr) -> Self:
        return self._call("gt", as_value(other))

    def __ge__(self, other: IntoExpr) -> Self:
        return self._call("ge", as_value(other))

    def __neg__(self) -> Self:
        return self._call("neg")

    def __invert__(self) -> Self:
        return self._call("not")

    def __abs__(self) -> Self:
        return self._call("abs")
