"""Plans that number a partition's rows, and that hash- or range-partition them into buckets."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from planner.functions import call, cumulative, literal
from planner.ir.expr import Expr, Literal, RowIndex
from planner.ir.plan import Concat, Filter, Join, Plan, Project, Sort, SortKey, unused_name
from planner.ir.types import Int64, Schema

BUCKETS = 1024
"""Adjacent buckets are coalesced until they fill a job, so many cost no more than few."""


def only(rows: Plan, names: Iterable[str]) -> Plan:
    """These of its columns, in their own order."""
    wanted = set(names)
    return rows.select(name for name in rows.schema if name in wanted)


def numbered(rows: Plan, name: str, offset: Plan) -> Plan:
    """`offset` has one row, whose one column is the number of the first of `rows`."""
    first = unused_name("first", rows.schema, [name])
    own = rows.append_columns(((name, RowIndex()),))
    both = Join(own, offset.rename_columns([first]), "inner")
    return Project(both, (*rows.all_columns, (name, call("add", *map(both.column, (name, first))))))


def every_nth(rows: Plan, number: str, stride: int) -> Plan:
    """The rows whose `number` is the last of each `stride`."""
    remainder = call("mod", rows.column(number), literal(stride, Int64))
    return Filter(rows, call("eq", remainder, literal(stride - 1, Int64)))


def hash_partitioned(rows: Plan, keys: Sequence[Expr], seed: int) -> Plan:
    """Stably sorted by a new last column, which has each row's bucket."""
    return by_bucket(rows, call("hash_bucket", *keys, options=(BUCKETS, seed)))


def by_bucket(rows: Plan, bucket: Expr) -> Plan:
    name = unused_name("bucket", rows.schema)
    bucketed = rows.append_columns(((name, bucket),))
    return bucketed.sort_by(bucketed.column(name))


def range_partitioned(rows: Plan, number: str, keys: Sequence[SortKey], splitters: Plan) -> Plan:
    """Sorted, with a last column in place of `number` that counts the splitters before each row.

    Splitters are some of the rows, with the columns that the keys read. Row numbers break ties, so
    that equal keys spread over buckets as well.
    """
    flag = unused_name("is_splitter", rows.schema)
    both = Concat((flagged(splitters, rows.schema, flag, 1), flagged(rows, rows.schema, flag, 0)))
    in_order = Sort(both, (*keys, SortKey(both.column(number))))
    kept = tuple(pair for pair in rows.all_columns if pair[0] != number)
    is_splitter = both.column(flag)
    counted = Project(
        in_order, (*kept, (number, cumulative("cum_sum", is_splitter)), (flag, is_splitter))
    )
    return Filter(counted, call("eq", is_splitter, literal(0))).select([*dict(kept), number])


def flagged(rows: Plan, schema: Schema, flag: str, value: int) -> Plan:
    """The columns of `schema`, null where `rows` lacks one, and a constant."""
    columns = tuple(
        (name, rows.column(name) if name in rows.schema else Literal(dtype, None))
        for name, dtype in schema.items()
    )
    return Project(rows, (*columns, (flag, literal(value, Int64))))
