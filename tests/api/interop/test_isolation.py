"""A frame shares no writable memory with its source or exports, and loses nothing on the way."""

import datetime as dt
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import gpuframe as gf


def over_writable_memory():
    texts = pa.Array.from_buffers(
        pa.string(),
        2,
        [None, pa.py_buffer(np.arange(3, dtype="i4")), pa.py_buffer(bytearray(b"ab"))],
    )
    numbers = pa.array(np.array([1, 2]))
    return pa.table(
        {
            "int": numbers,
            "float": np.ones(2),
            "half": np.ones(2, np.float16),
            "text": texts,
            "binary": texts.view(pa.binary()),
            "list": pa.ListArray.from_arrays([0, 1, 2], numbers),
            "struct": pa.StructArray.from_arrays([numbers], ["a"]),
            "dictionary": pa.DictionaryArray.from_arrays([1, 0], texts),
            "enum": pa.DictionaryArray.from_arrays([1, 0], texts, ordered=True),
            "numbered": pa.DictionaryArray.from_arrays([1, 0], numbers),
        }
    )


def overwrite(table):
    for chunk in (chunk for column in table.columns for chunk in column.chunks):
        entries = chunk.dictionary.buffers() if pa.types.is_dictionary(chunk.type) else []
        for buffer in [*chunk.buffers(), *entries]:
            if buffer is not None and buffer.is_mutable:
                np.frombuffer(buffer, np.uint8)[:] = 0


def test_writes_to_the_source_or_an_export_do_not_reach_the_frame():
    source = over_writable_memory()
    wanted, frame = source.to_pydict(), gf.from_arrow(source)
    for table in (source, frame.to_arrow(), pa.table({"half": frame["half"].to_arrow()})):
        overwrite(table)
        assert frame.to_arrow().to_pydict() == wanted


def test_arrays_are_copied():
    halves = np.ones(3, np.float16)
    source = pd.DataFrame({"h": halves}, copy=False)
    frames = [gf.DataFrame({"h": halves}), gf.DataFrame(halves, ["h"]), gf.from_pandas(source)]
    halves[:] = 5
    assert [frame["h"].to_list() for frame in frames] == [[1, 1, 1]] * 3


def test_a_file_in_a_bytearray_is_copied():
    gf.DataFrame({"b": [b"abc"]}).write_ipc(file := io.BytesIO())
    content = bytearray(file.getvalue())
    frames = [gf.read_ipc(content).lazy(), gf.scan_ipc(content)]
    content[:] = content.replace(b"abc", b"xyz")
    assert [frame.collect().item() for frame in frames] == [b"abc"] * 2


@pytest.mark.parametrize("kind", ["i8", "f8", "f2", "?", "U1", "O", "M8[ms]"])
def test_masked_values_are_null(kind):
    values = np.ma.array(np.array([1, 1]).astype(kind), mask=[False, True])
    for series in (gf.Series(values), gf.DataFrame(values.reshape(2, 1)).to_series()):
        assert [value is None for value in series.to_list()] == [False, True]


@pytest.mark.parametrize(
    ("index", "columns"),
    [
        (pd.Index(["a", "b"], name="k"), ["k", "v"]),
        (pd.RangeIndex(2, name="id"), ["id", "v"]),
        (pd.Index(["a", "b"]), ["index", "v"]),
        (pd.date_range("2024", periods=2), ["index", "v"]),
        (pd.MultiIndex.from_tuples([(1, 2), (3, 4)], names=[1, None]), ["1", "level_1", "v"]),
        (pd.MultiIndex.from_tuples([(1, 5), (3, 6)], names=["k", "v"]), ["k", "v"]),
        (pd.Index([5, 6], name="v"), ["v"]),
        (pd.Index([7, 3]), ["v"]),
    ],
)
def test_a_meaningful_index_is_kept(index, columns):
    source = pd.DataFrame({"v": [5, 6]}, index=index)
    routes = gf.from_pandas(source), gf.DataFrame(source), gf.sql("SELECT * FROM t", t=source)
    assert [frame.columns for frame in routes] == [columns] * 3
    assert gf.from_pandas(source, include_index=False).columns == ["v"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (pd.DataFrame({0: [1], "0": [2]}), "named '0'"),
        (pd.DataFrame({"v": [1]}, index=pd.Index([2], name="v")), "both named 'v'"),
        (pd.DataFrame({"t": [dt.date(2024, 1, 1), dt.datetime(2024, 1, 1, 12)]}), "datetime"),
    ],
)
def test_a_pandas_frame_that_would_lose_values_is_refused(source, message):
    with pytest.raises(gf.GpuFrameError, match=message):
        gf.from_pandas(source)


def test_large_integers_are_not_rounded_on_the_way_out():
    large = 2**53 + 1
    frame = gf.DataFrame({"id": [large, 1], "x": [0.5, 1.5], "gaps": [large, None]})
    assert frame.select("id", "x").to_numpy().tolist() == [[large, 0.5], [1, 1.5]]
    assert frame["gaps"].to_numpy().tolist() == [large, None]
    assert frame.to_pandas()["gaps"].tolist() == [large, pd.NA]
    lists = gf.Series([[large, None]])
    assert lists.to_numpy()[0] == lists.to_pandas()[0] == [large, None]
    with pytest.raises(gf.SchemaError, match=r"'id'.*would round"):
        frame._array("to_torch", frame._table, None)
