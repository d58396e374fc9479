"""Files on HTTP servers, through urllib3 and its retries.

fsspec's HTTP file system neither retries nor tells which version a range came from.
"""

from __future__ import annotations

import logging
import os
import re
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any
from urllib.parse import unquote, urlsplit

from gpuframe.io.stores.handle import Remote, RemoteFile, Span, StoreError, Version, changed
from gpuframe.io.stores.options import StoreOptions
from planner.urls import without_secrets

_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
_MAX_REDIRECTS = 10
_KEPT_CONNECTIONS = 64
_CONTENT_RANGE = re.compile(r"bytes (\d+)-\d+/(\d+)")

_is_own_request = ContextVar("is_own_request", default=False)


@dataclass(frozen=True)
class WebFile(Remote):
    address: str = field(repr=False)
    """The URL with its secrets."""
    options: StoreOptions

    @property
    def url(self) -> str:
        return without_secrets(self.address)

    def content_unless_ranged(self) -> bytes | None:
        response = self._get((0, 1))
        if response.status == 200:
            return bytes(response.data)
        is_ranged = _validator(response) and _size(response)
        return None if is_ranged else bytes(self._get(None).data)

    def open(self) -> RemoteFile:
        # A URL that is signed for GET does not allow HEAD.
        first = self._get((0, 1))
        size, validator = _size(first), _validator(first)
        if size is None:
            raise changed()

        def fetch(span: Span) -> bytes:
            response = self._get(span)
            if (_size(response), _validator(response)) != (size, validator):
                raise changed()
            if not response.headers["Content-Range"].startswith(f"bytes {span[0]}-"):
                raise StoreError("the server sent another range than was asked for")
            return bytes(response.data)

        # The query string may be what chooses the file.
        identity = self.address, size, validator
        return RemoteFile.of(Version(identity, size, fetch, confirm=lambda: None))

    def _get(self, span: Span | None) -> Any:
        urllib3 = _urllib3()
        own = _is_own_request.set(True)
        try:
            response = self._response(span)
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            cause = _cause_of(error)
        else:
            # 416 refuses a range beyond the end, as of an empty file.
            if response.status in ((200, 206, 416) if span else (200,)):
                return response
            cause = f"the server answered with HTTP status {response.status}"
        finally:
            _is_own_request.reset(own)
        # Raised out here, so that the library's error, which quotes the URL, is not chained.
        raise StoreError(cause)

    def _response(self, span: Span | None) -> Any:
        from urllib.request import getproxies, proxy_bypass

        urllib3, options, parts = _urllib3(), self.options, urlsplit(self.address)
        host = parts.netloc.rpartition("@")[2]
        headers = urllib3.make_headers(basic_auth=_login(self.address), basic_auth_encoding="utf-8")
        if span:
            headers["Range"] = f"bytes={span[0]}-{sum(span) - 1}"
        count = options.max_retries
        retries = urllib3.Retry(
            total=None,
            connect=count,
            read=count,
            status=count,
            other=0,
            redirect=_MAX_REDIRECTS,
            status_forcelist=_TRANSIENT_STATUSES,
            backoff_factor=0.1,
            raise_on_status=False,
            respect_retry_after_header=False,  # It may ask for hours.
        )
        proxy = None if proxy_bypass(host) else getproxies().get(parts.scheme)
        return _connections(proxy, os.getpid()).request(
            "GET",
            parts._replace(netloc=host, fragment="").geturl(),
            headers=headers,
            retries=retries,
            timeout=urllib3.Timeout(connect=options.connect_timeout, read=options.timeout),
            decode_content=False,  # Ranges count the bytes as they are stored.
        )


def _size(response: Any) -> int | None:
    found = _CONTENT_RANGE.fullmatch(response.headers.get("Content-Range", ""))
    return int(found[2]) if found and response.status == 206 else None


def _validator(response: Any) -> str:
    # Mirrors of one file may differ in its time.
    return str(response.headers.get("ETag") or response.headers.get("Last-Modified", ""))


def _login(url: str) -> str | None:
    parts = urlsplit(url)
    has_login = parts.username is not None
    return unquote(f"{parts.username}:{parts.password or ''}") if has_login else None


def _cause_of(error: BaseException) -> str:
    """The system's words or the error's class. urllib3's messages quote URLs, also redirected."""
    while inner := error.__cause__:
        error = inner
    if type(error).__name__ == "ResponseError":
        return "the server redirects too often"
    return f"the request failed ({getattr(error, 'strerror', None) or type(error).__name__})"


@cache
def _urllib3() -> Any:
    try:
        import urllib3
    except ImportError:
        raise StoreError("HTTP needs urllib3. Install gpuframe[http]") from None
    # It logs each retry and redirect with the query string.
    for name in ("connection", "connectionpool", "poolmanager", "response", "util.retry"):
        logging.getLogger(f"urllib3.{name}").addFilter(lambda _: not _is_own_request.get())
    return urllib3


@lru_cache(maxsize=4)
def _connections(proxy: str | None, process: int) -> Any:
    """A forked process must not share them."""
    urllib3 = _urllib3()
    if proxy is None:
        return urllib3.PoolManager(maxsize=_KEPT_CONNECTIONS)
    headers = urllib3.make_headers(proxy_basic_auth=_login(proxy))
    return urllib3.ProxyManager(proxy, proxy_headers=headers, maxsize=_KEPT_CONNECTIONS)
