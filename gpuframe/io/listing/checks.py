"""Checks that the files found in a folder, or by a pattern, hold each row exactly once."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from gpuframe.io.listing.walk import Found, UnclearListingError

_LEFTOVER = re.compile(
    r"(\.(te?mp|bak|backup|old|orig|part|partial|crdownload|swp|inprogress|_COPYING_)"
    r"([-_.]?[0-9a-f][-0-9a-f]*)?|~)$",
    re.IGNORECASE,
)
_COMPRESSION = re.compile(r"\.(gz|bz2|xz|zst|lz4|zip|snappy)$", re.IGNORECASE)
_FORMATS = {
    **dict.fromkeys((".parquet", ".parq", ".pq"), "Parquet"),
    **dict.fromkeys((".csv", ".tsv"), "CSV"),
    **dict.fromkeys((".arrow", ".arrows", ".feather", ".ipc"), "Arrow IPC"),
}
TABLE_LOGS = {
    "_delta_log": "a Delta Lake table",
    ".hoodie": "a Hudi table",
    "_spark_metadata": "a Spark streaming table",
}
ICEBERG = "an Iceberg table"
ICEBERG_METADATA = "*.metadata.json*"


def without_aliases(files: Sequence[Found]) -> list[Found]:
    """Drops symbolic links to files that are listed themselves, and refuses other repeats."""
    names: dict[tuple[int, int] | Path, list[Path]] = defaultdict(list)
    for path, _, _, inode in files:
        # Some network file systems have no inode numbers.
        names[inode if inode[1] else path.resolve()].append(path)
    aliases: set[Path] = set()
    for same in (each for each in names.values() if len(each) > 1):
        original, *others = sorted(same, key=_link_count)
        for other in others:
            is_alias = _link_count(other) > _link_count(original)
            # Stores that keep equal content once link distinct files to it.
            if not is_alias or _partition(other) != _partition(original):
                raise UnclearListingError(
                    f"{str(original)!r} and {str(other)!r} are links to one file, whose rows would "
                    "count twice. Remove one, or pass a list of the files to read"
                )
        aliases.update(others)
    return [file for file in files if not (aliases and file.path in aliases)]


def require_no_strays(names: Sequence[str]) -> None:
    """For files that were not chosen by their suffix."""
    advice = "Remove it, or choose the files with a list or a pattern that ends in their suffix"
    listed, own_names = set(names), [name.rpartition("/")[2] for name in names]
    suffixes = (_suffix(_COMPRESSION.sub("", own)) for own in own_names)
    known = next((suffix for suffix in suffixes if suffix in _FORMATS), None)
    for name, own in zip(names, own_names, strict=True):
        if _LEFTOVER.search(own):
            problem = "looks like a backup or an unfinished write"
        elif _may_be_copy(own) and name.rpartition(".")[0] in listed:
            problem = f"looks like a copy of {own.rpartition('.')[0]!r}"
        elif known and not may_have_format(own, known):
            problem = f"is among {known} files"
        else:
            continue
        raise UnclearListingError(f"{name!r} {problem}. {advice}")


def may_have_format(name: str, suffix: str) -> bool:
    """Whether a folder's reader takes this file together with those that have `suffix`."""
    own = _suffix(_COMPRESSION.sub("", name))
    return _FORMATS.get(own) == _FORMATS[suffix] or not re.search("[a-z]", own)


def require_no_table_format(files: Sequence[Path]) -> None:
    """Such a table keeps the files of deleted and uncommitted rows, which only its log tells."""
    parents = {file.parent for file in files} | {
        f.resolve().parent for f in files if f.is_symlink()
    }
    folders = {above for each in map(Path.resolve, parents) for above in (each, *each.parents)}
    for folder in sorted(folders):
        if kind := _table_format(folder):
            raise table_format(str(folder), kind)


def table_format(folder: str, kind: str) -> UnclearListingError:
    return UnclearListingError(
        f"{folder!r} is {kind}, whose files may hold deleted or uncommitted rows. "
        "Read it with that format's library and pass the result to gf.from_arrow(), or "
        "pass a list of its current files"
    )


def _table_format(folder: Path) -> str | None:
    for log, kind in TABLE_LOGS.items():
        if (folder / log).is_dir():
            return kind
    is_iceberg = any((folder / "metadata").glob(ICEBERG_METADATA))
    return ICEBERG if is_iceberg else None


def _may_be_copy(name: str) -> bool:
    """As `gzip -k` and a repeated `wget` name them."""
    return bool(_COMPRESSION.search(name)) or _suffix(name.rpartition(".")[0]) in _FORMATS


def _suffix(name: str) -> str:
    """As pathlib's, in lower case, without the cost of making a path."""
    stem, _, suffix = name.rpartition(".")
    return f".{suffix.lower()}" if stem and suffix else ""


def _link_count(file: Path) -> int:
    return sum(each.is_symlink() for each in (file, *file.parents))


def _partition(file: Path) -> list[str]:
    return [name for name in file.parent.parts if "=" in name]
