"""The workloads' tables at any scale: copies of the large ones, with fresh ids and later times."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

Change = Callable[[pa.ChunkedArray, int], pa.ChunkedArray]
"""Makes a column of the copy that has this number."""


def _fresh_ids(ids: pa.ChunkedArray, copy: int) -> pa.ChunkedArray:
    return pc.add(ids, copy * (pc.max(ids).as_py() + 1))


def _fresh_names(names: pa.ChunkedArray, copy: int) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(names, str(copy), ".")


def _later_sessions(times: pa.ChunkedArray, copy: int) -> pa.ChunkedArray:
    return pc.add(times, timedelta(days=2 * copy))


_CHANGES: dict[str, dict[str, Change]] = {
    "flights": {"id": _fresh_ids},
    "trades": {"seq": _fresh_ids, "ts": _later_sessions},
    "quotes": {"ts": _later_sessions},
    "panel": {"asset": _fresh_names},
    "clicks": {"event_id": _fresh_ids, "user_id": _fresh_ids},
}


def grown(name: str, table: pa.Table, copies: int) -> pa.Table:
    """A reference table keeps its size."""
    if name not in _CHANGES:
        return table
    with ThreadPoolExecutor() as pool:
        return pa.concat_tables(pool.map(partial(_copy, table, _CHANGES[name]), range(copies)))


def _copy(table: pa.Table, changes: dict[str, Change], copy: int) -> pa.Table:
    for name, change in changes.items():
        table = table.set_column(table.column_names.index(name), name, change(table[name], copy))
    return table
