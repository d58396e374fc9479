import codecs
import gzip
import json
import math
import pickle
import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pytest

import gpuframe as gf
from gpuframe import io
from gpuframe.io.json import blocks

RECORDS = [
    {"id": 1, "name": "Zoë", "price": 1, "tags": ["a", None], "at": {"x": 1.5, "y": None}},
    {"name": 'a "b"\n\\\x01😀', "id": None, "price": 0.1, "tags": [], "ok": True},
    {"id": -3, "name": "", "tags": None, "at": {"y": "up"}, "ok": False},
]
LINES = "".join(json.dumps(each) + "\n" for each in RECORDS).encode()
EXPECTED = pl.read_ndjson(LINES)


@pytest.fixture(params=[8, 1 << 20], ids=["a_block_a_line", "one_block"])
def _any_blocks(request, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", request.param)


@pytest.fixture(params=["read_ndjson", "scan_ndjson", "read_json"])
def read(request, _any_blocks):
    reader = getattr(gf, request.param)
    return lambda source, **options: reader(source, **options).lazy().collect()


def column_of(*values):
    return "".join(f'{{"a": {value}}}\n' for value in values).encode()


def assert_same(frame, expected):
    assert frame.to_polars().schema == expected.schema
    assert frame.rows() == expected.rows()


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        LINES.rstrip(),
        codecs.BOM_UTF8 + LINES,
        LINES.decode().encode("utf-16"),
        b"\n \n" + LINES.replace(b"\n", b"\r\n\r\n"),
        gzip.compress(LINES),
        pa.compress(LINES, "zstd", asbytes=True),
    ],
    ids=["plain", "no_last_line_end", "bom", "utf16", "blank_lines", "gzip", "zstd"],
)
def test_lines_are_read_as_polars_reads_them(read, content):
    assert_same(read(content), EXPECTED)


@pytest.mark.usefixtures("_any_blocks")
@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("document", [RECORDS, RECORDS[0], [{"a": 1}, {"a": "x"}]])
def test_a_document(document, indent):
    content = json.dumps(document, indent=indent).encode()
    assert_same(gf.read_json(content), pl.read_json(content))


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        ([1, 2**53 + 1, -(2**63)], [1, 2**53 + 1, -(2**63)]),
        ([-1, 2**63, 10**38 - 1], [Decimal(-1), Decimal(2**63), Decimal(10**38 - 1)]),
        ([1, 10**38], ["1", str(10**38)]),
        ([2**53 + 1, "0.50"], [str(2**53 + 1), "0.50"]),
        ([2**53, 0.5, "1e300"], [2.0**53, 0.5, 1e300]),
        ([1, "1e999"], ["1", "1e999"]),
        ([1, "NaN", "-Infinity"], [1.0, math.nan, -math.inf]),
        (
            ["null", "1.10", "true", '"x"', '{"b": [1, "é"]}'],
            [None, "1.10", "true", "x", '{"b":[1,"é"]}'],
        ),
        (
            ['"2024-01-02T03:04:05+01:00"', '"2024-01-02"'],
            ["2024-01-02T03:04:05+01:00", "2024-01-02"],
        ),
        (['[{"t": "2024-01-02"}]', "[null]"], [[{"t": "2024-01-02"}], [None]]),
        (
            ["[]", "[null, null]", "[null, 1]", f"[{2**64}]"],
            [[], [None] * 2, [None, Decimal(1)], [Decimal(2**64)]],
        ),
        (['{"b": 1}', "{}", '{"b": "x"}'], [{"b": "1"}, {"b": None}, {"b": "x"}]),
        (["null", "null"], [None, None]),
    ],
)
def test_no_value_changes(read, texts, values):
    assert repr(read(column_of(*texts))["a"].to_list()) == repr(values)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"a": 1, "a": 2}', "line 3, .*repeats the key 'a'"),
        (b'{"a": {"b": null, "b": 2}}', "line 3, .*repeats the key 'b'"),
        (b'{"a": 1', "line 3, column 8"),
        (b'{"a": 1, "b": "cut', "line 3, column"),
        (b'{"a": 007}', "line 3, column 8, near '{\"a\": 007}'"),
        (b'{"a": 1}}', "line 3, column 9"),
        (b'{"a": 1},', "line 3, column 9"),
        (b'{"b": nul}', "line 3, column 7"),
        (b"null", "line 3, .*must be an object, not null"),
        (b'{"b": "\xe9"}', "line 3 is not UTF-8"),
        (b'{"b": "\\ud800"}', "line 3, .*surrogate"),
        (b'{"b": %b%b}' % (b"[" * 100_000, b"]" * 100_000), "nested too deeply"),
        (b'{"b": %b%b}' % (b"[" * 200, b"]" * 200), "nested too deeply"),
    ],
    ids=lambda each: str(each)[:30],
)
@pytest.mark.parametrize("end", [b"", b"\n"])
def test_an_error_names_its_place(read, tmp_path, line, end, message):
    (tmp_path / "a.jsonl").write_bytes(b'{"a": 0}\n\n' + line + end)
    with pytest.raises(gf.FileError, match=f"a.jsonl.* as JSON: .*{message}"):
        read(tmp_path / "a.jsonl")


