"""The `.dt` methods of Expr and Series, and what all their namespaces share."""

from __future__ import annotations

from functools import partial
from typing import Generic, TypeVar

from gpuframe.api.missing import ExplainsMissing
from gpuframe.api.operators import Operators
from planner.build import periods, scalars

Owner = TypeVar("Owner", bound=Operators)


class Namespace(ExplainsMissing, Generic[Owner]):
    def __init__(self, owner: Owner) -> None:
        self._owner = owner


class DateTimeMethods(Namespace[Owner]):
    """Functions of dates, and of datetimes with no time zone or in UTC."""

    def offset_by(self, by: str) -> Owner:
        """Move by an offset such as "3d" or "-1y6mo". A day past the month's end becomes its last.

        The units are y, q, mo, w and d, and for datetimes also h, m, s, ms, us and ns.
        """
        return self._owner._map("offset_by", partial(scalars.offset_by, offset=by))

    def truncate(self, every: periods.Length) -> Owner:
        """Round down to a multiple of `every`, such as "5m" or "1mo". Weeks start on Monday."""
        return self._owner._map("truncate", partial(periods.truncate, every=every))

    def date(self) -> Owner:
        """The date, without the time of day."""
        return self._owner._map("date", scalars.date_of)

    def year(self) -> Owner:
        """The calendar year."""
        return self._owner._call("year")

    def iso_year(self) -> Owner:
        """The year that the ISO week belongs to."""
        return self._owner._call("iso_year")

    def quarter(self) -> Owner:
        """The quarter, 1 to 4."""
        return self._owner._call("quarter")

    def month(self) -> Owner:
        """The month, 1 to 12."""
        return self._owner._call("month")

    def week(self) -> Owner:
        """The ISO week, 1 to 53."""
        return self._owner._call("week")

    def day(self) -> Owner:
        """The day of the month, from 1."""
        return self._owner._call("day")

    def weekday(self) -> Owner:
        """The ISO day of the week: Monday is 1 and Sunday 7."""
        return self._owner._call("weekday")

    def ordinal_day(self) -> Owner:
        """The day of the year, from 1."""
        return self._owner._call("ordinal_day")

    def hour(self) -> Owner:
        """The hour, 0 to 23."""
        return self._owner._call("hour")

    def minute(self) -> Owner:
        """The minute, 0 to 59."""
        return self._owner._call("minute")

    def second(self) -> Owner:
        """The whole second, 0 to 59."""
        return self._owner._call("second")
