"""Function definitions, and the type-checked constructors of calls.

Every module of this package is imported here, which registers the functions that it defines.
"""

import importlib
import pkgutil

from planner.functions.aggregates.registry import aggregate
from planner.functions.coercion import common_type, unify
from planner.functions.literals import literal
from planner.functions.registry import call
from planner.functions.scalar.casts import cast
from planner.functions.scalar.logic import case, conjunction
from planner.functions.windows.cumulatives import cumulative
from planner.functions.windows.registry import window_call
from planner.ir.constants import python_value

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)

__all__ = [
    "aggregate",
    "call",
    "case",
    "cast",
    "common_type",
    "conjunction",
    "cumulative",
    "literal",
    "python_value",
    "unify",
    "window_call",
]
