"""Interning (hash-consing) of the most common expression nodes.

Checking types and taking digests would be most of the cost of a small query that runs again.
Expression nodes are immutable and refer to no table, so keeping some is safe and costs little.
"""

from __future__ import annotations

from functools import lru_cache, partial

from planner import functions
from planner.bind.expressions import aggregates
from planner.ir import expr
from planner.ir.types import DataType

_remembering = lru_cache(maxsize=1024, typed=True)

column = _remembering(expr.Column)
reduction = _remembering(aggregates.reduction)
_literal = _remembering(functions.literal)


@_remembering
def row_wise_call(name: str, options: tuple[object, ...], *args: expr.Expr) -> expr.Expr:
    if name == "add" and any(arg.dtype.is_text() for arg in args):
        name = "concat"
    return aggregates.row_wise(name, partial(functions.call, name, options=options), *args)


def literal(value: object, dtype: DataType | None) -> expr.Expr:
    # Elsewhere equal values can be different literals: 0.0 and -0.0, decimals, time zones.
    is_key = type(value) in (int, str, bool) or (type(value) is float and value != 0)
    return (_literal if is_key else functions.literal)(value, dtype)
