"""TPC-H's tables, made by tpchgen-cli, and its queries."""

from __future__ import annotations

import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

TABLES = ("region", "nation", "supplier", "customer", "part", "partsupp", "orders", "lineitem")
QUERIES = range(1, 23)

_Q11_FRACTION = "0.0001"


def write_parquet(
    scale: float, folder: str | Path, tables: Sequence[str] = TABLES
) -> dict[str, Path]:
    """A file for each table, somewhere under `folder`. Files that are there already are kept."""
    home = Path(folder) / f"tpch-{scale:g}"
    files = {name: home / f"{name}.parquet" for name in tables}
    if missing := [name for name, file in files.items() if not file.exists()]:
        options = ["--scale-factor", str(scale), "--output-dir", str(home), "--quiet"]
        subprocess.run(
            [generator("tpchgen-cli"), "parquet", "--tables", ",".join(missing), *options],
            check=True,
        )
    return files


def generate(scale: float, folder: str | Path) -> dict[str, pa.Table]:
    """The eight tables, by name."""
    return {name: pq.read_table(file) for name, file in write_parquet(scale, folder).items()}


def needed_columns(files: Mapping[str, Path], texts: Iterable[str]) -> dict[str, list[str]]:
    """The columns that the queries name. The others, mostly comments, would fill the memory."""
    words = set(re.findall(r"\w+", " ".join(texts)))
    named = {
        table: [name for name in pq.read_schema(file).names if name in words]
        for table, file in files.items()
    }
    return {table: names for table, names in named.items() if names}


def query_text(number: int, scale: float) -> str:
    """A query with the specification's validation parameters, of which Q11's depends on scale."""
    text = (Path(__file__).parent / "queries" / f"q{number:02}.sql").read_text(encoding="utf-8")
    if number == 11:
        fraction = round(Decimal(_Q11_FRACTION) / Decimal(str(scale)), 10).normalize()
        return text.replace(_Q11_FRACTION, f"{fraction:f}")
    return text


def generator(name: str) -> str:
    # A virtual environment's programs are not on PATH unless it has been activated.
    beside_python = shutil.which(name, path=Path(sys.executable).parent)
    if program := beside_python or shutil.which(name):
        return program
    raise FileNotFoundError(f'{name} is not installed. Run: pip install ".[test]"')
