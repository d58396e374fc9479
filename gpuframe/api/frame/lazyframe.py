"""The lazy frame."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NoReturn, Self

from gpuframe import execution
from gpuframe.api.display.formatting import format_schema, format_schema_as_html
from gpuframe.api.frame import dataframe
from gpuframe.api.frame.base import AmbiguousError
from gpuframe.api.frame.common import Frame
from gpuframe.api.frame.construction import DataTypes, IntoSchema, table_of_data
from gpuframe.api.io.writers import Sinks
from planner.errors import InvalidOperationError
from planner.ir.plan import Plan, scan

if TYPE_CHECKING:
    from distributed import Client


class LazyFrame(Frame, Sinks):
    """A query that runs at `collect()`, fused into as few kernels as it can be.

    Names and types are checked as each step is added. The constructor takes what DataFrame's does.
    """

    def __init__(
        self,
        data: Any = None,
        schema: IntoSchema | None = None,
        *,
        schema_overrides: DataTypes | None = None,
    ) -> None:
        self._plan = scan(table_of_data("LazyFrame", data, schema, schema_overrides))

    @classmethod
    def _from_plan(cls, plan: Plan) -> Self:
        frame = cls.__new__(cls)
        frame._plan = plan
        return frame

    def __repr__(self) -> str:
        return f"<LazyFrame {format_schema(self._plan.schema)}>"

    def _repr_html_(self) -> str:
        return format_schema_as_html("LazyFrame: collect() runs it", self._plan.schema)

    def _way_to(self, name: str) -> str | None:
        if hasattr(dataframe.DataFrame, name):
            return "It needs the rows, so call collect() first."
        return super()._way_to(name)

    def __bool__(self) -> NoReturn:
        raise AmbiguousError(
            "The truth value of a LazyFrame is ambiguous. Use collect().is_empty() to test for "
            "rows, or `is not None` to test for a frame."
        )

    def _refuse_comparison(self, other: object) -> NoReturn:
        """A query has no values yet, so an assertion on a comparison would always pass."""
        raise AmbiguousError("A LazyFrame cannot be compared. Call collect(), then equals().")

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse_comparison

    def __getitem__(self, key: object) -> NoReturn:
        raise InvalidOperationError(
            "A LazyFrame has no values to index. Use select() or slice(), or collect() it first."
        )

    def __reduce__(self) -> NoReturn:
        raise InvalidOperationError("A LazyFrame cannot be pickled. Call collect() first.")

    def lazy(self) -> Self:
        """This frame, so that code may take either kind."""
        return self

    def collect(
        self, *, optimize: bool = True, client: Client | None = None
    ) -> dataframe.DataFrame:
        """Run the query. The result stays on the target. `optimize=False` runs it as written.

        With a Dask `client`, its workers read the files and do the work, and the result comes here.

        >>> sales.lazy().filter(gf.col("price") > 1).select(gf.sum("units")).collect().item()
        8
        """
        if client is None:
            return dataframe.DataFrame._from_table(execution.collect(self._plan, optimize=optimize))
        from gpuframe.execution.cluster import Cluster  # It is slow to import.

        table = execution.collect(self._plan, optimize=optimize, cluster=Cluster(client))
        return dataframe.DataFrame._from_table(table)

    def explain(
        self, *, optimize: bool = True, kernels: bool = False, analyze: bool = False
    ) -> str:
        """The plan, its pipelines, the target and the transfers; with `kernels`, their code too.

        `analyze=True` runs the query, and adds each step's rows, time, bytes, transfers and
        compile time.
        """
        return execution.explain(self._plan, optimize=optimize, kernels=kernels, analyze=analyze)
