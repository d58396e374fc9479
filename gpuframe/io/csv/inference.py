"""Types for columns of text. Every field has a say, and a column in doubt is never guessed at."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from gpuframe.columns.arrow.types import arrow_type_of, dtype_of
from gpuframe.io.csv.dates import read_dates
from gpuframe.io.csv.formulas import unguarded
from gpuframe.io.csv.numbers import plain_numbers, read_numbers
from gpuframe.io.csv.options import SPELLED_NULLS, CsvOptions
from gpuframe.io.csv.patterns import SAMPLE_ROWS, Texts, all_match, first_where, matches, text
from gpuframe.io.csv.readings import Readings
from gpuframe.io.files import UnclearFileError
from gpuframe.threads import by_shares, in_parallel
from planner import arrow_compute as pc
from planner.ir.types import DataType, Date, Datetime, String

_IN_UTC = r".*(Z|UTC|[-+]00(:?00)?)\s*"
_CURRENCY = r"^([-+]?)\p{Sc} ?|[ \x{A0}]?\p{Sc}$"


class Reader(NamedTuple):
    """What the readings of one column's fields depend on."""

    name: str
    options: CsvOptions
    separator: str

    def readings(self, texts: pa.ChunkedArray) -> Readings:
        dtype = self.options.schema_overrides.get(self.name)
        if dtype == String or (dtype is None and not self.options.infer_schema):
            return Readings.certain(texts)
        # A sample that fits no type spares a column of text all further work.
        sample = self._cleaned(texts[:SAMPLE_ROWS])
        if sample.null_count < len(sample) and not self._parsed(sample, dtype):
            return Readings.certain(texts)
        values = self._cleaned(texts)
        found = None if values.null_count == len(values) else self._parsed(values, dtype)
        if found and dtype is None and all(map(is_text, found.values.values())):
            # Codes stay as written. The conventions are kept, as later fields may rule one out.
            return found._replace(values=dict.fromkeys(found.values, texts))
        return found or Readings.certain(texts)

    def convention(
        self, texts: pa.ChunkedArray, own: Readings, others: list[Readings], numbers: Sequence[int]
    ) -> object:
        """The one that is left, given those that other columns prove. `numbers` are row numbers."""
        first, *rest = own.values.values()
        if all(first.equals(other) for other in rest):
            return next(iter(own.values))
        proved = {
            next(iter(other.values))
            for other in others
            if other.option == own.option and len(other.values) == 1
        }
        if len(left := (proved | {own.usual}) & own.values.keys()) != 1:
            raise UnclearFileError(_doubt(self.name, texts, own, numbers))
        return left.pop()

    def values(self, texts: pa.ChunkedArray, own: Readings, convention: object) -> pa.ChunkedArray:
        """The column under one convention, in the type that the user gave it, if any."""
        inferred = own.values[convention]
        if (dtype := self.options.schema_overrides.get(self.name, String)) == String:
            return self.as_text(inferred) if is_text(inferred) else inferred
        texts, arrow_type = self._cleaned(texts), arrow_type_of(dtype)
        source = texts if pa.types.is_large_string(inferred.type) else inferred
        if dtype.is_numeric() and not pa.types.is_integer(arrow_type):
            # Straight from the digits, which a Float64 on the way would round.
            is_number = dtype_of(inferred.type).is_numeric()
            source = plain_numbers(texts, bool(convention)) if is_number else texts
        elif pa.types.is_temporal(arrow_type) != pa.types.is_temporal(inferred.type):
            source = source if pa.types.is_duration(arrow_type) else texts
        try:
            is_naive = not getattr(source.type, "tz", None)
            if isinstance(dtype, Datetime) and dtype.time_zone and is_naive:
                return pc.assume_timezone(
                    source.cast(pa.timestamp(dtype.time_unit)), dtype.time_zone
                )
            values = source.cast(arrow_type)
            _require_same_numbers(source, values)
            _require_nothing_dropped(texts, source, values)
            return values
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise UnclearFileError(
                f"column {self.name!r} does not fit {dtype}: {error}. Change schema_overrides, or "
                "list what stands for no value in null_values"
            ) from None

    def as_text(self, texts: pa.ChunkedArray) -> pa.ChunkedArray:
        return unguarded(texts) if self.options.spreadsheet_safe else texts

    def _cleaned(self, texts: pa.ChunkedArray) -> pa.ChunkedArray:
        """Amounts lose their currency sign only if the user has asked for numbers."""
        texts = cleaned(texts, self.options)
        if self.options.schema_overrides.get(self.name, String).is_numeric():
            return pc.replace_substring_regex(texts, _CURRENCY, r"\1")
        return texts

    def _parsed(self, texts: pa.ChunkedArray, dtype: DataType | None) -> Readings | None:
        if all_match(texts, "(?i:true|false)"):
            return Readings.certain(pc.equal(pc.ascii_lower(texts), "true"))
        comma = self.options.decimal_comma
        if numbers := read_numbers(texts, comma, self.separator, is_inferred=dtype is None):
            return numbers
        if self.options.try_parse_dates or dtype == Date or isinstance(dtype, Datetime):
            return read_dates(texts, self.options.date_order)
        return None


def is_text(values: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_large_string(values.type))


