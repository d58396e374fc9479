"""A check on the data, as an expression."""

from __future__ import annotations

from collections.abc import Sequence

from planner.functions.registry import CallContext, call, returning, scalar_function
from planner.ir.expr import Call, Expr, Literal
from planner.ir.types import Boolean
from planner.physical.operand import Operand, boolean
from planner.physical.values import YES

_CONNECTIVES = ("and", "or", "not")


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
    while isinstance(condition, Call) and condition.function in _CONNECTIVES:
        condition = condition.args[0]
    args = condition.args if isinstance(condition, Call) else ()
    return [arg for arg in args if not isinstance(arg, Literal)][:1]


@scalar_function(
    "require",
    returning(Boolean),
    propagates_nulls=False,
    reads_codes=True,
    can_raise=lambda _: True,
)
def _require(ctx: CallContext, condition: Operand, *shown: Operand) -> Operand:
    problem, noun = ctx.options
    ctx.fail_if(condition.is_false, problem, shown=shown, noun=noun)
    return boolean(YES, condition.valid)
