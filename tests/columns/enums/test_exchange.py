"""Enums through Arrow, files and other libraries keep every category, in order."""

import io
import pickle

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuframe as gf
from gpuframe.targets import current_target
from tests.columns.enums.support import LEVELS, log
from tests.execution.partitioned.support import in_parts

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


@pytest.mark.parametrize("kind", ["ipc", "parquet"])
def test_a_sink_of_many_batches_keeps_the_categories(tmp_path, kind):
    schema = {"level": pl.Enum(LEVELS), "levels": pl.List(pl.Enum(LEVELS))}
    parts = [pl.DataFrame([[each, None] * 3000, [[each], None] * 3000], schema) for each in LEVELS]
    for number, part in enumerate(parts[1:]):
        part.write_ipc(tmp_path / f"{number}.arrow")
    scan = gf.scan_ipc(tmp_path)
    with gf.config(memory_limit=current_target().memory.in_use + 200_000):
        content = written(getattr(scan, f"sink_{kind}"))
    theirs = getattr(pl, f"read_{kind}")(content)
    assert theirs.schema == schema
    assert theirs.equals(pl.concat(parts[1:]))
    assert getattr(gf, f"read_{kind}")(content).schema == scan.schema


def test_a_sink_of_many_batches_writes_other_ordered_dictionaries_as_values(tmp_path):
    for n in range(3):
        values = pa.DictionaryArray.from_arrays([0, 1] * 9000, [n, n + 1], ordered=True)
        gf.DataFrame({"n": values}).write_ipc(tmp_path / f"{n}.arrow")
    with gf.config(memory_limit=current_target().memory.in_use + 200_000):
        content = written(gf.scan_ipc(tmp_path).sink_ipc)
    assert pl.read_ipc(content)["n"].to_list() == [0, 1] * 9000 + [1, 2] * 9000 + [2, 3] * 9000


def test_a_list_of_enums_reaches_polars_through_parquet():
    frame = log(gf).group_by("n").agg("level")
    content = written(frame.write_parquet)
    assert pl.read_parquet(content).rows() == gf.read_parquet(content).rows() == frame.rows()
    assert len(pd.read_parquet(io.BytesIO(content))) == frame.height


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


@pytest.mark.parametrize("second", ["ayz", "zb"])
def test_files_with_other_categories_are_refused(tmp_path, second):
    for name, dictionary in (("1", "zya"), ("2", second)):
        pq.write_table(ordered(dictionary), tmp_path / f"{name}.parquet")
    with pytest.raises(gf.FileError, match=r"2\.parquet.*'level' is Enum.*but Enum.*1\.parquet"):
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
        gf.scan_parquet(path).filter(gf.col("level") >= "wärn").sort("level"), partition_bytes=4000
    )
    assert (got.dtypes, got["level"].to_list()) == ([ENUM], values[600:])
