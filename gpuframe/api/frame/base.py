"""The base of every frame: a plan and its schema."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Concatenate, NoReturn, ParamSpec, Self, TypeVar

from planner.errors import InvalidOperationError
from planner.ir.plan import Plan
from planner.ir.types import DataType
from planner.repeated_names import real_name

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class AmbiguousError(InvalidOperationError, TypeError):
    """An ambiguous truth test or comparison. A TypeError, as in Polars."""


class Schema(dict[str, DataType]):
    """Column names and their types, in order. The order counts in comparisons."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mapping) and list(self.items()) == list(other.items())

    def __ne__(self, other: object) -> bool:
        return not self == other

    def names(self) -> list[str]:
        """The columns' names."""
        return list(self)

    def dtypes(self) -> list[DataType]:
        """The columns' types."""
        return list(self.values())


class Unfinished:
    """An incomplete call chain, such as a `group_by` without `agg`."""

    __slots__ = ()

    def __bool__(self) -> NoReturn:
        raise AmbiguousError(
            f"The truth value of a {type(self).__name__} is ambiguous. Finish it, and test the "
            "values of its result."
        )


class Immutable:
    """Copying returns the same object."""

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self


class Pipes:
    __slots__ = ()

    def pipe(
        self,
        function: Callable[Concatenate[Self, _Arguments], _Result],
        /,
        *args: _Arguments.args,
        **kwargs: _Arguments.kwargs,
    ) -> _Result:
        """Call `function(self, ...)`, to use your own function in a method chain."""
        return function(self, *args, **kwargs)


class Planned(Immutable, Pipes):
    _plan: Plan

    @classmethod
    def _from_plan(cls, plan: Plan) -> Self:
        raise NotImplementedError

    def collect_schema(self) -> Schema:
        """The names and types of the columns. Nothing runs."""
        return Schema(self._plan.schema)

    @property
    def schema(self) -> Schema:
        """The same as `collect_schema()`."""
        return self.collect_schema()

    @property
    def columns(self) -> list[str]:
        """The columns' names. Those that repeat have distinct, marked keys in `schema`."""
        return list(map(real_name, self._plan.schema))

    @property
    def dtypes(self) -> list[DataType]:
        """The columns' types."""
        return list(self._plan.schema.values())

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self._plan.schema)

    def __contains__(self, name: str) -> bool:
        return name in self._plan.schema


def plan_of(operation: str, frame: Planned) -> Plan:
    if not isinstance(frame, Planned):
        kind = type(frame)
        raise InvalidOperationError(
            f"{operation}: expected a gpuframe DataFrame or LazyFrame, not "
            f"{kind.__module__}.{kind.__name__}. Convert it with gf.from_arrow()."
        )
    return frame._plan
