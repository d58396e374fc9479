"""A damaged Parquet file gives pyarrow's values or a FileError, and the next query works."""

import io

import numpy as np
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

TABLE = sample_table(400)
LONG_PAGES = long_pages(20_000)
COLUMNS = ["int32", "rising, few null", "flag, runs null", "decimal20", "word, few null", "text"]


def mutated(seed):
    """A table of one column, and its file with a byte changed, mostly in the pages."""

    random = np.random.default_rng(seed)
    table = TABLE.select([random.choice(COLUMNS)])
    content = bytearray(
        written(
            table,
            random.choice(["dictionary", "overflowing", *ENCODINGS]),
            compression=str(random.choice(["none", "none", "snappy", "lz4", "zstd"])),
            data_page_version=str(random.choice(["1.0", "2.0"])),
            data_page_size=400,
            write_batch_size=100,
            write_statistics=False,
            store_schema=False,
        )
    )
    footer = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    start, end = [(footer, len(content)), (4, 60), (4, footer)][min(seed % 10 + 1 >> 1, 2)]
    place = random.integers(start, min(end, len(content)))
    flipped = content[place] ^ 1 << random.integers(8)
    content[place] = random.choice([flipped, flipped, 0, 0x7F, 0xFF, random.integers(256)])
    return table, bytes(content)


def mutated_long_page(seed):
    random = np.random.default_rng(seed)
    table = LONG_PAGES.select([seed % LONG_PAGES.num_columns])
    content = bytearray(written(table, "plain", write_statistics=False, store_schema=False))
    content[random.integers(4, len(content) - 200)] = random.integers(256)
    return table, bytes(content)


def mutated_zstd(seed):
    """Every other change is near a frame's start, where its headers and its tree are."""
    random = np.random.default_rng(seed)
    table = LONG_PAGES.select([seed % LONG_PAGES.num_columns])[: random.choice([60, 500, 3000])]
    options = {"compression_level": int(random.choice([1, 3, 15])), "write_statistics": False}
    content = bytearray(
        written(table, "plain", compression="zstd", data_page_version="1.0", **options)
    )
    start = content.index(b"\x28\xb5\x2f\xfd")
    end = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    content[random.integers(start, min(end, start + 80) if seed & 1 else end)] ^= (
        1 << random.integers(8)
    )
    return table, bytes(content)


def check(seeds, mutate=mutated):
    """Gives how many files were refused, and those that only pyarrow found to be damaged."""
    refused, missed = 0, []
    for seed in seeds:
        table, content = mutate(seed)
        try:
            ours = gf.read_parquet(content).to_arrow()
        except gf.FileError:
            refused += 1
            continue
        try:
            expected = pq.ParquetFile(io.BytesIO(content)).read(use_threads=False)
        except (OSError, pa.ArrowException):
            missed += [seed] * (not ours.equals(table))
            continue
        assert ours.equals(expected), seed
    assert gf.read_parquet(written(TABLE)).to_arrow() == TABLE
    return refused, missed


def test_mutated_files():
    refused, missed = check(range(600))
    assert 100 < refused < 500
    assert missed == []


def test_mutated_long_pages():
    with as_for_large_files():
        refused, missed = check(range(120), mutated_long_page)
    assert 10 < refused < 110
    assert missed == []


@pytest.mark.long
@pytest.mark.parametrize("first", range(1000, 21_000, 2000))
def test_many_mutated_files(first):
    refused, missed = check(range(first, first + 2000))
    assert refused > 0
    # pyarrow also checks the padding of a run of indices, which can reveal damage by chance.
    assert len(missed) <= 1


def plain_file(values, **options):
    options = {"compression": "none", "write_statistics": False} | options
    return written(pa.table({"x": values}), "plain", **options)


@pytest.mark.parametrize("length", [5, 300, 5000])
def test_a_wrong_checksum(length):
    content = plain_file(["a" * length + "needle"], write_page_checksum=True)
    with pytest.raises(gf.FileError, match="'x' has a page whose checksum is wrong"):
        gf.read_parquet(content.replace(b"needle", b"noodle"))


@pytest.mark.parametrize(
    "ending",
    ["80", "c0 80", "c3", "e0 9f bf", "ed a0 80", "f0 8f bf bf", "f4 90 80 80", "e2 82 41", "ff"],
)
def test_text_that_is_not_utf8(ending):
    content = plain_file(["a long enough text ####"])
    with pytest.raises(gf.FileError, match="not UTF-8"):
        gf.read_parquet(content.replace(b"####", bytes.fromhex(ending).rjust(4)))


def test_every_character_is_accepted():
    texts = [chr(code) for code in range(0, 0x110000, 37) if not 0xD800 <= code < 0xE000]
    assert gf.read_parquet(plain_file(texts))["x"].to_list() == texts


@pytest.mark.parametrize("compression", ["snappy", "lz4", "zstd"])
def test_an_absurd_page_is_refused_before_anything_is_allocated(compression):
    content = plain_file(np.arange(4096) // 1000, compression=compression, data_page_version="1.0")
    # The first page's size is a zigzag varint of three bytes, and its header follows the magic.
    assert content[4:7] == b"\x15\x00\x15"
    absurd = content[:7] + b"\xfe\xff\xff\xff\x0f" + content[10:]
    memory = current_target().memory
    memory.peak = before = memory.in_use
    with pytest.raises(gf.FileError, match="impossible size"):
        gf.read_parquet(absurd)
    assert memory.peak - before < 1 << 20
