"""Decoding row groups with pyarrow, for the columns that kernels do not decode."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from gpuframe.io.parquet.footer import Footer, footer_of, open_reader
from gpuframe.io.parquet.metadata import span_of
from gpuframe.io.parquet.types import (
    require_nanoseconds_fit,
    require_whole_microseconds,
    with_text_types,
)
from gpuframe.io.stores.handle import RemoteFile


@dataclass(frozen=True)
class RowGroups:
    """Some leaves of some row groups of one file. Calling it decodes them with pyarrow."""

    footer: Footer | None
    """Absent once this has been pickled."""
    leaves: Sequence[int]
    coded: Sequence[int]
    """The leaves of text that are read as a dictionary and codes."""
    in_microseconds: Mapping[int, str]
    """The INT96 leaves that are not read as nanoseconds, with their names."""
    uses_threads: bool
    numbers: Sequence[int]
    window: range | None = None
    """If this is set, there is one row group, and these are the only rows of it to give."""

    def __call__(self, handle: pa.NativeFile) -> pa.Table:
        footer = self.footer or footer_of(handle)
        metadata, stored = footer.metadata, footer.leaves
        if isinstance(handle, RemoteFile):
            groups = (footer.groups[number] for number in self.numbers)
            handle = handle.prefetched(span_of(g.chunks[at]) for g in groups for at in self.leaves)

        def read(leaves: Sequence[int], **options: Any) -> pa.Table:
            reader = open_reader(handle, metadata, **options)
            return reader.read_row_groups(self.numbers, leaves, use_threads=self.uses_threads)

        table = read(self.leaves, read_dictionary=self.coded)
        for leaf in stored.int96.intersection(self.leaves):
            if (name := self.in_microseconds.get(leaf)) is None:
                times = read([leaf], coerce_int96_timestamp_unit="ms").column(0)
                require_nanoseconds_fit(metadata.schema.column(leaf).path, times)
            else:
                times = read([leaf], coerce_int96_timestamp_unit="us").column(0)
                require_whole_microseconds(name, times, table[name])
                table = table.set_column(table.schema.get_field_index(name), name, times)
        if stored.has_misread_text:
            table = table.cast(with_text_types(table.schema, metadata, self.leaves))
        return table.slice(self.window.start, len(self.window)) if self.window else table

    def __reduce__(self) -> tuple[Any, ...]:
        """Leaves out the footer, which can take megabytes and is read from the file again."""
        kept = self.leaves, self.coded, self.in_microseconds, self.uses_threads, self.numbers
        return RowGroups, (None, *kept, self.window)
