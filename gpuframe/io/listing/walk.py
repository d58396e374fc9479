"""Walking folders and matching patterns. Unlike `glob`, this reports unreadable folders."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

WILDCARD = re.compile(r"[*?[]")

_BOOKKEEPING = re.compile(
    r"_(SUCCESS|(common_)?metadata|(started|committed)_.*|te?mp(orary)?([-_.].*)?|staging.*|"
    r"delta_log|spark_metadata|_MACOSX)|~\$.*|.*\.crc|.*_\$folder\$|Thumbs\.db|desktop\.ini|"
    r"(README|LICENSE)(\.(md|txt|rst))?"
)
"""Markers, checksums, notes, lock files and the work folders of unfinished jobs."""


class UnclearListingError(Exception):
    """It is not certain which files are meant. The caller adds the operation."""


def files_under(folder: Path) -> list[Path]:
    return [
        path
        for _, children in _walk(folder, is_pattern=False)
        for path in children
        if is_wanted(path.name, is_pattern=False) and _is_file(path)
    ]


def files_matching(pattern: Path) -> list[Path]:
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
    files = [path for path in paths if _is_file(path)]
    if not parts[-1].endswith("*") and len(files) < len(paths):
        # Spark writes a table as a folder with a file's name, such as `sales.parquet`.
        for folder in sorted(set(paths).difference(files, *(file.parents for file in files))):
            raise matching_folder(str(folder))
    return files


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
        is_folder = {folder / entry.name: entry.is_dir() for entry in entries}
    yield folder, [path for path in is_folder if not is_folder[path]]
    for path in is_folder:
        if not (is_partition(path.name) or is_wanted(path.name, is_pattern=is_pattern)):
            continue
        if is_folder[path]:
            yield from _walk(path, is_pattern=is_pattern, above=(*above, real))
        elif is_partition(path.name) or not path.suffix:
            _mode(path)  # A broken link with such a name may stand for a folder.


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
    return stat.S_ISDIR(_mode(path))


def _is_file(path: Path) -> bool:
    mode = _mode(path)
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
        raise UnclearListingError(
            f"{str(path)!r} is a pipe, a socket or a device. Pass a list of the files to read"
        )
    return stat.S_ISREG(mode)


def _mode(path: Path) -> int:
    try:
        return path.stat().st_mode
    except FileNotFoundError:
        if not path.is_symlink():
            raise
    raise UnclearListingError(
        f"{str(path)!r} is a broken link to {str(path.readlink())!r}. Repair or remove it"
    )
