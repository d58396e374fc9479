"""Draws each job's warm time beside its peer's, from the first suite in a file of results."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure


def figure_of(suite: dict[str, Any]) -> Figure:
    """Totals, and jobs without a right answer, are left out."""
    jobs = [
        job
        for job in suite["results"]
        if job["peer"] and not job["error"] and not job["name"].startswith(("total", "geometric"))
    ]
    names = [job["name"] for job in jobs]
    ours, peers = ([job[side]["median"] * 1e3 for job in jobs] for side in ("ours", "peer"))
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    axes = figure.subplots()
    # Dots, since a bar's length means nothing on a logarithmic axis.
    axes.vlines(names, ours, peers, color="lightgray")
    axes.plot(names, ours, "o", label="gpuframe")
    axes.plot(names, peers, "s", label=" or ".join(sorted({job["peer_name"] for job in jobs})))
    axes.set(yscale="log", ylabel="milliseconds", title=f"{suite['suite']}, {suite['target']}")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.tick_params(axis="y", which="minor", labelleft=False)
    axes.tick_params(axis="x", labelrotation=90)
    figure.legend(loc="outside right upper", frameon=False)
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chart", description=__doc__)
    parser.add_argument("results", type=Path, help="a file that --json wrote")
    parser.add_argument("image", type=Path, help="the file to write, such as tpch.svg")
    options = parser.parse_args()
    figure_of(json.loads(options.results.read_text(encoding="utf-8"))[0]).savefig(options.image)