def test_arrays():
    with pytest.raises(gf.FileError, match="Use read_json"):
        gf.read_ndjson(b'[{"a": 1}]')
    for content in (b'[{"a": 1}, null]', b"[1]", b'[{"a": 1}], "b": 2', b'[{"a": 1}]}{"rows": []'):
        with pytest.raises(gf.FileError, match="line 1"):
            gf.read_json(content)
    assert gf.read_json(b"[]").shape == (0, 0)


def test_an_empty_file(read):
    assert read(b"").shape == (0, 0)
    assert_same(read(b"\n", schema={"a": gf.Date}), pl.DataFrame(schema={"a": pl.Date}))


def test_a_long_line():
    text = "x" * (3 * blocks.BLOCK_BYTES)
    assert gf.read_ndjson(column_of(f'"{text}"', '"y"'))["a"].to_list() == [text, "y"]


def test_declared_types(read):
    content = b'{"m": 12345678901234567.89, "d": "2024-01-02", "n": 3, "x": 1, "l": [1]}\n{}\n'
    schema = {"n": gf.Int8, "m": gf.Decimal(20, 2), "d": gf.Date, "absent": gf.Boolean}
    schema |= {"l": gf.List(gf.Int32), "no_list": gf.List(gf.String)}
    frame = read(content, schema=schema)
    assert frame.schema == schema
    first = (3, Decimal("12345678901234567.89"), date(2024, 1, 2), None, [1], None)
    assert frame.rows() == [first, (None,) * 6]
    with pytest.raises(gf.FileError, match=r"'a' is not List\(Int8\)"):
        read(column_of([1.5]), schema={"a": gf.List(gf.Int8)})
    with pytest.raises(gf.ColumnNotFoundError, match="'y'"):
        read(content, schema_overrides={"y": gf.Int8})


def test_a_value_that_does_not_fit_its_declared_type(read):
    content, schema = column_of(1, 1.5, 300, '"x"'), {"a": gf.Int8}
    with pytest.raises(gf.GpuFrameError, match="Int8"):
        read(content, schema_overrides=schema)
    assert read(content, schema=schema, ignore_errors=True)["a"].to_list() == [1, None, None, None]


def test_files_get_their_types_together(read, tmp_path):
    paths = [tmp_path / "k=1/a.jsonl", tmp_path / "k=2/a.jsonl"]
    for path, content in zip(paths, (column_of(1), b'{"b": true, "a": "x"}\n{}'), strict=True):
        path.parent.mkdir()
        path.write_bytes(content)
    rows = read(tmp_path, include_file_paths="path", n_rows=2, infer_schema_length=1).rows()
    assert rows == [("1", None, 1, str(paths[0])), ("x", True, 2, str(paths[1]))]


