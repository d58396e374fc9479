"""A file holds nothing of the rows or columns that a query removed."""

import io
import json
import pickle

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import gpuframe as gf
from gpuframe.targets import current_target

SECRET = b"SECRET"
TEXTS = ["a text that stays here", "SECRET of the second row", None, "SECRET"]
KEEP = [True, False, True, False]


def parquet_columns():
    text = pa.array(TEXTS)
    codes, views = text.dictionary_encode(), text.cast(pa.string_view())
    offsets, masked = [0, 1, 2, 3, 4], pa.array([False, False, True, False])

    return {
        "text": text,
        "binary": text.cast(pa.binary()),
        "number": pa.array([1, int.from_bytes(SECRET, "little"), None, 0]),
        "fixed": pa.array([b"stays!", SECRET, None, SECRET], pa.binary(6)),
        "dictionary": codes,
        "view dictionary": pa.DictionaryArray.from_arrays(
            codes.indices, codes.dictionary.cast(views.type)
        ),
        "binary dictionary": text.cast(pa.binary()).dictionary_encode(),
        "view": views,
        "binary view": views.cast(pa.binary_view()),
        "list": pa.ListArray.from_arrays(offsets, text),
        "list of dictionary": pa.ListArray.from_arrays(offsets, codes, mask=masked),
        "struct": pa.StructArray.from_arrays([codes, text], ["c", "t"], mask=masked),
        "map": pa.MapArray.from_arrays(offsets, pa.array(list("abcd")), codes),
        "chunks": pa.chunked_array([codes[:2], codes[2:]]),
    }


def ipc_columns():
    text, offsets = pa.array(TEXTS), pa.array([0, 1, 2, 3], pa.int32())
    views, codes = text.cast(pa.string_view()), pa.array([0, 0, 0, 0], pa.int8())
    return parquet_columns() | {
        "list of views": pa.LargeListArray.from_arrays([0, 1, 2, 3, 4], views),
        "list view": pa.ListViewArray.from_arrays(offsets, [1, 1, 1, 1], text),
        "fixed list": pa.FixedSizeListArray.from_arrays(views, 1),
        "dense union": pa.UnionArray.from_dense(codes, offsets, [text, pa.array([1])]),
        "sparse union": pa.UnionArray.from_sparse(codes, [text, text]),
        "runs": pc.run_end_encode(text),
        "extension": pa.opaque(views.type, "a", "b").wrap_array(views),
    }


QUERIES = {
    "filter": lambda rows: rows.filter("keep"),
    "head": lambda rows: rows.head(1),
    "slice": lambda rows: rows.slice(2, 1),
    "nothing": lambda rows: rows.head(0),
    "join": lambda rows: rows.join(type(rows)({"keep": [True]}), on="keep", how="semi"),
}


def written(rows, method, **options):
    getattr(rows, method)(file := io.BytesIO(), compression="uncompressed", **options)
    return file.getvalue()


def source(columns):
    return pa.table({**columns, "keep": KEEP})


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
@pytest.mark.parametrize("kind", ["ipc", "parquet"])
def test_removed_rows_are_not_written(kind, query):
    table = source(ipc_columns() if kind == "ipc" else parquet_columns())
    frame, scan = gf.from_arrow(table), getattr(gf, f"scan_{kind}")
    result, whole = query(frame), written(frame, f"write_{kind}")
    contents = [
        written(result, f"write_{kind}"),
        written(result.lazy(), f"sink_{kind}"),
        written(query(frame.lazy()), f"sink_{kind}"),
        written(query(scan(whole)), f"sink_{kind}"),
        written(query(scan(whole)).collect(), f"write_{kind}"),
    ]
    if kind == "ipc":
        contents.append(written(result, "write_ipc_stream"))
        assert SECRET not in pickle.dumps(result)
    for content in contents:
        assert SECRET not in content
        assert scan(content).collect().to_arrow().to_pylist() == result.to_arrow().to_pylist()


def test_masked_values_are_not_written():
    columns = {name: ipc_columns()[name] for name in ("text", "number", "dictionary", "view")}
    masks = {name: gf.when("keep").then(gf.col(name)) for name in columns}
    masked = gf.from_arrow(source(columns)).with_columns(**masks)
    for method in ("write_ipc", "write_parquet"):
        assert SECRET not in written(masked, method)


