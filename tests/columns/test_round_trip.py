"""Arrow to the target and back."""

from dataclasses import replace
from decimal import Decimal
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from gpuframe.columns import (
    Column,
    arrow_type_of,
    dtype_of,
    move_table,
    table_from_arrow,
    table_to_arrow,
)
from gpuframe.columns.movement import converted
from gpuframe.targets import current_target
from gpuframe.targets.cpu import CpuTarget
from planner.errors import InvalidOperationError
from planner.ir import types
from planner.ir.machine import HOST, INT8, INT32, INT64, INT128, INTEGERS, UINT8, UINT64, Machine
from planner.ir.source import Layout
from tests.columns.support import (
    LENGTHS,
    MILLIONS,
    dictionary,
    download,
    round_trip,
    table_of,
    texts,
    upload,
    with_nulls,
)

NARROW = [name for name in INTEGERS if name != INT128]


def every_type(rows):
    rng = np.random.default_rng(rows)

    def integers(name):
        return rng.integers(*Machine(name).limits, rows, name, endpoint=True)

    def decimals(digits, scale):
        return [Decimal(f"{int(n) * 10**digits // 2**64}e{-scale}") for n in integers("int64")]

    small = rng.integers(-100, 100, rows)
    columns = {name: (integers(name), name) for name in NARROW} | {
        "narrowed": (small, pa.int64()),
        "bool": (small > 0, pa.bool_()),
        "float32": (rng.normal(size=rows).astype("float32"), pa.float32()),
        "float64": (rng.normal(size=rows), pa.float64()),
        "date32": (integers("int32"), pa.date32()),
        "date64": (small * 86_400_000, pa.date64()),
        "timestamp": (integers("int64"), pa.timestamp("ns")),
        "zoned": (small, pa.timestamp("s", "Europe/Berlin")),
        "duration": (small * 1000, pa.duration("ms")),
        "decimal32": (decimals(9, 2), pa.decimal32(9, 2)),
        "decimal64": (decimals(18, 0), pa.decimal64(18, 0)),
        "decimal128": (decimals(38, 10), pa.decimal128(38, 10)),
        "money": (decimals(4, 2), pa.decimal128(15, 2)),
        "string": (texts(small % 7), pa.string()),
        "unique": (texts(range(rows)), pa.string()),
        "large_string": (texts(range(rows)), pa.large_string()),
        "string_view": (texts(range(rows)), pa.string_view()),
        "dictionary": (texts(small % 9), pa.dictionary(pa.uint8(), pa.string())),
        "list": ([[n] for n in small], pa.list_(pa.int64())),
    }
    arrays = {"null": pa.nulls(rows)}
    for seed, (name, (values, arrow_type)) in enumerate(columns.items()):
        arrays[name] = pa.array(values, arrow_type)
        arrays[f"{name}?"] = with_nulls(values, arrow_type, seed)
    return pa.table(arrays)


def assert_survives(table):
    result = round_trip(table)
    result.validate(full=True)
    assert result.schema.equals(table.schema, check_metadata=True)
    assert [name for name in table.column_names if result[name] != table[name]] == []


@pytest.fixture(scope="module")
def sample():
    return every_type(max(LENGTHS[:-1]) + 13)


@pytest.mark.parametrize("rows", LENGTHS[:-1])
@pytest.mark.parametrize("offset", [0, 13])
def test_every_type_at_every_length(sample, rows, offset):
    assert_survives(sample.slice(offset, rows))


def test_ragged_chunks_some_empty_and_some_without_nulls(sample):
    cuts = [0, 0, 1, 2, 9, 9, 40, 41, 1500, 1503, 4000]
    assert_survives(pa.concat_tables(sample[a:b] for a, b in pairwise(cuts)))


def test_no_chunks(sample):
    assert_survives(pa.Table.from_batches([], sample.schema))


def test_thousands_of_chunks_take_as_many_launches_as_one(sample, monkeypatch):
    target, launches = current_target(), []
    run = target.run
    monkeypatch.setattr(target, "run", lambda *args: launches.append(args[0]) or run(*args))
    table = sample.select(["bool?", "narrowed?", "string?", "unique", "dictionary?"])[:6000]
    round_trip(table)
    whole = len(launches)
    assert_survives(pa.Table.from_batches(table.to_batches(max_chunksize=3)))
    assert len(launches) == 2 * whole


def test_millions_of_rows():
    numbers = np.random.default_rng(1).permutation(MILLIONS)
    table = pa.table(
        {
            "number": with_nulls(numbers),
            "flag": with_nulls(numbers % 3 == 0),
            "few": with_nulls(numbers % 50_000).cast(pa.string()),
            "many": with_nulls(numbers).cast(pa.string()),
        }
    )
    assert_survives(pa.concat_tables([table[5:1_000_001], table[1_000_003:]]))


def test_float_bits_are_kept():
    bits = np.array([1 << 63, 0x7FF8_0000_0000_0000, 0xFFF8_0000_0000_0123, 0x7FF << 52], "uint64")
    values = pa.chunked_array([bits.view("float64"), pa.nulls(1, pa.float64())])
    result = download(upload(values)).chunk(0)
    assert result.view(pa.uint64()).to_pylist() == [*bits.tolist(), None]


