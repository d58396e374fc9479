"""What every reader checks: the columns asked for, and the data that came back."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa

from gpuframe.columns.arrow_types import require_unique_names
from gpuframe.columns.validation import defect_of
from gpuframe.io.files import DamagedFileError
from planner.errors import InvalidOperationError, unknown_column


def chosen_names(
    operation: str, available: Sequence[str], columns: Sequence[str] | None
) -> list[str]:
    """The names to read, each of which the file must have exactly once."""
    names = list(available) if columns is None else _as_names(operation, columns)
    known, chosen = set(available), set(names)
    for name in names:
        if name not in known:
            raise unknown_column(operation, name, available)
    require_unique_names(operation, names)
    require_unique_names(operation, (name for name in available if name in chosen))
    return names


def sound(table: pa.Table) -> pa.Table:
    """The table, if kernels can safely follow its offsets and codes."""
    if defect := defect_of(table):
        raise DamagedFileError(defect)
    return table


def _as_names(operation: str, columns: Sequence[str]) -> list[str]:
    names = [columns] if isinstance(columns, str | int) else list(columns)
    if not all(isinstance(name, str) for name in names):
        raise InvalidOperationError(
            f"{operation}: columns must be a list of names, not {columns!r}."
        )
    return names
