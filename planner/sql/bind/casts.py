"""CAST: DuckDB's type names, its rounding rules, and the text that it reads as values."""

from __future__ import annotations

import decimal
import re
import string

from sqlglot import exp

from planner.errors import SchemaError
from planner.functions import call, case, cast, literal
from planner.functions.scalar.require import require
from planner.functions.scalar.temporal.formatting import ParseOptions
from planner.functions.scalar.temporal.zones import local_time
from planner.ir import types
from planner.ir.expr import FALSE, TRUE, Expr, Literal
from planner.ir.types import (
    MAX_PRECISION,
    TICKS_PER_SECOND,
    Boolean,
    DataType,
    Datetime,
    Decimal,
    Enum,
    Float,
    Float32,
    Float64,
    Int64,
    Integer,
    Null,
    String,
)
from planner.sql.parse.errors import BindError, unsupported
from planner.sql.parse.syntax import only

AWAY_FROM_ZERO = "half_away_from_zero"
HUGEINT = Decimal()

_TYPES: dict[str, DataType] = {
    "BOOLEAN": Boolean,
    "TINYINT": types.Int8,
    "SMALLINT": types.Int16,
    "INT": types.Int32,
    "BIGINT": types.Int64,
    "INT128": HUGEINT,
    "UTINYINT": types.UInt8,
    "USMALLINT": types.UInt16,
    "UINT": types.UInt32,
    "UBIGINT": types.UInt64,
    "FLOAT": types.Float32,
    "DOUBLE": Float64,
    "TEXT": String,
    "VARCHAR": String,
    "DATE": types.Date,
    "TIMESTAMP": Datetime("us"),
    "TIMESTAMPNTZ": Datetime("us"),
    "TIMESTAMPTZ": Datetime("us", "UTC"),
    "TIMESTAMP_S": Datetime("s"),
    "TIMESTAMP_MS": Datetime("ms"),
    "TIMESTAMP_NS": Datetime("ns"),
}
_TRUTH_WORDS = ("true", "t", "yes", "y", "1"), ("false", "f", "no", "n", "0")
_TRUTHS = {word: words[0] for words in _TRUTH_WORDS for word in words}
_TIME = re.compile(
    r"(\d{4})([-/])(\d\d?)\2(\d\d?)(?:([ T](?:[01]\d|2[0-3]):[0-5]\d[\d:.]*) ?(Z|[-+][\d:]+)?)?"
)
_SEPARATOR = re.compile(r"(?<=\d)_(?=\d)")


def data_type(node: exp.DataType) -> DataType:
    only(node, "this", "expressions", "nested", "kind")
    name = getattr(node.this, "name", "")
    sizes = [size.name for size in node.expressions]
    if name == "DECIMAL" and len(sizes) <= 2 and all(map(str.isdecimal, sizes)):
        return Decimal(*map(int, sizes))
    if name == "ENUM" and sizes and all(each.is_string for each in node.expressions):
        return Enum(sizes)
    if name not in _TYPES or sizes:
        raise unsupported(f"The type {node.sql('duckdb', comments=False)}")
    return _TYPES[name]


def converted(value: Expr, dtype: DataType, *, strict: bool, is_hugeint: bool = False) -> Expr:
    """SQL's CAST, which rounds a fraction that the type cannot hold instead of truncating it."""
    source, is_integer = value.dtype, is_hugeint or isinstance(dtype, Integer)
    if isinstance(dtype, Enum):
        return cast(converted(value, String, strict=strict), dtype, strict=strict)
    if isinstance(source, Enum):
        return converted(cast(value, String), dtype, strict=strict, is_hugeint=is_hugeint)
    if source in (Null, dtype):
        return cast(value, dtype)
    if dtype == String:
        return _to_text(value)
    if source == String:
        return _from_text(value, dtype, strict, is_integer)
    if source.is_temporal() != dtype.is_temporal():
        raise BindError(f"Cannot cast {source} to {dtype}.", kind=SchemaError)
    if isinstance(source, Datetime) and not getattr(dtype, "time_zone", None):
        value = local_time(value)
    if isinstance(dtype, Datetime):
        value = rounded_time(value, dtype.time_unit)
    if (source, dtype) == (Float64, Float32):
        return _narrowed(value, strict)
    is_finer = isinstance(source, Float) or source.scale > dtype.scale
    if is_finer and isinstance(dtype, Integer | Decimal):
        mode = "half_to_even" if isinstance(source, Float) and is_integer else AWAY_FROM_ZERO
        value = call("round", value, options=(dtype.scale, mode))
    return cast(value, dtype, strict=strict)


