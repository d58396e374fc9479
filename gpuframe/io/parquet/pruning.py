"""Pruning within a file: the row groups that a predicate can match, and the rows of each."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import pyarrow as pa

from gpuframe.io.parquet.footer import footer_of
from gpuframe.io.parquet.metadata import RowGroup
from gpuframe.io.parquet.page_index import has_offset_index, page_zone_maps
from gpuframe.io.parquet.statistics import Summary, summary_for
from planner.ir.types import DataType
from planner.optimizer.scan_pruning import ZoneMap, ZoneMaps

_MAX_FRUITLESS_GROUPS = 4
"""After so many in a row, the predicate's columns are taken not to be clustered in this file."""
_MAX_KEPT_SHARE = 0.875
"""Trimming copies the rows, which pays only if enough of them are skipped."""
_SAMPLED_GROUPS = 16


class GroupPruner:
    """Tests one file's row groups, and their pages, against a predicate."""

    def __init__(
        self,
        handle: pa.NativeFile,
        is_wanted: Callable[[ZoneMaps], bool],
        summary_of: Callable[[str], tuple[int, Summary] | None],
    ) -> None:
        """`summary_of` gives a column's leaf and how to read its statistics, if it has any."""
        self._handle, self._is_wanted, self._summary_of = handle, is_wanted, summary_of
        self._fruitless = 0

    def may_match(self, group: RowGroup) -> bool:
        return self._is_wanted(partial(self._whole, group))

    def wanted_rows(self, group: RowGroup) -> range:
        """From the first row that may match to the last."""
        every = range(group.rows)
        if self._fruitless >= _MAX_FRUITLESS_GROUPS or not (names := self._selective(group)):
            return every
        indexed = {
            name: found
            for name in names
            if (own := self._summary_of(name))
            and (found := page_zone_maps(self._handle, group, *own))
        }

        def zone_map_at(row: int, name: str) -> ZoneMap:
            if name not in indexed:
                return self._whole(group, name)
            pages, zone_map = indexed[name]
            return zone_map(pages.number_at(row))

        def may_hold(rows: tuple[int, int]) -> bool:
            return self._is_wanted(partial(zone_map_at, rows[0]))

        edges = {0, group.rows}.union(*(pages.rows for pages, _ in indexed.values()))
        stretches = list(pairwise(sorted(edges)))
        first, last = (next(filter(may_hold, s), (0, 0)) for s in (stretches, stretches[::-1]))
        rows = range(first[0], last[1])
        is_fruitful = _is_worth_trimming(rows, group) and all(
            pages.agrees_with_header(self._handle, pages.number_at(edge))
            for pages, _ in indexed.values()
            for edge in (rows.start, rows.stop)
            if 0 < edge < group.rows and edge in pages.rows
        )
        self._fruitless = 0 if is_fruitful else self._fruitless + 1
        return rows if is_fruitful else every

    def _selective(self, group: RowGroup) -> set[str]:
        """The predicate's columns, unless it accepts both their least and their greatest values."""
        if not any(map(has_offset_index, group.chunks)):
            return set()
        names = set()

        def at_end(end: int, name: str) -> ZoneMap:
            if (whole := self._whole(group, name)).extremes is None:
                return whole
            names.add(name)
            return ZoneMap((whole.extremes[end],) * 2, has_nulls=False)

        accepted = [self._is_wanted(partial(at_end, end)) for end in (0, 1)]
        return set() if all(accepted) else names

    def _whole(self, group: RowGroup, name: str) -> ZoneMap:
        found = self._summary_of(name)
        return found[1](group.chunks[found[0]]) if found else ZoneMap()


def first_rows(group: RowGroup, leaves: Sequence[int], count: int) -> range:
    """The rows to read of a row group, of which only the first `count` are wanted."""
    is_indexed = any(has_offset_index(group.chunks[leaf]) for leaf in leaves)
    return range(count if is_indexed and _is_worth_trimming(range(count), group) else group.rows)


def sampled_extremes(handle: pa.NativeFile, name: str, dtype: DataType) -> list[tuple[Any, Any]]:
    """A column's extremes in some row groups, or in the pages of the only one."""
    footer = footer_of(handle)
    leaves, groups = footer.leaves, footer.groups
    if name not in leaves.flat or leaves.schema.dtypes.get(name) != dtype:
        return []
    summary = summary_for(leaves, leaf := leaves.flat[name], dtype)
    found = [summary(each.chunks[leaf]) for each in groups[:: len(groups) // _SAMPLED_GROUPS + 1]]
    if len(groups) == 1 and (indexed := page_zone_maps(handle, groups[0], leaf, summary)):
        pages, zone_map = indexed
        found += zone_map(0), zone_map(len(pages.rows) - 2)
    return [each.extremes for each in found if each.extremes]


def _is_worth_trimming(rows: range, group: RowGroup) -> bool:
    return len(rows) <= _MAX_KEPT_SHARE * group.rows
