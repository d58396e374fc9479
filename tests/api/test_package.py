"""Importing gpuframe, and the docstrings of what it exports."""

import doctest
import importlib
import inspect
import os
import pickle
import pkgutil
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest

import gpuframe as gf
from gpuframe import api

MODULES = [module.name for module in pkgutil.walk_packages(api.__path__, "gpuframe.api.")]
EXAMPLES = [
    test
    for name in MODULES
    for test in doctest.DocTestFinder().find(importlib.import_module(name))
    if test.examples
]


def run_python(code, folder):
    paths = [str(Path(gf.__file__).parents[1]), *map(os.path.abspath, sys.path)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_importing_loads_no_compiler_or_parser(tmp_path):
    code = "import sys, gpuframe; print({'numba', 'cupy', 'sqlglot'} & set(sys.modules))"
    assert run_python(code, tmp_path).stdout == "set()\n"


def test_a_users_own_planner_module_is_named(tmp_path):
    (tmp_path / "planner.py").write_text("raise SystemExit('it ran')")
    last_line = run_python("import gpuframe", tmp_path).stderr.splitlines()[-1]
    assert last_line.startswith("ImportError")
    assert str(tmp_path / "planner.py") in last_line


@pytest.mark.parametrize(
    "owner",
    [gf.DataFrame, gf.LazyFrame, gf.Series, gf.Expr, gf.GroupBy, gf.col("x").str, gf.col("x").dt],
)
def test_every_public_method_has_a_docstring(owner):
    members = inspect.getmembers(owner)
    assert [name for name, each in members if name[0] != "_" and not each.__doc__] == []


@pytest.fixture(scope="module")
def example_names():
    """What the package's own docstring defines for the other examples."""
    names = {}
    for example in doctest.DocTestParser().get_examples(gf.__doc__):
        exec(example.source, names)
    return names


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_docstring_example(example, example_names):
    example.globs = dict(example_names)
    assert doctest.DocTestRunner().run(example).failed == 0


def test_what_the_first_release_pickled_loads():
    pickled = Path(__file__).with_name("release_0_1_0.pickle").read_bytes()
    frame, series, schema, (*dtypes, binary) = pickle.loads(pickled)
    assert (frame.rows(), series.to_list()) == ([(1, "x"), (None, "y")], ["x", "y"])
    assert (schema, schema.names()) == ({"a": gf.Int64, "s": gf.String}, ["a", "s"])
    assert dtypes[:5] == [gf.Boolean, gf.Date, gf.Null, gf.Float32, gf.Decimal(9, 2)]
    assert dtypes[5:] == [gf.List(gf.Datetime("ms", "UTC")), gf.Duration("ns")]
    assert binary == gf.DataFrame({"b": pa.array([b""])}).dtypes[0]
    assert frame.cast({"a": dtypes[0]}).cast(dict(schema)).rows() == frame.rows()
