"""Hive partitioning: columns encoded in the path, as in `year=2024/origin=JFK/part.parquet`."""

from __future__ import annotations

import contextlib
import hashlib
import re
from collections.abc import Hashable, Mapping, Sequence
from decimal import Decimal
from itertools import product
from typing import NamedTuple
from urllib.parse import quote, unquote

import pyarrow as pa

from gpuframe.columns.arrow.types import arrow_type_of, dtype_of, is_host_type
from gpuframe.io.files import Input, UnclearFileError
from planner import arrow_compute as pc
from planner.errors import FileError, InvalidOperationError, unknown_column
from planner.functions import literal
from planner.ir.types import DataType, String
from planner.optimizer.scan_pruning import ZoneMap

_NULL = "__HIVE_DEFAULT_PARTITION__"
_NULL_OUTSIDE_TEXT = "NULL"
"""As DuckDB up to 1.4 wrote it. Among texts it may as well be a text."""

_MAX_NAME_BYTES = 255
_HASHED = re.compile(r"(?P<key>[^=]+)-sha256-[0-9a-f]{64}")
"""The folder of a value that a name cannot hold. With no `=`, no reader takes it for the value."""

_INTEGER = r"0|-?[1-9]\d*"
_NOT_FINITE = r"nan|NaN|-?(inf|Infinity)"
# No writer prints a float as `1.10`, which is more likely a version.
_POSITIONAL = r"-?(0|[1-9]\d*)(\.0|\.\d*[1-9])?"
# An exponent needs a sign or a point, since `1e5` is as likely to be a code.
_SCIENTIFIC = r"-?[1-9](\.\d+[eE][-+]?|[eE][-+])\d{1,3}"
_FLOAT = f"{_POSITIONAL}|{_SCIENTIFIC}|{_NOT_FINITE}"
_DATE = r"\d{4}-\d\d-\d\d"
_TIME = rf"{_DATE}[ T][\d:.]+"
_INSTANT = rf"{_TIME}(Z|[-+][\d:]+)"
_INFERRED = {
    pa.int64(): _INTEGER,
    pa.float64(): _FLOAT,
    pa.bool_(): r"(?i:true|false)",
    pa.date32(): _DATE,
    pa.timestamp("us"): _TIME,
    pa.timestamp("ns"): _TIME,
    pa.timestamp("us", "UTC"): _INSTANT,
    pa.timestamp("ns", "UTC"): _INSTANT,
}


class Key(NamedTuple):
    """One partition key, with an entry for each file."""

    texts: list[str | None]
    values: pa.Array
    is_declared: bool
    """Whether `hive_schema` names it."""


def partition_columns(
    files: Sequence[Input], folders: Sequence[Sequence[str]], dtypes: Mapping[str, DataType]
) -> dict[str, Key]:
    """`folders` has the names above each file."""
    operation, keyed = files[0].operation, list(map(_keys_and_values, files, folders))
    hashed = {key_of_folder(name) for own in folders for name in own if _HASHED.fullmatch(name)}
    # Only the files hold all the values of such a key.
    keyed = [{key: text for key, text in own.items() if key not in hashed} for own in keyed]
    for file, own in zip(files, keyed, strict=True):
        if own.keys() != keyed[0].keys():
            raise FileError(
                f"{operation}: {files[0].name} is partitioned by {list(keyed[0])}, and {file.name} "
                f"by {list(own)}. Read them apart, or pass hive_partitioning=False."
            )
    for name in dtypes.keys() - keyed[0].keys():
        raise unknown_column(f"{operation}: hive_schema", name, keyed[0])
    columns = {}
    for name in keyed[0]:
        texts = [own[name] for own in keyed]
        try:
            values = _declared(texts, dtypes[name]) if name in dtypes else _inferred(texts)
        except (ValueError, pa.ArrowException) as error:
            raise FileError(
                f"{operation}: the partition values of {name!r} do not fit {dtypes[name]}: "
                f"{error}. Give it another type in hive_schema, such as gf.String."
            ) from error
        columns[name] = Key(texts, values, name in dtypes)
    return columns


