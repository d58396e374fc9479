"""Writing Hive folders: one file for each partition, which replaces that partition's old rows."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import IO, TypeAlias

import pyarrow as pa

from gpuframe.io.files import local_path
from gpuframe.io.listing.checks import may_have_format, require_no_table_format
from gpuframe.io.listing.hive import key_of_folder, value_of_folder
from gpuframe.io.listing.walk import UnclearListingError, files_under
from gpuframe.io.output import creating, reported, temporary_beside
from gpuframe.threads import in_parallel

Piece: TypeAlias = tuple[tuple[str, ...], pa.Table]
"""A partition's folders, and some of its rows."""

_STEM = "00000000"
_GENERATED = re.compile(
    r"(000[0-9a-f]{5}|data_\d{1,3}|part[-.]\d.*|[0-9a-f]{32}-\d+)"
    r"\.(?i:parquet|parq|pq|ipc|arrow|feather)"
)
"""How Polars, DuckDB, Spark, Dask and pyarrow name the files of a partition.

The counters are short, so that a user's `20240115` or `data_2024` is not taken for one.
"""


def write_partitions(
    operation: str,
    base: str | os.PathLike[str],
    suffix: str,
    are_texts: Sequence[bool],
    pieces: Iterable[Piece],
    write: Callable[[Iterable[pa.Table], IO[bytes]], None],
) -> None:
    """A partition's pieces must be adjacent. Nothing is replaced until every file is written.

    `are_texts` says of each key whether it is text, in which `1` and `1.0` differ.
    """
    dataset = _Dataset(local_path(operation, base), suffix, are_texts)

    def write_file(job: tuple[Path, Path, Iterable[pa.Table]]) -> None:
        path, temporary, rows = job
        with creating(temporary, like=path) as file:
            write(rows, file)

    def jobs() -> Iterator[tuple[Path, Path, Iterable[pa.Table]]]:
        for folders, own in groupby(pieces, itemgetter(0)):
            paths, rows = dataset.add(folders), map(itemgetter(1), own)
            if len(first := list(islice(rows, 2))) == 1:
                yield *paths, first
            else:  # Its later rows are still to be computed, by this thread.
                write_file((*paths, chain(first, rows)))

    with reported(operation, base), contextlib.closing(dataset):
        dataset.open()
        list(in_parallel(write_file, jobs()))
        dataset.commit()


class _Dataset:
    """New files wait under hidden names in their partitions' folders."""

    def __init__(self, base: Path, suffix: str, are_texts: Sequence[bool]) -> None:
        self._base, self._suffix, self._are_texts = base, suffix, are_texts
        self._created: list[Path] = []
        self._folders: dict[Path, dict[Hashable, list[str]]] = {}
        self._pending: dict[Path, tuple[Path, Path, list[Path]]] = {}
        """By real folder: the new file, its temporary name, and other files that it replaces."""

    def open(self) -> None:
        for folder in reversed([self._base, *self._base.parents]):
            if not folder.is_dir():
                self._make(folder)
        try:
            require_no_table_format([self._base / _STEM])
        except UnclearListingError:
            raise OSError(
                "it is within a table with a log, such as Delta Lake's. Use that format's library"
            ) from None

    def add(self, names: Iterable[str]) -> tuple[Path, Path]:
        """The partition's file, and where to write its new content."""
        folder = self._base
        for name, is_text in zip(names, self._are_texts, strict=True):
            folder = self._subfolder(folder, name, is_text=is_text)
        if (real := folder.resolve()) in self._pending:
            raise OSError(f"{str(folder)!r} is also another partition's folder")
        old = self._old_files(folder)
        # Taking an old file's name makes the usual replacement a single rename.
        path = old[0] if old else folder / (_STEM + self._suffix)
        temporary = temporary_beside(path)
        self._pending[real] = path, temporary, old[1:]
        return path, temporary

    def commit(self) -> None:
        for path, temporary, others in self._pending.values():
            hidden = {each: temporary_beside(each) for each in others}
            try:
                for each, aside in hidden.items():
                    each.rename(aside)
                temporary.replace(path)
            finally:
                for each, aside in hidden.items():
                    if not temporary.exists():
                        aside.unlink()
                    elif os.path.lexists(aside):
                        aside.rename(each)
            for each in (path, *others):  # Hadoop would check the new file against the old sum.
                each.with_name(f".{each.name}.crc").unlink(missing_ok=True)
        self._pending, self._created = {}, []

    def close(self) -> None:
        """Removes what a failed write has left."""
        for _, temporary, _ in self._pending.values():
            temporary.unlink(missing_ok=True)
        for folder in reversed(self._created):
            with contextlib.suppress(OSError):  # It has files by now.
                folder.rmdir()

    def _make(self, folder: Path) -> None:
        try:
            folder.mkdir()
        except FileExistsError:
            if not folder.is_dir():
                raise NotADirectoryError(f"{str(folder)!r} is not a folder") from None
        else:
            self._created.append(folder)

    def _subfolder(self, parent: Path, name: str, *, is_text: bool) -> Path:
        """A folder is found by its value, which another writer may have spelled differently."""
        if parent not in self._folders:
            found = self._folders[parent] = {}
            for other in _partition_folders(parent):
                if key_of_folder(other) != key_of_folder(name):
                    raise _partitioned_otherwise(parent / other)
                found.setdefault(value_of_folder(other, is_text=is_text), []).append(other)
        same = self._folders[parent].setdefault(value_of_folder(name, is_text=is_text), [])
        if len(same) > 1:
            raise OSError(
                f"{str(parent / same[0])!r} and {same[1]!r} are folders for one value, and only "
                "one would be replaced. Merge them, or delete one"
            )
        if not same:
            if (parent / name).exists() and name not in {each.name for each in parent.iterdir()}:
                raise OSError(f"its file system does not tell {name!r} from another partition")
            self._make(parent / name)
            same.append(name)
        return parent / same[0]

    def _old_files(self, folder: Path) -> list[Path]:
        for other in _partition_folders(folder):
            raise _partitioned_otherwise(folder / other)
        try:
            listed = [each.path for each in files_under(folder)]
        except UnclearListingError as error:
            raise OSError(f"a partition's old files cannot be listed: {error}") from None
        files = sorted(each for each in listed if may_have_format(each.name, self._suffix))
        for each in files:
            if not (_GENERATED.fullmatch(each.name) and each.parent == folder):
                raise OSError(
                    f"{str(each)!r} would be read with its partition's new rows, and is not named "
                    "like a partition's file. Move or delete it"
                )
        return files


def _partition_folders(parent: Path) -> list[str]:
    with os.scandir(parent) as entries:
        return sorted(each.name for each in entries if key_of_folder(each.name) and each.is_dir())


def _partitioned_otherwise(folder: Path) -> OSError:
    return OSError(
        f"{str(folder)!r} is a partition by other keys, whose rows would not be replaced. "
        "Write to another folder, or delete this one first"
    )
