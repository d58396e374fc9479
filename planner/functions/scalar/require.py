"""A check on the data, as an expression."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from planner.functions.registry import CallContext, ScalarFunction, call, returning
from planner.ir.expr import Call, Expr, Literal
from planner.ir.predicates import Op, is_call
from planner.ir.types import Boolean
from planner.physical.operand import Operand, boolean
from planner.physical.values import YES


class RequireOptions(NamedTuple):
    problem: str
    noun: str


def require(
    condition: Expr, problem: str, *, shown: Sequence[Expr] | None = None, noun: str = "value"
) -> Expr:
    """`condition`, but a row that reaches it and finds it false raises ComputeError.

    The error shows that row's `shown` values, and calls each a `noun`. By default that is what
    the condition tests first.
    """
    shown = _tested(condition) if shown is None else shown
    return call("require", condition, *shown, options=(problem, noun))


def _tested(condition: Expr) -> list[Expr]:
    while is_call(condition, Op.AND, Op.OR, Op.NOT):
        condition = condition.args[0]
    args = condition.args if isinstance(condition, Call) else ()
    return [arg for arg in args if not isinstance(arg, Literal)][:1]


@ScalarFunction(
    "require",
    returning(Boolean),
    propagates_nulls=False,
    reads_codes=True,
    can_raise=lambda _: True,
    options=RequireOptions,
    display=lambda node: ("require", node.args[:1], [node.options.problem]),
)
def _require(ctx: CallContext[RequireOptions], condition: Operand, *shown: Operand) -> Operand:
    ctx.fail_if(condition.is_false, ctx.options.problem, shown=shown, noun=ctx.options.noun)
    return boolean(YES, condition.valid)
