"""Sort keys. A string key may have ORDER BY's suffixes: "ts DESC NULLS FIRST"."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gpuframe.api.expr.arguments import IntoExpr, IntoExprs, as_value, flattened
from gpuframe.api.expr.unbound import ExprScope, Node, UnboundExpr
from planner.errors import InvalidOperationError
from planner.ir.expr import Direction, Ordering
from planner.ir.types import Schema

Flags = bool | Sequence[bool]
"""One choice for all keys, or one for each."""

_ORDER = re.compile(
    r"(?<=\S)(?:\s+(?P<direction>ASC|DESC))?(?:\s+NULLS\s+(?P<nulls>FIRST|LAST))?\s*\Z",
    re.IGNORECASE | re.ASCII,
)


class _Key(NamedTuple):
    node: Node
    text: str = ""
    descending: bool | None = None
    nulls_last: bool | None = None
    """None, here and in `descending`, if the text does not say."""


class SortKeys:
    """A flag that is None was not given, so it cannot contradict a key's text."""

    def __init__(self, values: Iterable[IntoExprs]) -> None:
        self._values: list[IntoExpr] = flattened(values)
        self.unbound_exprs = list(map(_unbound, self._values))

    def resolve(
        self, scope: ExprScope, descending: Flags | None, nulls_last: Flags | None
    ) -> Ordering:
        keys = self._keys(scope)
        flips = _resolve_flags(scope, "descending", descending, keys, [k.descending for k in keys])
        nulls = _resolve_flags(scope, "nulls_last", nulls_last, keys, [k.nulls_last for k in keys])
        # ASC and DESC make the text SQL, where nulls come last unless something says otherwise.
        return tuple(
            (key.node, Direction(bool(flip), key.descending is not None if last is None else last))
            for key, flip, last in zip(keys, flips, nulls, strict=True)
        )

    def resolve_extremes(
        self, scope: ExprScope, reverse: Flags | None, *, greatest: bool
    ) -> Ordering:
        """As `resolve`, for the order whose first rows top_k or bottom_k keeps."""
        keys = self._keys(scope)
        for key in keys:
            # The bottom of a descending list has the least values; bottom_k reversed, the greatest.
            if not greatest and (key.descending, key.nulls_last) != (None, None):
                raise InvalidOperationError(
                    f"bottom_k: the order in {key.text!r} could mean either end. "
                    "Use top_k, which keeps the first rows in that order."
                )
        written = [None if key.descending is None else not key.descending for key in keys]
        flips = _resolve_flags(scope, "reverse", reverse, keys, written)
        return tuple(
            (key.node, Direction(bool(flip) != greatest, key.nulls_last is not False))
            for key, flip in zip(keys, flips, strict=True)
        )

    def _keys(self, scope: ExprScope) -> list[_Key]:
        keys = []
        for value, unbound in zip(self._values, self.unbound_exprs, strict=True):
            order = (value, *_split(value, scope.schema)[1:]) if isinstance(value, str) else ()
            keys += [_Key(node, *order) for node in scope.nodes([unbound])]
        return keys


def _unbound(value: IntoExpr) -> UnboundExpr:
    if not isinstance(value, str):
        return as_value(value)
    return UnboundExpr(
        "col",
        lambda scope: scope.column_or_sql(_split(value, scope.schema)[0], "sort key"),
        details=(value,),
    )


def _split(text: str, schema: Schema) -> tuple[str, bool | None, bool | None]:
    """The text without its order, whether it says DESC, and whether it says NULLS LAST."""
    if text in schema or not (order := _ORDER.search(text)) or not order.lastgroup:
        return text, None, None
    direction, nulls = order.group("direction", "nulls")
    return (
        text[: order.start()],
        direction.upper() == "DESC" if direction else None,
        nulls.upper() == "LAST" if nulls else None,
    )


def _resolve_flags(
    scope: ExprScope,
    argument: str,
    flags: Flags | None,
    keys: list[_Key],
    written: list[bool | None],
) -> list[bool | None]:
    """Each key's flag, from the argument or else from its text."""
    if flags is None:
        return written
    given = for_each_key(scope.operation, argument, flags, len(keys))
    for key, said, flag in zip(keys, written, given, strict=True):
        if said not in (None, flag):
            raise InvalidOperationError(
                f"{scope.operation}: {key.text!r} contradicts {argument}={flags!r}. "
                "Give the order in one place."
            )
    return list(given)


def for_each_key(operation: str, argument: str, flags: Flags, count: int) -> list[bool]:
    each = list(flags) if isinstance(flags, Sequence) else [flags] * count
    if len(each) != count or not all(flag in (True, False) for flag in each):
        raise InvalidOperationError(
            f"{operation}: {argument} must be a Boolean, or one for each of the {count} keys, "
            f"not {flags!r}."
        )
    return list(map(bool, each))
