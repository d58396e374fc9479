"""Dates and times of day in their common spellings, rewritten as ISO 8601 for pyarrow's casts."""

from __future__ import annotations

import contextlib
from functools import partial

import pyarrow as pa

from gpuframe.io.csv.numbers import cast
from gpuframe.io.csv.options import DateOrder
from gpuframe.io.csv.patterns import Texts, all_match, matches, text
from gpuframe.io.csv.readings import Readings
from gpuframe.threads import by_shares
from planner import arrow_compute as pc

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name: f"{number:02}"
    for number, month in enumerate(_MONTHS.split(), 1)
    for name in (month, month[:3], month[:4])
}
_NAME = rf"(?P<m>(?i:{'|'.join(_MONTH_NUMBERS)}))\.?"
_DAY, _MONTH = r"(?P<d>\d\d?)", r"(?P<m>\d\d?)"
_YEAR, _SHORT_YEAR = r"(?P<y>\d{4})", r"(?P<y>\d\d)"
_ANY_YEAR = r"(?P<y>\d{4}|\d\d)"
_TIME = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<part>\d{1,9}))?)?"
    r" ?(?P<half>(?i:[ap]m))? ?(?P<zone>Z|UTC|[-+]\d\d(?::?\d\d)?)?)?"
)
_ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[-+]\d\d:?\d\d)?)?"
_CLEAR = (
    rf"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}",
    rf"{_DAY}\.?[- ]?{_NAME},?[- ]?{_ANY_YEAR}",
    rf"{_NAME} {_DAY}(?:st|nd|rd|th)?,? {_YEAR}",
)
# With a short year only slashes, and pairs between points, are dates: 1.2.10 is a version.
_IN_DOUBT: tuple[dict[DateOrder, str], ...] = (
    {"dmy": rf"{_DAY}[-/.]{_MONTH}[-/.]{_YEAR}", "mdy": rf"{_MONTH}[-/.]{_DAY}[-/.]{_YEAR}"},
    {
        "dmy": rf"{_DAY}/{_MONTH}/{_SHORT_YEAR}",
        "mdy": rf"{_MONTH}/{_DAY}/{_SHORT_YEAR}",
        "ymd": rf"{_SHORT_YEAR}/{_MONTH}/{_DAY}",
    },
    {"dmy": rf"(?P<d>\d\d)\.(?P<m>\d\d)\.{_SHORT_YEAR}"},
)
_CENTURIES = {"20": r"[0-3]\d", "19": r"69|[7-9]\d"}
"""POSIX puts 40 to 68 in the future, where a year of birth never is, so they have no century."""

UNCLEAR_CENTURY = r"(\d\d?[-/. ]?(\d\d?[/.]|[A-Za-z]{3,9}[-, ]*)([45]\d|6[0-8]))([T ,].*)?"
DATE_LIKE = r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)([T ,].*)?"


def read_dates(texts: pa.ChunkedArray, order: DateOrder | None) -> Readings | None:
    if all_match(texts, _ISO):
        values = _from_iso(texts)
        return None if values is None else Readings.certain(values)
    for spelling in _CLEAR:
        if (values := _read(texts, spelling)) is not None:
            return Readings.certain(values)
    for spellings in _IN_DOUBT:
        fitting: dict[object, pa.ChunkedArray] = {
            own: values
            for own, spelling in spellings.items()
            if order in (None, own) and (values := _read(texts, spelling)) is not None
        }
        if fitting:
            # Nobody who writes points between the parts puts the month first.
            return Readings("date_order", fitting, "dmy" if all_match(texts, r"\d+\..*") else None)
    return None


def _read(texts: pa.ChunkedArray, spelling: str) -> pa.ChunkedArray | None:
    if not all_match(texts, spelling + _TIME):
        return None
    return _from_iso(by_shares(partial(_as_iso, spelling + _TIME), texts))


def _from_iso(texts: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """None if a day does not exist, or if only some of the times have a zone."""
    timestamps = [pa.timestamp(unit, zone) for unit in ("us", "ns") for zone in (None, "UTC")]
    for arrow_type in (pa.date32(), *timestamps):
        with contextlib.suppress(pa.ArrowInvalid):
            texts.drop_null()[:1].cast(arrow_type)  # A cast that fails is slow at every row.
            return cast(texts, arrow_type)
    return None


def _as_iso(pattern: str, texts: Texts) -> Texts:
    found = pc.extract_regex(texts, f"^{pattern}$")
    part = {field.name: pc.struct_field(found, field.name) for field in found.type}

    def padded(digits: Texts) -> Texts:
        return pc.ascii_lpad(digits, 2, "0")

    def joined(between: str, *parts: Texts) -> Texts:
        return pc.binary_join_element_wise(*parts, text(between))

    year = part["y"]
    for century, short in _CENTURIES.items():
        year = pc.if_else(matches(year, short), joined("", text(century), year), year)
    named = pc.index_in(pc.ascii_lower(part["m"]), pa.array(_MONTH_NUMBERS, pa.large_string()))
    month = pc.take(pa.array(_MONTH_NUMBERS.values(), pa.large_string()), named)
    date = joined("-", year, pc.coalesce(month, padded(part["m"])), padded(part["d"]))

    hour, half = padded(part["hour"]).cast(pa.int64()), pc.ascii_lower(part["half"])
    is_on_dial = pc.and_(pc.not_equal(half, ""), pc.less_equal(hour, 12))
    on_dial = pc.add(
        pc.if_else(pc.equal(hour, 12), 0, hour), pc.if_else(pc.equal(half, "pm"), 12, 0)
    )
    hour = pc.if_else(is_on_dial, on_dial, hour).cast(pa.large_string())
    clock = joined(":", *map(padded, (hour, part["minute"], part["second"])))
    fraction = pc.ascii_rpad(part["part"], 1, "0")
    time = joined("", clock, text("."), fraction, pc.replace_substring(part["zone"], "UTC", "Z"))
    return pc.if_else(pc.equal(part["hour"], ""), date, joined("T", date, time))
