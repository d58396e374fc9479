"""Warnings that point at the user's line."""

from __future__ import annotations

import sys
import warnings
from types import FrameType

from planner.errors import GpuFrameWarning


def warn(message: str) -> None:
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "gpuframe":
        level, frame = level + 1, frame.f_back
    warnings.warn(message, GpuFrameWarning, stacklevel=level)
