"""Columns of types that have no kernels, through slices, gathers and concatenation."""

import uuid
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from gpuframe.columns.arrow.buffers import download_validity
from gpuframe.columns.movement import concatenate, look_up, take
from tests.columns.support import dictionary, download, upload, with_nulls

WORDS = ["a", None, "more than twelve bytes", "d"]
VIEWS = pa.array(WORDS, pa.string_view())
NUMBERS = pa.array([1, 2, None, 4])
KINDS = pa.array([0, 1, 1, 0], pa.int8())


class Tagged(pa.ExtensionType):
    def __init__(self):
        super().__init__(pa.int64(), "tests.tagged")

    def __arrow_ext_serialize__(self):
        return b""

    @classmethod
    def __arrow_ext_deserialize__(cls, storage_type, serialized):
        return cls()


HOST_COLUMNS = {
    "binary": pa.array(WORDS, pa.binary()),
    "binary_view": pa.array(WORDS, pa.binary_view()),
    "time": pa.array([1, None, 3, 4], pa.time32("s")),
    "list": pa.array([[1], None, [], [2, None]]),
    "list_view": pa.array([[1], None, [], [2, None]], pa.list_view(pa.int8())),
    "list_of_views": pa.array([WORDS, None, [], ["z"]], pa.large_list(pa.string_view())),
    "pairs_of_views": pa.array([WORDS[:2], None, WORDS[2:], None], pa.list_(pa.string_view(), 2)),
    "struct_of_views": pa.StructArray.from_arrays([VIEWS, NUMBERS], ["s", "n"]),
    "map_of_views": pa.array([{"k": w} for w in WORDS], pa.map_(pa.string(), pa.string_view())),
    "sparse_union": pa.UnionArray.from_sparse(KINDS, [NUMBERS, pa.array(WORDS)]),
    "dense_union": pa.UnionArray.from_dense(
        KINDS, pa.array([0, 0, 1, 1], pa.int32()), [NUMBERS, pa.array(WORDS)]
    ),
    "union_of_views": pa.UnionArray.from_sparse(KINDS, [NUMBERS, VIEWS]),
    "runs": pc.run_end_encode(pa.array([7, 7, None, 9]), run_end_type=pa.int16()),
    "uuid": pa.array([uuid.UUID(int=n).bytes for n in range(4)], pa.uuid()),
    "json_of_views": pa.ExtensionArray.from_storage(pa.json_(pa.string_view()), VIEWS),
    "python_extension": pa.ExtensionArray.from_storage(Tagged(), NUMBERS),
    "dictionaries": pa.chunked_array(
        [dictionary([0, 1], [1.5, None]), dictionary([1, 0], [2.5, 3.5])]
    ),
}


def assert_holds(column, source, rows):
    """`column` has these rows of `source`, and the nulls that Arrow's `is_null` sees in them."""
    items, valid = source.to_pylist(), source.is_valid().to_pylist()
    result = download(column)
    assert result.type == source.type
    assert result.to_pylist() == [None if row is None else items[row] for row in rows]
    expected = [row is not None and valid[row] for row in rows]
    if column.layout.nullable:
        bits = pa.Array.from_buffers(pa.bool_(), len(rows), [None, download_validity(column)])
        assert bits.to_pylist() == expected
    else:
        assert all(expected)


@pytest.mark.parametrize("values", HOST_COLUMNS.values(), ids=HOST_COLUMNS)
def test_host_columns_follow_their_rows(values):
    column = upload(values)
    assert_holds(take(column, column.layout, None, 1, 2), values, [1, 2])
    twice = concatenate([column, column], column.layout)
    assert_holds(twice, values, [0, 1, 2, 3] * 2)
    for rows in ([7, 0, 1, 2, None, None, 3, 4, 4], [], [None]):
        result = look_up(twice, upload(pa.array(rows, pa.int64())))
        assert_holds(result, values, [row and row % 4 for row in rows])


def test_only_the_asked_row_numbers_are_used():
    column = upload(HOST_COLUMNS["list"])
    result = take(column, replace(column.layout, nullable=True), upload([0, 3, 2, 1]), 1, 2)
    assert download(result).to_pylist() == [[2, None], []]


def test_more_rows_than_a_run_end_can_count():
    rows = with_nulls(np.arange(40_000) % 4)
    result = download(look_up(upload(HOST_COLUMNS["runs"]), upload(rows)))
    assert pc.run_end_decode(result) == pa.chunked_array([pa.array([7, 7, None, 9]).take(rows)])
