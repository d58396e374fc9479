"""The questions as Polars queries. They are only timed: DuckDB gives the expected answers."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import polars as pl

Tables = Mapping[str, pl.LazyFrame]


def _grouped(keys: str, *aggregates: pl.Expr) -> Callable[[Tables], pl.LazyFrame]:
    return lambda tables: tables["x"].group_by(keys.split()).agg(aggregates)


def _joined(right: str, key: str, how: str = "inner") -> Callable[[Tables], pl.LazyFrame]:
    return lambda tables: tables["x"].join(tables[right], on=key, how=how)


def _two_largest(tables: Tables) -> pl.LazyFrame:
    groups = tables["x"].drop_nulls("v3").group_by("id6")
    return groups.agg(pl.col("v3").top_k(2)).explode("v3")


QUESTIONS: dict[str, Callable[[Tables], pl.LazyFrame]] = {
    "group01": _grouped("id1", pl.sum("v1")),
    "group02": _grouped("id1 id2", pl.sum("v1")),
    "group03": _grouped("id3", pl.sum("v1"), pl.mean("v3")),
    "group04": _grouped("id4", pl.mean("v1", "v2", "v3")),
    "group05": _grouped("id6", pl.sum("v1", "v2", "v3")),
    "group06": _grouped("id4 id5", pl.median("v3"), pl.std("v3").alias("sd")),
    "group07": _grouped("id3", pl.max("v1") - pl.min("v2")),
    "group08": _two_largest,
    "group09": _grouped("id2 id4", pl.corr("v1", "v2") ** 2),
    "group10": _grouped("id1 id2 id3 id4 id5 id6", pl.sum("v3"), pl.len()),
    "join01": _joined("small", "id1"),
    "join02": _joined("medium", "id2"),
    "join03": _joined("medium", "id2", "left"),
    "join04": _joined("medium", "id5"),
    "join05": _joined("big", "id3"),
}
