"""Joins with Polars' naming rules (suffixes, coalesced keys), on a node that needs unique names."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Literal as OneOf
from typing import get_args

from planner.bind.checks import require_choice, require_distinct, require_key, require_name
from planner.bind.relations.columns import rename
from planner.bind.relations.rows import predicate_of
from planner.errors import InvalidOperationError, SchemaError
from planner.functions import call, unify
from planner.ir.display import show
from planner.ir.expr import Column, Expr, Named, substitute
from planner.ir.plan import Join, JoinKind, Plan, projected, unused_name
from planner.ir.types import Float, Null, Schema

How = OneOf[JoinKind, "cross"]
Validation = OneOf["m:m", "m:1", "1:m", "1:1"]
Order = OneOf["none", "left", "left_right", None]


class JoinSides:
    """The inputs of a join, and the names that the right's columns take beside the left's."""

    def __init__(self, left: Plan, right: Plan, suffix: str) -> None:
        require_name("join", suffix)
        self.left, self.right, self.suffix = left, right, suffix
        self.new_names: dict[str, str] = {}
        for name in right.schema:
            if name in left.schema:
                taken = (left.schema, right.schema, self.new_names.values())
                self.new_names[name] = unused_name(name + suffix, *taken)

    @cached_property
    def right_columns(self) -> dict[str, Column]:
        """Each column of the right side, under its name in the join's output."""
        return {
            name: Column(dtype, self.new_names.get(name, name))
            for name, dtype in self.right.schema.items()
        }

    @property
    def schema(self) -> Schema:
        """The columns that a join condition may read."""
        right = {column.name: column.dtype for column in self.right_columns.values()}
        return {**self.left.schema, **right}


def join(
    sides: JoinSides,
    how: How,
    left_keys: Sequence[Expr],
    right_keys: Sequence[Expr],
    conditions: Sequence[Expr],
    *,
    validate: Validation,
    nulls_equal: bool,
    coalesce: bool | None,
    maintain_order: Order,
) -> Plan:
    """Keys are over their own side's names, and `conditions` over `sides.schema`."""
    require_choice("join", "how", how, get_args(How))
    require_choice("join", "validate", validate, get_args(Validation))
    require_choice("join", "maintain_order", maintain_order, get_args(Order))
    _require_key_counts(how, len(left_keys), len(right_keys), bool(conditions), validate)
    for expr in conditions:
        _require_row_local("join", expr)

    pairs = list(zip(left_keys, right_keys, strict=True))
    joined = Join(
        sides.left,
        rename(sides.right, sides.new_names),
        "inner" if how == "cross" else how,
        *comparable_keys("join", pairs, sides),
        predicate_of("join", conditions),
        nulls_equal=bool(nulls_equal),
        ordered=maintain_order != "none",
        left_repeats_error=_repeats_error(validate, "left", left_keys),
        right_repeats_error=_repeats_error(validate, "right", right_keys),
    )
    if how in ("semi", "anti"):
        return joined
    merges = how != "full" if coalesce is None else coalesce
    return projected(joined, joined_columns("join", sides, how, key_names(pairs) if merges else []))


def comparable_keys(
    operation: str, pairs: Sequence[tuple[Expr, Expr]], sides: JoinSides
) -> tuple[tuple[Expr, ...], tuple[Expr, ...]]:
    """The left keys and the right, each pair in one type, over the names of the joined rows."""
    for expr in (key for pair in pairs for key in pair):
        require_key(operation, expr)
        _require_row_local(operation, expr)
    unified = [_in_one_type(operation, left, right) for left, right in pairs]
    rights = (substitute(right, sides.right_columns) for _, right in unified)
    return tuple(left for left, _ in unified), tuple(rights)


def _require_key_counts(
    how: How, left: int, right: int, has_condition: bool, validate: Validation
) -> None:
    if left != right:
        problem = f"left_on has {left} keys and right_on has {right}. Give one for each."
    elif how == "cross" and left:
        problem = "a cross join takes no keys. Drop them, or choose another how."
    elif not (left or has_condition or how == "cross"):
        problem = "give on, or left_on and right_on. For every pair of rows, pass how='cross'."
    elif not left and validate != "m:m":
        problem = f"validate={validate!r} needs keys to check. Give on, or drop validate."
    else:
        return
    raise InvalidOperationError(f"join: {problem}")


def _require_row_local(operation: str, expr: Expr) -> None:
    if not expr.is_row_local:
        raise InvalidOperationError(
            f"{operation}: {show(expr)} reads other rows, so it cannot be a key or a condition. "
            "Compute it first with with_columns()."
        )


def _in_one_type(operation: str, left: Expr, right: Expr) -> tuple[Expr, ...]:
    unified = unify(operation, (left, right))
    # Rounding an exact key to a float would match rows that differ.
    has_exact = any(not isinstance(key.dtype, Float) and key.dtype != Null for key in (left, right))
    if has_exact and isinstance(unified[0].dtype, Float):
        raise SchemaError(
            f"{operation}: the key {show(left)} is {left.dtype} on the left, and {show(right)} is "
            f"{right.dtype} on the right. Cast one to the other's type."
        )
    return unified


def _repeats_error(validate: Validation, side: str, keys: Sequence[Expr]) -> str | None:
    if validate[0 if side == "left" else -1] == "m":
        return None
    return (
        f"join: validate={validate!r} failed, as the {side} frame repeats a value of "
        f"{', '.join(map(show, keys))}. Remove the repeats with unique()."
    )


def key_names(pairs: Sequence[tuple[Expr, Expr]]) -> list[tuple[str, str]]:
    """The key columns that may be coalesced. As in Polars, none are if any key is computed."""
    names = [(a.name, b.name) for a, b in pairs if isinstance(a, Column) and isinstance(b, Column)]
    return names if len(names) == len(pairs) else []


def joined_columns(
    operation: str, sides: JoinSides, how: How, merged_keys: Sequence[tuple[str, str]]
) -> Named:
    left = dict(sides.left.all_columns)
    right = dict(sides.right_columns)
    for left_name, right_name in merged_keys:
        if how == "right":
            left.pop(left_name, None)
            continue
        right.pop(right_name, None)
        if how == "full":
            left[left_name] = call("coalesce", left[left_name], sides.right_columns[right_name])
    outputs = (
        *left.items(),
        *((name + sides.suffix if name in left else name, right[name]) for name in right),
    )
    require_distinct(operation, [name for name, _ in outputs], "Pass another suffix.")
    return outputs
