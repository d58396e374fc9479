"""Settings: those of the process, and those of the `with` blocks of one thread or task."""

from __future__ import annotations

import contextlib
import dis
import operator
import os
import re
import sys
from contextvars import ContextVar
from decimal import Decimal
from types import FrameType
from typing import Any, Self

from planner.errors import InvalidOperationError

_TARGETS = ("auto", "cuda", "cpu")
_TIERS = ("auto", "interpreted", "compiled")
_SIZE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?))?b\s*", re.IGNORECASE | re.ASCII)
_process: dict[str, Any] = {}
_blocks: ContextVar[tuple[tuple[config, dict[str, Any]], ...]] = ContextVar("config", default=())
"""Each open `with` block and what it sets, innermost first."""


class config:
    """Change settings for the process, or for a `with` block.

    A block's settings hold only in the thread or asyncio task that entered it.

    `target` is "cuda", "cpu" or "auto", and overrides GPUFRAME_TARGET. It says where new frames
    go. `strict=True` turns row-by-row work on the host from a warning into an error.
    `progress=False` hides the bar that slow work shows in a terminal or a notebook.
    `reproducible=True` gives floats the same bits in every run on one target, and takes longer.

    `tier` is "interpreted", "compiled" or "auto", and overrides GPUFRAME_TIER. With "auto", the
    default, a new query is interpreted at once, and compiled if it proves worth it.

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
        tier: str | None = None,
    ) -> None:
        if target is not None:
            _checked("config: target", target, _TARGETS)
        if tier is not None:
            _checked("config: tier", tier, _TIERS)
        flags = {"strict": strict, "progress": progress, "reproducible": reproducible}
        for name, flag in flags.items():
            if not isinstance(flag, bool | None):
                raise InvalidOperationError(f"config: {name} must be True or False, not {flag!r}.")
        given = {"target": target, "tier": tier, **flags}
        changes: dict[str, Any] = {name: each for name, each in given.items() if each is not None}
        if memory_limit is not None:
            changes["memory_limit"] = _checked_limit(memory_limit)
        self._changes = changes
        self._replaced = {} if _opens_a_block(sys._getframe(1)) else _assign(changes)

    def __enter__(self) -> Self:
        _assign(self._replaced)  # An ExitStack enters an object that has already taken effect.
        self._replaced = {}
        _blocks.set(((self, self._changes), *_blocks.get()))
        return self

    def __exit__(self, *_: object) -> None:
        # A generator's block can end while its caller is inside a later one.
        blocks = _blocks.get()
        place = next((at for at, (owner, _) in enumerate(blocks) if owner is self), len(blocks))
        _blocks.set(blocks[:place] + blocks[place + 1 :])


def _opens_a_block(caller: FrameType) -> bool:
    """Whether the call in progress is the subject of a `with` statement.

    Its settings must not reach other threads, even for the moment until `__enter__`.
    """
    opcodes = caller.f_code.co_code[caller.f_lasti + 2 :: 2].lstrip(b"\0")  # Skips inline caches.
    following = [dis.opname[opcode] for opcode in opcodes[:2]]
    return following[:1] == ["BEFORE_WITH"] or following == ["COPY", "LOAD_SPECIAL"]


def _assign(changes: dict[str, Any]) -> dict[str, Any]:
    """Set each where it is read: in the innermost block that has it, or else for the process.

    Returns the values that were replaced.
    """
    replaced = {name: _setting(name) for name in changes}
    # Other tasks may share the originals.
    blocks = [(owner, dict(block)) for owner, block in _blocks.get()]
    for name, value in changes.items():
        next((block for _, block in blocks if name in block), _process)[name] = value
    _blocks.set(tuple(blocks))
    return replaced


def _setting(name: str) -> Any:
    for _, block in _blocks.get():
        if name in block:
            return block[name]
    return _process.get(name)


def target_name() -> str:
    name: str | None = _setting("target")
    return name or _checked(
        "GPUFRAME_TARGET", os.environ.get("GPUFRAME_TARGET") or "auto", _TARGETS
    )


def tier() -> str:
    name: str | None = _setting("tier")
    return name or _checked("GPUFRAME_TIER", os.environ.get("GPUFRAME_TIER") or "auto", _TIERS)


def is_strict() -> bool:
    return bool(_setting("strict"))


def is_reproducible() -> bool:
    return bool(_setting("reproducible"))


def shows_progress() -> bool:
    return _setting("progress") is not False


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
    limit: int | None = _setting("memory_limit")
    return limit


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


def _checked(setting: str, name: str, choices: tuple[str, str, str]) -> str:
    if name not in choices:
        default, first, second = choices
        raise InvalidOperationError(
            f"{setting} must be {first!r}, {second!r} or {default!r}, not {name!r}."
        )
    return name
