"""Typed constructors of expressions. Importing a subject's module registers its functions."""

from planner.constants import python_value
from planner.functions import (  # noqa: F401
    arithmetic,
    buckets,
    comparison,
    division,
    ewm,
    extremes,
    histogram,
    lists,
    matching,
    maths,
    membership,
    moments,
    neighbours,
    numbering,
    order_statistics,
    regex,
    regression,
    require,
    rolling,
    rounding,
    sampling,
    sums,
    temporal,
    text,
    text_casts,
    text_parts,
    time_text,
    users,
    writing,
    zones,
)
from planner.functions.aggregates import aggregate
from planner.functions.casts import cast
from planner.functions.coercion import common_type, unify
from planner.functions.cumulatives import cumulative
from planner.functions.literals import literal
from planner.functions.logic import case, conjunction
from planner.functions.ordered import ordered
from planner.functions.registry import call

__all__ = [
    "aggregate",
    "call",
    "case",
    "cast",
    "common_type",
    "conjunction",
    "cumulative",
    "literal",
    "ordered",
    "python_value",
    "unify",
]
