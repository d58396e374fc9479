"""Results as a table that grows line by line, and as JSON."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from benchmarks.trial import Result

_ROW = "{:<32}{:>10}  {:<7}{:>10}{:>9}  {:<8}{}"
_ERROR_WIDTH = 300


@dataclass
class Report:
    """Everything is written at once, so a run that is cut short loses nothing."""

    patterns: Sequence[str] = ("*",)
    """Shell-style patterns for the names of the jobs to run."""
    json_path: Path | None = None
    results: list[Result] = field(default_factory=list, init=False)
    _suites: list[dict[str, Any]] = field(default_factory=list, init=False)

    def wanted(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if any(fnmatchcase(name, each) for each in self.patterns)]

    def begin(self, suite: str, heading: str = "warm ms", /, **facts: object) -> None:
        """Start a suite's table, under the facts that its figures depend on."""
        self._suites.append({"suite": suite, **facts, "results": []})
        print(f"\n{suite}. {_listed(facts)}")
        heads = "job", heading, "peer", "peer ms", "speedup", "answer", "bar"
        print(_ROW.format(*heads), flush=True)

    def add(self, result: Result) -> None:
        self.results.append(result)
        print(_line(result), flush=True)
        bars = [{**asdict(bar), "met": bar.met} for bar in result.bars]
        self._suites[-1]["results"].append({**asdict(result), "bars": bars})
        self._save()

    def add_facts(self, **facts: object) -> None:
        """Those that are known only once the suite has run."""
        self._suites[-1].update(facts)
        print(_listed(facts), flush=True)
        self._save()

    def _save(self) -> None:
        if self.json_path:
            self.json_path.write_text(json.dumps(self._suites, indent=1), encoding="utf-8")


def _listed(facts: dict[str, object]) -> str:
    return "; ".join(f"{key.replace('_', ' ')}: {value}" for key, value in facts.items())


def _line(result: Result) -> str:
    ours, peer = result.ours, result.peer
    line = _ROW.format(
        result.name,
        f"{ours.median * 1e3:.3f}" if ours else "-",
        result.peer_name or "-",
        f"{peer.median * 1e3:.3f}" if peer else "-",
        f"{result.speedup:.{3 if result.speedup < 0.1 else 2}f}" if ours and peer else "-",
        "FAILED" if result.error else "skipped" if result.skipped else "right",
        "; ".join(map(str, result.bars)),
    ).rstrip()
    if note := result.error or result.skipped:
        line += "\n    " + textwrap.shorten(note, _ERROR_WIDTH)
    return line
