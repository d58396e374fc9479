"""Seeded tables of every flat type, and Parquet files of them in every encoding."""

import io
from dataclasses import replace
from decimal import Decimal
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gpuframe.targets import current_target

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
WORDS = ["", "a", "naïve", "日本語のテキスト", "🙂" * 9, "prefix-" * 20, "prefix-" * 20 + "é"]


def sample_table(rows, seed=0):
    """Each kind of column is there without nulls, with a few, and with long runs of them."""
    random = np.random.default_rng(seed)

    def whole_range(kind):
        limits = np.iinfo(kind)
        return random.integers(limits.min, limits.max, rows, kind, endpoint=True)

    def decimals(digits):
        scaled = [int(each) * 10 ** (digits - 4) + 1 for each in random.integers(-999, 999, rows)]
        return pa.array([Decimal(f"{each}e-2") for each in scaled], pa.decimal128(digits, 2))

    kinds = {
        **{kind: pa.array(whole_range(kind)) for kind in INTEGERS},
        "rising": pa.array(np.arange(rows) ** 3 - 5),
        "runs": pa.array(np.arange(rows) // 70 % 5),
        "constant": pa.array(np.full(rows, 7, np.uint64)),
        "float32": pa.array(random.normal(size=rows).astype(np.float32)),
        "float64": pa.array(random.choice([0.25, -0.0, np.inf, 1e300, -3.5], rows)),
        "flag": pa.array(random.random(rows) < 0.3),
        "date": pa.array(random.integers(-9999, 29999, rows).astype("datetime64[D]")),
        "time": pa.array(random.integers(-(10**15), 10**15, rows), pa.timestamp("us", "UTC")),
        "duration": pa.array(random.integers(-99, 99, rows), pa.duration("s")),
        **{f"decimal{digits}": decimals(digits) for digits in (5, 15, 20, 38)},
        "word": pa.array(WORDS).take(random.integers(0, len(WORDS), rows)),
        "text": pa.array([f"{WORDS[n % 7]}{n * n % 1009}-{n}" for n in range(rows)]),
    }
    masks = {"few": random.random(rows) < 0.1, "runs": np.arange(rows) // 150 % 2 == 0}
    columns = dict(kinds)
    for name, values in kinds.items():
        for label, mask in masks.items():
            columns[f"{name}, {label} null"] = values.take(pa.array(np.arange(rows), mask=mask))
    columns["all null"] = pa.nulls(rows, pa.string())
    fields = [pa.field(n, v.type, n not in ("int32", "text")) for n, v in columns.items()]
    return pa.table(list(columns.values()), schema=pa.schema(fields))


def long_pages(rows=40_000):
    """Columns whose pages are several pieces long, and that lead a lane's guess astray."""
    random = np.random.default_rng(2)
    numbers = random.integers(0, 5000, rows)
    looks_like_lengths = ["", "\0", "\1\0\0\0x", "\0" * 700, "y" * 256, "z" * 600]
    return pa.table(
        {
            "rising": np.arange(rows),
            "noise": random.integers(-(2**63), 2**63, rows),
            "mixed": np.where(np.arange(rows) // 700 % 2, random.integers(0, 2**63, rows), numbers),
            "words": [f"{WORDS[n % 7]} {n}" if n % 11 else None for n in numbers.tolist()],
            "zeros": [looks_like_lengths[n % 6] if n < 500 else "" for n in numbers.tolist()],
        }
    )


def is_integer(kind):
    return pa.types.is_integer(kind) or pa.types.is_temporal(kind)


def is_number(kind):
    return is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


ENCODINGS = {
    "plain": {},
    "delta": {"DELTA_BINARY_PACKED": is_integer, "DELTA_BYTE_ARRAY": pa.types.is_string},
    "split": {
        "BYTE_STREAM_SPLIT": is_number,
        "DELTA_LENGTH_BYTE_ARRAY": pa.types.is_string,
        "RLE": pa.types.is_boolean,
    },
}


def as_for_large_files():
    """A context in which long pages are split, and a kernel unpacks Zstd, on either target."""
    target = current_target()
    profile = replace(target.profile, splits_pages=True, min_zstd_pages=0)
    return mock.patch.object(target, "profile", profile)


def written(table, encoding="dictionary", **options):
    """With "overflowing", the dictionaries fill up, and later pages are plain."""
    if encoding in ENCODINGS:
        chosen = ENCODINGS[encoding].items()
        by_column = {f.name: name for f in table.schema for name, fits in chosen if fits(f.type)}
        options |= {"use_dictionary": False, "column_encoding": by_column}
    elif encoding == "overflowing":
        options |= {"dictionary_pagesize_limit": 500, "write_batch_size": 64}
    pq.write_table(table, file := io.BytesIO(), **options)
    return file.getvalue()
