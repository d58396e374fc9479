"""The Zstd kernel gives what libzstd compressed, and leaves to it what it cannot vouch for."""

import io

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuframe as gf
from gpuframe.io.parquet import pages
from tests.io.parquet_samples import as_for_large_files, long_pages, sample_table, written
from tests.io.test_parquet_damage import check, mutated_zstd


@pytest.fixture(autouse=True)
def by_the_kernel():
    with as_for_large_files():
        yield


@pytest.fixture
def never_on_the_host(monkeypatch):
    monkeypatch.setattr(pages, "unpack_on_host", lambda *_: pytest.fail("the kernel declined"))


def byte_patterns(rows=40_000):
    """Between them, they bring out each kind of block, of literals and of table."""
    random = np.random.default_rng(3)
    noise = random.integers(0, 256, 8 * rows, np.uint8)
    rare = np.zeros(8 * rows, np.uint8)
    rare[random.integers(0, 8 * rows, 300)] = 9
    patterns = {
        "one byte": np.full(8 * rows, 5),
        "few symbols": noise % 3,
        "skewed": np.minimum(random.geometric(0.3, 8 * rows), 255),
        "many symbols": np.minimum(random.geometric(0.02, 8 * rows), 255),
        "rare": rare,
        "far repeats": np.resize(noise[:70_001], 8 * rows),
        "one literal between repeats": np.where(
            np.arange(8 * rows) % 50,
            np.resize(noise[:5000], 8 * rows),
            np.arange(8 * rows) // 5000 > 30,
        ),
        "tiny matches": noise[:2000].reshape(-1, 4)[random.integers(0, 500, 2 * rows)].ravel(),
    }
    columns = {name: each.astype(np.uint8).view(np.int64) for name, each in patterns.items()}
    return pa.table(columns, pa.schema(pa.field(name, pa.int64(), False) for name in columns))


@pytest.mark.usefixtures("never_on_the_host")
@pytest.mark.parametrize("level", [-5, 1, 3, 9, 19])
def test_pages_of_several_blocks(level):
    options = {"compression": "zstd", "compression_level": level, "max_rows_per_page": 10**6}
    for table in (long_pages(), byte_patterns()):
        assert gf.read_parquet(written(table, "plain", **options)).to_arrow() == table


@pytest.mark.usefixtures("never_on_the_host")
@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("page_bytes", [100, 3000])
def test_short_pages(version, page_bytes):
    options = {"data_page_version": version, "data_page_size": page_bytes, "write_batch_size": 16}
    content = written(sample_table(1000), "overflowing", compression="zstd", **options)
    assert gf.read_parquet(content).to_arrow() == pq.read_table(io.BytesIO(content))


@pytest.mark.usefixtures("never_on_the_host")
def test_polars_streams_its_frames():
    pl.DataFrame(table := long_pages()).write_parquet(file := io.BytesIO(), compression="zstd")
    assert gf.read_parquet(file.getvalue()).to_arrow().cast(table.schema) == table


def test_a_frame_that_the_kernel_declines_is_read_on_the_host():
    """Its size, of two bytes, gives way to a window and a dictionary's id, of zero for none."""
    table = pa.table({"x": np.arange(100) % 7})
    content = written(table, "plain", compression="zstd")
    at = content.index(b"\x28\xb5\x2f\xfd\x60") + 4
    assert gf.read_parquet(content[:at] + b"\1\0\0" + content[at + 3 :]).to_arrow() == table


def test_mutated_frames():
    refused, missed = check(range(400), mutated_zstd)
    assert 100 < refused < 390
    assert missed == []


@pytest.mark.long
def test_many_mutated_frames():
    refused, missed = check(range(1000, 9000), mutated_zstd)
    assert refused > 0
    assert missed == []
