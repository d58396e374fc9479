"""The methods that give a value for each row, for Expr and Series alike."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from types import EllipsisType
from typing import Any, Literal, Self, get_args

from gpuframe.api.expr.arguments import (
    IntoDataType,
    IntoExpr,
    PythonLiteral,
    as_dtype,
    as_expression,
    as_value,
    flattened,
)
from gpuframe.api.expr.rolling import Rolling
from gpuframe.api.expr.windows import WindowMethods
from gpuframe.api.interop.python_values import exact_items
from gpuframe.api.namespaces.datetimes import DateTimeMethods
from gpuframe.api.namespaces.lists import ListMethods
from gpuframe.api.namespaces.strings import StringMethods
from planner.bind.checks import non_negative, require_choice
from planner.bind.expressions import scalars
from planner.bind.expressions.aggregates import (
    is_first_or_last,
    is_repeated,
    without_nans,
    without_nulls,
)
from planner.bind.relations import reshaping
from planner.bind.relations.time_windows import Closed
from planner.errors import InvalidOperationError
from planner.functions import call, cast, literal

Rounding = Literal["half_to_even", "half_away_from_zero"]


class Elementwise(Rolling, WindowMethods):
    __slots__ = ()

    def cast(self, dtype: IntoDataType, *, strict: bool = True) -> Self:
        """Convert to `dtype`. A value that does not fit raises, or is null if not `strict`."""
        return self._map("cast", partial(cast, dtype=as_dtype("cast", dtype), strict=strict))

    def eq_missing(self, other: IntoExpr) -> Self:
        """Like `==`, but null equals null and the result is never null."""
        return self._call("eq_missing", as_value(other))

    def ne_missing(self, other: IntoExpr) -> Self:
        """Like `!=`, but null equals null and the result is never null."""
        return self._call("ne_missing", as_value(other))

    def not_(self) -> Self:
        """The same as `~`."""
        return ~self

    def is_between(
        self,
        lower_bound: IntoExpr,
        upper_bound: IntoExpr,
        closed: Closed = "both",
    ) -> Self:
        """Whether the value lies between the bounds. `closed` says which are inclusive."""
        bounds = as_expression(lower_bound), as_expression(upper_bound)
        return self._map("is_between", partial(scalars.between, closed=closed), *bounds)

    def is_in(self, other: Iterable[PythonLiteral | None], *, nulls_equal: bool = False) -> Self:
        """Whether the value is among `other`. A null gives null, unless `nulls_equal`.

        >>> sales["shop"].is_in(["south", "west"]).to_list()
        [False, True, False, None]
        """
        if isinstance(other, str) or not isinstance(other, Iterable):
            raise InvalidOperationError(
                f"is_in: expected a list of values, not {other!r}. "
                "To look values up in a column, join with how='semi'."
            )
        items = tuple(map(literal, exact_items(other)))
        return self._map("is_in", partial(scalars.is_in, items=items, nulls_equal=nulls_equal))

    def replace(
        self,
        old: Mapping[Any, Any] | Iterable[PythonLiteral | None] | PythonLiteral | None,
        new: Iterable[PythonLiteral | None] | PythonLiteral | EllipsisType | None = ...,
    ) -> Self:
        """Replace some values, and keep the others and the type. `old` may be a mapping.

        >>> sales["units"].replace([3, 5], None).to_list()
        [None, None, None, 2]
        """
        pairs = _replacements("replace", old, new)
        return self._map("replace", partial(scalars.replace, pairs=pairs))

    def replace_strict(
        self,
        old: Mapping[Any, Any] | Iterable[PythonLiteral | None],
        new: Iterable[PythonLiteral | None] | PythonLiteral | EllipsisType | None = ...,
        *,
        default: IntoExpr | EllipsisType = ...,
        return_dtype: IntoDataType | None = None,
    ) -> Self:
        """Replace every value, by a mapping or by two lists. The result may have another type.

        A value that is not listed becomes `default`. Without one it raises, unless it is null.

        >>> sales["shop"].replace_strict({"north": 1, "south": -1}).to_list()
        [1, -1, 1, None]
        """
        dtype = None if return_dtype is None else as_dtype("replace_strict", return_dtype)
        if not (pairs := _replacements("replace_strict", old, new)):
            raise InvalidOperationError("replace_strict: give at least one value.")
        replace = partial(scalars.replace_strict, pairs=pairs, dtype=dtype)
        fallback = [] if default is ... else [as_value(default)]
        return self._map("replace_strict", replace, *fallback)

    def cut(
        self,
        breaks: Sequence[float],
        *,
        labels: Sequence[str] | None = None,
        left_closed: bool = False,
    ) -> Self:
        """Each value's bin, as an Enum. Bins are right-closed unless `left_closed`.

        >>> sales["price"].cut([1, 2]).to_list()
        ['(1, 2]', '(1, 2]', '(2, inf]', '(-inf, 1]']
        """
        label = partial(reshaping.cut, breaks=breaks, labels=labels, left_closed=left_closed)
        return self._map("cut", label)

    def is_duplicated(self) -> Self:
        """Whether another row has the same value. Null equals null."""
        return self._combine("is_duplicated", is_repeated)

    def is_unique(self) -> Self:
        """Whether no other row has the same value."""
        return ~self.is_duplicated()

    def is_first_distinct(self) -> Self:
        """Whether no earlier row has the same value."""
        return self._combine("is_first_distinct", partial(is_first_or_last, last=False))

    def is_last_distinct(self) -> Self:
        """Whether no later row has the same value."""
        return self._combine("is_last_distinct", partial(is_first_or_last, last=True))

    def fill_nan(self, value: IntoExpr) -> Self:
        """Replace NaN with `value`, which may be None."""
        return self._map("fill_nan", scalars.fill_nan, as_value(value))

    def drop_nulls(self) -> Self:
        """The values that are not null."""
        return self._combine("drop_nulls", without_nulls)

    def drop_nans(self) -> Self:
        """The values that are not NaN. Nulls stay."""
        return self._combine("drop_nans", without_nans)

    def clip(self, lower_bound: IntoExpr = None, upper_bound: IntoExpr = None) -> Self:
        """Limit the values to the bounds. A null bound is ignored."""
        return self._call("clip", as_expression(lower_bound), as_expression(upper_bound))

    def round(self, decimals: int = 0, mode: Rounding = "half_to_even") -> Self:
        """Round to `decimals` digits after the point."""
        require_choice("round", "mode", mode, get_args(Rounding))
        return self._call("round", options=(non_negative("round", "decimals", decimals), mode))

    def pow(self, exponent: IntoExpr) -> Self:
        """Raise to the power `exponent`."""
        return self._call("pow", as_expression(exponent))

    def log(self, base: float = math.e) -> Self:
        """The logarithm to `base`."""
        return self._map("log", partial(scalars.logarithm, base=base))

    def is_not_nan(self) -> Self:
        """Whether the value is a number other than NaN. A null gives null."""
        return self._map("is_not_nan", lambda value: call("not", call("is_nan", value)))

    def is_null(self) -> Self:
        """Whether the value is null."""
        return self._call("is_null")

    def is_not_null(self) -> Self:
        """Whether the value is not null."""
        return self._call("is_not_null")

    def is_nan(self) -> Self:
        """Whether the value is NaN. A null gives null."""
        return self._call("is_nan")

    def is_finite(self) -> Self:
        """Whether the value is neither infinite nor NaN."""
        return self._call("is_finite")

    def is_infinite(self) -> Self:
        """Whether the value is positive or negative infinity."""
        return self._call("is_infinite")

    def abs(self) -> Self:
        """The absolute value."""
        return self._call("abs")

    def sign(self) -> Self:
        """-1, 0 or 1, in the value's own type."""
        return self._call("sign")

    def floor(self) -> Self:
        """Round down to a whole number."""
        return self._call("floor")

    def ceil(self) -> Self:
        """Round up to a whole number."""
        return self._call("ceil")

    def sqrt(self) -> Self:
        """The square root."""
        return self._call("sqrt")

    def cbrt(self) -> Self:
        """The cube root."""
        return self._call("cbrt")

    def exp(self) -> Self:
        """e to the power of the value."""
        return self._call("exp")

    def log10(self) -> Self:
        """The logarithm to base 10."""
        return self._call("log10")

    def log1p(self) -> Self:
        """The natural logarithm of 1 plus the value, accurate near zero."""
        return self._call("log1p")

    def sin(self) -> Self:
        """The sine of an angle in radians."""
        return self._call("sin")

    def cos(self) -> Self:
        """The cosine of an angle in radians."""
        return self._call("cos")

    def tan(self) -> Self:
        """The tangent of an angle in radians."""
        return self._call("tan")

    def arcsin(self) -> Self:
        """The inverse sine, in radians."""
        return self._call("arcsin")

    def arccos(self) -> Self:
        """The inverse cosine, in radians."""
        return self._call("arccos")

    def arctan(self) -> Self:
        """The inverse tangent, in radians."""
        return self._call("arctan")

    def sinh(self) -> Self:
        """The hyperbolic sine."""
        return self._call("sinh")

    def cosh(self) -> Self:
        """The hyperbolic cosine."""
        return self._call("cosh")

    def tanh(self) -> Self:
        """The hyperbolic tangent."""
        return self._call("tanh")

    @property
    def dt(self) -> DateTimeMethods[Self]:
        """Functions of dates and datetimes."""
        return DateTimeMethods(self)

    @property
    def list(self) -> ListMethods[Self]:
        """Functions of lists."""
        return ListMethods(self)

    @property
    def str(self) -> StringMethods[Self]:
        """Functions of text."""
        return StringMethods(self)


def _replacements(operation: str, old: object, new: object) -> list[tuple[Any, Any]]:
    if isinstance(old, Mapping) and new is ...:
        return list(old.items())
    olds, news = flattened([old]), flattened([new])
    if new is ... or isinstance(old, Mapping) or len(news) not in (1, len(olds)):
        raise InvalidOperationError(
            f"{operation}: give a mapping, or old values and either one new value or one for each."
        )
    return list(zip(olds, itertools.cycle(news)))
