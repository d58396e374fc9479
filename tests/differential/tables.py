"""Random columns, and random tables of them.

Kernel text depends on how columns are stored, which follows from their bounds, nulls and distinct
texts. A shape fixes those in each column's `anchors`, so that its tables share their kernels.
"""

import math
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pyarrow as pa

import gpuframe as gf
from tests.differential.terms import DAYS_ROOM, Term

LONGEST = 70_001
_TILES = [256 * rows for rows in range(1, 25)]
_TICKS_A_DAY = {"ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}
# No ß or Σ: we map case in full, where DuckDB maps one character to one.
_WORDS = ["", "a", "ab", "abc", "b", "Ab", " a b ", "añb€c", "É", "😀", "50%_x", "it's", "12", "-7"]
_WORDS += ["a shared prefix", "a shared prefix, and more", "ab,ab,,c"]
_ODD_FLOATS = [math.nan, -math.nan, math.inf, -math.inf, -0.0]
_MORE_THAN_A_DICTIONARY = 1100


@dataclass(frozen=True)
class Column:
    term: Term
    pool: pa.Array
    """The values that rows are drawn from. The first `anchors` decide the storage."""
    anchors: int
    has_nulls: bool = False
    is_unique: bool = False


def lengths(random):
    """Ten row counts: none, one, around a warp, a block and the tiles, and many tiles."""
    edges = [32, 32, 256, 1024, *random.sample(_TILES, 3)]
    return [0, 1, *(edge + random.choice([-1, 0, 1]) for edge in edges), LONGEST]


def columns(random, prefix, kinds, time_type):
    """A unique `id`, a key that another table's is likely to match, and a column of each kind."""
    numbers = np.random.default_rng(random.getrandbits(32))
    ids = np.concatenate([[0, LONGEST], np.arange(1, LONGEST)])
    made = {f"{prefix}id": Column(Term("", "int", LONGEST), pa.array(ids), 2, is_unique=True)}
    for position, kind in enumerate(["key", *kinds]):
        term, pool, anchors = _domain(random, numbers, kind, time_type)
        oddity = random.random()
        if oddity < 0.04:
            pool, anchors = pool[:1] if oddity < 0.02 else pa.nulls(1, pool.type), 1
        made[f"{prefix}{kind}{position}"] = Column(term, pool, anchors, random.random() < 0.65)
    return made


def draw(numbers, columns, rows, *, anchored=True):
    """The same random rows as our frame and as a plain Arrow table."""
    needed = max(column.anchors for column in columns.values()) + 1 if anchored else 0
    # A short table has its anchors in further rows, which are cut off once it is stored.
    spare = needed if rows < 2 * needed else 0
    table = pa.table(
        {name: _values(numbers, each, rows, spare, anchored) for name, each in columns.items()}
    )
    frame = gf.from_arrow(pa.table([_disguised(numbers, x) for x in table], table.column_names))
    return frame.head(rows) if spare else frame, table.slice(0, rows)


def _values(numbers, column, rows, spare, anchored):
    size, total = len(column.pool), rows + spare
    if column.is_unique:  # It has no nulls.
        places = np.arange(total) % size
        return column.pool.take(places if numbers.random() < 0.3 else numbers.permutation(places))
    places = numbers.integers(0, size, total)
    match numbers.choice(["even", "even", "skewed", "runs", "few"]):
        case "skewed":
            places[numbers.random(total) < 0.9] = numbers.integers(size)
        case "runs":
            places = np.repeat(places, numbers.choice([2, 33, 300]))[:total]
        case "few":
            places %= 5
    is_null = numbers.random(total) < column.has_nulls * numbers.choice([0, 0.1, 0.1, 0.5, 0.97])
    if anchored:
        spots = np.arange(rows, total) if spare else numbers.permutation(rows)
        places[spots[: column.anchors]] = np.arange(column.anchors)
        is_null[spots[: column.anchors]] = False
        is_null[spots[column.anchors]] = column.has_nulls
    return column.pool.take(pa.array(places, mask=is_null))


def _disguised(numbers, values):
    """In any encoding, and in chunks that start inside their buffers."""
    values, chunks = values.combine_chunks(), []
    is_text = values.type == pa.large_string()
    if is_text:
        values = values.cast([pa.string(), pa.large_string()][numbers.integers(2)])
    cuts = sorted(numbers.integers(0, len(values) + 1, numbers.choice([0, 0, 1, 4])).tolist())
    for start, end in zip([0, *cuts], [*cuts, len(values)], strict=True):
        before = values[: numbers.integers(12)]
        chunks.append(pa.concat_arrays([before, values[start:end]])[len(before) :])
    if is_text and numbers.random() < 0.4:
        has_dictionary = numbers.random() < 0.6 and len(values.unique()) < 100
        chunks = [
            x.dictionary_encode() if has_dictionary else x.cast("string_view") for x in chunks
        ]
    return pa.chunked_array(chunks)


def _domain(random, numbers, kind, time_type):
    """A column's term, its pool, and how many anchors that starts with."""
    count = random.choice([3, 40, 3000])

    def between(low, high):
        near = [x for x in (low + 1, high - 1, 0, 1, -1, 2, 7) if low < x < high]
        return [low, high, *near, *(random.randint(low, high) for _ in range(count))]

    match kind:
        case "key":
            low, high = random.choice([(0, 3), (-2, 40), (0, 1500), (-5, 300_000)])
            values = [low, high, *range(low, min(high, 1500))]
            return Term("", "int", high, 2**31 - 1), pa.array(values, pa.int32()), 2
        case "int" | "uint":
            bits = random.choice([8, 16, 32, 64, 64])
            room = 2 ** (bits - (kind == "int")) - 1
            high = min(
                room, random.choice([3, 11, 127, 128, 255, 40_000, 2**31, 2**40, room, room])
            )
            low = random.choice([0, high // 2, *[-high - (high == room)] * 3 * (kind == "int")])
            pool = pa.array(between(low, high), f"{kind}{bits}")
            return Term("", kind, max(high, -low), room), pool, 2
        case "float" | "single":
            type_ = np.float64 if kind == "float" else np.float32
            odd = random.choice([[], [math.nan, -0.0], _ODD_FLOATS])
            if random.random() < 0.7:  # Eighths add up exactly, in whatever order.
                values = [*odd, *(x / 8 for x in between(-800, 800))]
                return Term("", kind, 800, math.inf), pa.array(np.array(values, type_)), 0
            limits = np.finfo(type_)
            mixed = numbers.normal(size=count) * 10.0 ** numbers.integers(-20, 20, count)
            values = [*odd, limits.max, limits.min, limits.smallest_subnormal, 0, 0.1, 2.5, *mixed]
            return Term("", kind, math.inf, math.inf), pa.array(np.array(values, type_)), 0
        case "decimal":
            digits, scale, high = random.choice([(9, 2, 999), (15, 2, 10**12), (38, 4, 10**28)])
            values = [Decimal(f"{x}e-{scale}") for x in between(-high, high)]
            room = 10**17 if digits < 19 else 10**36
            return Term("", kind, high, room), pa.array(values, pa.decimal128(digits, scale)), 2
        case "bool":
            return Term("", kind), pa.array([False, True]), 2
        case "text":
            values = random.sample(_WORDS, random.choice([3, len(_WORDS)]))
            if random.random() < 0.4:
                values += [f"{random.choice(_WORDS)}{serial}" for serial in range(6000)]
            anchors = min(len(values), _MORE_THAN_A_DICTIONARY)
            return Term("", kind), pa.array(values, pa.large_string()), anchors
        case "host_column":
            return Term("", kind), pa.array([b"", b"\xff\x00", b"bytes"], pa.large_binary()), 0
    days = random.choice([2, 70, 25_000, 100_000 if time_type.unit == "ns" else 700_000])
    term = Term("", kind, days, DAYS_ROOM)
    if kind == "date":
        return term, pa.array(between(-days, days), pa.int32()).cast(pa.date32()), 2
    ticks = days * _TICKS_A_DAY[time_type.unit]
    type_ = time_type if kind == "time" else pa.duration(time_type.unit)
    return term, pa.array(between(-ticks, ticks)).cast(type_), 2
