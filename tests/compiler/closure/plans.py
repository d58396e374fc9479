"""The plans of every call that a column accepts, family by family."""

from contextlib import suppress
from functools import cache, partial

import gpuframe as gf
from planner.distributed.aggregates import has_two_phases, in_mergeable_terms, two_phases
from planner.distributed.rows import hash_partitioned
from planner.distributed.windows import simplified
from planner.functions.scalar.sampling import random_rows
from planner.ir.plan import GroupBy, walk_plan
from planner.optimizer.editing import with_expressions
from tests.compiler.closure import calls, columns

frame = cache(columns.frame)


def accepted(builders):
    """The plans of those queries that are not refused for their types."""
    for build in builders:
        with suppress(gf.GpuFrameError):
            yield build()._plan


def api_plans(name, expressions, query):
    x, y = gf.col(name), gf.col(f"other_{name}")
    return accepted(lambda each=each: query(each(x, y).alias("result")) for each in expressions)


def sql_plans(name, templates, query):
    texts = (query.format(each.format(x=name, y=f"other_{name}")) for each in templates)
    narrow = frame().select(name, f"other_{name}", "id", "few")
    return accepted(partial(gf.sql, text, t=narrow) for text in texts)


def scalars(name):
    yield from api_plans(name, calls.SCALARS, frame().select)
    yield from sql_plans(name, calls.SQL_EXPRESSIONS, "SELECT {} FROM t")


def aggregates(name):
    yield from api_plans(name, calls.AGGREGATES, frame().select)
    yield from sql_plans(name, calls.SQL_AGGREGATE_CALLS, "SELECT {} FROM t GROUP BY few")


def windows(name):
    yield from api_plans(name, calls.WINDOWS, frame().select)
    yield from api_plans(name, calls.WINDOWS, lambda each: frame().select(each.over("few")))
    yield from sql_plans(name, calls.SQL_WINDOWS, "SELECT {} FROM t")


def relations(name):
    yield from accepted(partial(each, frame(), name) for each in calls.RELATIONS)
    yield random_rows(9, 60, 1, with_replacement=False)


def in_parts(name):
    """What a query becomes when it runs on one partition at a time."""
    rows = frame().select(name)._plan
    if rows.column(name).dtype.is_comparable():
        yield hash_partitioned(rows, [rows.column(name)], 0)
    for plan in api_plans(name, calls.AGGREGATES, frame().group_by("few").agg):
        grouped = next(each for each in walk_plan(plan) if isinstance(each, GroupBy))
        if has_two_phases(grouped):
            first, merge = two_phases(grouped)
            yield merge(first(grouped.input))
        else:
            yield in_mergeable_terms(grouped)
    for plan in api_plans(name, calls.WINDOWS, frame().select):
        if (decomposed := with_expressions(plan, simplified)) != plan:
            yield decomposed


FAMILIES = scalars, aggregates, windows, relations, in_parts


@cache
def plans_of(family, name):
    return list(dict.fromkeys(family(name)))