def rounded_time(time: Expr, unit: str) -> Expr:
    """Round a timestamp to the nearest `unit`, with ties away from the epoch."""
    dtype = time.dtype
    if not isinstance(dtype, Datetime):
        return time
    if (size := TICKS_PER_SECOND[dtype.time_unit] // TICKS_PER_SECOND[unit]) <= 1:
        return time
    ticks = cast(time, Int64)
    quotient, remainder = (
        call(function, ticks, literal(size)) for function in ("trunc_div", "trunc_mod")
    )
    nearest = call("add", quotient, call("trunc_div", remainder, literal(size // 2)))
    return cast(nearest, Datetime(unit, dtype.time_zone))


def with_plain_year(time: Expr) -> Expr:
    """`time`, checked for formatting: years outside 1 to 9999 would not get DuckDB's layout."""
    year = call("year", time)
    is_plain = call("and", call("ge", year, literal(1)), call("le", year, literal(9999)))
    problem = "SQL writes only the years 1 to 9999 as text. Put year(), month() and day() together"
    return case([(require(is_plain, problem, noun="year"), time)], None)


def trimmed(text: Expr) -> Expr:
    return call("strip", text, literal(" \t\n\v\f\r"), options=(True, True))


def _to_text(value: Expr) -> Expr:
    source = value.dtype
    if isinstance(source, Float):
        return call("float_repr", value)
    if isinstance(source, Datetime):
        format = "%F %T%.-f" + ("%#z" if source.time_zone else "")
        return call("time_to_text", with_plain_year(value), options=(String, True, format))
    if isinstance(source, Decimal) and source.precision == source.scale:
        # With no place before the point, DuckDB writes no zero there.
        return call("replace_text", cast(value, String), literal("0."), literal("."), options=(1,))
    return cast(with_plain_year(value) if source.is_instant() else value, String)


def _from_text(text: Expr, dtype: DataType, strict: bool, is_integer: bool) -> Expr:
    """DuckDB reads more spellings than Polars."""
    if isinstance(dtype, Datetime) and dtype.time_unit in ("s", "ms"):
        microseconds = _from_text(text, Datetime("us", dtype.time_zone), strict, is_integer)
        return rounded_time(microseconds, dtype.time_unit)
    if isinstance(text, Literal):
        known = cast(respelled(text, dtype), dtype, strict=strict)
        # The kernels parse more spellings than the host, so a failed TRY_CAST goes to them.
        if strict or isinstance(dtype, Float) or known != literal(None, dtype):
            return known
    if dtype == Boolean:
        word = call("simple_lowercase", text)
        tests = (call("is_in", word, options=tuple(map(literal, each))) for each in _TRUTH_WORDS)
        return case(list(zip(tests, (TRUE, FALSE), strict=True)), cast(text, dtype, strict=strict))
    if dtype.is_instant():
        options = ParseOptions(dtype, strict, ambiguous="raise", is_posix=True)
        return call("time_from_text", trimmed(text), options=options)
    if not dtype.is_numeric():
        return cast(text, dtype, strict=strict)
    return call("rounded_from_text", trimmed(text), options=(dtype, strict, is_integer))


def _narrowed(value: Expr, strict: bool) -> Expr:
    """DOUBLE to FLOAT: overflow is an error, or null, and not infinity."""
    narrow = cast(value, Float32)
    fits = call("eq", call("is_finite", value), call("is_finite", narrow))
    problem = "a value does not fit FLOAT. Keep it as a DOUBLE, or use TRY_CAST for null"
    return case([(require(fits, problem, shown=[value]) if strict else fits, narrow)], None)


def respelled(constant: Literal, dtype: DataType) -> Literal:
    """A text literal that DuckDB would cast, normalized to a spelling that `cast` accepts.

    Text that is not recognized is left as it is, for the cast to accept or refuse.
    """
    text = constant.value
    if not isinstance(text, str):
        return constant
    if dtype == Boolean:
        text = _TRUTHS.get(text.lower(), text)
    elif isinstance(dtype, Float):
        text = _without_separators(text)
    elif isinstance(dtype, Integer | Decimal):
        text = _without_separators(text)
        # A negative fraction does not fit an unsigned type, even if it would round to zero.
        if dtype.limits.low < 0 or not text.startswith("-"):
            text = _rounded_text(text, dtype.scale)
    elif dtype.is_instant():
        text = _time_text(text, dtype)
    return Literal(String, text)


def _without_separators(number: str) -> str:
    return _SEPARATOR.sub("", number.strip(string.whitespace))


def _rounded_text(text: str, places: int) -> str:
    # Python also reads the digits of other scripts, and skips an underscore wherever it is.
    if not text.isascii() or "_" in text:
        return text
    ties_away = decimal.Context(MAX_PRECISION, decimal.ROUND_HALF_UP)
    try:
        number = ties_away.quantize(decimal.Decimal(text), decimal.Decimal(f"1e-{places}"))
    except ArithmeticError:
        return text
    return f"{number:f}" if number.is_finite() else text


def _time_text(text: str, dtype: DataType) -> str:
    """A time of day or an offset that the type cannot hold is dropped, not applied."""
    if not (found := _TIME.fullmatch(text.strip())):
        return text
    year, _, month, day, clock, offset = found.groups("")
    date = f"{year}-{month:0>2}-{day:0>2}"
    if not isinstance(dtype, Datetime):
        return date
    return date + clock + (offset if dtype.time_zone else "")
