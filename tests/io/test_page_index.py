"""Page indexes skip pages, keep columns aligned, and are not believed when they are damaged."""

import io
import operator
import pickle
import random
from functools import reduce

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import gpuframe as gf
from gpuframe.io.parquet import page_index
from gpuframe.io.parquet.footer import footer_of
from gpuframe.targets import current_target
from planner.optimizer.scan_pruning import ScanHint
from tests.io.test_public_files import each_file

ROWS = 6000
_rng, _row = np.random.default_rng(0), np.arange(ROWS)
TABLE = pa.table(
    {
        "row": _row,
        "drift": pa.array(_row // 3 + _rng.integers(0, 60, ROWS), mask=_row // 700 == 3),
        "falling": np.where(_row % 97 == 0, np.nan, (ROWS - _row) / 4),
        "text": pa.array(
            [f"{n // 40:04}" + "x" * (n // 40 % 9) for n in _row], mask=_row % 11 == 0
        ),
        "noise": _rng.integers(0, 100, ROWS).astype(np.int8),
        "flag": pa.array(_row % 3 == 0, mask=_row % 7 == 0),
        "items": [[int(n)] * (n % 3) for n in _row],
    }
)
RELATIONS = operator.lt, operator.le, operator.eq, operator.ge, operator.gt


@pytest.fixture(autouse=True)
def small_chunks_count(monkeypatch):
    monkeypatch.setattr(page_index, "MIN_CHUNK_BYTES", 100)


def by_pyarrow(table=TABLE, **options):
    options = {"row_group_size": 2500, "write_page_index": True} | options
    pq.write_table(table, file := io.BytesIO(), data_page_size=300, write_batch_size=37, **options)
    return file.getvalue()


def by_polars():
    pl.from_arrow(TABLE).write_parquet(
        file := io.BytesIO(), data_page_size=900, row_group_size=3000
    )
    return file.getvalue()


WRITERS = {
    "dictionary": by_pyarrow,
    "plain_v2": lambda: by_pyarrow(use_dictionary=False, data_page_version="2.0"),
    "overflowing": lambda: by_pyarrow(dictionary_pagesize_limit=2000, compression="zstd"),
    "polars": by_polars,
}


def uploaded_by(query):
    meter = current_target().meter
    before = meter.uploaded_bytes
    return query.collect().to_arrow(), meter.uploaded_bytes - before


def assert_same_rows(ours, expected):
    assert repr(ours.to_pydict()) == repr(expected.to_pydict())


def random_condition(rng, table, names):
    """The same condition for us and for pyarrow."""
    terms = []
    for name in rng.choices(names, k=rng.randint(1, 3)):
        value, relation = table[name][rng.randrange(len(table))].as_py(), rng.choice(RELATIONS)
        if value is None or value != value:
            terms.append((gf.col(name).is_null(), pc.field(name).is_null()))
        else:
            theirs = relation(pc.field(name), value)
            if isinstance(value, float) and relation in (operator.ge, operator.gt):
                theirs |= pc.field(name).is_nan()
            terms.append((relation(gf.col(name), value), theirs))
    combine = rng.choice([operator.and_, operator.and_, operator.or_])
    return [reduce(combine, each) for each in zip(*terms, strict=True)]


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("count", [4, pytest.param(40, marks=pytest.mark.long)])
def test_random_filters_give_pyarrows_rows(writer, count):
    scan, rng = gf.scan_parquet(WRITERS[writer]()), random.Random(writer)
    for _ in range(count):
        ours, theirs = random_condition(rng, TABLE, ["row", "drift", "falling", "text"])
        assert_same_rows(scan.filter(ours).collect().to_arrow(), TABLE.filter(theirs))


@pytest.mark.parametrize("writer", WRITERS)
def test_a_narrow_filter_and_head_upload_few_pages(writer, monkeypatch):
    scan = gf.scan_parquet(WRITERS[writer]()).drop("items")
    queries = {2490: scan.filter(gf.col("row").is_between(2490, 2519)), 0: scan.head(30)}
    for start, query in queries.items():
        rows, nbytes = uploaded_by(query)
        assert_same_rows(rows, TABLE.drop(["items"]).slice(start, 30))
        with monkeypatch.context() as patch:
            patch.setattr(page_index, "MIN_CHUNK_BYTES", 1 << 40)
            assert nbytes < uploaded_by(query)[1] - 8000


def test_no_index_is_read_where_it_cannot_help(monkeypatch):
    read = []
    monkeypatch.setattr(page_index, "parse", lambda *args: read.append(args))
    scan = gf.scan_parquet(by_pyarrow())
    assert scan.collect().height == ROWS
    assert scan.filter(gf.col("row") >= 2500).collect().height == ROWS - 2500
    assert read == []


def test_a_trimmed_range_survives_pickling(tmp_path):
    (path := tmp_path / "a.parquet").write_bytes(by_pyarrow())
    source = gf.scan_parquet(path)._plan.source
    (found,) = source.ranges(["row", "items"], ScanHint(limit=70))
    assert pickle.loads(pickle.dumps(found)).read() == TABLE.select(["row", "items"]).slice(0, 70)


@pytest.mark.parametrize("leaf", [0, 1])
@pytest.mark.parametrize("step", [9, pytest.param(1, marks=pytest.mark.long)])
def test_a_damaged_offset_index_never_gives_wrong_rows(leaf, step):
    table = TABLE.select(["row", "text"]).slice(0, 600)
    content, right = by_pyarrow(table, use_dictionary=False), 0
    start, length = footer_of(pa.BufferReader(content)).groups[0].chunks[leaf].offset_index
    for at in range(start, start + length, step):
        for mask in (0x02, 0x10, 0xFF):
            damaged = content[:at] + bytes([content[at] ^ mask]) + content[at + 1 :]
            try:
                rows = gf.scan_parquet(damaged).filter(gf.col("row").is_between(222, 332)).collect()
            except gf.FileError:
                continue
            assert_same_rows(rows.to_arrow(), table.slice(222, 111))
            right += 1
    assert right > length // step


def test_an_unreadable_column_index_is_ignored():
    content = bytearray(by_pyarrow())
    start, length = footer_of(pa.BufferReader(bytes(content))).groups[0].chunks[0].column_index
    content[start + 1 : start + length] = b"\xf1" * (length - 1)
    rows = gf.scan_parquet(content).filter(gf.col("row") < 9).collect()
    assert_same_rows(rows.to_arrow(), TABLE.slice(0, 9))


@each_file("parquet/*.parquet")
def test_public_files_give_the_same_rows(path, monkeypatch):
    monkeypatch.setattr(page_index, "MIN_CHUNK_BYTES", 0)
    table, rng = pq.read_table(path), random.Random(path.name)
    names = [f.name for f in table.schema if f.type in (pa.int32(), pa.int64(), pa.string())]
    groups = footer_of(pa.OSFile(str(path))).groups
    if not (names and len(table) and any(c.offset_index for g in groups for c in g.chunks)):
        pytest.skip("no page index on a column of integers or text")
    assert_same_rows(gf.read_parquet(path, n_rows=2).to_arrow(), table.slice(0, 2))
    for _ in range(4):
        ours, theirs = random_condition(rng, table, names)
        rows = gf.scan_parquet(path).filter(ours).collect()
        assert_same_rows(rows.to_arrow(), table.filter(theirs))


def test_partition_keys_and_absent_columns_follow_the_trimmed_rows(tmp_path):
    for part, table in enumerate([TABLE.select(["row", "text"]), TABLE.select(["row"])]):
        (folder := tmp_path / f"part={part}").mkdir()
        (folder / "a.parquet").write_bytes(by_pyarrow(table))
    query = gf.scan_parquet(tmp_path).filter(gf.col("row") == 1234).select("part", "text")
    assert query.collect().rows() == [(0, TABLE["text"][1234].as_py()), (1, None)]
    query.sink_parquet(streamed := io.BytesIO())
    assert gf.read_parquet(streamed.getvalue()).rows() == query.collect().rows()
