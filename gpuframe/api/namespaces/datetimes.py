"""The `.dt` methods of Expr and Series."""

from __future__ import annotations

from functools import partial

from gpuframe.api.expr.arguments import IntoExpr, as_expression
from gpuframe.api.expr.operators import Namespace, Owner
from planner.bind.expressions import temporal
from planner.bind.expressions.temporal import Ambiguous, EpochUnit, NonExistent, TimeUnit
from planner.bind.relations import time_windows


class DateTimeMethods(Namespace[Owner]):
    """Functions of dates, datetimes and durations. A zoned datetime is read in local time."""

    def offset_by(self, by: str) -> Owner:
        """Move by an offset such as "3d" or "-1y6mo". A day past the month's end becomes its last.

        The units are y, q, mo, w and d, and for datetimes also h, m, s, ms, us and ns.
        """
        return self._owner._map("offset_by", partial(temporal.offset_by, offset=by))

    def truncate(self, every: time_windows.Length) -> Owner:
        """Round down to a multiple of `every`, such as "5m" or "1mo". Weeks start on Monday."""
        return self._owner._map("truncate", partial(time_windows.truncate, every=every))

    def round(self, every: time_windows.Length) -> Owner:
        """Round to the nearest multiple of `every`. Halfway goes up."""
        return self._owner._map("round", partial(time_windows.rounded, every=every))

    def month_start(self) -> Owner:
        """The same time of day on the first day of the month."""
        return self._owner._map("month_start", temporal.month_start)

    def month_end(self) -> Owner:
        """The same time of day on the last day of the month."""
        return self._owner._map("month_end", temporal.month_end)

    def replace(
        self,
        *,
        year: IntoExpr = None,
        month: IntoExpr = None,
        day: IntoExpr = None,
        hour: IntoExpr = None,
        minute: IntoExpr = None,
        second: IntoExpr = None,
        microsecond: IntoExpr = None,
        ambiguous: Ambiguous = "raise",
    ) -> Owner:
        """Set these parts, and keep the others. An invalid result raises."""
        parts = {"year": year, "month": month, "day": day}
        parts |= {"hour": hour, "minute": minute, "second": second, "microsecond": microsecond}
        given = {name: as_expression(value) for name, value in parts.items() if value is not None}
        change = partial(temporal.with_parts, parts=tuple(given), ambiguous=ambiguous)
        return self._owner._map("replace", change, *given.values())

    def convert_time_zone(self, time_zone: str) -> Owner:
        """The same instant in `time_zone`. A datetime with no zone is in UTC."""
        convert = partial(temporal.convert_time_zone, zone=time_zone)
        return self._owner._map("convert_time_zone", convert)

    def replace_time_zone(
        self,
        time_zone: str | None,
        *,
        ambiguous: Ambiguous = "raise",
        non_existent: NonExistent = "raise",
    ) -> Owner:
        """Keep the local time, but put it in `time_zone`. None drops the zone.

        `ambiguous` handles a local time that occurs twice, and `non_existent` one that is skipped.
        """
        replace = partial(
            temporal.replace_time_zone,
            zone=time_zone,
            ambiguous=ambiguous,
            non_existent=non_existent,
        )
        return self._owner._map("replace_time_zone", replace)

    def cast_time_unit(self, time_unit: TimeUnit) -> Owner:
        """The same datetime or duration in another unit."""
        return self._owner._map("cast_time_unit", partial(temporal.with_time_unit, unit=time_unit))

    def to_string(self, format: str | None = None) -> Owner:
        """As text, by a format such as "%d %b %Y", or else as ISO 8601 with a space for the T."""
        return self._owner._map("to_string", partial(temporal.to_text, format=format))

    def strftime(self, format: str) -> Owner:
        """The same as `to_string`."""
        return self.to_string(format)

    def epoch(self, time_unit: EpochUnit = "us") -> Owner:
        """The number of complete units since the Unix epoch."""
        return self._owner._map("epoch", partial(temporal.epoch, unit=time_unit))

    def timestamp(self, time_unit: TimeUnit = "us") -> Owner:
        """The same as `epoch`."""
        return self.epoch(time_unit)

    def millennium(self) -> Owner:
        """The millennium. The third began with 2001."""
        return self._owner._map("millennium", partial(temporal.era_number, years=1000))

    def century(self) -> Owner:
        """The century. The 21st began with 2001."""
        return self._owner._map("century", partial(temporal.era_number, years=100))

    def is_leap_year(self) -> Owner:
        """Whether the year has 366 days."""
        return self._owner._map("is_leap_year", temporal.is_leap_year)

    def days_in_month(self) -> Owner:
        """The length of the month, 28 to 31."""
        return self._owner._call("days_in_month")

    def date(self) -> Owner:
        """The date, without the time of day."""
        return self._owner._map("date", temporal.date_of)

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

    def second(self, *, fractional: bool = False) -> Owner:
        """The second, 0 to 59. If `fractional`, it is a float that has the fraction too."""
        if fractional:
            return self._owner._map("second", temporal.fractional_second)
        return self._owner._call("second")

    def millisecond(self) -> Owner:
        """The milliseconds since the last whole second."""
        return self._owner._call("millisecond")

    def microsecond(self) -> Owner:
        """The microseconds since the last whole second."""
        return self._owner._call("microsecond")

    def nanosecond(self) -> Owner:
        """The nanoseconds since the last whole second."""
        return self._owner._call("nanosecond")

    def total_days(self, *, fractional: bool = False) -> Owner:
        """A duration in days, rounded toward zero unless `fractional`."""
        return self._total("days", fractional)

    def total_hours(self, *, fractional: bool = False) -> Owner:
        """A duration in hours, rounded toward zero unless `fractional`."""
        return self._total("hours", fractional)

    def total_minutes(self, *, fractional: bool = False) -> Owner:
        """A duration in minutes, rounded toward zero unless `fractional`."""
        return self._total("minutes", fractional)

    def total_seconds(self, *, fractional: bool = False) -> Owner:
        """A duration in seconds, rounded toward zero unless `fractional`."""
        return self._total("seconds", fractional)

    def total_milliseconds(self, *, fractional: bool = False) -> Owner:
        """A duration in milliseconds, rounded toward zero unless `fractional`."""
        return self._total("milliseconds", fractional)

    def total_microseconds(self, *, fractional: bool = False) -> Owner:
        """A duration in microseconds, rounded toward zero unless `fractional`."""
        return self._total("microseconds", fractional)

    def total_nanoseconds(self, *, fractional: bool = False) -> Owner:
        """A duration in nanoseconds, rounded toward zero unless `fractional`."""
        return self._total("nanoseconds", fractional)

    def _total(self, unit: str, fractional: bool) -> Owner:
        total = partial(temporal.total, unit=unit, fractional=fractional)
        return self._owner._map(f"total_{unit}", total)
