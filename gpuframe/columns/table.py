"""Named columns of one length on one target."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from gpuframe.columns.column import Column
from gpuframe.columns.statistics import distinct_estimate
from gpuframe.targets.base import Target
from planner.ir.source import Layout, StoredSource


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
        self.decoded_on_host: dict[str, str] = {}
        """If it was just loaded from files that kernels decode: the columns they left, and why."""

    def as_untouched(self, origins: Iterable[str | None] | None = None) -> Table:
        """With each column's `untouched_as` set, by default to its present name."""
        origins = self.columns if origins is None else origins
        pairs = zip(self.columns.items(), origins, strict=True)
        columns = {name: replace(column, untouched_as=origin) for (name, column), origin in pairs}
        table = Table(self.target, columns, self.rows, self.metadata, self.label)
        table.decoded_on_host = self.decoded_on_host
        return table

    def layout(self, name: str) -> Layout:
        return self.columns[name].layout

    def distinct(self, name: str) -> float:
        return distinct_estimate(self.columns[name])
