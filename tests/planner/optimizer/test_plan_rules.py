"""The driver, column pruning, slices, sharing and row order."""

from dataclasses import replace

import pytest

from planner.functions import aggregate, cumulative
from planner.ir.expr import RowIndex
from planner.ir.plan import (
    Concat,
    Filter,
    Gather,
    GroupBy,
    Join,
    Project,
    Scan,
    Slice,
    Sort,
    SortKey,
    Spool,
    scan,
    walk_plan,
)
from planner.ir.source import Source
from planner.ir.types import Int64
from planner.optimizer import optimize, prune_columns
from planner.optimizer.driver import apply_rules, at_each
from tests.planner.optimizer.fakes import (
    SALES,
    SHOPS,
    TOWNS,
    group,
    integers,
    join,
    nodes,
    select,
    shape,
    sql,
    table,
    where,
)

JOINED = join(SHOPS, TOWNS, on={"town": "town_id"})
AREA = SHOPS.column("area")


def by_area(plan, limit=None):
    return Sort(plan, (SortKey(AREA),), limit)


def scanned(plan):
    return {node.source.label: node.columns for node in nodes(plan, Scan)}


def test_the_driver_names_a_rule_that_changes_the_schema():
    def forget_a_column(plan):
        return replace(plan, columns=plan.columns[1:])

    with pytest.raises(AssertionError, match="forget_a_column"):
        apply_rules(SHOPS, [at_each(Scan, forget_a_column)])


def test_a_long_chain_of_projections_and_filters():
    plan = select(SHOPS, "area")
    for step in range(500):
        plan = where(select(plan, area="area * area + 1"), f"area > {step}")
    optimized = optimize(join(plan, TOWNS, ordered=False))
    assert scanned(optimized)["shops"] == ("area",)


def test_a_long_chain_of_joins():
    plan = select(SHOPS, "town")
    for _ in range(300):
        moves = table("moves", 50, old=integers(50), new=integers(50))
        plan = select(join(plan, moves, on={"town": "old"}), town="new")
    assert len(nodes(optimize(group(plan, n=("len",))), Join)) == 300


def test_nested_repeats_do_not_multiply():
    plan = SHOPS
    for step in range(40):
        plan = Concat((where(plan, f"town > {step}"), where(plan, f"shop_id > {step}")))
    assert len(list(walk_plan(optimize(plan)))) < 500


def test_scans_read_only_what_is_used():
    plan = group(where(JOINED, "coast = 1"), "town", n=("len",), most=("max", "shop_id"))
    pruned = prune_columns(select(plan, "n"))
    assert scanned(pruned) == {"shops": ("town",), "towns": ("town_id", "coast")}


def test_a_join_does_not_carry_a_column_that_only_a_filter_reads():
    plan = select(join(SHOPS, where(TOWNS, "coast = 1"), on={"town": "town_id"}), "area")
    assert list(nodes(optimize(plan), Join)[0].right.schema) == ["town_id"]


def test_pruning_needs_no_statistics():
    file = scan(Source({"a": Int64, "b": Int64, "c": Int64}, "file"))
    assert scanned(prune_columns(select(where(file, "c > 1"), "a"))) == {"file": ("a", "c")}


def test_gather_keeps_its_positions():
    plan = select(Gather(SHOPS, select(TOWNS, "coast")), "area")
    assert scanned(optimize(plan)) == {"shops": ("area",), "towns": ("coast",)}


def test_a_shared_subplan_keeps_what_any_parent_needs():
    plan = Concat((select(JOINED, x="shop_id"), select(JOINED, x="coast")))
    (shared,) = nodes(optimize(prune_columns(plan)), Spool)
    assert list(shared.schema) == ["shop_id", "coast"]


def test_projections_merge_and_vanish():
    assert optimize(select(SHOPS, *SHOPS.schema)) == SHOPS
    plan = optimize(select(select(SHOPS, x="area + 1"), y="x * 2"))
    assert len(nodes(plan, Project)) == 1


@pytest.mark.parametrize(
    "plan",
    [
        select(select(SHOPS, x="exp(area)"), y="x * 2", z="x * 3"),
        select(select(SHOPS, x=cumulative("cum_sum", AREA)), y="x - avg(x)"),
    ],
    ids=["work_used_twice", "window_of_a_window"],
)
def test_projections_stay_apart(plan):
    assert len(nodes(optimize(plan), Project)) == 2


