"""Kernels decode what pyarrow, DuckDB and Polars write, and give pyarrow's values."""

import io
from dataclasses import replace

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuframe as gf
from gpuframe.targets import current_target
from tests.io.parquet_samples import (
    ENCODINGS,
    as_for_large_files,
    long_pages,
    sample_table,
    written,
)
from tests.support import assert_matches

TABLE = sample_table(2500)
ALL_ENCODINGS = ["dictionary", "overflowing", *ENCODINGS]


def left_to_the_host(source):
    lines = gf.scan_parquet(source).explain().splitlines()
    return {line.split("'")[1]: line.rpartition(": ")[2] for line in lines if "decode '" in line}


def assert_decoded(content, expected=None):
    ours, expected = (
        gf.read_parquet(content).to_arrow(),
        expected or pq.read_table(io.BytesIO(content)),
    )
    assert ours.schema.names == expected.schema.names
    assert [name for name in expected.schema.names if ours[name] != expected[name]] == []
    assert left_to_the_host(content) == {}


@pytest.fixture
def small_batches(monkeypatch):
    target = current_target()
    monkeypatch.setattr(target, "profile", replace(target.profile, decoded_batch_bytes=60_000))


@pytest.mark.parametrize("encoding", ALL_ENCODINGS)
@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("compression", ["none", "snappy", "lz4", "zstd"])
def test_every_encoding_of_every_type(encoding, version, compression):
    options = {"data_page_size": 3000, "row_group_size": 1111, "write_page_checksum": True}
    options |= {"data_page_version": version, "compression": compression}
    assert_decoded(written(TABLE, encoding, **options))


@pytest.mark.parametrize("compression", ["gzip", "brotli", {"text": "zstd", "word": "snappy"}])
def test_other_codecs(compression):
    assert_decoded(written(TABLE, compression=compression, store_decimal_as_integer=True))


@pytest.mark.parametrize("encoding", ALL_ENCODINGS)
@pytest.mark.usefixtures("small_batches")
def test_a_column_widens_from_batch_to_batch(encoding):
    assert_decoded(written(TABLE, encoding, row_group_size=300, write_statistics=False))


@pytest.mark.parametrize("rows", [0, 1, 31, 32, 33, 65])
def test_few_rows(rows):
    for encoding in ALL_ENCODINGS:
        assert_decoded(written(TABLE.slice(140, rows), encoding))


def test_more_pages_than_were_guessed():
    table = TABLE.select(["flag, few null", "runs", "word"])
    assert_decoded(written(table, data_page_size=1, write_batch_size=3))


@pytest.mark.parametrize("compression", ["snappy", "lz4"])
def test_literals_and_matches_of_every_length(compression):
    random = np.random.default_rng(1)

    def noise(length):
        return random.integers(32, 127, length, np.uint8).tobytes().decode()

    texts = [noise(length) * repeats for length in range(1, 80) for repeats in (1, 2, 9)]
    texts += [noise(70_000), "x" * 70_000, *random.choice(texts, 500)]
    assert_decoded(written(pa.table({"text": texts}), "plain", compression=compression))


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_long_pages_in_pieces(version):
    options = {"data_page_version": version, "data_page_size": 1 << 24}
    with as_for_large_files():
        assert_decoded(written(long_pages(), "plain", max_rows_per_page=10**6, **options))


def test_a_long_page_whose_matches_cross_its_pieces():
    """The format allows it. Here the first match of the second piece reaches into the first."""
    table = pa.table({"x": np.full(40_000, 0x0707070707070707)})
    table = table.cast(pa.schema([pa.field("x", pa.int64(), nullable=False)]))
    content = written(table, "plain", max_rows_per_page=10**6)
    literal_and_match = b"\x00\x07\xfe\x01\x00"
    second = content.index(literal_and_match, content.index(literal_and_match) + 1)
    shorter_match_and_longer = b"\x01\x01\xf2\x01\x00"
    with as_for_large_files():
        assert_decoded(content[:second] + shorter_match_and_longer + content[second + 5 :], table)


