"""Typed constructors of expressions. Importing a subject's module registers its functions."""

from planner.functions.aggregates import moments, order_statistics, sums  # noqa: F401
from planner.functions.aggregates.registry import aggregate
from planner.functions.coercion import common_type, unify
from planner.functions.literals import literal
from planner.functions.registry import call
from planner.functions.scalar import (  # noqa: F401
    comparison,
    extremes,
    hash_buckets,
    histogram,
    membership,
    require,
    sampling,
)
from planner.functions.scalar.casts import cast
from planner.functions.scalar.logic import case, conjunction
from planner.functions.scalar.nested import lists  # noqa: F401
from planner.functions.scalar.numeric import arithmetic, division, maths, rounding  # noqa: F401
from planner.functions.scalar.string import building, casts, matching, regex, searching, slicing  # noqa: F401
from planner.functions.scalar.temporal import calendar, formatting, zones  # noqa: F401
from planner.functions.udf import definitions  # noqa: F401
from planner.functions.windows import ewm, offsets, ranking, rolling  # noqa: F401
from planner.functions.windows.cumulatives import cumulative
from planner.functions.windows.registry import ordered
from planner.ir.constants import python_value
from planner.regression import functions  # noqa: F401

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
