"""Only a row that reaches an expression costs host work, warns or raises."""

import polars as pl
import pyarrow as pa
import pytest

import gpuframe as gf
from planner.functions.scalar.string import casts

ROWS = 30_000
TABLE = pa.table(
    {
        "i": range(ROWS),
        "x": [n / 4 for n in range(ROWS)],
        "sparse": [n / 4 if n < 5 else None for n in range(ROWS)],
        "s": [f"{n}.5" for n in range(ROWS)],
    }
)


def spelled(lib, name="x"):
    return lib.col(name).cast(lib.String)


QUERIES = {
    "filter": lambda lib, rows: rows.filter(lib.col("i") < 5).select(spelled(lib)),
    "no_rows": lambda lib, rows: rows.filter(lib.col("i") < 0).select(spelled(lib)),
    "nulls": lambda lib, rows: rows.select(spelled(lib, "sparse")),
    "branch": lambda lib, rows: rows.select(lib.when(lib.col("i") < 5).then(spelled(lib))),
    "later_term": lambda lib, rows: rows.filter(lib.col("i") < 5, spelled(lib) != "0.5"),
    "join": lambda lib, rows: rows.join(
        lib.LazyFrame({"i": [1, 2, 3]}), on="i", maintain_order="left"
    ).filter(spelled(lib) != "0.5"),
    "text": lambda lib, rows: rows.select(
        lib.when(lib.col("i") < 5).then(lib.col("s").cast(lib.Float64, strict=False))
    ),
    "regex": lambda lib, rows: rows.select(
        lib.when(lib.col("i") < 5).then(lib.col("s").str.contains("[12]"))
    ),
}


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES.keys())
def test_dropped_rows_cost_no_host_work(query):
    with gf.config(strict=True):
        result = query(gf, gf.from_arrow(TABLE).lazy()).collect()
    assert result.rows() == query(pl, pl.from_arrow(TABLE).lazy()).collect().rows()


def test_a_reversed_scan_reads_the_hosts_results():
    def query(lib):
        lengths = spelled(lib).str.len_bytes().cum_max(reverse=True)
        return lib.DataFrame({"x": [0.25, 10.125, 1.0]}).select(lengths).rows()

    assert query(gf) == query(pl)


@pytest.mark.parametrize("entries", [20, 20_000])
def test_an_unused_dictionary_entry_cannot_raise(entries, monkeypatch):
    read_floats = casts._read_floats

    def refusing(bits, digits, texts):
        if "7" in texts.to_pylist():
            raise gf.ComputeError("refused")
        return read_floats(bits, digits, texts)

    monkeypatch.setattr(casts, "_read_floats", refusing)
    texts = pa.array(map(str, range(entries))).dictionary_encode()
    rows = gf.from_arrow(pa.table({"i": range(entries), "s": texts})).lazy()

    def first(count):
        return rows.filter(gf.col("i") < count).select(gf.col("s").cast(gf.Float64)).collect()

    assert first(3).rows() == [(0.0,), (1.0,), (2.0,)]
    assert first(0).rows() == []
    with pytest.raises(gf.ComputeError, match="refused"):
        first(8)


@pytest.mark.parametrize(
    "joined",
    [
        "big, small WHERE k = j AND y::VARCHAR <> '0.5'",
        "big JOIN small ON k = j AND y::VARCHAR <> '0.5'",
        "big, small WHERE y::VARCHAR <> '0.5' AND k + 1 = j + 1",
        "big, small, small AS other (m, z) WHERE k = j AND k = m AND y::VARCHAR <> '0.5'",
    ],
)
def test_a_join_does_not_multiply_host_work(joined):
    big = gf.DataFrame({"k": [n % 3 for n in range(ROWS)]})
    small = gf.DataFrame({"j": [0, 1, 2], "y": [0.25, 0.5, 0.75]})
    with gf.config(strict=True):
        result = gf.sql(f"SELECT count(*) FROM {joined}", big=big, small=small).collect()
    assert result.item() == ROWS // 3 * 2
