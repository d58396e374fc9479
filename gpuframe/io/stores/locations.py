"""From a URL to the store that serves it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from gpuframe.io.stores.buckets import BucketPath
from gpuframe.io.stores.handle import Remote
from gpuframe.io.stores.options import store_options
from gpuframe.io.stores.web import WebFile
from planner.errors import FileError
from planner.urls import without_secrets

_STORES = {"s3": "s3", "s3a": "s3", "gs": "gs", "gcs": "gs", "http": "http", "https": "http"}


def locate(operation: str, url: str, storage_options: Mapping[str, Any] | None) -> Remote:
    scheme, _, path = url.partition("://")
    scheme, shown = scheme.lower(), without_secrets(url)
    failure = f"{operation}: cannot read {shown!r}"
    if (store := _STORES.get(scheme)) is None:
        raise FileError(
            f"{failure}: it is not a local path, or a str that starts with s3://, gs://, "
            "https:// or http://."
        )
    options = store_options(operation, store, storage_options)
    if not options.allows_http and (options.endpoint or url).lower().startswith("http:"):
        raise FileError(f"{failure}: the storage option allow_http is false.")
    if store == "http":
        return WebFile(url, options)
    if shown != url:
        raise FileError(f"{failure}: pass its credentials and options as storage_options.")
    if not path.partition("/")[0] or "\0" in path:
        raise FileError(f"{failure}: expected a bucket and a key, as in {scheme}://bucket/key.")
    return BucketPath(scheme, store, path, options)
