"""`storage_options`, under the names that Polars takes from the object_store crate."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from planner.errors import InvalidOperationError, suggestion

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_FLAGS = {
    **dict.fromkeys(("true", "1", "yes", "on"), True),
    **dict.fromkeys(("false", "0", "no", "off"), False),
}


@dataclass(frozen=True)
class StoreOptions:
    key_id: str | None = field(default=None, repr=False)
    secret_key: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)
    is_anonymous: bool = False
    region: str | None = None
    endpoint: str | None = None
    allows_http: bool = True
    is_virtual_hosted: bool = False
    max_retries: int = 2
    retry_timeout_ms: int = 10_000
    timeout: float = 30
    connect_timeout: float = 5

    @property
    def secrets(self) -> list[str]:
        return list(filter(None, (self.key_id, self.secret_key, self.token)))


def _text(value: object) -> str:
    if not (isinstance(value, str) and value and value.isprintable()):
        raise ValueError("one line of text")
    return value


def _endpoint(value: object) -> str:
    if not re.fullmatch(r"https?://[^\s@?#]+", text := _text(value)):
        raise ValueError("an http:// or https:// address with no password or query")
    return text.rstrip("/")


def _flag(value: object) -> bool:
    if (text := str(value).lower()) not in _FLAGS:
        raise ValueError("true or false")
    return _FLAGS[text]


def _count(value: object) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", str(value)):
        raise ValueError("a whole number that is not negative")
    return int(str(value))


def _duration(value: object) -> float:
    if not (found := re.fullmatch(r"([1-9][0-9]{0,5}) ?(ms|s|m|h)", str(value))):
        raise ValueError("a duration such as '30s' or '500ms'")
    return int(found[1]) * _SECONDS[found[2]]


_Keys = dict[str, tuple[str, Callable[[object], Any]]]
"""The field that each key sets, and its parser."""

_CLIENT: _Keys = {
    "max_retries": ("max_retries", _count),
    "timeout": ("timeout", _duration),
    "connect_timeout": ("connect_timeout", _duration),
    "allow_http": ("allows_http", _flag),
}
_S3: _Keys = {
    "access_key_id": ("key_id", _text),
    "secret_access_key": ("secret_key", _text),
    "session_token": ("token", _text),
    "token": ("token", _text),
    "region": ("region", _text),
    "default_region": ("default_region", _text),
    "endpoint_url": ("endpoint", _endpoint),
    "endpoint": ("endpoint", _endpoint),
    "skip_signature": ("is_anonymous", _flag),
    "virtual_hosted_style_request": ("is_virtual_hosted", _flag),
    **_CLIENT,
}
_GCS: _Keys = {
    "bearer_token": ("token", _text),
    "token": ("token", _text),
    "base_url": ("endpoint", _endpoint),
    "skip_signature": ("is_anonymous", _flag),
    "retry_timeout_ms": ("retry_timeout_ms", _count),
    "allow_http": ("allows_http", _flag),
}
_KEYS = {"s3": _S3, "gs": _GCS, "http": _CLIENT}
_PREFIXES = {"s3": "aws_", "gs": "google_", "http": ""}
_CREDENTIAL_FILES = {
    "gs": ("service_account|application_credentials", "GOOGLE_APPLICATION_CREDENTIALS"),
    "s3": ("profile", "AWS_PROFILE"),
}
"""Keys for what pyarrow takes only from an environment variable."""
_S3_VARIABLES = {
    "AWS_ENDPOINT_URL_S3": "endpoint",
    "AWS_ENDPOINT_URL": "endpoint",
    "AWS_ENDPOINT": "endpoint",
    "AWS_REGION": "region",
    "AWS_DEFAULT_REGION": "region",
}


def require_option_names(operation: str, given: object) -> None:
    """For any source. A local one ignores the options, but a misspelt name is still an error."""
    if not isinstance(given, Mapping | None):
        raise InvalidOperationError(f"{operation}: storage_options must map names to values.")
    for key in given or ():
        if not any(_plain(store, key) in _KEYS[store] for store in _KEYS):
            raise _unknown(operation, key, "gs" if _is_like_gcs(key) else "s3")


def store_options(operation: str, store: str, given: Mapping[str, Any] | None) -> StoreOptions:
    """`store` is "s3", "gs" or "http". No error quotes a value."""
    found: dict[str, Any] = {}
    for key, value in (given or {}).items():
        if (name := _plain(store, key)) not in _KEYS[store]:
            raise _unknown(operation, key, store)
        setting, parse = _KEYS[store][name]
        parsed = _parsed(f"{operation}: the storage option {key!r}", parse, value)
        if found.setdefault(setting, parsed) != parsed:
            raise InvalidOperationError(
                f"{operation}: the storage option {key!r} is also given under another name."
            )
    if region := found.pop("default_region", None):
        found.setdefault("region", region)
    for variable, name in _S3_VARIABLES.items() if store == "s3" else ():
        if name not in found and (value := os.environ.get(variable)):
            found[name] = _parsed(f"{operation}: {variable}", _S3[name][1], value)
    options = StoreOptions(**found)
    if options.is_anonymous and options.secrets:
        problem = "skip_signature does not go with credentials"
    elif store == "s3" and options.secrets and not (options.key_id and options.secret_key):
        problem = "credentials need both aws_access_key_id and aws_secret_access_key"
    else:
        return options
    raise InvalidOperationError(f"{operation}: in storage_options, {problem}.")


def _plain(store: str, key: object) -> str:
    return str(key).lower().removeprefix(_PREFIXES[store])


def _is_like_gcs(key: object) -> bool:
    return bool(re.match(f"google_|{_CREDENTIAL_FILES['gs'][0]}", str(key).lower()))


def _parsed(subject: str, parse: Callable[[object], Any], value: object) -> Any:
    try:
        return parse(value)
    except ValueError as expected:
        raise InvalidOperationError(f"{subject} must be {expected}.") from None


def _unknown(operation: str, key: object, store: str) -> InvalidOperationError:
    name = _plain(store, key)
    if store in _CREDENTIAL_FILES and re.match(_CREDENTIAL_FILES[store][0], name):
        hint = f"Set the environment variable {_CREDENTIAL_FILES[store][1]} instead."
    else:
        hint = suggestion(name, _KEYS[store])
    return InvalidOperationError(
        f"{operation}: there is no storage option {key!r} for {store}://. {hint}"
    )
