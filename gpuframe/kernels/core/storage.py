"""Type variables for the exported functions that take more than one type of integer."""

from __future__ import annotations

from typing import TypeVar

from ..primitives import int8, int16, int32, int64, int128, uint8, uint16, uint32, uint64

Stored = TypeVar("Stored", int8, int16, int32, int64, int128, uint8, uint16, uint32, uint64)
Unsigned = TypeVar("Unsigned", uint8, uint16, uint32, uint64)
Register = TypeVar("Register", int32, int64, int128)
Wide = TypeVar("Wide", int64, int128)
"""An argument: a pipeline widens every narrower integer that it passes."""
