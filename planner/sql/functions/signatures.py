"""Tables of SQL functions, each a Python function that builds an expression from its arguments."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from inspect import Parameter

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

    def include(self, kind: type[Definition], builder: Builder, *context: str) -> None:
        """Add the definitions of one kind. `builder` takes the definition, then `context`."""
        for function in FUNCTIONS.values():
            if isinstance(function, kind) and function.sql:
                bound = partial(builder, function)
                names = *context, *(f"x{number}" for number in range(function.arity))
                parameters = [Parameter(name, Parameter.POSITIONAL_ONLY) for name in names]
                vars(bound)["__signature__"] = inspect.Signature(parameters)
                self.update(dict.fromkeys(function.sql, bound))

    def build(self, name: str, args: Sequence[Expr], *context: object) -> Expr:
        """Call the builder of `name` with `context` and then `args`, if it takes so many."""
        builder = self[name]
        try:
            inspect.signature(builder).bind(*context, *args)
        except TypeError:
            count = f"{len(args)} argument{'' if len(args) == 1 else 's'}"
            raise BindError(f"{name}() cannot take {count}.") from None
        return builder(*context, *args)


SCALARS = FunctionTable()
"""Filled by the modules that `translation` imports."""
WINDOW_FUNCTIONS = FunctionTable()
"""Filled by `windows`."""


def constant(value: Expr, what: str) -> object:
    """The Python value of an argument that must be known when the query is built."""
    if not isinstance(value, Literal) or value.value is None:
        raise BindError(f"{what} must be a literal, and not null.")
    return python_value(value)
