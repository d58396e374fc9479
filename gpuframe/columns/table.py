"""Named columns of one length on one target."""

from __future__ import annotations

from gpuframe.columns.column import Column
from gpuframe.columns.statistics import distinct_estimate
from gpuframe.targets.base import Target
from planner.source import Layout, StoredSource


class Table(StoredSource):
    """What a DataFrame holds and a query reads. Tables are immutable and share their columns."""

    def __init__(
        self,
        target: Target,
        columns: dict[str, Column],
        rows: int,
        metadata: dict[bytes, bytes] | None = None,
        label: str = "frame",
    ) -> None:
        super().__init__({name: column.layout.dtype for name, column in columns.items()}, label)
        self.target = target
        self.columns = columns
        self.rows = rows
        self.metadata = metadata
        """The Arrow schema's metadata, which export restores."""

    def layout(self, name: str) -> Layout:
        return self.columns[name].layout

    def distinct(self, name: str) -> float:
        return distinct_estimate(self.columns[name])
