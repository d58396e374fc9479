"""A check on a type, a schema or a frame has Polars' meaning, or raises. It never just passes."""

import datetime as dt
import decimal
import operator

import polars as pl
import pyarrow as pa
import pytest

import gpuframe as gf

CLASSES = ["Datetime", "Duration", "Decimal", "List", "Enum"]


def typed(lib):
    values = [dt.datetime(2024, 3, 1), dt.timedelta(1), decimal.Decimal("1.5"), [1]]
    columns = {name: [value] for name, value in zip(CLASSES, values, strict=False)}
    return lib.DataFrame({**columns, "Enum": lib.Series(["a"], dtype=lib.Enum(["a"]))})


@pytest.mark.parametrize("name", CLASSES)
def test_a_type_equals_its_class(name):
    frame, kind = typed(gf), getattr(gf, name)
    wanted = [dtype == getattr(pl, name) for dtype in typed(pl).dtypes]
    assert [dtype == kind for dtype in frame.dtypes] == wanted
    assert [not operator.ne(kind, dtype) for dtype in frame.dtypes] == wanted
    assert [dtype in {kind, gf.Int8} for dtype in frame.dtypes] == wanted
    assert frame.select(gf.col(kind)).columns == [name]


def test_parameters_and_order_still_count():
    assert gf.Datetime("ms") != gf.Datetime("us") != gf.Duration("us")
    schema = gf.DataFrame({"a": [1], "b": [dt.timedelta(1)]}).schema
    assert schema == {"a": gf.Int64, "b": gf.Duration}
    assert schema != {"b": gf.Duration, "a": gf.Int64}


@pytest.mark.parametrize("other", [pl.Int64, pl.Datetime("us"), pa.int64()], ids=str)
def test_another_librarys_type_is_refused(other):
    with pytest.raises(gf.SchemaError, match="another library's type"):
        operator.eq(gf.Int64, other)


def test_nothing_with_many_values_has_a_truth_value_or_a_hash():
    frame, a = gf.DataFrame({"a": [1]}), gf.col("a")
    for each in (frame, frame.lazy(), frame["a"], a, frame.group_by("a"), gf.when(a > 0)):
        with pytest.raises(TypeError, match="truth value") as caught:
            bool(each)
        assert isinstance(caught.value, gf.GpuFrameError)
    for each in (frame, frame.lazy(), frame["a"], a):
        with pytest.raises(TypeError, match="unhashable"):
            hash(each)


def test_frames_compare_cell_by_cell():
    def results(lib):
        a, b = (lib.DataFrame({"x": x, "y": [1.5, 2.0, 0.0]}) for x in ([1, None, 3], [1, 2, 2]))
        cells = [each.rows() for each in (a == b, a > 1)]
        equal = [a.equals(a), a.equals(b), a.equals(a, null_equal=False), a.equals(a.head(2))]
        series = [a["x"].equals(a["x"].alias("z"), check_names=flag) for flag in (False, True)]
        return cells, equal, series, [value in a["x"] for value in (None, 3, 4)]

    assert results(gf) == results(pl)


def test_equals_reads_host_columns():
    first, second = (gf.DataFrame({"a": [[n]], "b": [b"x"]}) for n in (1, 2))
    assert first.equals(first)
    assert not first.equals(second)


def test_what_cannot_be_compared_is_refused():
    frame = gf.DataFrame({"a": [1, 2]})
    for other in (frame.head(1), frame.lazy(), frame["a"], frame.to_polars(), [1, 2]):
        with pytest.raises(gf.GpuFrameError):
            operator.eq(frame, other)
    with pytest.raises(TypeError, match="collect"):
        operator.ne(frame.lazy(), frame.lazy())
