"""The host memory available to this process, within any cgroup limits."""

from __future__ import annotations

import contextlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

_NO_LIMIT_FROM = 1 << 62
"""Version 1 of control groups spells "none" as a number near 2**63."""


class _Version(NamedTuple):
    """Where one version of control groups keeps its figures."""

    mount: str
    limit: str
    usage: str
    file_cache: tuple[str, ...]


_VERSIONS = {
    "": _Version("sys/fs/cgroup", "memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": _Version(
        "sys/fs/cgroup/memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}


def available_bytes(root: Path = Path("/")) -> int:
    with (root / "proc/meminfo").open() as lines:
        available = next(int(line.split()[1]) * 1024 for line in lines if "MemAvailable" in line)
    for group, version in _limited_groups(root):
        with contextlib.suppress(OSError, ValueError):
            available = min(available, _left_in(group, version))
    return max(0, available)


def _left_in(group: Path, version: _Version) -> int:
    """Cached files count as used, but the kernel drops them before it kills anything."""
    figures = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
    cached = sum(int(figures.get(name, 0)) for name in version.file_cache)
    limit, usage = (int((group / name).read_text()) for name in (version.limit, version.usage))
    return limit - usage + cached


@cache
def _limited_groups(root: Path) -> list[tuple[Path, _Version]]:
    """Among this process's groups and those above. A container may see its own as the top one."""
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return []
    limited = []
    for line in lines:
        _, controllers, name = line.split(":", 2)
        own = Path(name.lstrip("/"))
        for controller in _VERSIONS.keys() & controllers.split(","):
            version = _VERSIONS[controller]
            for group in (root / version.mount / each for each in (own, *own.parents)):
                with contextlib.suppress(OSError, ValueError):
                    if int((group / version.limit).read_text()) < _NO_LIMIT_FROM:
                        limited.append((group, version))
    return limited