def has_na(texts: pa.ChunkedArray) -> bool:
    return bool(pc.any(pc.equal(texts, text("NA"))).as_py())


def hides_nulls_in_text(fields: pa.Table, options: CsvOptions, separator: str) -> bool:
    """Whether text has NA, and another column shows that the file marks its nulls so."""
    if options.null_values is not None:
        return False
    pairs = zip(fields.column_names, fields.columns, strict=True)
    with_na = [(name, texts) for name, texts in pairs if has_na(texts)]
    if len(with_na) < 2:
        return False
    readings = (Reader(name, options, separator).readings(texts) for name, texts in with_na)
    kinds = {
        all(map(is_text, own.values.values()))
        and options.schema_overrides.get(name, String) == String
        for (name, _), own in zip(with_na, readings, strict=True)
    }
    return len(kinds) == 2


def require_one_decimal_mark(
    readings: Sequence[Readings], options: CsvOptions, separators: Collection[str]
) -> None:
    """One file's decimal commas say nothing about a file from another program."""
    may_be_comma = any(own.option == "decimal_comma" and True in own.values for own in readings)
    if may_be_comma and options.decimal_comma is None and len(set(separators)) > 1:
        raise UnclearFileError(
            "the files have different separators, so their decimal marks may differ too. Pass "
            "decimal_comma, or read them apart and combine them with gf.concat"
        )


def typed(fields: pa.Table, options: CsvOptions, separators: Sequence[str]) -> pa.Table:
    """`separators` has each file's."""
    readers = [Reader(name, options, separators[-1]) for name in fields.column_names]
    pairs = list(zip(readers, fields.columns, strict=True))
    readings = list(in_parallel(lambda pair: Reader.readings(*pair), pairs))
    require_one_decimal_mark(readings, options, separators)
    numbers = range(1, fields.num_rows + 1)
    columns = [
        reader.values(texts, own, reader.convention(texts, own, readings, numbers))
        for (reader, texts), own in zip(pairs, readings, strict=True)
    ]
    return pa.table(columns, names=fields.column_names)


def cleaned(texts: pa.ChunkedArray, options: CsvOptions) -> pa.ChunkedArray:
    """Fields without the spaces around them, and null wherever they would be outside text."""
    spelled = SPELLED_NULLS if options.null_values is None else ()
    nulls = pa.array([*options.nulls, *spelled], pa.large_string())

    def clean(share: Texts) -> Texts:
        share = pc.utf8_trim_whitespace(share)
        is_null = pc.is_in(share, nulls)
        return pc.if_else(is_null, text(None), share) if pc.any(is_null).as_py() else share

    return by_shares(clean, texts)


def _doubt(name: str, texts: pa.ChunkedArray, readings: Readings, numbers: Sequence[int]) -> str:
    def shown() -> Iterator[pa.ChunkedArray]:
        return (values.cast(pa.large_string()) for values in readings.values.values())

    first, *others = shown()
    differences = (first_where(texts, pc.not_equal(first, other)) for other in others)
    row, value = next(filter(None, differences), (1, texts[0].as_py()))
    meanings = " or ".join(
        f"{readings.option}={convention!r} for {values[row - 1].as_py()}"
        for convention, values in zip(readings.values, shown(), strict=True)
    )
    return (
        f"{value!r} in row {numbers[row - 1]} of column {name!r} is ambiguous. Pass {meanings}, or "
        f"keep the text with schema_overrides={{{name!r}: gf.String}}"
    )


def _require_same_numbers(source: pa.ChunkedArray, values: pa.ChunkedArray) -> None:
    """Catches what pyarrow's checked casts to exact types let pass."""
    if not (pa.types.is_integer(values.type) or pa.types.is_decimal(values.type)):
        return
    if pa.types.is_floating(source.type):
        if (pc.max(pc.abs(source)).as_py() or 0) >= 2**53:
            raise pa.ArrowInvalid("among floats, an integer beyond 2**53 loses its last digits")
    elif pa.types.is_large_string(source.type):
        # Over 38 digits wrap round, and so does hexadecimal, which is no float either.
        meant, read = source.cast(pa.float64()), values.cast(pa.float64(), safe=False)
        is_far = pc.greater(pc.abs(pc.subtract(read, meant)), pc.multiply(pc.abs(read), 1e-9))
        if wrong := first_where(source, is_far):
            raise pa.ArrowInvalid(f"{wrong[1]!r} has too many digits")


def _require_nothing_dropped(
    texts: pa.ChunkedArray, source: pa.ChunkedArray, values: pa.ChunkedArray
) -> None:
    """pyarrow takes any number but zero for true, and any moment of a day for its date."""
    is_coarse = pa.types.is_boolean(values.type) or pa.types.is_date(values.type)
    if not is_coarse or pa.types.is_large_string(source.type):
        return
    is_changed = pc.not_equal(values.cast(source.type), source)
    if getattr(source.type, "tz", None):
        # Midnight in UTC may be another day where it was written.
        is_changed = pc.or_(is_changed, pc.invert(matches(texts, _IN_UTC)))
    if wrong := first_where(texts, is_changed):
        raise pa.ArrowInvalid(f"it cannot hold {wrong[1]!r}")
