"""Vertical and diagonal concatenation (UNION ALL)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal as OneOf
from typing import get_args

from planner import limits
from planner.bind.checks import require_choice
from planner.errors import SchemaError
from planner.functions import cast, common_type
from planner.ir.expr import Expr, Literal
from planner.ir.plan import Concat, Plan, projected
from planner.ir.types import DataType, Null

ConcatMethod = OneOf["vertical", "vertical_relaxed", "diagonal", "diagonal_relaxed"]


def concat(parts: Sequence[Plan], how: ConcatMethod) -> Plan:
    require_choice("concat", "how", how, get_args(ConcatMethod))
    if how.startswith("vertical"):
        _require_same_names(parts)
    names = dict.fromkeys(name for part in parts for name in part.schema)
    schema = {name: _result_type(name, parts, how) for name in names}
    aligned = tuple(
        projected(part, tuple((name, _column_as(part, name, schema[name])) for name in schema))
        for part in parts
    )
    # Flatten nested concats, or appending frames in a loop would copy rows quadratically.
    flat = tuple(
        leaf for part in aligned for leaf in (part.parts if isinstance(part, Concat) else [part])
    )
    limits.admit_plan("concat", len(flat))
    return flat[0] if len(flat) == 1 else Concat(flat)


def _require_same_names(parts: Sequence[Plan]) -> None:
    names = list(parts[0].schema)
    for position, part in enumerate(parts):
        if list(part.schema) != names:
            raise SchemaError(
                f"concat: frame 0 has the columns {names}, but frame {position} has "
                f"{list(part.schema)}. Pass how='diagonal' to match them by name."
            )


def _result_type(name: str, parts: Sequence[Plan], how: ConcatMethod) -> DataType:
    columns = [part.column(name) for part in parts if name in part.schema]
    dtypes = list(dict.fromkeys(column.dtype for column in columns if column.dtype != Null))
    if len(dtypes) <= 1:
        return dtypes[0] if dtypes else Null
    if how.endswith("relaxed"):
        return common_type("concat", columns)
    raise SchemaError(
        f"concat: column {name!r} is {dtypes[0]} in one frame and {dtypes[1]} in another. "
        f"Cast one, or pass how='{how}_relaxed'."
    )


def _column_as(part: Plan, name: str, dtype: DataType) -> Expr:
    return cast(part.column(name), dtype) if name in part.schema else Literal(dtype, None)
