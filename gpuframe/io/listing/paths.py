"""The files that a path, a pattern, a folder or a list of them stands for."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa

from gpuframe.io.files import Input, Readable, cause_of, local_path
from gpuframe.io.listing.checks import require_no_strays, require_no_table_format, without_aliases
from gpuframe.io.listing.hive import Key, partition_columns
from gpuframe.io.listing.walk import WILDCARD, UnclearListingError, files_matching, files_under
from gpuframe.io.stores.handle import Remote, StoreError, side_by_side
from planner.bind.checks import require_choice
from planner.errors import FileError, InvalidOperationError
from planner.ir.types import DataType
from planner.urls import is_url, without_secrets

Sources: TypeAlias = Readable | Sequence[Readable]


class Listing(NamedTuple):
    operation: str
    label: str
    files: list[Input]
    partitions: dict[str, Key]
    """The Hive partition columns, with a value for each file."""
    path_column: str | None = None
    """The one among them that holds each file's whole path."""


def list_files(
    operation: str,
    sources: Sources,
    hive_partitioning: bool | None = None,
    hive_schema: Mapping[str, DataType] | None = None,
    path_column: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Listing:
    """Without `hive_partitioning`, only the folders within a folder that was named count."""
    require_choice(operation, "hive_partitioning", hive_partitioning, (True, False, None))
    given: list[Any] = list(sources) if isinstance(sources, list | tuple) else [sources]
    if not given:
        raise InvalidOperationError(f"{operation}: the list of files is empty.")
    if storage_options is not None:
        from gpuframe.io.stores.options import require_option_names

        require_option_names(operation, storage_options)

    def listed(source: Readable) -> list[tuple[Input, str, tuple[str, ...]]]:
        expanded: Iterable[tuple[Readable | Remote, tuple[str, ...]]]
        if isinstance(source, str) and is_url(source):
            expanded = _expanded_url(operation, source, storage_options)
        else:
            expanded = _expanded(operation, source)
        return [
            (
                # A file that was named is passed on as it was given.
                Input(operation, file, is_listed=file is not source),
                "" if path_column is None else _path_text(file),
                _hive_folders(file, own, hive_partitioning),
            )
            for file, own in expanded
        ]

    are_urls = all(isinstance(source, str) and is_url(source) for source in given)
    found = side_by_side(listed, given) if are_urls else map(listed, given)
    files, paths, folders = map(list, zip(*chain.from_iterable(found), strict=True))
    is_named = isinstance(given[0], str | os.PathLike)
    label = without_secrets(os.fsdecode(given[0])) if is_named else files[0].name
    if len(files) > 1:
        label += f" ({len(files):,} files)"
    partitions = partition_columns(files, folders, hive_schema or {})
    if path_column is not None:
        if not isinstance(path_column, str) or path_column in partitions:
            raise InvalidOperationError(
                f"{operation}: include_file_paths must name a new column, not {path_column!r}."
            )
        partitions[path_column] = Key(paths, pa.array(paths, pa.large_string()), is_declared=True)
    return Listing(operation, label, files, partitions, path_column)


def _path_text(file: Readable | Remote) -> str:
    if isinstance(file, Remote):
        return file.url
    if not isinstance(file, str | os.PathLike):
        return "in-mem"  # As in Polars.
    return os.fsencode(file).decode(errors="backslashreplace")


def _hive_folders(
    file: Readable | Remote, between: tuple[str, ...], hive_partitioning: bool | None
) -> tuple[str, ...]:
    if hive_partitioning is None:
        return between
    if hive_partitioning and isinstance(file, str | os.PathLike):
        return Path(file).parent.parts
    return file.folders if hive_partitioning and isinstance(file, Remote) else ()


def _expanded_url(
    operation: str, url: str, storage_options: Mapping[str, Any] | None
) -> Sequence[tuple[Remote, tuple[str, ...]]]:
    # Programs that read only local files do not pay for these imports.
    from gpuframe.io.listing.objects import objects_of
    from gpuframe.io.stores.buckets import BucketPath
    from gpuframe.io.stores.locations import locate

    source = locate(operation, url, storage_options)
    if not isinstance(source, BucketPath):
        return [(source, ())]  # HTTP has no listings.
    try:
        return objects_of(source, is_parquet=operation.endswith("parquet"))
    except UnclearListingError as error:
        raise FileError(f"{operation}: {error}.") from None
    except StoreError as error:
        raise FileError(f"{operation}: cannot read {source.url!r}: {cause_of(error)}.") from None


def _expanded(operation: str, source: Readable) -> Iterator[tuple[Readable, tuple[str, ...]]]:
    """Each file, with the folders between it and the folder that was named."""
    if not isinstance(source, str | os.PathLike):
        yield source, ()
        return
    path = local_path(operation, source)
    is_folder = os.path.isdir(path)  # noqa: PTH112  (pathlib's raises without permission)
    if not is_folder and (os.path.lexists(path) or not WILDCARD.search(str(path))):
        yield source, ()
        return
    try:
        found = files_under(path) if is_folder else files_matching(path)
        found.sort(key=lambda file: file.path.parts)
        folders = {file.folder: file.path for file in found}
        if operation.endswith("parquet"):
            # One file stands for its folder, but a link may lead into another.
            require_no_table_format([*folders.values(), *(f.path for f in found if f.is_link)])
        found = without_aliases(found)
        if is_folder or path.name.endswith("*"):
            require_no_strays([str(file.path) for file in found])
    except UnclearListingError as error:
        raise FileError(f"{operation}: {error}.") from None
    except OSError as error:
        name = os.fspath(error.filename or path)
        raise FileError(f"{operation}: cannot list {name!r}: {error.strerror}.") from error
    if not found and is_folder:
        raise FileError(f"{operation}: the folder {str(path)!r} holds no files.")
    if not found:
        raise FileError(f"{operation}: no file matches {str(path)!r}.")
    between = {each: each.relative_to(path).parts if is_folder else () for each in folders}
    for file in found:
        yield file.path, between[file.folder]
