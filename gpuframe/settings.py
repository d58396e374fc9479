"""Process-wide settings."""

from __future__ import annotations

import contextlib
import operator
import os
import re
from decimal import Decimal
from typing import Any, Self

from planner.errors import InvalidOperationError

_TARGETS = ("auto", "cuda", "cpu")
_SIZE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?))?b\s*", re.IGNORECASE | re.ASCII)
_chosen: dict[str, Any] = {}


class config:
    """Change settings for the process, or for a `with` block.

    `target` is "cuda", "cpu" or "auto", and overrides GPUFRAME_TARGET. It says where new frames
    go. `strict=True` turns row-by-row work on the host from a warning into an error.
    `progress=False` hides the bar that slow work shows in a terminal or a notebook.
    `reproducible=True` gives floats the same bits in every run on one target, and takes longer.

    `memory_limit` is the most that frames and running queries may hold on the target: bytes, or
    text such as "2GB" or "512MiB". With "auto", the default, a query plans on most of what is
    free. Queries on files that are larger than that run batch by batch.
    """

    def __init__(
        self,
        *,
        target: str | None = None,
        strict: bool | None = None,
        progress: bool | None = None,
        memory_limit: int | str | None = None,
        reproducible: bool | None = None,
    ) -> None:
        if target is not None:
            _checked_target("config: target", target)
        flags = {"strict": strict, "progress": progress, "reproducible": reproducible}
        for name, flag in flags.items():
            if not isinstance(flag, bool | None):
                raise InvalidOperationError(f"config: {name} must be True or False, not {flag!r}.")
        given = {"target": target, **flags}
        changes: dict[str, Any] = {name: each for name, each in given.items() if each is not None}
        if memory_limit is not None:
            changes["memory_limit"] = _checked_limit(memory_limit)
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


def is_reproducible() -> bool:
    return bool(_chosen.get("reproducible"))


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


def memory_limit() -> int | None:
    """None unless the user has set one."""
    return _chosen.get("memory_limit")


def _checked_limit(limit: Any) -> int | None:
    nbytes = 0
    if isinstance(limit, str):
        if limit == "auto":
            return None
        if size := _SIZE.fullmatch(limit):
            number, prefix, is_binary = size.groups()
            power = " kmgt".index((prefix or " ").lower())
            nbytes = int(Decimal(number) * (1024 if is_binary else 1000) ** power)
    elif not isinstance(limit, bool):
        with contextlib.suppress(TypeError):
            is_whole = isinstance(limit, float) and limit.is_integer()
            nbytes = int(limit) if is_whole else operator.index(limit)
    if nbytes <= 0:
        raise InvalidOperationError(
            "config: memory_limit must be a positive whole number of bytes, text such as '2GB' or "
            f"'512MiB', or 'auto', not {limit!r}."
        )
    return nbytes


def _checked_target(setting: str, name: str) -> str:
    if name not in _TARGETS:
        raise InvalidOperationError(f"{setting} must be 'cuda', 'cpu' or 'auto', not {name!r}.")
    return name
