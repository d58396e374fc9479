"""A column of every type, in every storage that its values can give it."""

from datetime import date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa

import gpuframe as gf

_ROWS = 60
_DAYS = [date(1999, 12, 31), date(2024, 2, 29)]
_MOMENTS = [datetime(1999, 12, 31, 1, 2, 3, 4000), datetime(2024, 3, 31, 12)]


def _cycled(values, dtype):
    return pa.array([values[row % len(values)] for row in range(_ROWS)], dtype)


def _ends(bits):
    return [-(1 << bits - 1), (1 << bits - 1) - 1]


def _decimals(digits, scale):
    most = Decimal(f"{'9' * digits}e-{scale}")
    return _cycled([most, most.copy_negate(), None], pa.decimal128(digits, scale))


_TYPED = {
    "boolean": _cycled([True, False, None], pa.bool_()),
    "int8": _cycled(_ends(8), pa.int8()),
    "int16": _cycled([*_ends(16), None], pa.int16()),
    "int32": _cycled(_ends(32), pa.int32()),
    "int64": _cycled([*_ends(64), None], pa.int64()),
    "narrow_int64": _cycled([1, 9, None], pa.int64()),
    "uint8": _cycled([0, 2**8 - 1, None], pa.uint8()),
    "uint16": _cycled([0, 2**16 - 1], pa.uint16()),
    "uint32": _cycled([0, 2**32 - 1, None], pa.uint32()),
    "uint64": _cycled([0, 2**64 - 1, None], pa.uint64()),
    "float32": _cycled([0.5, float("nan"), None], pa.float32()),
    "float64": _cycled([0.1, 1e300, None], pa.float64()),
    "narrow_decimal": _decimals(4, 2),
    "decimal": _decimals(18, 4),
    "wide_decimal": _decimals(38, 10),
    "nothing": pa.nulls(_ROWS),
    "words": pa.array([f"row {row}" if row % 7 else None for row in range(_ROWS)]),
    "codes": _cycled(["a", "b", None], pa.string()).dictionary_encode(),
    "levels": _cycled(["low", "high", None], pa.string()),
    "days": _cycled([*_DAYS, None], pa.date32()),
    "naive": _cycled(_MOMENTS, pa.timestamp("ms")),
    "zoned": _cycled([*_MOMENTS, None], pa.timestamp("ns", "Europe/Berlin")),
    "span": _cycled([timedelta(-9), timedelta(seconds=1), None], pa.duration("us")),
    "numbers": _cycled([[1, None], [], None], pa.list_(pa.int64())),
    "reals": _cycled([[0.5, None], [], None], pa.list_(pa.float32())),
    "texts": _cycled([["a", None], [], None], pa.list_(pa.string())),
}
COLUMNS = list(_TYPED)


def frame():
    """Each of `COLUMNS`, a twin of it whose name starts with "other_", and a few keys."""
    keys = {"id": range(_ROWS), "few": _cycled([0, 1], pa.int64())}
    twins = {f"other_{name}": values[::-1] for name, values in _TYPED.items()}
    as_enums = gf.col("levels", "other_levels").cast(gf.Enum(["low", "high"]))
    return gf.from_arrow(pa.table(_TYPED | twins | keys)).with_columns(as_enums).lazy()
