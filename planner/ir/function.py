"""The function registry, and the part of a definition that the IR itself reads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from planner.ir.expr import Expr, FunctionCall

FUNCTIONS: dict[str, Function] = {}


@dataclass
class Function:
    """A function's definition. Creating one registers it.

    `planner.functions` has a subclass for scalar, aggregate and window functions.
    """

    name: str
    _: KW_ONLY
    label: str | Callable[[Any], str] = ""
    """What a runtime error calls it. With none it goes unnamed, since `name` may be internal."""
    infix: str = ""
    display: Callable[[Any], tuple[str, Sequence[Expr], Sequence[object]]] | None = None
    """The name, arguments and options that `explain` prints for a call, if not its own."""

    def __post_init__(self) -> None:
        assert self.name not in FUNCTIONS, f"{self.name} is defined twice"
        FUNCTIONS[self.name] = self

    @classmethod
    def named(cls, name: str) -> Self:
        return FUNCTIONS[name]  # type: ignore[return-value]

    @classmethod
    def of(cls, call: FunctionCall) -> Self:
        return FUNCTIONS[call.function]  # type: ignore[return-value]
