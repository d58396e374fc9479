"""Atomic writes: a path is written as a temporary file, which is renamed over it on success."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import re
import secrets
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from gpuframe import progress
from gpuframe.io.files import File, cause_of, local_path, name_of, require_binary_file
from planner.errors import FileError

_DESCRIPTOR_PATH = re.compile(r"/(?:dev|proc/(?P<process>\d+)(?:/task/\d+)?)/fd/(?P<number>\d+)")
_MAX_LINKS = 40
_CONTENT_ATTRIBUTES = {"security.capability", "security.evm", "security.ima"}
"""Extended attributes that vouch for the old content, and so must not pass to the new."""


class RetryingWriter(io.RawIOBase):
    """Retries the short writes of an unbuffered file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        size = left = memoryview(content).nbytes
        while left:
            count: int | None = self._file.write(content)
            if count is None and not isinstance(self._file, io.RawIOBase):
                break  # Many file-like classes return no count.
            if not count:
                raise BlockingIOError(errno.EAGAIN, "it takes no more bytes without blocking")
            content, left = memoryview(content).cast("B")[count:], max(0, left - count)
        return size


@contextlib.contextmanager
def writing(operation: str, destination: File) -> Iterator[RetryingWriter]:
    """A file to write to. A path gets its new content only if the block succeeds."""
    with reported(operation, destination):
        if isinstance(destination, str | os.PathLike):
            with _opened(local_path(operation, destination)) as file:
                yield RetryingWriter(file)
        else:
            require_binary_file(operation, destination, "write")
            yield RetryingWriter(destination)
            if hasattr(destination, "flush"):
                destination.flush()  # A full disk may show only now.


def make_folders_above(operation: str, destination: File) -> None:
    if isinstance(destination, str | os.PathLike):
        with reported(operation, destination):
            local_path(operation, destination).parent.mkdir(parents=True, exist_ok=True)


@contextlib.contextmanager
def reported(operation: str, destination: File) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        name = name_of(destination)
        raise FileError(f"{operation}: cannot write {name}: {cause_of(error)}.") from error


def _opened(path: Path) -> contextlib.AbstractContextManager[IO[bytes]]:
    if named := _named_descriptor(path):
        if named["process"] not in (None, Path("/proc/self").resolve().name):
            return path.open("ab")
        for stream in (sys.stdout, sys.stderr):  # What was printed earlier must arrive earlier.
            with contextlib.suppress(AttributeError, OSError, ValueError):
                stream.flush()
        # Opening the path anew would truncate a redirected file, and not share its position.
        return open(int(named["number"]), "wb", closefd=False)
    if path.exists() and not path.is_file():
        return path.open("wb")  # A pipe or a terminal has no old content to keep.
    return _replacing(Path(os.path.realpath(path)))  # A symbolic link keeps pointing at the file.


def _named_descriptor(path: Path) -> re.Match[str] | None:
    """Follows links one at a time: the last one leads past the descriptor, to its file."""
    for _ in range(_MAX_LINKS):
        path = Path(os.path.realpath(path.parent), path.name)
        if (named := _DESCRIPTOR_PATH.fullmatch(str(path))) or not path.is_symlink():
            return named
        path = path.parent / path.readlink()
    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """Other hard links keep the old content: writing through them could not be atomic."""
    temporary = temporary_beside(path)
    try:
        with progress.Task(f"writing {path.name!r}"), creating(temporary, like=path) as file:
            yield file
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def temporary_beside(path: Path) -> Path:
    return path.with_name(f".gpuframe-{secrets.token_hex(8)}.part")


@contextlib.contextmanager
def creating(temporary: Path, *, like: Path) -> Iterator[IO[bytes]]:
    """A new file that is fit to replace `like`, and is on the disk when the block ends."""
    exists = like.exists()
    if exists and not os.access(like, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    # Private from its creation: a later chmod would not shut out a reader who has it open.
    mode = 0o600 if exists else 0o666
    with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        if exists:
            _copy_permissions(like, file.fileno())
        yield file
        file.flush()
        os.fsync(file.fileno())


def _copy_permissions(path: Path, temporary: int) -> None:
    """Gives the new file the old one's owner, group, mode and extended attributes."""
    old, new = path.stat(), os.fstat(temporary)
    try:
        if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
            os.fchown(temporary, old.st_uid, old.st_gid)
        # An access control list is one of these, and the new file may have inherited its folder's.
        wanted, present = _attributes(path), _attributes(temporary)
        for name in present.keys() - wanted.keys():
            os.removexattr(temporary, name)
        for name, value in wanted.items() - present.items():
            os.setxattr(temporary, name, value)
        if os.fstat(temporary).st_mode != old.st_mode:
            os.fchmod(temporary, stat.S_IMODE(old.st_mode))
    except OSError as error:
        raise OSError(
            error.errno,
            f"its replacement cannot be given the same owner, group and permissions "
            f"({error.strerror}). Delete it first, or pass open(path, 'wb') to overwrite it",
        ) from error


def _attributes(file: Path | int) -> dict[str, bytes]:
    try:
        names = os.listxattr(file) if hasattr(os, "listxattr") else []
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        names = []
    return {name: os.getxattr(file, name) for name in names if name not in _CONTENT_ATTRIBUTES}
