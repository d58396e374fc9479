"""The `gpuframe` command."""

import io
import os
import subprocess
import sys
from pathlib import Path

import duckdb
import polars as pl
import pytest

import gpuframe as gf
from gpuframe import command_line

SALES = pl.DataFrame({"shop": ["north", "=1+1", "north"], "units": [3, -5, 4]})


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the command beside some files, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    Path("parts").mkdir()
    for name in ("sales.parquet", "parts/a.parquet", "parts/b.parquet"):
        SALES.write_parquet(name)
    SALES.write_ipc("sales.arrow")
    SALES.write_csv("it's.CSV")
    return lambda *arguments: (command_line.main(arguments), *capsys.readouterr())


def test_a_table_is_printed(run):
    status, out, err = run("query", "SELECT * FROM 'sales.parquet'")
    assert (status, err) == (0, "")
    assert out.splitlines()[1:] == repr(gf.from_arrow(SALES)).splitlines()[1:]


def test_a_letter_that_the_terminal_lacks_is_escaped(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(printed := io.BytesIO(), "ascii"))
    assert command_line.main(["query", "SELECT 'Zoë' AS name"]) == 0
    assert rb'"Zo\xeb"' in printed.getvalue()


def test_a_column_that_only_a_later_file_has(run):
    SALES.with_columns(tip=2).write_parquet("parts/c.parquet")
    query = "SELECT count(*) AS n, sum(tip) AS tips FROM 'parts'"
    assert run("query", query, "-o", "-") == (0, "n,tips\n9,6\n", "")


@pytest.mark.parametrize(
    "table",
    [
        "'a.ndjson'",
        "'a.jsonl'",
        "'lines.json'",
        "'array.json'",
        "read_json('array.json')",
        "READ_JSON_AUTO('a.log') AS t",
        "read_ndjson('*.log') t(shop, units)",
        "read_parquet('sales.parquet') a SEMI JOIN read_json('a.log') b ON a.shop = b.shop",
    ],
)
def test_json_tables_are_read_as_duckdb_reads_them(run, table):
    for name in ("a.ndjson", "a.jsonl", "lines.json", "a.log"):
        SALES.write_ndjson(name)
    SALES.write_json("array.json")
    query = f"SELECT shop, units FROM {table} ORDER BY units"
    assert run("query", query, "-o", "out.ndjson") == (0, "", "")
    assert pl.read_ndjson("out.ndjson").rows() == duckdb.sql(query).fetchall()


@pytest.mark.parametrize(
    ("write", "arguments"),
    [
        ("write_csv", ["FROM read_csv('-')"]),
        ("write_json", ["FROM read_json('/dev/stdin')"]),
        ("write_ndjson", ["FROM '-'", "--input-format", "ndjson"]),
        ("write_ipc_stream", ["FROM '-'", "--input-format", "arrows"]),
        (
            "write_parquet",
            ["FROM read_parquet('-') WHERE EXISTS (FROM read_parquet('/dev/stdin'))"],
        ),
    ],
)
def test_a_table_on_standard_input(run, monkeypatch, write, arguments):
    getattr(SALES, write)(piped := io.BytesIO())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped.getvalue())))
    assert run("query", *arguments, "-o", "-", "--format=ndjson") == (0, SALES.write_ndjson(), "")


def test_standard_input_holds_the_query_or_a_table(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("FROM read_csv('-')"))
    assert "both the query and a table" in run("query", "-")[2]


def test_a_cut_table_says_so(run):
    lines = run("query", "SELECT units FROM 'sales.arrow'", "--rows", "2")[1].splitlines()
    assert [line.strip() for line in lines[4:7]] == ["3", "...", "4"]
    assert lines[7].startswith("Showing 2 of 3 rows")


@pytest.mark.parametrize(
    ("source", "total"),
    [
        ("'it''s.CSV'", 2),
        ('"sales.arrow" AS s', 2),
        ("'parts/*.parquet'", 4),
        ("'parts'", 4),
        ("(WITH \"a.csv\" AS (FROM 'sales.arrow') FROM \"a.csv\") -- FROM 'other.csv'", 2),
        ("'sales.arrow' WHERE shop <> 'FROM ''other.csv'''", 2),
        ("'sales.arrow' a JOIN (SELECT units AS u FROM 'parts') b ON a.units = b.u", 4),
    ],
)
def test_files_in_from(run, source, total):
    assert run("query", f"SELECT sum(units) AS n FROM {source}", "-o", "-") == (
        (0, f"n\n{total}\n", "")
    )


