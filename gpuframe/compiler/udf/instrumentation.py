"""A pass over Numba's IR that makes a user's function report faults, each with its line.

It follows each integer operation with a check, fits each result to the declared type, and turns
each `raise` into a fault. The CPU's and the GPU's compilers have IR classes of their own, so the
pass is given the module that holds them.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any

from gpuframe.compiler.udf.faults import abandon_if, fitted
from planner.functions.udf.snapshots import Place
from planner.physical.abi import Fault

Checks = Mapping[tuple[Callable[..., Any], int], Any]
"""For an operation and its arity, a device function of (fault code, result, operands)."""


@dataclass(frozen=True)
class Instrumentation:
    """What the pass needs. It rewrites only functions that have one as `instrumentation`."""

    sites: Mapping[Place, int]
    """The first fault code of each line."""
    checks: Checks
    like: object
    """A value of the declared type, or None."""


@cache
def install(rewrites: ModuleType, ir: ModuleType) -> None:
    @rewrites.register_rewrite("before-inference")
    class ReportFaults(rewrites.Rewrite):  # type: ignore[name-defined,misc]
        def __init__(self, _: Any) -> None:
            self._done: set[int] = set()

        def match(self, function: Any, block: Any, *_: Any) -> bool:
            # Numba asks about every function that it compiles in this process, ours or not.
            self._plan: Any = getattr(function.func_id.func, "instrumentation", None)
            self._function, self._block = function, block
            return isinstance(self._plan, Instrumentation) and id(block) not in self._done

        def apply(self) -> Any:
            self._block.body = _BlockWriter(ir, self._plan, self._function, self._block).rewritten()
            self._done.add(id(self._block))
            return self._block


class _BlockWriter:
    def __init__(self, ir: ModuleType, plan: Instrumentation, function: Any, block: Any) -> None:
        self._ir, self._plan, self._function, self._block = ir, plan, function, block
        self._body: list[Any] = []
        self._loc = block.loc

    def rewritten(self) -> list[Any]:
        ir = self._ir
        raises = isinstance(self._block.terminator, ir.Raise | ir.StaticRaise)
        for statement in self._block.body:
            self._loc = statement.loc
            value = statement.value if isinstance(statement, ir.Assign) else None
            if raises and statement is self._block.terminator:
                self._raise()
            elif raises and not isinstance(value, ir.Arg):
                continue  # Building the message would need Python.
            elif isinstance(statement, ir.Return) and self._plan.like is not None:
                like = self._global(self._plan.like)
                result = self._call(fitted, self._site(), statement.value, like)
                self._return(result)
            elif isinstance(value, ir.Expr):
                self._checked(statement)
            else:
                self._body.append(statement)
        return self._body

    def _raise(self) -> None:
        self._call(abandon_if, self._global(True), self._site(Fault.RAISED))
        if self._plan.like is None:
            self._body.append(self._ir.StaticRaise(Exception, None, self._loc))
        else:
            # Never reached, but it gives a type to a function that always raises.
            like = self._global(self._plan.like)
            self._return(self._call(fitted, self._site(), like, like))

    def _return(self, result: Any) -> None:
        cast = self._assign(self._ir.Expr.cast(result, self._loc))
        self._body.append(self._ir.Return(cast, self._loc))

    def _checked(self, statement: Any) -> None:
        operation, operands = self._operation(statement.value)
        if (check := self._plan.checks.get((operation, len(operands)))) is not None:
            # The target may be one of the operands, which the check still needs.
            statement.value = result = self._assign(statement.value)
            self._call(check, self._site(), result, *operands)
        self._body.append(statement)

    def _operation(self, expr: Any) -> tuple[Any, list[Any]]:
        match expr.op:
            case "binop":
                return expr.fn, [expr.lhs, expr.rhs]
            case "inplace_binop":
                return expr.immutable_fn, [expr.lhs, expr.rhs]
            case "unary":
                return expr.fn, [expr.value]
            case "call":
                with contextlib.suppress(self._ir.ConstantInferenceError):
                    return self._function.infer_constant(expr.func), list(expr.args)
        return None, []

    def _site(self, kind: int = 0) -> Any:
        code = self._plan.sites.get((self._loc.filename, self._loc.line), 1) + kind
        # As a literal, each site would compile a check of its own.
        return self._assign(self._ir.Const(code, self._loc, use_literal_type=False))

    def _global(self, value: object) -> Any:
        return self._assign(self._ir.Global("support", value, self._loc))

    def _call(self, function: object, *args: Any) -> Any:
        return self._assign(self._ir.Expr.call(self._global(function), list(args), (), self._loc))

    def _assign(self, value: Any) -> Any:
        variable = self._block.scope.make_temp(self._loc)
        self._function._definitions[variable.name] = [value]
        self._body.append(self._ir.Assign(value, variable, self._loc))
        return variable
