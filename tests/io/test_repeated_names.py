"""Columns that share a name ride along, and raise only when that name is used."""

import io

import pyarrow as pa
import pytest

import gpuframe as gf

TABLE = pa.table([[1, 2, 3], [30, 20, 10], ["x", "y", "z"]], names=["a", "k", "a"])


@pytest.fixture(scope="module")
def frame():
    return gf.from_arrow(TABLE)


@pytest.mark.parametrize("kind", ["ipc", "parquet", "csv"])
def test_files(frame, kind):
    getattr(frame, f"write_{kind}")(file := io.BytesIO())
    scan = getattr(gf, f"scan_{kind}")(file.getvalue())
    assert (scan.columns, scan.collect().rows()) == (["a", "k", "a"], frame.rows())
    second = scan.select(list(scan.schema)[2]).collect()
    assert (second.columns, second.rows()) == (["a"], [("x",), ("y",), ("z",)])


def test_queries_carry_them(frame):
    assert frame.to_arrow() == TABLE
    assert frame.filter("k < 30").sort("k").to_arrow() == TABLE.take([2, 1])
    assert gf.sql("SELECT * FROM f WHERE k < 30", f=TABLE).collect().to_arrow() == TABLE[1:]
    assert frame.join(frame, on="k").columns == ["a", "k", "a", "a_right", "a_right"]


def test_they_show_their_own_names(frame):
    assert frame.to_series(2).name == "a"
    assert repr(frame).splitlines()[1].split() == ["a", "k", "a"]
    assert "fdd0" not in ascii(repr(frame.lazy()))


@pytest.mark.parametrize(
    "refer",
    [
        lambda frame: frame["a"],
        lambda frame: frame.select("a"),
        lambda frame: frame.filter(gf.col("a") > 1),
        lambda frame: frame.filter("a > 1"),
        lambda frame: frame.drop("a"),
        lambda frame: frame.to_dict(),
        lambda frame: gf.sql("SELECT a FROM f", f=frame),
    ],
)
def test_the_name_is_ambiguous(frame, refer):
    with pytest.raises(gf.SchemaError, match="several columns are named 'a'"):
        refer(frame)


def test_the_remedy_works(frame):
    renamed = frame.rename(dict(zip(frame.schema, ["n", "k", "t"], strict=True)))
    assert renamed.to_arrow() == TABLE.rename_columns(["n", "k", "t"])