@pytest.mark.parametrize("name", ["binary", "number", "fixed", "view", "binary view"])
def test_values_behind_imported_nulls_are_not_written(name):
    values = parquet_columns()[name]
    masked = pa.Array.from_buffers(
        values.type, 4, [pa.array(KEEP[:1] + [False] * 3).buffers()[1], *values.buffers()[1:]]
    )
    frame = gf.DataFrame({name: masked})
    for rows in (frame, frame.head(2)):
        assert SECRET not in written(rows, "write_ipc")


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
def test_exported_views_hold_no_removed_rows(query):
    names = ["view", "binary view", "list of views", "list view", "fixed list", "extension"]
    result = query(gf.from_arrow(source(ipc_columns()).select([*names, "keep"]))).to_arrow()
    with pa.ipc.new_stream(file := io.BytesIO(), result.schema) as writer:
        writer.write_table(result)
    assert SECRET not in file.getvalue()


def test_a_sink_of_many_batches_prunes_each(tmp_path):
    table = pa.concat_tables([source(parquet_columns())] * 3)
    for n in range(3):
        gf.from_arrow(table).write_ipc(tmp_path / f"{n}.arrow")
    query = gf.scan_ipc(tmp_path).filter("keep")
    expected = query.collect().to_arrow().to_pylist()
    for kind in ("ipc", "parquet"):
        with gf.config(memory_limit=current_target().memory.in_use + 64_000):
            content = written(query, f"sink_{kind}")
        assert SECRET not in content
        assert getattr(gf, f"read_{kind}")(content).to_arrow().to_pylist() == expected


def test_untouched_and_ordered_dictionaries_keep_every_entry():
    spare = pa.DictionaryArray.from_arrays([1, 1], ["spare", "used"])
    ordered = pa.DictionaryArray.from_arrays([0, 1], ["low", "high"], ordered=True)
    frame = gf.DataFrame({"spare": spare, "ordered": ordered}).rename({"spare": "kept"})
    for content in (written(frame, "write_ipc"), written(frame.lazy(), "sink_ipc")):
        assert pa.ipc.open_file(content).read_all()["kept"].chunk(0).equals(spare)
    first = pa.ipc.open_file(written(frame.head(1), "write_ipc")).get_batch(0)
    assert [each.dictionary.to_pylist() for each in first.columns] == [["used"], ["low", "high"]]


def test_polars_categories_are_written_to_parquet():
    schema = {"c": pl.Categorical, "e": pl.Enum(["b", "a"]), "l": pl.List(pl.Categorical)}
    theirs = pl.DataFrame({"c": ["a", None], "e": ["a", "b"], "l": [["a"], []]}, schema)
    content = written(gf.from_arrow(pa.table(theirs)), "write_parquet")
    assert pl.read_parquet(content).rows() == theirs.rows()


def test_other_programs_descriptions_do_not_outlive_a_query():
    shape = {"encoding": "WKB", "crs": "kept", "bbox": [0, 0, 9, 9], "geometry_types": ["Point"]}
    geo = {"primary_column": "g", "columns": {"g": shape}}
    stale = ["org.apache.spark.sql.parquet.row.metadata", "parquet.avro.schema", "iceberg.schema"]
    lasting = {b"own": b"note", b"org.apache.spark.legacyDateTime": b""}
    fields = [
        pa.field("n", pa.int64(), metadata={"PARQUET:field_id": "7", "unit": "kg"}),
        ("g", pa.binary()),
    ]
    schema = pa.schema(fields, {**dict.fromkeys(stale, "{}"), "geo": json.dumps(geo), **lasting})
    pq.write_table(pa.table([[1, 2], [b"a", b"b"]], schema=schema), file := io.BytesIO())
    content = file.getvalue()

    def schema_of(rows, method="write_parquet"):
        return pq.read_schema(io.BytesIO(written(rows, method)))

    assert schema_of(gf.read_parquet(content)).equals(schema, check_metadata=True)
    assert (
        schema_of(gf.read_parquet(content, columns=["n"])).metadata.keys()
        & {*map(str.encode, stale)}
        == set()
    )
    renamed = schema_of(gf.scan_parquet(content).rename({"n": "m", "g": "h"}), "sink_parquet")
    assert (renamed.metadata, renamed.field("m").metadata) == (lasting, {b"unit": b"kg"})
    fewer = schema_of(gf.read_parquet(content, n_rows=1)).metadata
    assert json.loads(fewer.pop(b"geo"))["columns"] == {
        "g": {"encoding": "WKB", "crs": "kept", "geometry_types": []}
    }
    assert fewer == lasting
