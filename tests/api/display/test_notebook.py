"""HTML reprs, measured plans, the progress bar and the errors for missing names."""

import copy
import io
import re
import sys
import threading
from xml.etree import ElementTree

import numpy as np
import pytest

import gpuframe as gf
from gpuframe import progress
from gpuframe.execution.stages.pipelines import PreparedPipeline


def html_rows(shown):
    rows = ElementTree.fromstring(shown._repr_html_()).iter("tr")
    return [[cell.text for cell in row] for row in rows]


def test_html_shows_markup_and_control_characters_as_text():
    frame = gf.DataFrame({"<b>": ["<script>a&b</script>", "\x1b\u202e", None]})
    heading = [["<b>"], ["String"]]
    cells = [['"<script>a&b</script>"'], [r'"\x1b\u202e"'], ["null"]]
    assert html_rows(frame) == html_rows(frame["<b>"]) == heading + cells
    assert html_rows(frame.lazy()) == heading
    assert html_rows(gf.DataFrame()) == []


def test_html_fetches_only_the_ends():
    frame = gf.DataFrame({"n": np.arange(100_000)})
    meter = frame._table.target.meter
    before = meter.downloaded_bytes
    assert html_rows(frame)[6:9] == [["4"], ["..."], ["99995"]]
    assert meter.downloaded_bytes - before < 200


def large_values():
    return gf.LazyFrame({"x": np.arange(1000.0)}).filter(gf.col("x") >= 750)


def test_analyze_measures_each_pipeline(tier):
    text = large_values().explain(analyze=True)
    uploaded = "0" if tier == "compiled" else r"\d+"  # The interpreter is sent its bytecode.
    assert re.search(
        r"1\. .*filter.*\n +rows 1,000 in, 250 out \| time [\d.]+ m?s \| bytes 8.0 kB in, 2.0 kB "
        rf"out \| transfers {uploaded} B up, \d+ B down \| compile ",
        text,
    )
    again = large_values().explain(analyze=True)
    waited = "none" if tier == "compiled" else r"[^|]+"
    assert re.search(rf"run: rows 250 out .* compile {waited} \| tier {tier}$", again)
    assert "rows 1,000 in" not in large_values().explain()


def test_analyze_counts_what_a_file_uploads(tmp_path):
    gf.DataFrame({"x": np.arange(1000.0), "unused": np.arange(1000.0)}).write_ipc(tmp_path / "a")
    text = gf.scan_ipc(tmp_path / "a").select("x").explain(analyze=True)
    assert re.search("load: .* transfers 8.0 kB up", text)


class Terminal(io.StringIO):
    def __init__(self):
        super().__init__()
        self.shows_a_step = threading.Event()

    def isatty(self):
        return True

    def flush(self):
        if "step" in self.getvalue():
            self.shows_a_step.set()


def test_slow_work_draws_a_bar_and_erases_it(monkeypatch):
    terminal, launch = Terminal(), PreparedPipeline.__call__

    def slow_launch(pipeline, run):
        assert terminal.shows_a_step.wait(60)
        launch(pipeline, run)

    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(PreparedPipeline, "__call__", slow_launch)
    assert large_values().collect().height == 250
    *_, last_bar, eraser, rest = terminal.getvalue().split("\r")
    assert re.fullmatch(r"gpuframe \| {20}\| \d+ s  \w+ step 1 of 1 *", last_bar)
    assert (eraser, rest) == (" " * len(last_bar.rstrip()), "")


def test_quick_work_draws_nothing(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(progress, "QUIET_SECONDS", float("inf"))
    large_values().collect()
    assert sys.stderr.getvalue() == ""


def test_a_bar_is_for_terminals_and_notebooks_only(monkeypatch):
    notebook = type("OutStream", (io.StringIO,), {"__module__": "ipykernel.iostream"})()
    for stream, shown in ((io.StringIO(), False), (None, False), (notebook, True)):
        monkeypatch.setattr(sys, "stderr", stream)
        assert progress.is_shown() == shown
    with gf.config(progress=False):
        assert not progress.is_shown()


MISSING = {
    "map_rows": (lambda f: f, "DataFrame.map_rows is part of Polars that gpuframe lacks.*gf.udf"),
    "map_elements": (lambda f: gf.col("x"), "Expr.map_elements is part of Polars"),
    "map_groups": (lambda f: f.group_by("x"), "GroupBy.map_groups is part of Polars"),
    "json_decode": (lambda f: f["x"].str, "only part of Polars' API.*to_polars"),
    "read_excel": (lambda f: gf, "Read the data with Polars"),
    "params": (lambda f: f.lazy().ols("x", "x"), "coefficients and stats"),
    "over": (lambda f: gf.ols("x", "x"), r"fitted\(\) or residuals\(\) first"),
    "ols": (lambda f: f.group_by("x"), "by=keys"),
    "height": (lambda f: f.lazy(), r"call collect\(\) first"),
    "groupby": (lambda f: f, r"not pandas'. Use group_by\(\)"),
    "with_column": (lambda f: f, "Did you mean 'with_columns'"),
    "skew": (lambda f: f, r"select\(gf.all\(\).skew\(\)\)"),
    "x": (lambda f: f, r"use frame\['x'\]"),
}


@pytest.mark.parametrize("name", MISSING)
def test_a_missing_name_says_what_to_use(name):
    make, message = MISSING[name]
    owner = make(gf.DataFrame({"x": [1.0]}))
    assert not hasattr(owner, name)
    with pytest.raises(gf.GpuFrameError, match=message):
        getattr(owner, name)


def test_pythons_own_protocols_are_left_alone():
    frame = gf.DataFrame({"x": [1.0]})
    assert copy.copy(frame).rows() == [(1.0,)]
    assert getattr(frame, "_ipython_canary_method_should_not_exist_", None) is None
