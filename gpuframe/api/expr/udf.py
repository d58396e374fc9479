"""User-defined functions, compiled into kernels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, update_wrapper
from typing import Any

import numpy as np

from gpuframe.api.expr.arguments import IntoDataType, IntoExpr, as_dtype, as_expression
from gpuframe.api.expr.expression import Expr
from gpuframe.api.expr.unbound import ExprScope, UnboundExpr, row_by_row, single
from planner.bind.checks import require_name
from planner.bind.expressions.aggregates import bind_window
from planner.errors import InvalidOperationError, SchemaError
from planner.functions import literal
from planner.functions.udf import definitions
from planner.functions.udf.capture import Declared, machine_name, snapshot
from planner.ir.expr import Literal, Named
from planner.ir.types import DataType, Int64

Number = bool | int | float | np.generic


class Udf(Declared):
    """A function decorated with `udf`. Calling it gives an expression."""

    def __init__(self, function: Callable[..., Any], returns: DataType) -> None:
        update_wrapper(self, function, updated=())
        super().__init__(function, returns)

    def __call__(self, *inputs: IntoExpr) -> Expr:
        if not inputs:
            raise InvalidOperationError("udf: give the function at least one column or value.")
        frozen = snapshot("udf", self.function, len(inputs), machine_name(self.returns))
        build = partial(definitions.udf, frozen, self.returns)
        return Expr(row_by_row(frozen.name, build, list(map(as_expression, inputs))))


def udf(*, returns: IntoDataType) -> Callable[[Callable[..., Any]], Udf]:
    """Compile a function of numbers into the kernel of each query that calls it.

    A row with a null argument gives null. A result that does not fit `returns` raises.

    >>> @gf.udf(returns=gf.Float64)
    ... def cost(units, price):
    ...     return units * price * (0.5 if units > 4 else 1.0)
    >>> sales.select(cost("units", "price")).to_series().to_list()
    [4.5, 5.0, None, 1.0]
    """
    dtype = as_dtype("udf", returns)
    if not definitions.is_plain_number(dtype):
        raise SchemaError(
            f"udf: a function cannot return {dtype}. Return an integer, a float or a Boolean, "
            "and cast the result."
        )
    return partial(Udf, returns=dtype)


def recurrence(
    step: Callable[..., Any],
    *inputs: IntoExpr,
    init: Number | tuple[Number, ...],
    names: Sequence[str | None] | None = None,
) -> Expr:
    """`state = step(state, *inputs)` for each row in turn. Under `over`, groups run in parallel.

    `init` sets the state's type: Int64 for an int, Float64 for a float, a NumPy scalar's own.
    A tuple gives a column for each field, called `names` or else "field_0" and so on; a name of
    None leaves its field out. A row with a null input gives null, and leaves the state alone.

    >>> stock = gf.recurrence(lambda held, units: min(held + units, 9), "units", init=0)
    >>> sales.select(stock).to_series().to_list()
    [3, 8, None, 9]
    """
    if not inputs:
        raise InvalidOperationError("recurrence: give at least one column for the step to read.")
    if isinstance(init, tuple) and init:
        fields = tuple(map(_initial, init))
        state = tuple(machine_name(field.dtype) for field in fields)
        frozen = snapshot("recurrence", step, 1 + len(inputs), state)
        names = [f"field_{index}" for index in range(len(init))] if names is None else names
    else:
        fields = (_initial(init, step.returns if isinstance(step, Declared) else None),)
        frozen = snapshot("recurrence", step, 1 + len(inputs), machine_name(fields[0].dtype))
    if names is not None:
        _check_names(names, len(fields))
    columns = [single(as_expression(each)) for each in inputs]

    def make(scope: ExprScope) -> Named:
        given, nodes = zip(*scope.outputs(columns), strict=True)
        field = partial(definitions.recurrence, frozen, fields)
        return tuple(
            (name, bind_window("recurrence", partial(field, index), *nodes))
            for index, name in enumerate(names or given[:1])
            if name is not None
        )

    return Expr(UnboundExpr("recurrence", make, columns))


def _initial(value: object, dtype: DataType | None = None) -> Literal:
    if isinstance(value, bool | int | float | np.bool_ | np.integer | np.floating):
        plain = literal(value, dtype or (Int64 if type(value) is int else None))
        return Literal(plain.dtype, plain.value)
    raise InvalidOperationError(
        f"recurrence: init must be a number or a flat tuple of numbers, and holds {value!r}."
    )


def _check_names(names: Sequence[str | None], count: int) -> None:
    kept = [name for name in names if name is not None]
    if isinstance(names, str) or len(names) != count or not kept:
        raise InvalidOperationError(
            f"recurrence: the state has {count} fields, and names is {names!r}. Give a list with a "
            "name or None for each field, and keep at least one."
        )
    for name in kept:
        require_name("recurrence", name)