@pytest.mark.parametrize(
    ("arguments", "read"),
    [
        (["out.parquet"], pl.read_parquet),
        (["out.jsonl"], pl.read_ndjson),
        (["out.arrow"], pl.read_ipc),
        (["out.arrows"], pl.read_ipc_stream),
        (["out.bin", "--format", "parquet"], pl.read_parquet),
        (["out.tsv", "--raw-csv"], lambda path: pl.read_csv(path, separator="\t")),
        (["sales.parquet"], pl.read_parquet),
    ],
)
def test_output_files(run, arguments, read):
    assert run("query", "FROM 'sales.parquet'", "-o", *arguments) == (0, "", "")
    assert read(arguments[0]).equals(SALES)


def test_csv_is_safe_for_spreadsheets(run):
    run("query", "FROM 'sales.arrow'", "-o", "out.csv")
    assert pl.read_csv("out.csv").row(1) == ("'=1+1", -5)


def test_an_option_settles_an_ambiguous_csv_file(run):
    Path("days.csv").write_text("day,n\n03/04/2024,1\n")
    query = "query", "SELECT day FROM 'days.csv'", "-o", "-"
    assert "date_order" in run(*query)[2]
    assert run(*query, "--csv-option", "date_order=dmy")[1] == "day\n2024-04-03\n"
    as_text = 'schema_overrides={"day": "String"}'
    assert run(*query, "--csv-option", as_text)[1] == "day\n03/04/2024\n"


def test_options_that_are_text_though_they_look_like_numbers(run):
    Path("codes.csv").write_bytes(b"a\tb\n\xe9\t-999\n")
    options = [f"--csv-option={o}" for o in ("null_values=-999", "encoding=1252", r"separator=\t")]
    assert run("query", "FROM 'codes.csv'", "-o", "-", *options)[1] == "a,b\né,\n"


def test_sql_from_standard_input_and_plans(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("FROM 'sales.arrow';\n"))
    assert "Pipelines:" in run("query", "-", "--explain")[1]
    assert "run: rows 3 out" in run("query", "FROM 'sales.arrow'", "--analyze")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["SELECT FROM WHERE"], "Syntax error"),
        (["COPY a TO 'b.csv'"], "Write a SELECT"),
        (["SELECT unit FROM 'sales.arrow'"], "Did you mean 'units'"),
        (["FROM sales.arrow"], "name in quotes"),
        (["FROM read_json('a.json', format='array')"], "given only that"),
        (["FROM '-'"], "Pass --input-format"),
        (["FROM 'sales.arrow'", "-o", "out.json"], "or .ndjson"),
        (["FROM 'absent.parquet'"], "No such file"),
        (["FROM 'absent/*.csv'"], "no file matches"),
        (["FROM 'notes.doc'"], "cannot tell what 'notes.doc' holds"),
        (["FROM 'file:///sales.parquet'"], "not a local path"),
        (["FROM 'sales.arrow'", "-o", "out.doc"], "cannot tell what to write"),
        (["FROM 'sales.arrow'", "-o", "absent/out.csv"], "cannot write"),
        (["FROM 'sales.arrow'", "--format", "csv"], "needs -o"),
        (["FROM 'it''s.CSV'", "--csv-option", "seperator=;"], "Did you mean 'separator'"),
        (["SELECT CAST(units * 100 AS TINYINT) FROM 'sales.arrow'"], "Int8"),
    ],
)
def test_an_error_is_one_line(run, arguments, message):
    status, out, err = run("query", *arguments)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert err.startswith("gpuframe: error: ")
    assert message in err


def test_info_says_why_the_gpu_is_unusable(run, monkeypatch):
    def no_gpu(name, real=command_line.target_named):
        if name == "cuda":
            raise gf.TargetError("The GPU cannot be used: no driver.")
        return real(name)

    monkeypatch.setattr(command_line, "target_named", no_gpu)
    status, out, _ = run("info", "--target", "auto")
    facts = dict(line.split(maxsplit=1) for line in out.splitlines())
    assert (status, facts["GPU"]) == (0, "The GPU cannot be used: no driver.")
    assert facts["target"].startswith("cpu")
    assert {"Python", "gpuframe", "numba", "pyarrow"} <= facts.keys()
    assert run("info", "--target", "cuda")[0] == 1


def test_a_closed_pipe_ends_the_module_quietly(run):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "gpuframe", "query", "FROM 'sales.arrow'", "-o", "-"]
    paths = [str(Path(gf.__file__).parents[1]), *map(os.path.abspath, sys.path)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    environment["GPUFRAME_TARGET"] = gf.DataFrame().target
    ended = subprocess.run(command, env=environment, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (141, b"")
