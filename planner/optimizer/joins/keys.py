"""Equi-join key extraction: equalities between a join's sides become its keys."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from planner.functions import aggregate, call, case, cast, common_type, conjunction, literal
from planner.ir.expr import Expr
from planner.ir.plan import GroupBy, Join, Plan, unused_name
from planner.ir.predicates import conjuncts, is_call
from planner.ir.types import Null
from planner.optimizer.rules.host_call_placement import can_fail

_Side = tuple[Plan, list[Expr]]
"""An input of a join, and the conjuncts so far that read only its columns."""


def with_condition(join: Join, terms: Sequence[Expr]) -> Join:
    """The join with `terms` as its condition, after extracting the equi-join keys."""
    keys = dict.fromkeys(zip(join.left_keys, join.right_keys, strict=True))
    nulls_equal, rest = join.nulls_equal, list(terms)
    # One flag covers all keys, so only one kind of equality can supply them.
    for function, matches_nulls in (("eq", False), ("eq_missing", True)):
        for term in terms:
            pair = _key_pair(term, function, join)
            if pair and not any(map(can_fail, pair)) and (not keys or nulls_equal == matches_nulls):
                keys[pair], nulls_equal = None, matches_nulls
                rest.remove(term)
    if rest == conjuncts(join.condition) and len(rest) == len(terms):
        return join
    return replace(
        join,
        left_keys=tuple(left for left, _ in keys),
        right_keys=tuple(right for _, right in keys),
        condition=conjunction(rest),
        nulls_equal=nulls_equal,
    )


def extract_fallible_key(join: Join) -> Plan | None:
    """Turn a nested-loop join into a hash join on a key that can raise, such as `a.year + 1`.

    A key is computed for every row of its side. So it is guarded by the earlier conjuncts on that
    side, and by a test that some row of the other side passes its own.
    """
    if join.left_keys:
        return None
    terms = conjuncts(join.condition)
    sides: tuple[_Side, _Side] = (join.left, []), (join.right, [])
    for index, term in enumerate(terms):
        if pair := _key_pair(term, "eq", join):
            name = unused_name("rows", join.left.schema, join.right.schema)
            other_name = unused_name(name, [name], join.left.schema, join.right.schema)
            left, left_key = _guarded(pair[0], sides[0], sides[1], name)
            right, right_key = _guarded(pair[1], sides[1], sides[0], other_name)
            keyed = replace(
                join,
                left=left,
                right=right,
                left_keys=(left_key,),
                right_keys=(right_key,),
                condition=conjunction(terms[:index] + terms[index + 1 :]),
                nulls_equal=False,
            )
            return keyed.select(join.schema)
        guards = [tests for side, tests in sides if term.columns <= side.schema.keys()]
        if not guards or can_fail(term):
            break
        guards[0].append(term)
    return None


def _guarded(key: Expr, ours: _Side, theirs: _Side, count_name: str) -> tuple[Plan, Expr]:
    (side, tests), (other, other_tests) = ours, theirs
    if not key.can_raise:
        return side, key
    count = GroupBy(other, (), ((count_name, aggregate("len", where=conjunction(other_tests))),))
    reached = conjunction([call("gt", count.column(count_name), literal(0)), *tests])
    return Join(side, count, "inner"), case([(reached, key)], None)


def _key_pair(term: Expr, function: str, join: Join) -> tuple[Expr, Expr] | None:
    """The left's and the right's operand of an equality between the sides, in one type."""
    if not (is_call(term, function) and all(operand.columns for operand in term.args)):
        return None
    for left, right in (term.args, term.args[::-1]):
        if left.columns <= join.left.schema.keys() and right.columns <= join.right.schema.keys():
            return _in_one_type(left, right, function)
    return None


def _in_one_type(left: Expr, right: Expr, function: str) -> tuple[Expr, Expr] | None:
    """Cast to a common type. A comparison's operands differ only if that cast could overflow."""
    if left.dtype == right.dtype:
        return None if left.dtype == Null else (left, right)
    if function == "eq_missing":
        return None
    # A value beyond the common type becomes null, and it had no equal on the other side.
    dtype = common_type("join", (left, right))
    return cast(left, dtype, strict=False), cast(right, dtype, strict=False)