@pytest.mark.parametrize(
    ("plan", "expected", "limits"),
    [
        (Slice(select(by_area(SHOPS), x="area + 1"), 0, 5), "project(sort(shops))", [5]),
        (Slice(by_area(SHOPS), 3, 5), "slice(sort(shops))", [8]),
        (Slice(by_area(SHOPS, 2), 0, 5), "sort(shops)", [2]),
        (Slice(by_area(SHOPS), -5, 5), "slice(sort(shops))", [None]),
        (Slice(select(SHOPS, x="area + 1"), 0, 5), "project(slice(shops))", []),
        (Slice(select(SHOPS, x="area - avg(area)"), 0, 5), "slice(project(shops))", []),
    ],
)
def test_slices(plan, expected, limits):
    optimized = optimize(plan)
    assert shape(optimized) == expected
    assert [sort.limit for sort in nodes(optimized, Sort)] == limits


def test_a_repeated_group_by_runs_once_whatever_is_asked_of_each_copy():
    plan = sql("""
        WITH takings AS (SELECT shop, sum(price) AS total FROM sales GROUP BY shop)
        SELECT shop FROM takings WHERE shop < 9 AND total = (SELECT max(total) FROM takings)
    """)
    assert len(nodes(optimize(prune_columns(plan)), Scan)) == 1


def test_a_repeated_scan_is_shared_only_if_its_filter_is_costly_and_selective():
    cheap, costly = where(SALES, "units > 1"), where(SALES, "note LIKE '%late%'")
    assert not nodes(optimize(Concat((cheap, cheap))), Spool)
    assert nodes(optimize(Concat((costly, costly))), Spool)


def test_a_repeated_cross_join_still_gets_its_keys():
    pairs = join(SHOPS, TOWNS)
    plan = optimize(Concat((where(pairs, "town = town_id"), where(pairs, "town = coast"))))
    assert [len(node.left_keys) for node in nodes(plan, Join)] == [1, 1]


def total(plan):
    return group(plan, x=("sum", "area"))


OBSERVERS = {
    "result": (lambda plan: plan, True),
    "sum": (total, False),
    "filtered_sum": (lambda plan: total(where(plan, "area > avg(area)")), False),
    "first": (lambda plan: group(plan, x=("first", "area")), True),
    "arg_min": (lambda plan: group(plan, "town", x=("arg_min", "area")), True),
    "groups": (lambda plan: group(plan, "town"), False),
    "ordered_groups": (lambda plan: group(plan, "town", maintain_order=True), True),
    "ordered_groups_summed": (lambda plan: total(group(plan, "area", maintain_order=True)), False),
    "row_index": (lambda plan: total(select(plan, area=RowIndex())), True),
    "running_sum": (lambda plan: total(select(plan, area=cumulative("cum_sum", AREA))), True),
    "broadcast_last": (lambda plan: total(select(plan, area=aggregate("last", AREA))), True),
    "slice": (lambda plan: total(Slice(plan, 0, 5)), True),
    "sort": (by_area, True),
    "top_k_summed": (lambda plan: total(by_area(plan, 5)), True),
    "sort_summed": (lambda plan: total(by_area(plan)), False),
    "gather": (lambda plan: total(Gather(plan, select(TOWNS, "coast"))), True),
    "one_of_two_parents": (
        lambda plan: Concat((total(plan), group(plan, x=("last", "area")))),
        True,
    ),
}


@pytest.mark.parametrize(("query", "observed"), OBSERVERS.values(), ids=OBSERVERS)
def test_a_join_keeps_order_only_for_an_observer(query, observed):
    assert [node.ordered for node in nodes(optimize(query(JOINED)), Join)] == [observed]


def test_unobserved_groups_and_sorts_lose_their_order():
    plan = optimize(total(by_area(where(group(SHOPS, "area", maintain_order=True), "area > 1"))))
    assert not nodes(plan, Sort)
    assert not any(node.maintain_order for node in nodes(plan, GroupBy))
    assert nodes(plan, Filter)