@pytest.mark.parametrize("version", ["V1", "V2"])
@pytest.mark.parametrize("compression", ["snappy", "zstd", "lz4_raw"])
def test_duckdbs_files(tmp_path, version, compression):
    table = TABLE.select([name for name in TABLE.schema.names if "duration" not in name])
    options = f"COMPRESSION {compression}, PARQUET_VERSION {version}"
    duckdb.from_arrow(table).query("t", f"COPY t TO '{tmp_path}/t.parquet' ({options})")
    # pyarrow fails on the 33-bit differences that DuckDB writes for UInt32.
    assert_decoded((tmp_path / "t.parquet").read_bytes(), table)


@pytest.mark.parametrize("compression", ["snappy", "zstd", "lz4"])
def test_polars_files(compression):
    pl.DataFrame(TABLE).write_parquet(file := io.BytesIO(), compression=compression)
    assert_decoded(file.getvalue())


@pytest.mark.parametrize("encoding", ["dictionary", "plain"])
def test_int96_times(encoding):
    times = pa.array([0, -1, None, 2**62, -(2**62), 86_400 * 10**9], pa.timestamp("ns"))
    table = pa.table({"time": times})
    assert_decoded(written(table, encoding, use_deprecated_int96_timestamps=True))


def test_storage_is_as_narrow_as_for_the_same_table_from_arrow():
    ours, expected = gf.read_parquet(written(TABLE))._table, gf.from_arrow(TABLE)._table
    for name in TABLE.schema.names:
        own, wanted = ours.layout(name), expected.layout(name)
        assert (own.dictionary is None) == (wanted.dictionary is None), name
        assert replace(own, dictionary=None) == replace(wanted, dictionary=None), name


def test_false_statistics_change_no_value():
    values = [0x0102, 0x7172737475767778, 0x0304]
    content = written(pa.table({"n": values}), "delta", compression="none", store_schema=False)
    true, false = (each.to_bytes(8, "little") for each in (values[1], 0x0305))
    assert true in content
    assert gf.read_parquet(content.replace(true, false))["n"].to_list() == values


def test_files_with_different_codecs_and_widths(tmp_path):
    parts = [
        pa.table({"n": pa.array([at, None], kind), "s": [kind, None]})
        for at, kind in enumerate(["int8", "uint32", "int64"])
    ]
    for at, (part, compression) in enumerate(zip(parts, ["zstd", "snappy", "gzip"], strict=True)):
        pq.write_table(part, tmp_path / f"{at}.parquet", compression=compression)
    assert_matches(gf.read_parquet(tmp_path), pa.concat_tables(parts, promote_options="permissive"))
    assert left_to_the_host(tmp_path) == {}


@pytest.mark.parametrize("compression", ["snappy", "zstd"])
@pytest.mark.parametrize("rows", [40, 30_000, 400_000])
def test_chunks_that_are_adjacent_apart_and_out_of_order(tmp_path, compression, rows):
    random = np.random.default_rng(rows)
    table = pa.table({name: random.integers(1 << 62, size=2 * rows) for name in "abcd"})
    for part in range(2):
        own, path = table.slice(part * rows, rows), tmp_path / f"{part}.parquet"
        pq.write_table(own, path, rows // 3, compression=compression, use_dictionary=False)
    for names in ("abcd", "abd", "dba", "c"):
        assert gf.read_parquet(tmp_path, columns=list(names)).to_arrow() == table.select(
            list(names)
        )


@pytest.mark.parametrize("distinct", [1, 256, 257, 1024, 1025])
def test_small_dictionaries_of_several_columns_sort_as_their_texts(distinct):
    texts = [f"{7919 * n % distinct}" for n in range(distinct)]
    table = pa.table({"a": texts, "b": [None] * distinct, "c": [None, *texts[:0:-1]]})
    table = table.cast(pa.schema([(name, pa.string()) for name in "abc"]))
    frame = gf.read_parquet(written(table, row_group_size=100))
    for name in "ac":
        assert frame.sort(name, nulls_last=True).to_arrow() == table.sort_by(name)


def test_explain_names_the_columns_that_pyarrow_decodes():
    kinds = pa.array(["a", "b"]).dictionary_encode()
    table = pa.table({"n": [1, 2], "items": [[1], []], "kind": kinds, "blob": [b"\xff", b""]})
    assert gf.read_parquet(written(table)).to_arrow() == table
    assert left_to_the_host(written(table)) == {
        "items": "nested",
        "kind": "categorical",
        "blob": "Arrow(binary) stored as BYTE_ARRAY",
    }
