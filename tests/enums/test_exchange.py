"""Enums through Arrow, files and other libraries keep every category, in order."""

import io
import pickle

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuframe as gf
from tests.enums.support import LEVELS, log
from tests.streaming.support import in_parts

ENUM = gf.Enum(LEVELS)


def ordered(*dictionaries):
    """A chunk for each dictionary, with a row for each entry."""
    chunks = [
        pa.DictionaryArray.from_arrays(pa.array(range(len(each)), pa.int8()), each, ordered=True)
        for each in map(list, dictionaries)
    ]
    return pa.table({"level": pa.chunked_array(chunks)})


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


ROUTES = {
    "arrow": lambda f: gf.from_arrow(f.to_arrow()),
    "pandas": lambda f: gf.from_pandas(f.to_pandas()),
    "polars": lambda f: gf.from_arrow(f.to_polars()),
    "polars_series": lambda f: gf.Series("level", f["level"].to_polars()).to_frame(),
    "pickle": lambda f: pickle.loads(pickle.dumps(f)),
    "ipc": lambda f: gf.read_ipc(written(f.write_ipc)),
    "ipc_stream": lambda f: gf.read_ipc(written(f.write_ipc_stream)),
    "parquet": lambda f: gf.read_parquet(written(f.write_parquet)),
    "parquet_of_polars": lambda f: gf.read_parquet(written(f.to_polars().write_parquet)),
}


@pytest.mark.parametrize("rows", [0, 6])
@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES.keys())
def test_round_trip(route, rows):
    frame = log(gf).select("level").head(rows)
    back = route(frame)
    assert (back.schema, back.rows()) == ({"level": ENUM}, frame.rows())


def test_files_of_pandas_and_files_for_polars():
    source = pd.DataFrame({"level": pd.Categorical([None, "error", "debug"], LEVELS, ordered=True)})
    for frame in (
        gf.read_parquet(written(lambda file: source.to_parquet(file, row_group_size=1))),
        gf.read_ipc(written(source.to_feather)),
    ):
        assert (frame.dtypes, frame.rows()) == ([ENUM], [(None,), ("error",), ("debug",)])
        assert pl.read_parquet(written(frame.write_parquet)).dtypes == [pl.Enum(LEVELS)]


def test_csv_holds_the_text():
    frame = log(gf).select("level", "n")
    back = gf.read_csv(written(frame.write_csv), schema_overrides={"level": ENUM})
    assert (back.schema, back.rows()) == (frame.schema, frame.rows())


def test_chunks_with_different_dictionaries_must_settle_one_order():
    frame = gf.from_arrow(ordered("zy", "ya", "za"))
    assert (frame.dtypes, frame["level"].to_list()) == ([gf.Enum(list("zya"))], list("zyyaza"))
    for dictionaries in (("zy", "yz"), ("zy", "za")):
        with pytest.raises(gf.SchemaError, match=r"'level'.*do not agree"):
            gf.from_arrow(ordered(*dictionaries))


@pytest.mark.parametrize(("second", "message"), [("ayz", "another order"), ("zb", "also has 'b'")])
def test_files_with_other_categories_are_refused(tmp_path, second, message):
    for name, dictionary in (("1", "zya"), ("2", second)):
        pq.write_table(ordered(dictionary), tmp_path / f"{name}.parquet")
    with pytest.raises(gf.GpuFrameError, match=message):
        gf.read_parquet(tmp_path)


def test_ordered_intervals_are_carried_but_not_compared():
    source = pd.DataFrame({"bin": pd.cut([5, 1], [0, 2, 9])})
    frame = gf.from_pandas(source)
    pd.testing.assert_frame_equal(frame.to_pandas(), source)
    with pytest.raises(gf.SchemaError, match="cannot be compared"):
        frame.sort("bin")


def test_a_scan_in_parts_neither_skips_nor_sorts_by_spelling(tmp_path):
    values = [LEVELS[row // 300] for row in range(1200)]
    frame = gf.DataFrame({"level": values[::-1]}, {"level": ENUM})
    frame.write_parquet(path := tmp_path / "log.parquet", row_group_size=300)
    got = in_parts(
        gf.scan_parquet(path).filter(gf.col("level") >= "wärn").sort("level"), part_bytes=4000
    )
    assert (got.dtypes, got["level"].to_list()) == ([ENUM], values[600:])
