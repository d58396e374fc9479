"""The files that a path, a pattern, a folder or a list of them stands for."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa

from gpuframe.io.files import Input, Readable, local_path
from gpuframe.io.hive import partition_columns
from planner.build.checks import require_choice
from planner.errors import FileError, InvalidOperationError
from planner.types import DataType

Sources: TypeAlias = Readable | Sequence[Readable]

_WILDCARD = re.compile(r"[*?[]")
_NOT_DATA = (".", "_")
"""How the names of hidden files, unfinished writes and markers such as `_SUCCESS` start."""


class Listing(NamedTuple):
    operation: str
    label: str
    files: list[Input]
    partitions: dict[str, pa.Array]
    """The columns that folders' names give, with a value for each file."""


def list_files(
    operation: str,
    sources: Sources,
    hive_partitioning: bool | None = None,
    hive_schema: Mapping[str, DataType] | None = None,
) -> Listing:
    """Without `hive_partitioning`, only the folders within a folder that was named count."""
    require_choice(operation, "hive_partitioning", hive_partitioning, (True, False, None))
    given: list[Any] = list(sources) if isinstance(sources, list | tuple) else [sources]
    if not given:
        raise InvalidOperationError(f"{operation}: the list of files is empty.")
    files: list[Input] = []
    folders: list[tuple[str, ...]] = []
    for source in given:
        for file, between in _expanded(operation, source):
            files.append(Input(operation, file))
            if hive_partitioning and isinstance(file, str | os.PathLike):
                between = Path(file).parent.parts
            folders.append(() if hive_partitioning is False else between)
    label = os.fspath(given[0]) if isinstance(given[0], str | os.PathLike) else files[0].name
    if len(files) > 1:
        label += f" ({len(files):,} files)"
    return Listing(operation, label, files, partition_columns(files, folders, hive_schema or {}))


def _expanded(operation: str, source: Readable) -> Iterator[tuple[Readable, tuple[str, ...]]]:
    """Each file, with the folders between it and the folder that was named."""
    if not isinstance(source, str | os.PathLike):
        yield source, ()
        return
    path = local_path(operation, source)
    if os.path.isdir(path):  # noqa: PTH112  (pathlib's raises without permission)
        found = sorted(_files_under(operation, path))
        if not found:
            raise FileError(f"{operation}: the folder {str(path)!r} holds no files.")
        yield from ((file, file.relative_to(path).parent.parts) for file in found)
    elif _WILDCARD.search(str(path)) and not os.path.lexists(path):
        matches = map(Path, glob.iglob(str(path), recursive=True))  # noqa: PTH207
        found = sorted(match for match in matches if match.is_file())
        if not found:
            raise FileError(f"{operation}: no file matches {str(path)!r}.")
        yield from ((file, ()) for file in found)
    else:
        yield source, ()


def _files_under(operation: str, folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise FileError(f"{operation}: cannot list {error.filename!r}: {error.strerror}.")

    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = [name for name in folders if "=" in name or not name.startswith(_NOT_DATA)]
        yield from (Path(parent, name) for name in names if not name.startswith(_NOT_DATA))
