"""The objects that a prefix or a pattern in a bucket stands for, by the rules of local folders."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import TypeAlias

from gpuframe.io.listing import checks, walk
from gpuframe.io.listing.walk import WILDCARD, UnclearListingError
from gpuframe.io.stores.buckets import BucketPath
from gpuframe.io.stores.handle import StoreError, side_by_side

_Parts: TypeAlias = tuple[str, ...]

_REFUSAL = re.compile("ACCESS_DENIED|PERMISSION_DENIED")


def objects_of(given: BucketPath, *, is_parquet: bool) -> list[tuple[BucketPath, _Parts]]:
    """Each object, with the folders between it and the prefix that was named."""
    parts = tuple(given.path.rstrip("/").split("/"))
    info = None if given.path.endswith("/") else given.info()
    is_object = info is not None and info.is_file
    if info is not None and is_object and info.size:
        return [(given, ())]
    # An empty object may only mark a folder.
    tree = _Tree(given, parts, recursive=True)
    is_folder = parts in tree.children
    if is_folder:
        found = sorted(tree.files_under())
    elif is_object:
        return [(given, ())]
    elif first := next((at for at, part in enumerate(parts) if WILDCARD.search(part)), None):
        pattern = (*parts[first:], "*") if parts[-1] == "**" else parts[first:]
        # In GCS, pyarrow's listing of one level leaves out the folders that have no marker.
        tree = _Tree(given, parts[:first], recursive=len(pattern) > 1 or given.store == "gs")
        if not (found := sorted(tree.files_matching(pattern))):
            raise UnclearListingError(f"no file matches {given.url!r}")
    else:
        raise UnclearListingError(f"there is no object at or below {given.url!r}")
    if not found:
        raise UnclearListingError(f"the folder {given.url!r} holds no files")
    if is_parquet:
        tree.require_no_table_format(found)
    objects = [given.at(*each) for each in found]
    if is_folder or parts[-1].endswith("*"):
        checks.require_no_strays([each.url for each in objects])
    between = (each[len(parts) : -1] if is_folder else () for each in found)
    return list(zip(objects, between, strict=True))


class _Tree:
    """One listing of a prefix, as folders."""

    def __init__(self, store: BucketPath, root: _Parts, *, recursive: bool) -> None:
        self._store, self._root = store, root
        self.children: dict[_Parts, set[str]] = defaultdict(set)
        sizes: dict[_Parts, int] = {}
        for entry in store.at(*root).entries(recursive=recursive):
            path = tuple(entry.path.rstrip("/").split("/"))
            if entry.is_file:
                sizes[path] = entry.size
            else:
                self.children.setdefault(path, set())
            for depth in range(len(root), len(path)):
                self.children[path[:depth]].add(path[depth])
        self._files = {path for path, size in sizes.items() if size or path not in self.children}

    def files_under(self) -> Iterator[_Parts]:
        for folder in self._folders(self._root, is_pattern=False):
            for path in self._entries(folder):
                if path in self._files and walk.is_wanted(path[-1], is_pattern=False):
                    yield path

    def files_matching(self, pattern: _Parts) -> set[_Parts]:
        paths = {self._root}
        for part in pattern:
            if part == "**":
                paths = {below for each in paths for below in self._folders(each, is_pattern=True)}
                continue
            entries = [path for each in paths for path in self._entries(each)]
            paths = {path for path in entries if path[-1] == part}
            if not paths and WILDCARD.search(part):
                paths = {path for path in entries if walk.matches(path[-1], part)}
        files = paths & self._files
        if not pattern[-1].endswith("*"):
            above = {file[:depth] for file in files for depth in range(len(file))}
            for folder in sorted(paths - files - above):
                raise walk.matching_folder(self._store.at(*folder).url)
        return files

    def require_no_table_format(self, files: list[_Parts]) -> None:
        folders = sorted({file[:depth] for file in files for depth in range(1, len(file))})
        for folder, kind in zip(folders, side_by_side(self._table_format, folders), strict=True):
            if kind:
                raise checks.table_format(self._store.at(*folder).url, kind)

    def _table_format(self, folder: _Parts) -> str | None:
        for log, kind in checks.TABLE_LOGS.items():
            if self._names((*folder, log)):
                return kind
        names = self._names((*folder, "metadata"))
        is_iceberg = any(fnmatchcase(name, checks.ICEBERG_METADATA) for name in names)
        return checks.ICEBERG if is_iceberg else None

    def _names(self, folder: _Parts) -> set[str]:
        """What a folder holds, asking the store if the listing did not reach it."""
        is_below = folder[:-1][: len(self._root)] == self._root
        if is_below and (folder not in self.children or self.children[folder]):
            return self.children.get(folder, set())
        try:
            return {each.base_name for each in self._store.at(*folder).entries(recursive=False)}
        except StoreError as error:
            # A policy may grant only the prefix that was named.
            if is_below or not _REFUSAL.search(str(error)):
                raise
        return set()

    def _entries(self, folder: _Parts) -> list[_Parts]:
        return [(*folder, name) for name in self.children.get(folder, ())]

    def _folders(self, folder: _Parts, *, is_pattern: bool) -> Iterator[_Parts]:
        if folder in self.children:
            yield folder
        for path in self._entries(folder):
            if walk.is_partition(path[-1]) or walk.is_wanted(path[-1], is_pattern=is_pattern):
                yield from self._folders(path, is_pattern=is_pattern)
