"""Charts, read back from matplotlib's artists."""

import sys
from datetime import date

import numpy as np
import pytest

import gpuframe as gf
from gpuframe.api.display.charts import LINE_BUCKETS, MAX_BARS

ROWS = 100_000


@pytest.fixture(autouse=True)
def pyplot():
    pytest.importorskip("matplotlib").use("Agg")
    yield (pyplot := pytest.importorskip("matplotlib.pyplot"))
    pyplot.close("all")


@pytest.fixture(scope="module")
def noise():
    rng = np.random.default_rng(0)
    return {"t": rng.permutation(ROWS), "y": rng.normal(size=ROWS), "k": rng.integers(0, 2, ROWS)}


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_hist_equals_numpys(noise):
    (steps,) = gf.DataFrame(noise)["y"].plot.hist(bin_count=20).patches
    counts, edges = np.histogram(noise["y"], 20)
    assert steps.get_data().values.tolist() == counts.tolist()
    np.testing.assert_allclose(steps.get_data().edges, edges)


def test_hist_by_color_on_given_axes(noise, pyplot):
    ax, edges = pyplot.gca(), [-9, 0, 9]
    assert gf.LazyFrame(noise).plot.hist("y", edges, color="k", ax=ax) is ax
    assert texts(ax.get_legend().get_texts()) == ["0", "1"]
    for key, steps in enumerate(ax.patches):
        expected = np.histogram(noise["y"][noise["k"] == key], edges)[0]
        assert steps.get_data().values.tolist() == expected.tolist()


def test_a_long_line_is_thinned_and_keeps_its_peaks_and_ends(noise):
    lines = gf.DataFrame(noise).plot.line("t", "y", color="k").lines
    assert len(lines) == 2
    for key, line in enumerate(lines):
        t, y = (noise[name][noise["k"] == key] for name in "ty")
        points = list(zip(*line.get_data(), strict=True))
        assert len(points) <= 4 * (LINE_BUCKETS + 1)
        assert points == sorted(points)
        assert set(points) <= set(zip(t, y, strict=True))
        for row in (t.argmin(), t.argmax(), *np.argsort(y)[[0, 1, -2, -1]]):
            assert (t[row], y[row]) in points


def test_a_short_line_of_dates_skips_gaps():
    days = [date(2024, 1, day) for day in (3, 1, 2, 4)]
    (line,) = gf.DataFrame({"d": days, "y": [3, 1, None, 4]}).plot.line("d", "y").lines
    assert [list(each) for each in line.get_data()] == [[days[1], days[0], days[3]], [1, 3, 4]]


@pytest.mark.parametrize(("y", "heights"), [(None, [2, 1]), ("n", [4, 2]), ("max(n)", [3, 2])])
def test_bars_count_sum_or_aggregate(y, heights):
    ax = gf.DataFrame({"s": [r"$\oops$", None, r"$\oops$"], "n": [1, 2, 3]}).plot.bar("s", y)
    ax.figure.canvas.draw()
    assert [bar.get_height() for bar in ax.patches] == heights
    assert texts(ax.get_xticklabels()) == [r"$\oops$", "null"]


def test_too_many_bars_leave_the_greatest():
    ax = gf.DataFrame({"n": np.arange(100)}).plot.bar("n", "n")
    assert [bar.get_height() for bar in ax.patches] == list(range(99, 99 - MAX_BARS, -1))
    assert ax.get_title() == "The 40 greatest of 100"


def test_an_empty_series_gives_empty_charts():
    plot = gf.Series("x", [], gf.Float64).plot
    assert not (plot.line().lines or plot.bar().patches)
    assert not plot.hist().patches[0].get_data().values.any()


def test_unfit_arguments(pyplot):
    plot = gf.DataFrame({"s": ["a"] * 11, "n": np.arange(11)}).plot
    with pytest.raises(gf.SchemaError, match="plot.line: 's' is String"):
        plot.line("s", "n")
    with pytest.raises(gf.SchemaError, match="plot.bar: 's' is String"):
        plot.bar("n", "s")
    with pytest.raises(gf.ColumnNotFoundError, match="plot.hist: no column named 'm'"):
        plot.hist("m")
    with pytest.raises(gf.InvalidOperationError, match="'n' has 11 values"):
        plot.line("n", "n", color="n")
    with pytest.raises(gf.InvalidOperationError, match="infinite edge"):
        plot.hist("n", [-np.inf, 1, np.inf])
    with pytest.raises(gf.InvalidOperationError, match="hist, line and bar"):
        plot.scatter("n", "n")
    assert pyplot.get_fignums() == []


def test_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(gf.InvalidOperationError, match=r"pip install 'gpuframe\[plot\]'"):
        gf.Series([1]).plot.hist()