def test_buffers_at_odd_addresses():
    raw = pa.py_buffer(b"\0" + np.array([7, -9, 1 << 40]).tobytes())[1:]
    values = pa.Array.from_buffers(pa.int64(), 3, [None, raw])
    assert download(upload(values)).to_pylist() == [7, -9, 1 << 40]


def test_nullability_and_metadata_are_kept():
    fields = [pa.field("a", pa.int16(), False, {"unit": "m"}), pa.field("", pa.string())]
    assert_survives(pa.table([[1, 2], ["x", None]], schema=pa.schema(fields, {"by": "us"})))


def test_rows_without_columns():
    table = pa.table({"a": [1, 2, 3]}, metadata={"by": "us"}).select([])
    result = round_trip(table)
    assert (result.shape, result.schema.metadata) == ((3, 0), {b"by": b"us"})


def test_moving_to_another_target(sample):
    table, other = table_from_arrow(sample[:70], current_target()), CpuTarget()
    moved = move_table(table, other)
    assert {column.target for column in moved.columns.values()} == {other}
    assert table_to_arrow(moved) == sample[:70]
    assert move_table(table, table.target) is table


@pytest.mark.parametrize("storage", [INT8, UINT8, INT32, UINT64, INT128])
def test_a_result_is_exported_from_any_storage_that_holds_it(storage):
    for values in (pa.array([True, None, False]), pa.array([0, None, 127], pa.uint16())):
        assert download(converted(upload(values), storage)).chunk(0) == values


def test_a_result_in_a_larger_buffer_with_stray_bits_in_null_slots():
    target = current_target()
    data = target.uploaded(np.array([5, 123456, 7, 999, 999]).view("uint8"))
    validity = target.uploaded(np.array([~0b10], "int32").view("uint8"))
    layout = Layout(types.Int64, INT64, True, types.Bounds(5, 7))
    result = download(Column(target, layout, 3, data, validity)).chunk(0)
    assert result.to_pylist() == [5, None, 7]
    assert np.frombuffer(result.buffers()[1], "int64").tolist() == [5, 0, 7]


@pytest.mark.parametrize(
    ("values", "field", "expected"),
    [
        (["a"], None, pa.field("x", pa.large_string())),
        (dictionary([0], ["a"]), None, pa.field("x", pa.large_string())),
        (pa.array([1], pa.decimal32(3, 1)), None, pa.field("x", pa.decimal128(3, 1))),
        ([1, None], pa.field("old", pa.int64(), False), pa.field("x", pa.int64())),
        ([1], pa.field("x", pa.int8(), False), pa.field("x", pa.int64())),
    ],
    ids=["text", "dictionary", "decimal", "new_nulls", "new_type"],
)
def test_a_missing_or_outdated_field_gives_way(values, field, expected):
    column = replace(upload(values), field=field)
    assert table_to_arrow(table_of(column)).schema == pa.schema([expected])


def test_logical_types(sample):
    schema = table_from_arrow(sample[:0], current_target()).schema
    assert schema["date64"] == types.Datetime("ms")
    assert schema["zoned"] == types.Datetime("s", "Europe/Berlin")
    assert schema["decimal32"] == types.Decimal(9, 2)
    assert schema["dictionary"] == schema["string_view"] == types.String
    assert all(dtype_of(arrow_type_of(dtype)) == dtype for dtype in schema.values())


@pytest.mark.parametrize(
    "arrow_type",
    [
        pa.decimal256(10, 2),
        pa.decimal128(5, -2),
        pa.decimal128(2, 5),
        pa.float16(),
        pa.time64("us"),
        pa.binary(),
        pa.dictionary(pa.int8(), pa.int64()),
        pa.json_(),
    ],
    ids=str,
)
def test_types_without_kernels_stay_on_the_host(arrow_type):
    column = upload(pa.nulls(3, arrow_type))
    assert not column.layout.dtype.is_comparable()
    assert (column.layout.storage, column.data) == (HOST, None)
    assert download(column).type == arrow_type


def _unchecked_text(offsets, content):
    buffers = [None, pa.py_buffer(np.array(offsets, "int32")), pa.py_buffer(content)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


@pytest.mark.parametrize(
    "values",
    [
        _unchecked_text([0, 1 << 30, 2], b"ab"),
        _unchecked_text([0, -5, 2], b"ab"),
        _unchecked_text([0, 2], b"\xff\xfe"),
        dictionary([0, 2], ["a", "b"]),
        dictionary([-1], ["a", "b"]),
        dictionary([0], _unchecked_text([0, 1], b"\xff")),
        dictionary([9], [1.5]),
        pa.Array.from_buffers(
            pa.string_view(), 1, [pa.py_buffer(b"\0"), pa.py_buffer(b"\xff" * 16)]
        ),
    ],
    ids=[
        "offset",
        "negative_offset",
        "utf8",
        "code",
        "negative_code",
        "entry",
        "host_column",
        "view",
    ],
)
def test_invalid_data_is_refused(values):
    with pytest.raises(InvalidOperationError, match="from_arrow: column 'x' is not valid Arrow"):
        upload(values)
