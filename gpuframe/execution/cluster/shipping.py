"""Serializing rows and plans for other processes."""

from __future__ import annotations

import pickle
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from gpuframe.columns.arrow.buffers import from_ipc_stream, to_ipc_stream
from gpuframe.targets.base import HostBytes
from planner.ir.node import Node


class RecomputedError(Exception):
    """A lost result came out differently the second time, so the query must start again.

    Groups have no fixed order. Cutting one version here and the other there would repeat rows.
    """


@dataclass(frozen=True)
class Batch:
    """An Arrow IPC stream, in an array because Dask moves and spills those without a copy."""

    stream: HostBytes
    checksum: int

    @classmethod
    def of(cls, table: pa.Table) -> Batch:
        stream = np.frombuffer(to_ipc_stream(table), np.uint8)
        return cls(stream, zlib.crc32(stream.data))

    def table(self, checksum: int | None = None) -> pa.Table:
        """`checksum` is that of the rows that the driver was told of."""
        if checksum not in (None, self.checksum):
            raise RecomputedError
        return from_ipc_stream(pa.py_buffer(self.stream))

    def __sizeof__(self) -> int:
        return self.stream.nbytes


def pickled(value: object, root: Node) -> bytes:
    """`value`, which holds a plan. Children go first, so that depth costs no recursion."""
    return pickle.dumps((list(_children_first(root)), value), pickle.HIGHEST_PROTOCOL)


def unpickled(content: bytes) -> object:
    return pickle.loads(content)[1]


def _children_first(root: Node) -> Iterator[Node]:
    seen: set[int] = set()
    stack: list[tuple[object, bool]] = [(root, False)]
    while stack:
        item, is_expanded = stack.pop()
        if isinstance(item, tuple):
            stack += ((each, False) for each in item)
        elif isinstance(item, Node) and is_expanded:
            yield item
        elif isinstance(item, Node) and id(item) not in seen:
            seen.add(id(item))
            stack += [(item, True), (tuple(vars(item).values()), False)]