def test_a_scan_follows_its_file(tmp_path):
    (path := tmp_path / "a.jsonl").write_bytes(column_of(1))
    query = gf.scan_ndjson(path)
    path.write_bytes(column_of(20, 3))
    assert query.collect().rows() == [(20,), (3,)]
    assert query.select(gf.len()).collect().item() == 2
    path.write_bytes(column_of(1.5))
    with pytest.raises(gf.FileError, match="Scan them again"):
        query.collect()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_scan_streams_into_a_sink(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1 << 16)
    expected = pl.select(n=pl.int_range(100_000)).with_columns(text=pl.format("row {}", "n"))
    (path := tmp_path / "in").write_bytes(pack(expected.write_ndjson().encode()))
    with gf.config(memory_limit=2 << 20):
        gf.scan_ndjson(path).filter(gf.col("n") > 4).sink_ndjson(tmp_path / "a/out", mkdir=True)
    assert pl.read_ndjson(tmp_path / "a/out").equals(expected[5:])
    options = io.JsonOptions(False, True, None, {}, None)
    ranges = io.JsonSource(io.list_files("scan_ndjson", path), options).ranges(["n"])
    sent = pa.concat_tables(pickle.loads(pickle.dumps(each)).read() for each in ranges)
    assert len(ranges) > 1
    assert sent["n"].to_pylist() == list(range(100_000))


def test_damaged_lines_are_read_as_python_reads_them_or_refused():
    chance = random.Random(0)
    for _ in range(500):
        line = bytearray(b'{"a":-12.5e1,"b":[true,null],"c":"x\\n","d":{"e":10},"f":null}')
        at = chance.randrange(len(line))
        line[at : at + chance.randrange(3)] = chance.choices(
            b'{}[]",:\\0e.- \t', k=chance.randrange(2)
        )
        try:
            expected = json.loads(line)
        except ValueError:
            with pytest.raises(gf.FileError, match="line 1"):
                gf.read_ndjson(line)
        else:
            assert gf.read_ndjson(line).to_arrow().to_pylist() == [expected]


def test_nested_values_with_nulls_survive_both_ways(read):
    chance = random.Random(1)

    def value(model):
        if chance.random() < 0.4:
            return None
        if isinstance(model, list):
            return [value(model[0]) for _ in range(chance.randrange(4))]
        return {k: value(v) for k, v in model.items()} if isinstance(model, dict) else model

    model = {"": [1], "é\0": [["x"]], "c": [{"d": [0.5], "e": True}], "f": {"g": [None]}}
    for _ in range(40):
        records = [{k: value(v) for k, v in model.items()} for _ in range(chance.randrange(1, 5))]
        frame = read("\n".join(map(json.dumps, records)).encode())
        assert frame.to_arrow().to_pylist() == records
        assert list(map(json.loads, frame.write_ndjson().splitlines())) == records


def test_what_is_written_equals_polars_text_and_reads_back():
    assert gf.from_arrow(EXPECTED).write_ndjson() == EXPECTED.write_ndjson()
    assert gf.from_arrow(EXPECTED)[1:].write_ndjson() == EXPECTED[1:].write_ndjson()
    floats = [1.0, -0.0, 1e300, 5e-324, 0.1 + 0.2, None]
    written = gf.DataFrame({'"\n': floats}).write_ndjson()
    assert repr([json.loads(line)['"\n'] for line in written.splitlines()]) == repr(floats)
    assert repr(gf.read_ndjson(written.encode())['"\n'].to_list()) == repr(floats)


def test_times_and_decimals_are_written_as_text():
    moment = datetime(2020, 1, 2, 3, 4, 5, 600)
    table = pl.DataFrame(
        {
            "date": [moment.date(), None],
            "naive": [moment, None],
            "utc": [moment.replace(tzinfo=UTC), None],
            "time": [time(1, 2, 3, 4), None],
            "span": [timedelta(seconds=-100), timedelta(milliseconds=1500)],
            "money": [Decimal("-0.00000001"), Decimal(0)],
            "kind": pl.Series(["b", None], dtype=pl.Enum(["b", "a"])),
        }
    )
    frame = gf.from_arrow(table)
    assert frame.write_ndjson().replace("4000", "4") == table.write_ndjson()
    frame = frame.drop("time", "span")
    assert gf.read_ndjson(frame.write_ndjson().encode(), schema=frame.schema).equals(frame)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([math.nan], "NaN or an infinity"),
        ([[-math.inf]], "NaN or an infinity"),
        ([b"x"], "binary, which JSON cannot"),
        (pa.array([2**30], pa.date32()), "outside the years"),
    ],
)
def test_what_json_cannot_hold_leaves_the_old_file(tmp_path, values, message):
    (path := tmp_path / "a").write_text("old")
    with pytest.raises(gf.InvalidOperationError, match=f"column 'a' holds.*{message}"):
        gf.from_arrow(pa.table({"a": values})).write_ndjson(path)
    assert path.read_text() == "old"
