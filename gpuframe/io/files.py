"""Opening what a user names, and turning each way that this can fail into a `FileError`."""

from __future__ import annotations

import copy
import io
import os
from pathlib import Path
from typing import IO, TypeAlias

import pyarrow as pa

from gpuframe.io.stores.handle import Remote, RemoteFile, StoreError
from planner.errors import FileError, InvalidOperationError
from planner.urls import is_url, without_secrets

File: TypeAlias = str | os.PathLike[str] | IO[bytes]
Readable: TypeAlias = File | bytes | bytearray | memoryview


class DamagedFileError(Exception):
    """A defect found inside `Input.reading`, which adds the operation and the file's name."""


class UnclearFileError(Exception):
    """Likewise, for a file that an option would make readable. Its message names the option."""


class Input:
    """One file to read, perhaps many times. What cannot be read twice is kept in memory."""

    def __init__(
        self, operation: str, source: Readable | Remote, *, is_listed: bool = False
    ) -> None:
        """`is_listed` says that `source` is a path, and was just found to be a regular file's."""
        self.operation, self.name = operation, name_of(source)
        self._content: Path | bytes | Remote
        try:
            if is_listed and isinstance(source, Path):
                self._content = source.absolute()
            else:
                self._content = _content_of(operation, source)
        except OSError as error:
            raise self._unopened(error) from error

    def open(self) -> pa.NativeFile:
        """A file that threads may share. It closes when the last of them drops it."""
        if isinstance(self._content, bytes):
            return pa.BufferReader(self._content)
        try:
            if isinstance(self._content, Path):
                # Given a path, pyarrow would examine it again, and repeat it in any message.
                return pa.OSFile(os.open(self._content, os.O_RDONLY))
            return self._content.open()
        except OSError as error:
            raise self._unopened(error) from error

    @property
    def is_in_memory(self) -> bool:
        return isinstance(self._content, bytes)

    @property
    def is_remote(self) -> bool:
        return not isinstance(self._content, Path | bytes)

    def renamed(self, name: str) -> Input:
        """For the errors of work that spans several files."""
        other = copy.copy(self)
        other.name = name
        return other

    def version(self) -> tuple[int, ...]:
        """A fingerprint that changes when the content does."""
        if isinstance(self._content, bytes):
            return ()
        try:
            return identity_of(self._content if isinstance(self._content, Path) else self.open())
        except OSError as error:
            raise self._unopened(error) from error

    def reading(self, content: str) -> _Reading:
        """Reports the failures of a block that expects `content`, such as "Parquet"."""
        return _Reading(self, content)

    def _unopened(self, error: OSError) -> FileError:
        return FileError(f"{self.operation}: cannot read {self.name}: {cause_of(error)}.")


class _Reading:
    """A class costs less than `contextmanager`, and each of many files enters several."""

    def __init__(self, file: Input, content: str) -> None:
        self._file, self._content = file, content

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error is None:
            return
        failure = f"{self._file.operation}: cannot read {self._file.name} as {self._content}"
        if isinstance(error, UnclearFileError | StoreError):
            raise FileError(f"{failure}: {cause_of(error)}.") from None
        if isinstance(error, DamagedFileError | OSError | UnicodeError | pa.ArrowException):
            raise FileError(
                f"{failure}: {cause_of(error)}. Check that the file is complete and in that format."
            ) from error


def stamp_of(handle: pa.NativeFile) -> tuple[int, ...]:
    """Like `Input.version`, but equal on every machine that shares the file."""
    if isinstance(handle, RemoteFile):
        return handle.identity  # Each of its reads checks that this still holds.
    if not isinstance(handle, pa.OSFile):
        return ()
    status = os.fstat(handle.fileno())
    return status.st_size, status.st_mtime_ns


def identity_of(file: Path | pa.OSFile | RemoteFile) -> tuple[int, ...]:
    """A cache key for a file's content."""
    if isinstance(file, RemoteFile):
        return file.identity
    status = file.stat() if isinstance(file, Path) else os.fstat(file.fileno())
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def local_path(operation: str, path: str | os.PathLike[str]) -> Path:
    name = os.fsdecode(path)
    if is_url(name) or "\0" in name:
        raise FileError(
            f"{operation}: {name_of(name)} is not a local path. Only the readers take URLs, as str."
        )
    return Path(os.path.expanduser(name))  # noqa: PTH111  (pathlib's raises on `~$draft.csv`)


def _content_of(operation: str, source: Readable | Remote) -> Path | bytes | Remote:
    if isinstance(source, Remote):
        whole = source.content_unless_ranged()
        return source if whole is None else whole
    if isinstance(source, str | os.PathLike):
        path = local_path(operation, source)
        # Whatever is not a regular file is a pipe, which cannot seek, or raises a clear error.
        return path.absolute() if path.is_file() else path.read_bytes()
    if isinstance(source, bytes | bytearray | memoryview):
        # Host columns go on pointing into this memory, so a mutable source is copied.
        return bytes(source)
    require_binary_file(operation, source, "read")
    return source.read()


def require_binary_file(operation: str, file: object, method: str) -> None:
    if not hasattr(file, method) or isinstance(file, io.TextIOBase):
        raise InvalidOperationError(
            f"{operation}: expected a path or a file opened in binary mode, "
            f"not {type(file).__name__}."
        )
    if getattr(file, "closed", False):
        raise InvalidOperationError(f"{operation}: the file is closed. Pass an open one or a path.")


def name_of(file: Readable | Remote) -> str:
    if isinstance(file, Remote):
        return repr(file.url)
    name = file if isinstance(file, str | os.PathLike) else getattr(file, "name", None)
    if isinstance(name, str | os.PathLike):
        return repr(without_secrets(os.fsdecode(name)))
    return f"the given {type(file).__name__}"


def cause_of(error: Exception) -> str:
    message = getattr(error, "strerror", None) or str(error)
    # A parser's message can quote the file's own bytes.
    return "".join(c if c.isprintable() else " " for c in message).strip().rstrip(".")
