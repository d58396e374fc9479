"""Compiled code on disk. The folder is disposable: a missing or damaged entry is compiled again."""

from __future__ import annotations

import contextlib
import fcntl
import itertools
import os
import pickle
import re
import stat
import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from hashlib import blake2b
from importlib import metadata
from pathlib import Path
from typing import Any

from gpuframe.user_warnings import warn
from planner.functions.udf import snapshots
from planner.physical import abi

MAX_BYTES = 1 << 30
_WRITES_BETWEEN_TRIMS = 200
_writes = itertools.count()

_CHECKSUM_BYTES = 16
# The folder may be one that holds the user's files too.
_OUR_FILE = re.compile(r"[0-9a-f]{32}(\.\w+\.part)?")
_PACKAGE = Path(__file__).parents[1]


def folder() -> Path:
    if chosen := os.environ.get("GPUFRAME_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gpuframe"


def key(text: str, target: str, architecture: str) -> str:
    sources = [_toolchain(target), architecture, text]
    return _checksum("\0".join(sources).encode()).hex()


def version_of(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def holds(name: str) -> bool:
    """Whether there is an entry, which `read` may yet find damaged and remove."""
    return os.access(folder() / name, os.R_OK)


def read(name: str) -> Any:
    """What was written, or None."""
    try:
        with _private_folder() as directory:
            entry = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=directory)
            with os.fdopen(entry, "rb") as file:
                if not _is_private(os.fstat(entry)):  # The folder may once have been shared.
                    return None
                stored = file.read()
    except OSError:
        return None
    checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    is_intact = checksum == _checksum(name.encode() + content)
    with contextlib.suppress(OSError):
        if is_intact:
            os.utime(folder() / name)  # `trim` evicts by modification time.
        else:
            (folder() / name).unlink()
    return pickle.loads(content) if is_intact else None


def write(name: str, product: object) -> None:
    """Store an entry if the disk allows: a query must not fail because the cache is unwritable."""
    content = pickle.dumps(product)
    with contextlib.suppress(OSError):
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        if not _is_private(folder().stat()):
            _warn_of_shared(folder())
            return
        if next(_writes) % _WRITES_BETWEEN_TRIMS == 0:
            trim()
        handle, temporary = tempfile.mkstemp(".part", f"{name}.", folder())
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(_checksum(name.encode() + content) + content)
            Path(temporary).replace(folder() / name)
        finally:
            Path(temporary).unlink(missing_ok=True)


def is_writable() -> bool:
    try:
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        return _is_private(folder().stat()) and os.access(folder(), os.W_OK)
    except OSError:
        return False


@contextlib.contextmanager
def claimed() -> Iterator[bool]:
    """Whether the cache can be filled, and no other process has claimed that work."""
    with contextlib.ExitStack() as stack:
        try:
            if is_ours := is_writable():
                stack.callback(os.close, directory := os.open(folder(), os.O_RDONLY))
                fcntl.flock(directory, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            is_ours = False
        yield is_ours


def trim() -> None:
    """Evict the least recently used entries, until the rest are within the limit."""
    entries = []
    for path in folder().iterdir():
        with contextlib.suppress(FileNotFoundError):  # Another process may be trimming too.
            if _OUR_FILE.fullmatch(path.name):
                status = path.stat()
                entries.append((status.st_mtime_ns, status.st_size, path))
    kept = 0
    for _, size, path in sorted(entries, reverse=True):
        kept += size
        if kept > MAX_BYTES:
            path.unlink(missing_ok=True)


@contextlib.contextmanager
def _private_folder() -> Iterator[int]:
    """Held open, so that nobody can put another folder in its place after the check."""
    directory = os.open(folder(), os.O_PATH | os.O_DIRECTORY)
    try:
        if not _is_private(os.fstat(directory)):
            raise PermissionError
        yield directory
    finally:
        os.close(directory)


def _is_private(status: os.stat_result) -> bool:
    """Entries are executed, so nothing is used that another user can write to.

    The group's bits also bound what an access control list grants.
    """
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


@cache
def _warn_of_shared(path: Path) -> None:
    warn(
        f"Kernels are not cached, because another user can write to {path}. "
        "Run `chmod go-w` on it, or set GPUFRAME_CACHE_DIR to a folder of your own."
    )


def _checksum(content: bytes) -> bytes:
    return blake2b(content, digest_size=_CHECKSUM_BYTES).digest()


@cache
def _toolchain(target: str) -> str:
    """A hash of the device functions, the ABI, the primitives and the compilers.

    They are read, not imported, so that a full cache never loads Numba.
    """
    own = sorted((_PACKAGE / "targets" / target).glob("*.py"))
    shared = *_PACKAGE.glob("compiler/**/*.py"), *_PACKAGE.glob("kernels/**/*.py")
    planner = Path(abi.__file__).parents[1]
    layouts = {*planner.glob("*/abi.py"), *planner.glob("formats/*.py")}
    paths = *sorted([*shared, *layouts]), *own, Path(snapshots.__file__)
    sources = b"\0".join(path.read_bytes() for path in paths)
    versions = sys.version_info[:2], version_of("numba"), version_of("llvmlite")
    return f"{_checksum(sources).hex()} {versions}"
