"""What is fused, what is compiled, and what is kept between runs."""

import gc
import weakref

import pytest

import gpuframe as gf
from gpuframe.targets import current_target
from tests.execution.tables import frames, program_of

ROWS = 250_001


def filtered(threshold=0.5):
    return frames(ROWS)[0].filter(gf.col("u") < threshold, gf.col("small") > threshold * 10)


def test_filter_compute_and_group_by_read_the_input_once():
    query = filtered().with_columns(y=gf.col("x") * 2 + gf.col("u"))
    query = query.group_by("few", "city").agg(gf.col("y").sum(), gf.col("x").var(), gf.len())
    reading, finishing = program_of(query).stages
    assert reading.rows == ROWS
    assert finishing.rows < 100
    assert [each.rows for each in reading.allocations] == [finishing.rows] * 2


def test_filter_and_cum_sum_are_one_kernel_that_writes_only_the_result():
    program = program_of(filtered().select((gf.col("x") * 2).cum_sum()))
    (pipeline,) = program.stages
    assert [each.buffer for each in pipeline.allocations] == list(program.outputs.values())


def test_columns_that_pass_through_are_not_copied():
    program = program_of(frames(ROWS)[0].with_columns(y=gf.col("x") + 1))
    assert [name for name, slot in program.outputs.items() if slot not in program.inputs] == ["y"]


def test_a_repeated_subexpression_is_computed_once():
    root = (gf.col("u") + 1).sqrt()
    text = frames(ROWS)[0].select(a=root * 2, b=root * 3).explain(kernels=True)
    assert text.partition("def kernel")[2].count("sqrt") == 1


@pytest.mark.parametrize("threshold", [0.25, 5.0, -1e300])
def test_a_new_threshold_compiles_nothing(threshold, compiled):
    def run(value):
        return filtered(value).group_by("few").agg(gf.col("x").sum()).collect()

    run(0.5)
    loaded = len(current_target()._launchers)
    run(threshold)
    assert len(current_target()._launchers) == loaded


@pytest.mark.parametrize("threshold", [0, 99, 2**40, -(2**62)])
def test_a_new_integer_threshold_has_the_same_kernel(threshold):
    def kernels(value):
        query = frames(ROWS)[0].filter(gf.col("id") > value).select("x")
        return query.explain(kernels=True).partition("Kernel 1")[2]

    assert kernels(threshold) == kernels(5)


def test_names_and_literals_stay_out_of_kernels():
    name = "x'); import os #\n{y}"
    frame = gf.LazyFrame({name: ["a", name]})
    query = frame.filter(gf.col(name).str.contains(name, literal=True)).select(gf.lit(name))
    assert query.with_columns(n=1).collect().rows() == [(name, 1)]
    assert "import os" not in query.explain(kernels=True).partition("Kernel 1")[2]


def test_explain_shows_the_plan_pipelines_target_and_transfers(tmp_path):
    frames(33)[0].collect().write_ipc(path := tmp_path / "t.arrow")
    text = gf.scan_ipc(path).filter(gf.col("u") < 0.5).select(gf.col("x").sum()).explain()
    assert [line for line in text.splitlines() if not line.startswith(" ")] == [
        "Plan:",
        "Pipelines:",
        "Target:",
        "Transfers:",
    ]
    assert "upload 'u', 'x' of" in text
    assert current_target().name in text


def test_a_cached_program_keeps_no_table_alive():
    frame = gf.DataFrame({"k": ["a", "b"], "x": [1.0, 2.0]})
    watched = [weakref.ref(frame._table), weakref.ref(frame._table.layout("k").dictionary)]
    frame.group_by("k").agg(gf.col("x").sum())
    gc.collect()  # Lowering's scratch objects may have cycles.
    del frame
    assert [reference() for reference in watched] == [None, None]


def test_text_outlives_the_frame_that_it_came_from(monkeypatch):
    monkeypatch.setattr("gpuframe.columns.encoding.dictionary_limit", lambda _: 0)
    texts = [f"text number {n}" for n in range(20_000)]
    label = gf.when(gf.col("n") > 0).then("s").otherwise(gf.lit("none"))
    result = gf.DataFrame({"s": texts, "n": range(20_000)}).select(label)
    gc.collect()
    gf.DataFrame({"s": [text.upper() for text in texts]})  # It would reuse memory that was freed.
    assert result["s"].to_list() == ["none", *texts[1:]]
