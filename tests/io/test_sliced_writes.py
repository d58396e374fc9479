"""A frame that is written in many slices, side by side, gives the file that one slice would."""

import io

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuframe as gf
from gpuframe.io import slices
from tests.io.test_leaks import SECRET, ipc_columns, parquet_columns, source, written

ROWS = 700


@pytest.fixture(autouse=True, params=[1 << 13, 1 << 16], ids=["unaligned", "aligned"])
def small_slices(request, monkeypatch):
    monkeypatch.setattr(slices, "SLICE_BYTES", request.param)


def mixed_table():
    n = np.arange(ROWS)
    is_null = n % 7 == 3
    texts = pa.array([f"a text of some length {each}" for each in n], mask=is_null)
    few = pa.array(np.array(["", "short", "longer than twelve bytes"])[n % 3], mask=n > 400)
    numbers = pa.array(n - 300, mask=is_null)
    columns = {
        "n": numbers,
        "x": n / 8,
        "flag": pa.array(n % 3 == 0, mask=is_null),
        "cost": numbers.cast(pa.int32()).cast(pa.decimal128(15, 2)),
        "small": pa.array(n % 100).cast(pa.int8()).cast(pa.decimal128(5, 2)),
        "large": numbers.cast(pa.decimal128(30, 2)),
        "day": numbers.cast(pa.int32()).cast(pa.date32()),
        "text": texts,
        "views": texts.cast(pa.string_view()),
        "few": few,
        "few views": few.cast(pa.string_view()),
        "categories": few.dictionary_encode(),
        "enum": pa.DictionaryArray.from_arrays(n % 2, ["z", "a", "spare"], ordered=True),
        "items": pa.array([[each] * (each % 3) for each in range(ROWS)]),
        "bytes": texts.cast(pa.binary()),
        "none": pa.nulls(ROWS),
    }
    return pa.table(columns, metadata={"by": "us"})


READERS = {
    "write_ipc": lambda content: pa.ipc.open_file(content).read_all(),
    "write_ipc_stream": lambda content: pa.ipc.open_stream(content).read_all(),
    "write_parquet": lambda content: pq.read_table(io.BytesIO(content)),
}


@pytest.mark.parametrize("method", READERS)
def test_every_type_reads_back(method):
    table = mixed_table()
    content = written(gf.from_arrow(table), method)
    read = READERS[method](content)
    read.validate(full=True)
    assert read.to_pylist() == table.to_pylist()
    theirs = getattr(pl, method.replace("write", "read"))(content)
    assert theirs.rows() == pl.from_arrow(table).rows()
    if method != "write_parquet":
        assert read["n"].num_chunks > 1
        assert read.schema == table.schema


@pytest.mark.parametrize("method", READERS)
def test_a_required_column_may_gain_a_null_in_its_last_slice(method):
    schema = pa.schema([("n", pa.int64(), False), ("b", pa.binary(), False)])
    frame = gf.from_arrow(pa.table([range(9000), [b"a"] * 9000], schema=schema))
    assert READERS[method](written(frame, method)).schema == schema
    joined = gf.DataFrame({"k": range(9001)}).join(
        frame, left_on="k", right_on="n", how="left", coalesce=False, maintain_order="left"
    )
    read = READERS[method](written(joined, method))
    assert read[-2:].to_pydict() == {"k": [8999, 9000], "n": [8999, None], "b": [b"a", None]}


@pytest.mark.parametrize("kind", ["ipc", "parquet"])
def test_removed_rows_are_in_no_slice(kind):
    table = pa.concat_tables([source(ipc_columns() if kind == "ipc" else parquet_columns())] * 150)
    result = gf.from_arrow(table).filter("keep")
    content = written(result, f"write_{kind}")
    assert SECRET not in content
    if kind == "ipc":
        parts = [READERS["write_ipc"](content)]
    else:  # pyarrow 25 reads nested dictionaries from one row group at a time.
        file = pq.ParquetFile(io.BytesIO(content))
        parts = map(file.read_row_group, range(file.num_row_groups))
    assert [row for part in parts for row in part.to_pylist()] == result.to_arrow().to_pylist()


def test_text_that_outgrows_its_offsets_is_split(monkeypatch):
    monkeypatch.setattr("gpuframe.columns.arrow.text._MAX_INT32_OFFSET", 1000)
    table = pa.table({"s": [f"a text of some length {n}" for n in range(5000)]})
    assert READERS["write_ipc"](written(gf.from_arrow(table), "write_ipc")) == table
