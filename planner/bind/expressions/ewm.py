"""Exponentially weighted moving windows, and the parameters that set their decay."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from numbers import Real

from planner.bind.expressions.rolling import sorted_by, ticks_of
from planner.errors import InvalidOperationError
from planner.functions import window_call
from planner.ir.durations import parse_span
from planner.ir.expr import Expr

_RATES: dict[str, tuple[str, Callable[[float], bool], Callable[[float], float]]] = {
    "com": ("0 or more", lambda com: com >= 0, lambda com: 1 / (1 + com)),
    "span": ("1 or more", lambda span: span >= 1, lambda span: 2 / (1 + span)),
    "half_life": ("above 0", lambda rows: rows > 0, lambda rows: -math.expm1(-math.log(2) / rows)),
    "alpha": ("above 0 and at most 1", lambda alpha: 0 < alpha <= 1, lambda alpha: alpha),
}
"""For each parameter: its valid range as text, the test for it, and its conversion to alpha."""


def alpha_of(operation: str, *rates: object) -> float:
    """`rates` are com, span, half_life and alpha, all but one of them None."""
    given = [(name, rate) for name, rate in zip(_RATES, rates, strict=True) if rate is not None]
    if len(given) != 1:
        raise InvalidOperationError(f"{operation}: give exactly one of {', '.join(_RATES)}.")
    ((name, rate),) = given
    allowed, is_allowed, as_alpha = _RATES[name]
    if not (isinstance(rate, Real) and math.isfinite(rate) and is_allowed(float(rate))):
        raise InvalidOperationError(f"{operation}: {name} must be {allowed}, not {rate!r}.")
    return as_alpha(float(rate))


def by_value(half_life: object) -> Callable[[Expr, Expr], Expr]:
    """Check `half_life` now, and return the function that binds the values and their times."""
    span = parse_span("ewm_mean_by", "half_life", half_life)
    if span.sign <= 0 or span.months:
        raise InvalidOperationError(
            f"ewm_mean_by: half_life must be positive and of a fixed length, not {half_life!r}. "
            "Write months as days."
        )

    def bind(x: Expr, by: Expr) -> Expr:
        options = (float(ticks_of("ewm_mean_by", "half_life", span, by)),)
        return sorted_by("ewm_mean_by", partial(window_call, "ewm_mean_by", options=options), x, by)

    return bind
