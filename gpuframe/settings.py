"""Process-wide settings."""

from __future__ import annotations

import os
from typing import Any, Self

from planner.errors import InvalidOperationError

_TARGETS = ("auto", "cuda", "cpu")
_chosen: dict[str, Any] = {}


class config:
    """Change settings for the process, or for a `with` block.

    `target` is "cuda", "cpu" or "auto", and overrides GPUFRAME_TARGET. It says where new frames
    go. `strict=True` turns row-by-row work on the host from a warning into an error.
    `progress=False` hides the bar that slow work shows in a terminal or a notebook.
    """

    def __init__(
        self, *, target: str | None = None, strict: bool | None = None, progress: bool | None = None
    ) -> None:
        if target is not None:
            _checked_target("config: target", target)
        flags = {"strict": strict, "progress": progress}
        for name, flag in flags.items():
            if not isinstance(flag, bool | None):
                raise InvalidOperationError(f"config: {name} must be True or False, not {flag!r}.")
        given = {"target": target, **flags}
        changes = {name: value for name, value in given.items() if value is not None}
        self._previous = {name: _chosen.get(name) for name in changes}
        _chosen.update(changes)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        _chosen.update(self._previous)


def target_name() -> str:
    name: str | None = _chosen.get("target")
    return name or _checked_target("GPUFRAME_TARGET", os.environ.get("GPUFRAME_TARGET") or "auto")


def is_strict() -> bool:
    return bool(_chosen.get("strict"))


def shows_progress() -> bool:
    return _chosen.get("progress") is not False


def compile_processes() -> int | None:
    if not (chosen := os.environ.get("GPUFRAME_COMPILE_PROCESSES")):
        return None
    if not chosen.isdecimal():
        raise InvalidOperationError(
            f"GPUFRAME_COMPILE_PROCESSES must be a whole number, not {chosen!r}."
        )
    return int(chosen)


def _checked_target(setting: str, name: str) -> str:
    if name not in _TARGETS:
        raise InvalidOperationError(f"{setting} must be 'cuda', 'cpu' or 'auto', not {name!r}.")
    return name
