"""Parquet types that pyarrow does not read as they are meant."""

import io
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuframe as gf


def test_enum_and_json_annotations_are_text():
    documents = pa.array(["{}", "[1]"], pa.json_())
    table = pa.table({"tags": [["A"], []], "doc": documents, "state": ["OPEN", "SHUT"]})
    pq.write_table(table, file := io.BytesIO(), store_schema=False)
    # pyarrow cannot write ENUM, so the footer's two annotations are changed from STRING.
    content = file.getvalue().replace(b"\x25\x00\x4c\x1c", b"\x25\x08\x4c\x4c")
    assert pq.ParquetFile(io.BytesIO(content)).schema.column(0).logical_type.type == "ENUM"
    rows = gf.scan_parquet(content)
    assert rows.schema == {"tags": gf.List(gf.String), "doc": gf.String, "state": gf.String}
    assert rows.collect().rows() == [(["A"], "{}", "OPEN"), ([], "[1]", "SHUT")]
    assert rows.select("state", "doc").collect().rows() == [("OPEN", "{}"), ("SHUT", "[1]")]


@pytest.mark.parametrize(
    "nest",
    [
        lambda times: pa.ListArray.from_arrays([0, 1], times),
        lambda times: pa.StructArray.from_arrays([pa.array([1]), times], ["n", "t"]),
        lambda times: pa.MapArray.from_arrays([0, 1], pa.array(["k"]), times),
        lambda times: pa.MapArray.from_arrays([0, 1], times, times),
    ],
    ids=["list", "struct", "map value", "map key"],
)
def test_nested_int96_times_do_not_wrap(nest):
    def read(year):
        table = pa.table({"v": nest(pa.array([datetime(year, 12, 31)]))})
        pq.write_table(table, file := io.BytesIO(), use_deprecated_int96_timestamps=True)
        return gf.read_parquet(file.getvalue())

    assert read(2024).height == 1
    with pytest.raises(gf.FileError, match="has INT96 times outside"):
        read(9999)
