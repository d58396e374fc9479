"""TPC-DS's tables, made by tpcgen-cli, and its queries, which the user supplies."""

from __future__ import annotations

import subprocess
from pathlib import Path

from benchmarks.tpch.data import generator

QUERIES_VARIABLE = "GPUFRAME_TPCDS_QUERIES"


def query_texts(folder: Path) -> dict[str, str]:
    files = sorted(folder.glob("[0-9][0-9].sql"))
    if not files:
        raise FileNotFoundError(f"{QUERIES_VARIABLE} is {folder}, which has no file like 01.sql.")
    return {f"q{file.stem}": file.read_text(encoding="utf-8") for file in files}


def write_parquet(scale: float, folder: Path) -> dict[str, Path]:
    """A file for each table, somewhere under `folder`. Files that are there already are kept."""
    home = folder / f"tpcds-{scale:g}"
    if not home.exists():
        unfinished = home.with_name(f"{home.name}.part")
        options = ["--scale-factor", str(scale), "--output-dir", str(unfinished), "--overwrite"]
        subprocess.run([generator("tpcgen-cli"), "tpcds", "parquet", "-q", *options], check=True)
        unfinished.rename(home)
    return {file.stem: file for file in home.glob("*.parquet") if file.stem != "dbgen_version"}
