"""How a scalar function is defined, and how a call to one is built."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from planner.ir.expr import Call, Column, Expr, Literal, Scalar
from planner.ir.function import Function
from planner.ir.types import Bounds, DataType
from planner.physical import values
from planner.physical.operand import Operand, exact, null, of_literal
from planner.physical.values import NO, Argument, HostFunction, Value

Typed = tuple[tuple[Expr, ...], DataType]
"""A call's arguments, with any casts that they need, and its result type."""

Signature = Callable[[str, tuple[Expr, ...], Any], Typed]
"""Takes the function's name, arguments and options. Raises SchemaError if they do not fit."""


BoundsEstimate = Callable[[Call, Callable[[Expr], Bounds | None]], Bounds | None]
"""Takes a call, and a function that estimates the bounds of an argument."""

if TYPE_CHECKING:
    import typing_extensions

    Options = typing_extensions.TypeVar("Options", covariant=True, default=Any)
else:
    Options = TypeVar("Options", covariant=True)


class CallContext(Protocol[Options]):
    """What a lowering can ask of the pipeline that evaluates its call."""

    @property
    def dtype(self) -> DataType:
        """The call's result type."""
        ...

    @property
    def options(self) -> Options: ...

    @property
    def guard(self) -> Value:
        """Whether a row reaches the call."""
        ...

    def fail_with(self, code: Value, problems: Sequence[str]) -> None: ...

    def fail_if(
        self,
        condition: Value,
        problem: str,
        *,
        shown: Sequence[Operand] | None = None,
        noun: str = "value",
    ) -> None:
        """Raise ComputeError, naming the call, if `condition` holds for a row that reaches it.

        The row is dropped, so later code may rely on the check. If the function propagates nulls,
        rows with a null argument are exempt.

        The error shows the first such row's `shown` values, and calls each a `noun`. By default
        they are a scalar function's arguments.
        """
        ...

    def warn_if(self, condition: Value, problem: str) -> None: ...

    def on_host(self, function: HostFunction, x: Operand, dtype: DataType) -> Operand:
        """A host call, for what is impractical in a kernel. `x` is a float, text or codes."""
        ...


@dataclass(kw_only=True)
class Definition(Function):
    """What scalar, aggregate and window functions have in common. It decorates its lowering."""

    options: Callable[..., tuple[Any, ...]] = lambda *items: items
    """The NamedTuple of a call's plan-time constants. By default they are a list of like items."""
    sql: tuple[str, ...] = ()
    """The names by which SQL calls a scalar function or an aggregate, with `arity` arguments."""
    arity: int = 1
    lower: Callable[..., Operand] = field(init=False)
    """Emits the row code, from the context of its kind and an `Operand` for each argument."""

    def __call__(self, lower: Callable[..., Operand]) -> Callable[..., Operand]:
        self.lower = lower
        return lower


@dataclass
class ScalarFunction(Definition):
    signature: Signature
    _: KW_ONLY
    propagates_nulls: bool = True
    """A null argument gives null, and the lowering need not handle it."""
    reads_codes: bool = False
    """The lowering takes dictionary codes as they are. Otherwise it is given decoded text."""
    can_raise: Callable[[Call], bool] = lambda _: False
    runs_on_host: Callable[[Call], bool] = lambda _: False
    """Such a call warns on many rows, so it is guarded like one that can raise."""
    fold: Callable[..., Scalar] | None = None
    """Constant folding, from the `Call` and its literals' values. ArithmeticError or ValueError
    leaves the call as it is."""
    short_circuits: Callable[[Operand], Value] | None = None
    """Whether an argument decides the result, so that later ones must not raise for that row."""
    selectivity: float = 0.5
    """The fraction of rows that this predicate is assumed to keep, without statistics."""
    bounds: Bounds | BoundsEstimate | None = None
    """The result's estimated range, which caps the estimate of its distinct values."""
    is_offset: bool = False
    """With a constant second argument, it has as many distinct values as its first."""
    scans_input: bool = False
    """It loops over the text or list that it is given, which makes it costly."""


def call(name: str, *args: Expr, options: tuple[Any, ...] = ()) -> Expr:
    """A type-checked call of a scalar function."""
    function = ScalarFunction.named(name)
    options = function.options(*options)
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


class ResultOptions(NamedTuple):
    dtype: DataType


def as_requested(name: str, args: tuple[Expr, ...], options: ResultOptions) -> Typed:
    """As `returning`, where the result type is the option `dtype`."""
    return args, options.dtype


@dataclass
class _DryRun:
    dtype: DataType
    options: tuple[Any, ...]
    is_checked: bool = False
    bounds: Bounds | None = None

    def fail_if(self, condition: Value, problem: str, **_wording: object) -> None:
        self.is_checked |= condition != NO

    warn_if = fail_if

    def on_host(self, function: HostFunction, x: Operand, dtype: DataType) -> Operand:
        return _widest(Column(dtype, ""))


def has_checks(call: Call) -> bool:
    """A `can_raise` that finds out by a dry run of the lowering on the widest possible operands.

    A function's checks are thus written once, and what the optimizer is told cannot drift.
    """
    return _dry_run(call.function, call.dtype, call.options, call.args).is_checked


@lru_cache(maxsize=4096)
def _dry_run(
    name: str, dtype: DataType, options: tuple[Any, ...], args: tuple[Expr, ...]
) -> _DryRun:
    ctx = _DryRun(dtype, options)
    ctx.bounds = ScalarFunction.named(name).lower(ctx, *map(_widest, args)).bounds
    return ctx


def _widest(expr: Expr) -> Operand:
    dtype = expr.dtype
    if isinstance(expr, Literal):
        return of_literal(expr)
    if not dtype.is_exact():
        return Operand(dtype, Argument(null(dtype).value.machine, 0))
    bounds = None
    # Decimal results all declare 38 digits, so only their operands show that they need fewer.
    if isinstance(expr, Call) and ScalarFunction.of(expr).can_raise is has_checks:
        bounds = _dry_run(expr.function, dtype, expr.options, expr.args).bounds
    return exact(dtype, values.integer(0), bounds or dtype.limits)
