"""One coefficient of a least-squares fit, over a row's group or over its window.

Both take the regressors and then the response, all Float64. Calls that differ only in the term
share one fit.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from planner.functions.aggregates.registry import AggregateFunction, Joint
from planner.functions.scaling import is_extreme
from planner.functions.windows.frames import Frames, WindowFrame
from planner.functions.windows.range_frames import Offset
from planner.functions.windows.registry import WindowContext, WindowFunction, of_one
from planner.ir.expr import WindowCall
from planner.ir.machine import BOOLEAN, FLOAT64, INT64
from planner.ir.types import Float64
from planner.lowering.builder import working_buffer
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.operand import Operand, read
from planner.physical.values import BufferRef, Constant, all_of, apply, binary, compare, integer
from planner.regression.distributed import as_regression
from planner.regression.grouped_lowering import are_numbers, estimate_of, fit_of, read_coefficients
from planner.regression.model import Model
from planner.regression.physical import FitWindows

_operators = kernels.scan.operators
_rolling = kernels.regression.rolling
GROUP_COEFFICIENT, WINDOW_COEFFICIENT = "ols", "rolling_ols"
_PLAIN_WINDOWS = "sums about zero suit every window of a fit"


class FitOptions(NamedTuple):
    model: Model
    term: int | None = None


class RollingFitOptions(NamedTuple):
    model: Model
    window_size: int | None
    min_samples: int
    term: int


# Any weights follow the response.
AggregateFunction(
    GROUP_COEFFICIENT,
    lambda _: Float64,
    options=FitOptions,
    joint=Joint(fit_of, read_coefficients, as_regression),
)


def _frame_of(node: WindowCall) -> WindowFrame | None:
    window_size = node.options.window_size
    return None if window_size is None else WindowFrame(Offset(1 - window_size), Offset(0))


@WindowFunction(
    WINDOW_COEFFICIENT,
    of_one(lambda _: Float64),
    can_raise=lambda _: True,
    frame=_frame_of,
    options=RollingFitOptions,
)
def _window_coefficient(ctx: WindowContext, *variables: Operand) -> Operand:
    (estimates,) = ctx.once(ctx.options[:-1], lambda: _fit_windows(ctx, variables))
    return estimate_of(estimates, ctx.options.model, ctx.place, ctx.options.term)


def _fit_windows(ctx: WindowContext, variables: Sequence[Operand]) -> list[BufferRef]:
    model, window_size, min_samples, _ = ctx.options
    start, is_usable, estimates = ctx.first, are_numbers(variables), working_buffer(FLOAT64)
    if window_size is not None:
        back = binary("-", ctx.place, integer(window_size - 1))
        start = values.select(compare(">", back, start), back, start)
    numbers = (Constant(FLOAT64, 1.0), *(each.value for each in variables))
    kept = [values.select(is_usable, each, values.zero(FLOAT64)) for each in numbers]
    columns, (starts,) = ctx.materialize_as(FLOAT64, *kept), ctx.materialize_as(INT64, start)
    ctx.add(FitWindows(estimates, model, (*columns,), starts, min_samples))
    _check_windows(ctx, variables)
    return [estimates]


def _check_windows(ctx: WindowContext, variables: Sequence[Operand]) -> None:
    """Windows are summed about zero, unscaled. Refuse those where that would lose a variable.

    Each window's range is computed only once some row has given reason to.
    """
    model, window_size, min_samples, _ = ctx.options
    is_usable, centred = are_numbers(variables), variables[:-1] if model.intercept else ()
    if not ctx.was_wrong(_PLAIN_WINDOWS):
        doubts = [is_extreme(*variables)]
        before = binary("-", ctx.place, Constant(INT64, 1)), values.negation(ctx.starts_group)
        for x, column in zip(centred, ctx.materialize(*centred), strict=True):
            previous = read(column, *before).value
            doubts.append(apply(_rolling.barely_differ, BOOLEAN, x.value, previous))
        ctx.guess(_PLAIN_WINDOWS, wrong_at_row=values.any_of(*doubts))
        return
    start = None if window_size is None else Offset(1 - window_size)
    frames = Frames(ctx, WindowFrame(start, Offset(0)), None)
    count = frames.count(is_usable)
    is_fitted = compare(">=", count, integer(min_samples))
    names = [*map(repr, model.regressors), "the response"]
    ranges = [
        [
            frames.reduce(way, (x.value,), (Constant(FLOAT64, end),), is_usable)[0]
            for way, end in ((_operators.smaller, math.inf), (_operators.larger, -math.inf))
        ]
        for x in variables
    ]
    for number, (name, ends) in enumerate(zip(names, ranges, strict=True)):
        ctx.fail_if(
            all_of(is_fitted, apply(_rolling.squares_are_lost, BOOLEAN, *ends)),
            f"the squares of {name} overflow or underflow in a window. Multiply it by a constant "
            "that brings it between 1e-140 and 1e140",
            shown=[variables[number]],
        )
        if number < len(centred):
            is_flat = apply(_rolling.spread_is_lost, BOOLEAN, *ends, count)
            ctx.fail_if(
                all_of(is_fitted, is_flat),
                f"{name} varies too little for its size in a window to be told from a constant. "
                "Subtract a typical value, such as its first",
                shown=[variables[number]],
            )
