"""Associative operators for scans. Sums and products are of 64 bits or more, so none widens."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from ..core.storage import Wide
from ..primitives import device, exported, select

Operator = Callable[[Any, Any], Any]


@device
def add(earlier: Any, later: Any) -> Any:
    return earlier + later


@device
def multiply(earlier: Any, later: Any) -> Any:
    return earlier * later


@device
def larger(earlier: Any, later: Any) -> Any:
    """NaN loses to every number."""
    return select((later > earlier) | (earlier != earlier), later, earlier)


@device
def smaller(earlier: Any, later: Any) -> Any:
    return select((later < earlier) | (earlier != earlier), later, earlier)


@cache
def pair_op(first: Operator, second: Operator) -> Operator:
    """The operator on pairs of states."""

    @device
    def combine(earlier: Any, later: Any) -> Any:
        return first(earlier[0], later[0]), second(earlier[1], later[1])

    return combine


@cache
def restarting(combine: Operator) -> Operator:
    """The operator on a state and a flag, which says that nothing earlier counts."""

    @device
    def segmented(earlier: Any, later: Any) -> Any:
        return select(later[1], later[0], combine(earlier[0], later[0])), earlier[1] | later[1]

    return segmented


@exported
def sum_wrapped(total: Wide, term: Wide) -> bool:
    """Whether adding `term` overflowed to give `total`."""
    return (total ^ term) & (total ^ (total - term)) < 0
