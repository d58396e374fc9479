"""How a scalar function is defined, and how a call to one is built."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from planner.ir.expr import Call, Expr, Scalar
from planner.ir.types import DataType
from planner.physical.operand import Operand
from planner.physical.values import HostFunction, Value

Typed = tuple[tuple[Expr, ...], DataType]
"""A call's arguments, with any casts that they need, and its result type."""

Signature = Callable[[str, tuple[Expr, ...], tuple[Any, ...]], Typed]
"""Takes the function's name, arguments and options. Raises SchemaError if they do not fit."""


class CallContext(Protocol):
    """The place in a pipeline where one call is being lowered."""

    @property
    def dtype(self) -> DataType:
        """The call's result type."""
        ...

    @property
    def options(self) -> tuple[Any, ...]: ...

    def fail_if(
        self,
        condition: Value,
        problem: str,
        *,
        shown: Sequence[Operand] | None = None,
        noun: str = "value",
    ) -> None:
        """Raise ComputeError, naming the call, if `condition` holds for a row that reaches it.

        The row dies, so what follows may rely on the check. If the function propagates nulls,
        rows with a null argument are exempt.

        The error shows the first such row's `shown` values, and calls each a `noun`. By default
        they are a scalar function's arguments.
        """
        ...

    def warn_if(self, condition: Value, problem: str) -> None: ...

    def on_host(self, function: HostFunction, x: Operand, dtype: DataType) -> Operand:
        """For what is impractical in a kernel. `x` is a float or text, and may be codes."""
        ...


@dataclass(frozen=True)
class ScalarFunction:
    signature: Signature
    lower: Callable[..., Operand]
    """Takes a `CallContext` and an `Operand` for each argument."""
    propagates_nulls: bool
    """A null argument gives null, and `lower` need not see to it."""
    reads_codes: bool
    """`lower` takes dictionary codes as they are. Otherwise it is given text."""
    can_raise: Callable[[Call], bool]
    runs_on_host: Callable[[Call], bool]
    """Such a call warns on many rows, so it is guarded like one that can raise."""
    fold: Callable[..., Scalar] | None
    """Takes the `Call` and its literals' values. Declines by ArithmeticError or ValueError."""


SCALAR_FUNCTIONS: dict[str, ScalarFunction] = {}


def scalar_function(
    name: str,
    signature: Signature,
    *,
    propagates_nulls: bool = True,
    reads_codes: bool = False,
    can_raise: Callable[[Call], bool] = lambda _: False,
    runs_on_host: Callable[[Call], bool] = lambda _: False,
    fold: Callable[..., Scalar] | None = None,
) -> Callable[[Callable[..., Operand]], Callable[..., Operand]]:
    """Register the decorated lowering as the function `name`."""

    def register(lower: Callable[..., Operand]) -> Callable[..., Operand]:
        SCALAR_FUNCTIONS[name] = ScalarFunction(
            signature, lower, propagates_nulls, reads_codes, can_raise, runs_on_host, fold
        )
        return lower

    return register


def call(name: str, *args: Expr, options: tuple[Any, ...] = ()) -> Expr:
    """A type-checked call of a scalar function."""
    function = SCALAR_FUNCTIONS[name]
    args, dtype = function.signature(name, args, options)
    built = Call(dtype, name, options, args=args)
    is_fallible = function.can_raise(built) or function.runs_on_host(built)
    return Call(dtype, name, options, True, args=args) if is_fallible else built


def balanced(name: str, terms: Sequence[Expr]) -> Expr:
    """A function of two applied across `terms` in order, in a tree that stays shallow."""
    if len(terms) == 1:
        return terms[0]
    half = (len(terms) + 1) // 2
    return call(name, balanced(name, terms[:half]), balanced(name, terms[half:]))


def returning(dtype: DataType) -> Signature:
    """The signature of a function whose arguments need no check."""
    return lambda _name, args, _options: (args, dtype)


def returning_option(index: int) -> Signature:
    """As `returning`, where one of the call's options is the result's type."""
    return lambda _name, args, options: (args, options[index])