def folder_names(
    operation: str, key: str, values: pa.ChunkedArray, *, is_stored: bool
) -> list[str]:
    """A folder for each value. `is_stored` says whether the files will hold the key too."""
    # Polars does not unescape a key, so only what must be escaped is.
    prefix = re.sub(r"^\.|[\0-\x1f%/=\\]", lambda found: f"%{ord(found[0]):02X}", key)
    names = []
    for text in _spellings(values):
        name = f"{prefix}={_NULL if text is None else quote(text, safe='')}"
        if text is not None and (text == _NULL or len(name.encode()) > _MAX_NAME_BYTES):
            if not is_stored:
                raise InvalidOperationError(
                    f"{operation}: a folder's name cannot hold the value {text[:40]!r} of {key!r}, "
                    "so the files need include_key=True."
                )
            name = f"{prefix}-sha256-{hashlib.sha256(text.encode()).hexdigest()}"
        names.append(name)
    return names


def key_of_folder(name: str) -> str | None:
    if hashed := _HASHED.fullmatch(name):
        return unquote(hashed["key"])
    return unquote(name.split("=")[0]) if "=" in name[1:] and name[0] != "." else None


def value_of_folder(name: str, *, is_text: bool) -> Hashable:
    """Equal for all spellings of one value. Writers escape, pad and abbreviate differently."""
    text = unquote(name.split("=", 1)[-1], errors="surrogateescape")
    if text == _NULL or (text == _NULL_OUTSIDE_TEXT and not is_text):
        return None
    if is_text:
        return "=" in name, text  # A text may equal the name of a hashed folder.
    with contextlib.suppress(ArithmeticError):
        if not (number := Decimal(text)).is_nan():
            return number
    for unit, zone in product(("us", "ns"), (None, "UTC")):
        with contextlib.suppress(ValueError):
            time = pa.scalar(text).cast(pa.timestamp(unit, zone))
            return time.value * (1000 if unit == "us" else 1), zone
    return text.lower()


def _spellings(values: pa.ChunkedArray) -> list[str | None]:
    """As Polars spells them, so that either program replaces the other's partitions."""
    kind = values.type
    if pa.types.is_date64(kind):
        values = values.cast(pa.timestamp("ms"))
    if pa.types.is_floating(kind):
        number = kind.to_pandas_dtype()
        # Adding zero turns -0.0 into 0.0, with which it is grouped.
        texts = [None if each is None else str(number(each + 0.0)) for each in values.to_pylist()]
        return ["NaN" if text == "nan" else text for text in texts]
    if pa.types.is_decimal(kind):
        return [None if each is None else f"{each:f}" for each in values.to_pylist()]
    if pa.types.is_timestamp(kind) and kind.tz:
        in_utc = _spellings(values.cast(pa.timestamp(kind.unit)))
        return [text and f"{text}+00:00" for text in in_utc]
    return list((values if dtype_of(kind) == String else values.cast(pa.string())).to_pylist())


def require_agreement(name: str, text: str | None, stored: pa.ChunkedArray) -> None:
    """A key that is also stored in a file must have its folder's value in every row."""
    if is_host_type(stored.type) or pa.types.is_duration(stored.type):
        return  # Writers have no common spelling for these.
    for value in stored.unique():
        plain = value.value if value.is_valid and pa.types.is_dictionary(value.type) else value
        if plain.is_valid:
            # Hive and Spark file an empty text under null.
            agrees = _is_spelling(text or "", plain)
        else:
            agrees = text in (None, _NULL_OUTSIDE_TEXT)
        if not agrees:
            raise UnclearFileError(
                f"column {name!r} holds {plain.cast(pa.string()).as_py()!r}, but its partition "
                f"folder says {text!r}. Pass hive_partitioning=False for the file's values, or "
                f"name {name!r} in hive_schema for the folder's"
            )


def summary_of(value: pa.Scalar) -> ZoneMap:
    if not value.is_valid:
        return ZoneMap(has_values=False)
    dtype = dtype_of(value.type)
    if pa.types.is_dictionary(value.type) or is_host_type(value.type):
        return ZoneMap(has_nulls=False)
    if dtype == String:
        held = value.as_buffer().to_pybytes()
    elif pa.types.is_temporal(value.type):
        held = value.value
    else:
        held = literal(value.as_py(), dtype).value
    return ZoneMap((held, held) if held == held else None, has_nulls=False)


