"""Python's operators, for Expr and Series alike."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Generic, NoReturn, Self, TypeVar

from gpuframe.api.expr.arguments import ExprOrSeries, IntoExpr, as_value
from gpuframe.api.expr.unbound import Node, UnboundExpr, called, combined, row_by_row
from gpuframe.api.frame.base import AmbiguousError
from gpuframe.api.missing import ExplainsMissing

Owner = TypeVar("Owner", bound="Operators")


def _binary(name: str) -> Callable[[Owner, IntoExpr], Owner]:
    def operator(self: Owner, other: IntoExpr) -> Owner:
        return self._call(name, as_value(other))

    return operator


def _reflected(name: str) -> Callable[[Owner, IntoExpr], Owner]:
    def operator(self: Owner, other: IntoExpr) -> Owner:
        return self._from_unbound(called(name, as_value(other), self._unbound))

    return operator


class Operators(ExprOrSeries, ExplainsMissing):
    """Each operation builds an `UnboundExpr`. An Expr keeps it; a Series runs it at once."""

    __slots__ = ()
    __array_ufunc__ = None  # Makes a NumPy scalar on the left defer to the reflected operators.

    def _from_unbound(self, unbound: UnboundExpr) -> Self:
        raise NotImplementedError

    def _map(self, label: str, function: Callable[..., Node], *others: UnboundExpr) -> Self:
        return self._from_unbound(row_by_row(label, function, (self._unbound, *others)))

    def _call(self, name: str, *others: UnboundExpr, options: tuple[Any, ...] = ()) -> Self:
        return self._from_unbound(called(name, self._unbound, *others, options=options))

    def _combine(
        self, label: str, bind: Callable[..., Node], *others: UnboundExpr, shown: Sequence[Any] = ()
    ) -> Self:
        """Like `_map`, for a function that reads other rows too. `shown` goes in the `repr`."""
        return self._from_unbound(combined(label, bind, (self._unbound, *others), *shown))

    def __bool__(self) -> NoReturn:
        raise AmbiguousError(
            f"The truth value of {type(self).__name__} objects is ambiguous. Write & | ~ for "
            "and, or, not, with each comparison in parentheses, and is_in() for in."
        )

    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("sub"), _reflected("sub")
    __mul__, __rmul__ = _binary("mul"), _reflected("mul")
    __truediv__, __rtruediv__ = _binary("truediv"), _reflected("truediv")
    __floordiv__, __rfloordiv__ = _binary("floordiv"), _reflected("floordiv")
    __mod__, __rmod__ = _binary("mod"), _reflected("mod")
    __pow__, __rpow__ = _binary("pow"), _reflected("pow")
    __and__, __rand__ = _binary("and"), _reflected("and")
    __or__, __ror__ = _binary("or"), _reflected("or")
    __xor__, __rxor__ = _binary("xor"), _reflected("xor")

    __eq__ = _binary("eq")  # type: ignore[assignment]
    __ne__ = _binary("ne")  # type: ignore[assignment]
    __lt__ = _binary("lt")
    __le__ = _binary("le")
    __gt__ = _binary("gt")
    __ge__ = _binary("ge")

    def __neg__(self) -> Self:
        return self._call("neg")

    def __invert__(self) -> Self:
        return self._call("not")

    def __abs__(self) -> Self:
        return self._call("abs")


class Namespace(ExplainsMissing, Generic[Owner]):
    """The base of `.dt`, `.list` and `.str`."""

    def __init__(self, owner: Owner) -> None:
        self._owner = owner
