"""Choosing columns by name, by pattern or by type."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from gpuframe.api.expr.arguments import IntoDataType, as_dtype
from gpuframe.api.expr.unbound import (
    ExprScope,
    UnboundExpr,
    columns_named,
    is_pattern,
    name_matches,
)
from planner.errors import InvalidOperationError
from planner.ir.expr import Named
from planner.ir.types import DataType, Datetime

Selector: TypeAlias = str | IntoDataType
Selectors: TypeAlias = Selector | Iterable[Selector]


def selected(selectors: Sequence[Selector]) -> UnboundExpr:
    """Names give their columns in the order asked for, unless one is a pattern."""
    names = [selector for selector in selectors if isinstance(selector, str)]
    if len(names) == len(selectors) and not any(map(is_pattern, names)):
        return columns_named(names)
    _require_selectors("col", selectors)
    if 0 < len(names) < len(selectors):
        raise InvalidOperationError("col: give either names or types, not both. Use two calls.")

    def make(scope: ExprScope) -> Named:
        for name in names:
            scope.column(name)  # Raises for one that is missing.
        columns = scope.matching("*")
        return tuple(pair for pair in columns if _fits(pair[0], pair[1].dtype, selectors))

    return UnboundExpr("col", make, (), selectors)


def excluding(unbound: UnboundExpr, selectors: Sequence[Selector]) -> UnboundExpr:
    _require_selectors("exclude", selectors)

    def make(scope: ExprScope) -> Named:
        return tuple(
            (name, node)
            for name, node in scope.resolve(unbound)
            if not _fits(name, scope.schema.get(name, node.dtype), selectors)
        )

    return UnboundExpr("exclude", make, (unbound,), selectors)


def _require_selectors(operation: str, selectors: Sequence[object]) -> None:
    for selector in selectors:
        if not isinstance(selector, str | DataType | type):
            raise InvalidOperationError(
                f"{operation}: a column name must be a string, not {selector!r}. "
                "Give names, patterns such as '^x.*$', or types."
            )


def _fits(name: str, dtype: DataType, selectors: Sequence[Selector]) -> bool:
    def fits(selector: Selector) -> bool:
        if isinstance(selector, str):
            return name_matches(name, selector)
        if isinstance(selector, type) and issubclass(selector, DataType):
            return isinstance(dtype, selector)
        if isinstance(selector, Datetime) and selector.time_zone == "*":  # Any zone.
            same_unit = isinstance(dtype, Datetime) and dtype.time_unit == selector.time_unit
            return same_unit and dtype != Datetime(selector.time_unit)
        return dtype == as_dtype("col", selector)

    return any(map(fits, selectors))
