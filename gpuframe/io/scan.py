"""A file as the source of a lazy query."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from gpuframe.columns.arrow_types import schema_of
from gpuframe.columns.table import Table
from gpuframe.columns.transfer import upload_table
from gpuframe.io import ipc
from gpuframe.io.files import local_path, reading
from gpuframe.targets.base import Target
from planner.errors import FileError, InvalidOperationError
from planner.source import Source
from planner.types import Schema


class FileSource(Source):
    """An Arrow IPC file or stream. Its schema is read now, and its rows each time a query runs."""

    def __init__(self, path: Path) -> None:
        with reading("scan_ipc", path, ipc.FORMAT) as file:
            super().__init__(schema_of("scan_ipc", ipc.read_schema(file)), str(path))
        self._path = path.absolute()

    def load(self, columns: Iterable[str], target: Target) -> Table:
        """Read and upload only these columns."""
        with reading("scan_ipc", self._path, ipc.FORMAT) as file:
            arrow_schema = ipc.read_schema(file)
            self._require_same_schema(schema_of("scan_ipc", arrow_schema))
            table = ipc.read_columns(file, arrow_schema, list(columns))
        return upload_table(table, target, self.label)

    def _require_same_schema(self, now: Schema) -> None:
        for name in (*self.schema, *now):
            if self.schema.get(name) != now.get(name):
                raise FileError(
                    f"scan_ipc: {str(self._path)!r} has changed since it was scanned: column "
                    f"{name!r} was {self.schema.get(name, 'absent')} and is now "
                    f"{now.get(name, 'absent')}. Scan the file again."
                )


def scan_ipc(path: str | os.PathLike[str]) -> FileSource:
    if not isinstance(path, str | os.PathLike):
        raise InvalidOperationError(
            f"scan_ipc: expected a path, not {type(path).__name__}. Use read_ipc for bytes and "
            "open files."
        )
    return FileSource(local_path("scan_ipc", path))
