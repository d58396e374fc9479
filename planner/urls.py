"""URLs as they may be shown: without a user, a password or a query string, which may be signed."""

from __future__ import annotations

import re

_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]+://"
# pathlib drops the second slash.
_START = re.compile(rf"\s*(?:{_SCHEME}|https?:/)")
_HOST = re.compile(r"(?:[^/?#]*@)?(?:\[[^/]*\]|[^/?#:@]*)(?::\d+)?(?=[/?#]|$)")
_BUCKET_SCHEMES = ("s3", "s3a", "gs", "gcs")
_IN_TEXT = re.compile(rf"""(?<=')(?:{_SCHEME})(?:[^'\n]|'')*|{_SCHEME}[^\s'"]*""")


def is_url(name: str) -> bool:
    return bool(_START.match(name))


def without_secrets(name: str) -> str:
    """Whatever is not a URL is returned as it is."""
    if not (start := _START.match(name)):
        return name
    scheme, rest = start.group(), name[start.end() :]
    if host := _HOST.match(rest):
        rest = rest[host.group().rfind("@") + 1 :]
    else:  # A password with an unescaped slash, as AWS's keys have.
        rest = rest.rpartition("@")[2] if "@" in rest else ""
    # In a bucket, `?` is also a wildcard and `#` a letter.
    is_bucket = scheme.strip(" :/").lower() in _BUCKET_SCHEMES
    return scheme + re.split(r"\?[\w.-]+=" if is_bucket else "[?#]", rest)[0]


def text_without_secrets(text: str) -> str:
    """For a query or a message, which may quote URLs."""
    return _IN_TEXT.sub(lambda url: without_secrets(url.group()), text)
