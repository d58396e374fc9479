"""The last commit, installed into fresh environments. pip needs its index for this."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(not (CHECKOUT / ".git").exists(), reason="needs a git checkout"),
]


def output_of(folder, *command):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment |= {"GPUFRAME_TARGET": "cpu", "GPUFRAME_CACHE_DIR": str(folder / "cache")}
    ended = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_the_command_runs_outside_the_checkout(route, tmp_path):
    output_of(tmp_path, sys.executable, "-m", "venv", "env")
    programs, source = tmp_path / "env" / "bin", f"git+{CHECKOUT.as_uri()}"
    if route == "wheel":
        output_of(tmp_path, programs / "pip", "wheel", "--no-deps", source)
        (source,) = tmp_path.glob("gpuframe-*-py3-none-any.whl")
    output_of(tmp_path, programs / "pip", "install", "--no-compile", source)

    (tmp_path / "sales.csv").write_text("shop,units\nnorth,3\nsouth,5\nnorth,4\n")
    query = "SELECT shop, sum(units) AS units FROM 'sales.csv' GROUP BY shop ORDER BY shop"
    output_of(tmp_path, programs / "gpuframe", "query", query, "-o", "totals.parquet")
    copy = "query", "FROM 'totals.parquet'", "-o", "-"
    assert output_of(tmp_path, programs / "gpuframe", *copy) == "shop,units\nnorth,7\nsouth,5\n"
    assert "gpuframe[cuda13]" in output_of(tmp_path, programs / "python", "-m", "gpuframe", "info")
    typed = (tmp_path / "env").glob("lib/*/site-packages/*/py.typed")
    assert {"gpuframe", "planner"} <= {marker.parent.name for marker in typed}