def summary_as(text: str | None, dtype: DataType) -> ZoneMap:
    try:
        return summary_of(_declared([text], dtype)[0])
    except (ValueError, pa.ArrowException):
        return ZoneMap()


def repeated(value: pa.Scalar, rows: int) -> pa.Array:
    if dtype_of(value.type) != String:
        return pa.repeat(value, rows)
    indices = pa.repeat(pa.scalar(0 if value.is_valid else None, pa.int8()), rows)
    return pa.DictionaryArray.from_arrays(indices, pa.repeat(value, 1).drop_null(), safe=False)


def _keys_and_values(file: Input, folders: Sequence[str]) -> dict[str, str | None]:
    advice = "Rename it, or pass hive_partitioning=False."
    found: dict[str, str] = {}
    for folder in (name for name in folders if "=" in name[1:]):
        failure = f"{file.operation}: the partition folder {folder!r} of {file.name}"
        try:
            key, value = (unquote(each.encode(), errors="strict") for each in folder.split("=", 1))
        except UnicodeError:
            raise FileError(f"{failure} is not UTF-8 once unescaped. {advice}") from None
        if found.setdefault(key, value) != value:
            raise FileError(f"{failure} is within one that says {found[key]!r}. {advice}")
    return {key: None if value == _NULL else value for key, value in found.items()}


def _inferred(texts: Sequence[str | None]) -> pa.Array:
    spelled = {text for text in texts if text is not None} - {_NULL_OUTSIDE_TEXT}

    def all_match(pattern: str) -> bool:
        return all(re.fullmatch(pattern, text, re.ASCII) for text in spelled)

    for arrow_type, pattern in _INFERRED.items():
        # Integers beyond 64 bits are codes, and `nan` with no number beside it is a word.
        if pattern == _FLOAT and (all_match(r"-?\d+") or all_match(_NOT_FINITE)):
            continue
        if spelled and all_match(pattern):
            with contextlib.suppress(ValueError):
                return _converted(texts, arrow_type)
    return pa.array(texts, pa.large_string())


def _declared(texts: Sequence[str | None], dtype: DataType) -> pa.Array:
    if dtype == String:
        return pa.array(texts, pa.large_string())
    return _converted(texts, arrow_type_of(dtype))


def _converted(texts: Sequence[str | None], arrow_type: pa.DataType) -> pa.Array:
    """Raises `ValueError` if a value would change, or two would become one."""
    plain = [None if text == _NULL_OUTSIDE_TEXT else text for text in texts]
    values = pa.array(plain, pa.large_string()).cast(arrow_type)
    # pyarrow hashes a float's bits, and queries take -0.0 for 0.0.
    is_float = pa.types.is_floating(arrow_type)
    spellings: dict[object, str | None] = {}
    for text, value in dict(zip(texts, values, strict=True)).items():
        if is_float and text and value.is_valid and not _keeps_digits(text, value.as_py()):
            raise ValueError(f"{text!r} would become {value.as_py()!r}")
        if pa.types.is_integer(arrow_type) and text and "x" in text.lower():
            raise ValueError(f"{text!r} is not a decimal number")
        identity = repr(value.as_py() + 0.0) if is_float and value.is_valid else value
        if (other := spellings.setdefault(identity, text)) != text:
            raise ValueError(f"{other or _NULL!r} and {text or _NULL!r} would become one value")
    return values


def _keeps_digits(text: str, number: float) -> bool:
    """Whether the float, printed to the text's own digits, gives the text back."""
    exact = Decimal(text)
    if not exact.is_finite():
        return True
    return Decimal(f"{number:.{len(exact.as_tuple().digits) - 1}e}") == exact


def _is_spelling(text: str, value: pa.Scalar) -> bool:
    readings = [value]
    if pa.types.is_timestamp(value.type) and value.type.tz:
        # Some writers leave the offset out of a folder's name.
        readings += [pc.local_timestamp(value), value.cast(pa.timestamp(value.type.unit))]
    for reading in readings:
        with contextlib.suppress(pa.ArrowInvalid):
            spelled = pa.scalar(text).cast(reading.type)
            is_float = pa.types.is_floating(reading.type)
            if spelled == reading or (is_float and str(spelled) == str(reading)):
                return True
    return False
