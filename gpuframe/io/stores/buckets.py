"""Objects in S3 and Google Cloud Storage, through pyarrow's file systems and their retries."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, TypeVar

import pyarrow as pa

from gpuframe.io.stores.handle import Remote, RemoteFile, Span, StoreError, Version, changed
from gpuframe.io.stores.options import StoreOptions

_Result = TypeVar("_Result")

_ABSENT = "there is no such object"
_S3_VALIDATORS = ("ETag", "VersionId", "Last-Modified")


@dataclass(frozen=True)
class BucketPath(Remote):
    """An object, a prefix or a pattern."""

    scheme: str
    store: str
    path: str
    """The bucket, a slash and the key."""
    options: StoreOptions

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.path}"

    def at(self, *parts: str) -> BucketPath:
        return replace(self, path="/".join(parts))

    def open(self) -> RemoteFile:
        # GCS's validators take a request of their own, which must not see a later version.
        earlier = self._validators() if self.store == "gs" else None
        file = self._open_object()
        validators = earlier or self._validators(file)

        def fetch(span: Span) -> bytes:
            try:
                return self._request(lambda _: bytes(file.read_at(span[1], span[0])))
            except StoreError:
                confirm()  # A shorter object refuses the range.
                raise

        def confirm() -> None:
            # pyarrow's requests are not conditional, and it does not give their ETags.
            if self._validators() != validators:
                raise changed()

        identity = self.options.endpoint or "", self.url, *validators
        return RemoteFile.of(Version(identity, int(validators[0]), fetch, confirm))

    def info(self) -> Any:
        return self._request(lambda system: system.get_file_info(self.path))

    def entries(self, *, recursive: bool) -> list[Any]:
        """The `FileInfo` of what is below this prefix."""
        from pyarrow.fs import FileSelector

        selector = FileSelector(self.path, allow_not_found=True, recursive=recursive)
        return self._request(lambda system: list(system.get_file_info(selector)))

    def _open_object(self) -> pa.NativeFile:
        return self._request(lambda system: system.open_input_file(self.path))

    def _validators(self, file: pa.NativeFile | None = None) -> tuple[int | str, ...]:
        """The size, and what else changes with the content. S3's times are whole seconds."""
        if self.store == "gs":
            info = self.info()  # Here a file's `metadata()` would start to download all of it.
            if not info.is_file:
                raise StoreError(_ABSENT)
            return info.size, info.mtime_ns
        file = file or self._open_object()
        metadata = file.metadata()
        return file.size(), *(metadata.get(name, b"").decode() for name in _S3_VALIDATORS)

    def _request(self, call: Callable[[Any], _Result]) -> _Result:
        bucket = self.path.partition("/")[0]
        try:
            return call(_file_system(self.store, bucket, self.options, os.getpid()))
        except FileNotFoundError:
            cause = _ABSENT
        except (OSError, ValueError, ImportError, pa.ArrowException) as error:
            cause = str(error)
        # Raised out here, so that the library's own error is not chained.
        for secret in self.options.secrets:
            cause = cause.replace(secret, "***")
        raise StoreError(cause)


@lru_cache(maxsize=16)
def _file_system(store: str, bucket: str, options: StoreOptions, process: int) -> Any:
    """Kept for its connections, which a forked process must not share."""
    from pyarrow import fs  # It loads the cloud SDKs.

    scheme, _, address = (options.endpoint or "https://").partition("://")
    common = {"anonymous": options.is_anonymous, "scheme": scheme}
    common["endpoint_override"] = address or None
    if store == "gs":
        # pyarrow wants an expiry with a token, but it is the server that decides.
        expiry = datetime.now(UTC) + timedelta(days=365) if options.token else None
        return fs.GcsFileSystem(
            access_token=options.token,
            credential_token_expiration=expiry,
            # It counts whole seconds, and takes none for fifteen minutes.
            retry_time_limit=timedelta(milliseconds=max(1000, options.retry_timeout_ms)),
            **common,
        )
    return fs.S3FileSystem(
        access_key=options.key_id,
        secret_key=options.secret_key,
        session_token=options.token,
        region=options.region or ("us-east-1" if address else fs.resolve_s3_region(bucket)),
        force_virtual_addressing=options.is_virtual_hosted,
        request_timeout=options.timeout,
        connect_timeout=options.connect_timeout,
        retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=options.max_retries + 1),
        **common,
    )
