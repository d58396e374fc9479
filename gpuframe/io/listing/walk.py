"""Walking folders and matching patterns. Unlike `glob`, this reports unreadable folders."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

WILDCARD = re.compile(r"[*?[]")

_BOOKKEEPING = re.compile(
    r"_(SUCCESS|(common_)?metadata|(started|committed)_.*|te?mp(orary)?([-_.].*)?|staging.*|"
    r"delta_log|spark_metadata|_MACOSX)|~\$.*|.*\.crc|.*_\$folder\$|Thumbs\.db|desktop\.ini|"
    r"(README|LICENSE)(\.(md|txt|rst))?"
)
"""Markers, checksums, notes, lock files and the work folders of unfinished jobs."""


class UnclearListingError(Exception):
    """It is not certain which files are meant. The caller adds the operation."""


class Found(NamedTuple):
    """A regular file, and what its one `lstat` told. System calls are most of a listing's time."""

    path: Path
    folder: Path
    is_link: bool
    inode: tuple[int, int]
    """The device and the number of the file itself, even through a link."""


def files_under(folder: Path) -> list[Found]:
    found = (
        _as_file(path, below)
        for below, children in _walk(folder, is_pattern=False)
        for path in children
        if is_wanted(path.name, is_pattern=False)
    )
    return [file for file in found if file]


def files_matching(pattern: Path) -> list[Found]:
    """A component of the pattern that names an existing entry is taken literally."""
    parts = (*pattern.parts, "*") if pattern.name == "**" else pattern.parts
    paths = [Path()]
    for part in parts:
        folders = [path for path in paths if _is_folder(path)]
        if part == "**":
            paths = [below for each in folders for below, _ in _walk(each, is_pattern=True)]
        else:
            paths = [each / part for each in folders if _exists(each / part)]
            if not paths and WILDCARD.search(part):
                paths = [
                    path for each in folders for path in each.iterdir() if matches(path.name, part)
                ]
        paths = list(dict.fromkeys(paths))
    found = [file for path in paths if (file := _as_file(path, path.parent))]
    files = [file.path for file in found]
    if not parts[-1].endswith("*") and len(files) < len(paths):
        # Spark writes a table as a folder with a file's name, such as `sales.parquet`.
        for folder in sorted(set(paths).difference(files, *(file.parents for file in files))):
            raise matching_folder(str(folder))
    return found


def matching_folder(name: str) -> UnclearListingError:
    return UnclearListingError(
        f"{name!r} matches the pattern, but is a folder. "
        "Pass a list of the files and folders to read"
    )


def _walk(
    folder: Path, *, is_pattern: bool, above: tuple[Path, ...] = ()
) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder at or below this one, with its entries that are not folders."""
    real = folder.resolve()
    if real in above:
        return  # A link back to a folder that is being listed adds nothing.
    if above and real in above[0].parents:
        raise UnclearListingError(
            f"{str(folder)!r} is a link to a folder that contains the one being read. "
            "Remove the link, or pass a list of files"
        )
    with os.scandir(folder) as entries:
        children = [(folder / entry.name, entry.name, entry.is_dir()) for entry in entries]
    yield folder, [path for path, _, is_folder in children if not is_folder]
    for path, name, is_folder in children:
        if not (is_folder or is_partition(name) or not path.suffix):
            continue
        if not (is_partition(name) or is_wanted(name, is_pattern=is_pattern)):
            continue
        if is_folder:
            yield from _walk(path, is_pattern=is_pattern, above=(*above, real))
        else:
            _status(path)  # A broken link with such a name may stand for a folder.


def is_partition(name: str) -> bool:
    return "=" in name and not name.startswith(".")


def is_wanted(name: str, *, is_pattern: bool) -> bool:
    hidden = "." if is_pattern else (".", "_")
    return not (name.startswith(hidden) or _BOOKKEEPING.fullmatch(name))


def matches(name: str, part: str) -> bool:
    is_asked_for = part.startswith((".", "_")) or _BOOKKEEPING.fullmatch(part)
    return fnmatchcase(name, part) and bool(is_asked_for or is_wanted(name, is_pattern=True))


def _exists(path: Path) -> bool:
    try:
        path.lstat()
    except FileNotFoundError:
        return False
    return True


def _is_folder(path: Path) -> bool:
    return stat.S_ISDIR(_status(path).st_mode)


def _as_file(path: Path, folder: Path) -> Found | None:
    """None for a folder."""
    status = path.lstat()
    if is_link := stat.S_ISLNK(status.st_mode):
        status = _status(path)
    mode = status.st_mode
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
        raise UnclearListingError(
            f"{str(path)!r} is a pipe, a socket or a device. Pass a list of the files to read"
        )
    return (
        Found(path, folder, is_link, (status.st_dev, status.st_ino)) if stat.S_ISREG(mode) else None
    )


def _status(path: Path) -> os.stat_result:
    try:
        return path.stat()
    except FileNotFoundError:
        if not path.is_symlink():
            raise
    raise UnclearListingError(
        f"{str(path)!r} is a broken link to {str(path.readlink())!r}. Repair or remove it"
    )
