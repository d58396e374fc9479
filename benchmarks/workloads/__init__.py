"""Analysts' queries, written once for gpuframe and Polars: each takes the library as `lib`.

A module holds one family: `tables()` makes its seeded inputs, and `QUERIES` read them as lazy
frames. Every result has a fixed row order. No float that comes out of a reduction is a sort key,
so the order of summation cannot reorder rows.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any, TypeAlias

Library: TypeAlias = ModuleType
Frame: TypeAlias = Any
"""A LazyFrame of either library."""
Frames: TypeAlias = Mapping[str, Frame]
Query: TypeAlias = Callable[[Library, Frames], Frame]
