"""Tables of SQL functions, each a Python function that builds an expression from its arguments."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from functools import partial

from planner.functions import python_value
from planner.functions.registry import Definition
from planner.ir.expr import Expr, Literal
from planner.ir.function import FUNCTIONS
from planner.sql.parse.errors import BindError

Builder = Callable[..., Expr]


class FunctionTable(dict[str, Builder]):
    def define(self, *names: str) -> Callable[[Builder], Builder]:
        def register(builder: Builder) -> Builder:
            self.update(dict.fromkeys(names, builder))
            return builder

        return register

    def include(self, kind: type[Definition], builder: Builder) -> None:
        """Add the registry's functions of one kind. `builder` takes a definition first."""
        for function in FUNCTIONS.values():
            if isinstance(function, kind):
                self.update(dict.fromkeys(function.sql, partial(builder, function)))

    def build(self, name: str, args: Sequence[Expr], *context: object) -> Expr:
        """Call the builder of `name` with `context` and then `args`, if it takes so many."""
        builder = self[name]
        if isinstance(builder, partial) and len(args) != builder.args[0].arity:
            raise _wrong_arity(name, args)
        try:
            inspect.signature(builder).bind(*context, *args)
        except TypeError:
            raise _wrong_arity(name, args) from None
        return builder(*context, *args)


def _wrong_arity(name: str, args: Sequence[Expr]) -> BindError:
    return BindError(f"{name}() cannot take {len(args)} argument{'' if len(args) == 1 else 's'}.")


SCALARS = FunctionTable()
"""Filled by the modules that `translation` imports."""
WINDOW_FUNCTIONS = FunctionTable()
"""Filled by `windows`."""


def constant(value: Expr, what: str) -> object:
    """The Python value of an argument that must be known when the query is built."""
    if not isinstance(value, Literal) or value.value is None:
        raise BindError(f"{what} must be a literal, and not null.")
    return python_value(value)
