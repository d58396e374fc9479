"""Warnings that point at the user's line."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType

from planner.errors import GpuFrameWarning

_gathering: ContextVar[list[str] | None] = ContextVar("gathering", default=None)


@contextmanager
def gathered() -> Iterator[list[str]]:
    """Keeps this thread's warnings for a user who is in another process."""
    messages: list[str] = []
    token = _gathering.set(messages)
    try:
        yield messages
    finally:
        _gathering.reset(token)


def warn(message: str) -> None:
    if (messages := _gathering.get()) is not None:
        messages.append(message)
        return
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "gpuframe":
        level, frame = level + 1, frame.f_back
    warnings.warn(message, GpuFrameWarning, stacklevel=level)
