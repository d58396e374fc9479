"""Loads the frames, schemas and types that 0.1.0 pickled, under the module names that it wrote."""

import sys
from types import ModuleType

from gpuframe.api.frame import base, dataframe, series
from planner.ir import types


class _Simple(types.DataType):
    """It stood for Null, Boolean, Date and String, which each have a class."""

    def __setstate__(self, state: dict[str, str]) -> None:
        object.__setattr__(self, "__class__", type(getattr(types, state["name"])))


_types = sys.modules["planner.types"] = ModuleType("planner.types")
vars(_types).update(vars(types), Simple=_Simple, Foreign=types.Unsupported, __spec__=None)
for _module in (base, dataframe, series):
    sys.modules[_module.__name__.replace(".frame.", ".")] = _module
