"""Errors that point at their place in the SQL text."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from sqlglot import exp

from planner.errors import GpuFrameError, SQLError
from planner.urls import text_without_secrets

_EXCERPT_LENGTH = 30


class BindError(Exception):
    """An error that `reported` will locate in the text. `place` is a node or a character offset."""

    def __init__(
        self,
        message: str,
        place: exp.Expr | int | None = None,
        kind: type[GpuFrameError] = SQLError,
    ) -> None:
        super().__init__(message)
        self.place = place
        self.kind = kind


def unsupported(what: str, place: exp.Expr | int | None = None, hint: str = "") -> BindError:
    return BindError(f"{what} is not supported. {hint}".rstrip(), place)


@contextmanager
def at(node: exp.Expr) -> Iterator[None]:
    """Attach `node` as the location of any error that has none yet."""
    try:
        yield
    except BindError as error:
        if error.place is None:
            error.place = node
        raise
    except GpuFrameError as error:
        raise BindError(str(error), node, type(error)) from None


@contextmanager
def reported(text: str, operation: str) -> Iterator[None]:
    """Turn a `BindError` into the user's error, with its line, column and an excerpt of `text`."""
    try:
        yield
    except RecursionError:
        raise SQLError(f"{operation}: the SQL is nested too deeply. Split it into steps.") from None
    except BindError as error:
        offset = _offset(error.place)
        line = text.count("\n", 0, offset) + 1
        column = offset - text.rfind("\n", 0, offset)
        start = len(text_without_secrets(text[:offset]))
        excerpt = text_without_secrets(text)[start : start + _EXCERPT_LENGTH].partition("\n")[0]
        # It stays reachable from the user's error, and may quote a signed URL.
        error.args, error.__context__ = (text_without_secrets(str(error)),), None
        message = f"{operation}: {error} (line {line}, column {column}, near {excerpt!r})"
        printable = "".join(c if c.isprintable() else repr(c)[1:-1] for c in message)
        raise error.kind(printable) from None


def _offset(place: exp.Expr | int | None) -> int:
    """sqlglot locates only names and literals, so another node takes the first one it contains."""
    while isinstance(place, exp.Expr):
        if starts := [node.meta["start"] for node in place.walk() if "start" in node.meta]:
            return int(min(starts))
        place = place.parent
    return place or 0
