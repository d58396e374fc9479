"""Every error and warning that a user can see."""

from __future__ import annotations

import difflib
from collections.abc import Iterable

from planner.repeated_names import real_name

_NAMES_SHOWN = 20


class GpuFrameError(Exception):
    """The base of every gpuframe error."""


class ColumnNotFoundError(GpuFrameError):
    """A query names a column that its input lacks."""


class SchemaError(GpuFrameError):
    """Types or names do not fit together."""


class InvalidOperationError(GpuFrameError):
    """An argument is wrong, or the operation is not supported."""


class SQLError(GpuFrameError):
    """SQL text cannot be parsed, or uses something that is not supported."""


class ComputeError(GpuFrameError):
    """The data made a query fail: an overflow, a failed cast, an index out of range."""


class OutOfBoundsError(ComputeError, IndexError):
    """An index lies outside what it picks from."""


class FileError(GpuFrameError):
    """A file cannot be read or written."""


class TargetError(GpuFrameError):
    """The requested target cannot be used."""


class OutOfMemoryError(GpuFrameError):
    """A step needs more memory than the target has free."""


class GpuFrameWarning(UserWarning):
    """The category of every gpuframe warning."""


def suggestion(name: str, available: Iterable[str]) -> str:
    """A sentence that offers the closest of `available`, or lists them."""
    names = list(map(real_name, available))
    same_letters = [other for other in names if other.lower() == name.lower()]
    if close := same_letters or difflib.get_close_matches(name, names, n=1):
        return f"Did you mean {close[0]!r}?"
    more = ", ..." if len(names) > _NAMES_SHOWN else ""
    return f"Available: {', '.join(map(repr, names[:_NAMES_SHOWN])) or 'none'}{more}."


def ambiguity(name: str, available: Iterable[str]) -> str | None:
    """Why `name` finds no column, if the reason is that several came with that name."""
    if name not in map(real_name, available):
        return None
    return (
        f"several columns are named {name!r}. Give each its own name first: "
        "frame.rename(dict(zip(frame.schema, new_names)))."
    )


def too_deep(operation: str, extent: str = "") -> InvalidOperationError:
    """Also what a RecursionError means to the user."""
    return InvalidOperationError(
        f"{operation}: the query is nested too deeply{extent and f' ({extent})'}. "
        "Compute part of it in an earlier step, and collect() that."
    )


def unknown_column(operation: str, name: str, available: Iterable[str]) -> GpuFrameError:
    available = list(available)
    if reason := ambiguity(name, available):
        return SchemaError(f"{operation}: {reason}")
    hint = suggestion(name, available)
    return ColumnNotFoundError(f"{operation}: no column named {name!r}. {hint}")
