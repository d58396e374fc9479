"""Python's comparison operators on whole frames, and `equals`."""

from __future__ import annotations

from typing import NoReturn, Self

from gpuframe.api.expr.arguments import ExprOrSeries, PythonLiteral
from gpuframe.api.frame.base import AmbiguousError, Planned
from gpuframe.api.frame.construction import TableBacked, only_columns
from gpuframe.columns import Table, move_table, table_to_arrow
from gpuframe.execution import collect
from planner.bind.relations.columns import select
from planner.errors import SchemaError
from planner.functions import aggregate, call, conjunction, literal
from planner.functions.coercion import meet
from planner.ir.expr import Expr
from planner.ir.plan import Plan, Project, scan


class FrameComparisons(TableBacked, Planned):
    """Each operator compares cell by cell, with a frame of the same shape or with one value."""

    def __bool__(self) -> NoReturn:
        raise AmbiguousError(
            "The truth value of a DataFrame is ambiguous. Use is_empty() to test for rows, and "
            "equals() to compare two frames."
        )

    def __eq__(self, other: Self | PythonLiteral) -> Self:  # type: ignore[override]
        return self._compared("eq", other)

    def __ne__(self, other: Self | PythonLiteral) -> Self:  # type: ignore[override]
        return self._compared("ne", other)

    def __lt__(self, other: Self | PythonLiteral) -> Self:
        return self._compared("lt", other)

    def __le__(self, other: Self | PythonLiteral) -> Self:
        return self._compared("le", other)

    def __gt__(self, other: Self | PythonLiteral) -> Self:
        return self._compared("gt", other)

    def __ge__(self, other: Self | PythonLiteral) -> Self:
        return self._compared("ge", other)

    def equals(self, other: Self, *, null_equal: bool = True) -> bool:
        """Whether the names and values are the same, in the same order. The types may differ.

        >>> sales.equals(sales), sales.equals(sales.reverse())
        (True, False)
        """
        if not isinstance(other, FrameComparisons):
            raise _not_comparable("equals", other)
        return self.columns == other.columns and have_equal_values(
            self._table, other._table, null_equal
        )

    def _compared(self, function: str, other: Self | PythonLiteral) -> Self:
        if isinstance(other, FrameComparisons):
            if (self.columns, self._table.rows) != (other.columns, other._table.rows):
                raise SchemaError(
                    f"Cannot compare {self._table.rows} rows of {self.columns} with "
                    f"{other._table.rows} rows of {other.columns} cell by cell. Use equals()."
                )
            plan, pairs = _paired(self._table, other._table)
        elif isinstance(other, ExprOrSeries | Planned) or hasattr(other, "__arrow_c_stream__"):
            raise _not_comparable(function, other)
        else:
            plan = self._plan
            pairs = [(column, literal(other)) for column in plan.column_refs]
        tests = (call(function, *pair) for pair in pairs)
        return self._from_plan(Project(plan, tuple(zip(self._table.schema, tests, strict=True))))


def have_equal_values(left: Table, right: Table, null_equal: bool) -> bool:
    """Whether two tables of the same width are equal, column by column."""
    if left.rows != right.rows:
        return False
    plan, pairs = _paired(left, right)
    tests = []
    for place, (ours, theirs) in enumerate(pairs):
        if meet(ours.dtype, theirs.dtype) is None:
            return False
        if not ours.dtype.is_comparable() or not theirs.dtype.is_comparable():
            if not _have_equal_host_columns(left, right, place):
                return False
        else:
            tests.append(call("eq_missing", ours, theirs))
        if not null_equal:
            tests.append(call("is_not_null", ours))
    if not tests:
        return True
    differing = aggregate("len", where=call("not", conjunction(tests)))
    counted = collect(select(plan, (("differing", differing),)))
    return not table_to_arrow(counted).column(0)[0].as_py()


def _have_equal_host_columns(left: Table, right: Table, place: int) -> bool:
    """Host columns have no kernels, so compare them on the host."""
    ours, theirs = (
        table_to_arrow(only_columns(table, [list(table.columns)[place]])).column(0)
        for table in (left, right)
    )
    if ours.type == theirs.type and ours.equals(theirs):
        return True
    # pyarrow tells equal lists of different Arrow types apart, and NaN from NaN.
    return repr(ours.to_pylist()) == repr(theirs.to_pylist())


def _paired(left: Table, right: Table) -> tuple[Plan, list[tuple[Expr, Expr]]]:
    """A scan of both tables side by side, and their columns in pairs."""
    both = [*left.columns.values(), *move_table(right, left.target).columns.values()]
    names = [
        f"{name} ({side})"
        for side, table in (("left", left), ("right", right))
        for name in table.columns
    ]
    plan = scan(Table(left.target, dict(zip(names, both, strict=True)), left.rows))
    columns, width = plan.column_refs, len(left.columns)
    return plan, list(zip(columns[:width], columns[width:], strict=True))


def _not_comparable(operation: str, other: object) -> AmbiguousError:
    kind = type(other)
    return AmbiguousError(
        f"{operation}: cannot compare a DataFrame with a {kind.__module__}.{kind.__name__}. "
        "Make a gpuframe DataFrame of it first."
    )
