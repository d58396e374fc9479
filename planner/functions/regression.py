"""One coefficient of a least-squares fit, over a row's group or over its window.

Both take the regressors and then the response, all Float64. Their options end with the term's
number, and calls that differ only in that share one fit.
"""

from __future__ import annotations

from collections.abc import Sequence

from planner import values
from planner.functions.aggregates import AGGREGATES, AggregateFunction
from planner.functions.ordered import OrderedSite, of_one, ordered_function
from planner.least_squares import Model
from planner.operand import Operand
from planner.types import Float64
from planner.values import YES, Slot, Value, binary, compare, integer

GROUP_COEFFICIENT, WINDOW_COEFFICIENT = "ols", "rolling_ols"

# Any weights follow the response. No accumulators give this: see `lowering.regression_groups`.
AGGREGATES[GROUP_COEFFICIENT] = AggregateFunction(lambda _: Float64)


@ordered_function(WINDOW_COEFFICIENT, of_one(lambda _: Float64))
def _window_coefficient(site: OrderedSite, *variables: Operand) -> Operand:
    model, window_size, min_samples, term = site.options
    estimates = site.fit_windows(model, window_size, min_samples, variables)
    return estimate_of(estimates, model, site.place, term)


def estimate_of(estimates: Slot, model: Model, fit: Value, term: int, when: Value = YES) -> Operand:
    """`estimates` has each term of each fit, with NaN for null."""
    index = binary("+", binary("*", fit, integer(len(model.terms))), integer(term))
    value = values.load(values.address(estimates), index, when)
    return Operand(Float64, value, compare("==", value, value))


def are_numbers(variables: Sequence[Operand]) -> Value:
    """Whether a row has neither a null nor a NaN."""
    return values.all_of(
        *(each.valid for each in variables),
        *(compare("==", each.value, each.value) for each in variables),
    )
