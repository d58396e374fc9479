"""The `.str` and `.dt` methods of Expr and Series."""

from __future__ import annotations

from functools import partial
from typing import Generic, TypeVar

from gpuframe.api.arguments import IntoExpr, as_expression, as_value
from gpuframe.api.operators import Operators
from planner.build import periods, scalars

_Owner = TypeVar("_Owner", bound=Operators)


class _Namespace(Generic[_Owner]):
    def __init__(self, owner: _Owner) -> None:
        self._owner = owner


class StringMethods(_Namespace[_Owner]):
    """Functions of UTF-8 text. A null gives null."""

    def contains(self, pattern: IntoExpr, *, literal: bool = False) -> _Owner:
        """Whether the text holds `pattern`.

        Regular expressions are not supported: a pattern with their syntax needs `literal=True`.
        """
        search = partial(scalars.contains, is_literal=literal)
        return self._owner._map("contains", search, as_value(pattern))

    def starts_with(self, prefix: IntoExpr) -> _Owner:
        """Whether the text begins with `prefix`."""
        return self._owner._call("starts_with", as_value(prefix))

    def ends_with(self, suffix: IntoExpr) -> _Owner:
        """Whether the text ends with `suffix`."""
        return self._owner._call("ends_with", as_value(suffix))

    def slice(self, offset: IntoExpr, length: IntoExpr = None) -> _Owner:
        """`length` characters from `offset`, which counts from the end if negative."""
        return self._owner._call("str_slice", as_expression(offset), as_expression(length))

    def len_chars(self) -> _Owner:
        """The number of Unicode code points."""
        return self._owner._call("len_chars")

    def len_bytes(self) -> _Owner:
        """The number of bytes in UTF-8."""
        return self._owner._call("len_bytes")


class DateTimeMethods(_Namespace[_Owner]):
    """Functions of dates, and of datetimes with no time zone or in UTC."""

    def offset_by(self, by: str) -> _Owner:
        """Move by an offset such as "3d" or "-1y6mo". A day past the month's end becomes its last.

        The units are y, q, mo, w and d, and for datetimes also h, m, s, ms, us and ns.
        """
        return self._owner._map("offset_by", partial(scalars.offset_by, offset=by))

    def truncate(self, every: periods.Length) -> _Owner:
        """Round down to a multiple of `every`, such as "5m" or "1mo". Weeks start on Monday."""
        return self._owner._map("truncate", partial(periods.truncate, every=every))

    def date(self) -> _Owner:
        """The date, without the time of day."""
        return self._owner._map("date", scalars.date_of)

    def year(self) -> _Owner:
        """The calendar year."""
        return self._owner._call("year")

    def iso_year(self) -> _Owner:
        """The year that the ISO week belongs to."""
        return self._owner._call("iso_year")

    def quarter(self) -> _Owner:
        """The quarter, 1 to 4."""
        return self._owner._call("quarter")

    def month(self) -> _Owner:
        """The month, 1 to 12."""
        return self._owner._call("month")

    def week(self) -> _Owner:
        """The ISO week, 1 to 53."""
        return self._owner._call("week")

    def day(self) -> _Owner:
        """The day of the month, from 1."""
        return self._owner._call("day")

    def weekday(self) -> _Owner:
        """The ISO day of the week: Monday is 1 and Sunday 7."""
        return self._owner._call("weekday")

    def ordinal_day(self) -> _Owner:
        """The day of the year, from 1."""
        return self._owner._call("ordinal_day")

    def hour(self) -> _Owner:
        """The hour, 0 to 23."""
        return self._owner._call("hour")

    def minute(self) -> _Owner:
        """The minute, 0 to 59."""
        return self._owner._call("minute")

    def second(self) -> _Owner:
        """The whole second, 0 to 59."""
        return self._owner._call("second")
