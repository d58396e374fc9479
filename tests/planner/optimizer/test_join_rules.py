"""Join order, sides, semi-join reduction and early grouping."""

import pytest

from planner.ir.plan import GroupBy, Join, Scan
from planner.optimizer import optimize
from tests.planner.optimizer.fakes import (
    ITEMS,
    MILLION,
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

STAR = "SELECT sum(price) FROM shops, items, sales WHERE item = item_id AND shop = shop_id"
ABOVE_AVERAGE = """
    SELECT count(*) FROM sales s, items WHERE item = item_id AND size {}
    AND price > (SELECT avg(price) FROM sales t WHERE t.item = item_id)
"""
PLANS = {
    "rarest_dimension_first": (
        f"{STAR} AND size = 1 AND town < 25",
        "inner(inner(sales, items[size == 1]), shops[town < 25])",
    ),
    "rarest_dimension_first_the_other_way": (
        f"{STAR} AND size < 500 AND town = 1",
        "inner(inner(sales, shops[town == 1]), items[size < 500])",
    ),
    "bushy": (
        "SELECT sum(price) FROM sales, towns, shops"
        " WHERE shop = shop_id AND town = town_id AND coast = 1",
        "inner(sales, inner(shops, towns[coast == 1]))",
    ),
    "selective_semi_join_early": (
        "SELECT sum(price) FROM sales, shops WHERE shop = shop_id AND town < 40"
        " AND item IN (SELECT item_id FROM items WHERE size = 1)",
        "inner(semi(sales, items[size == 1]), shops[town < 40])",
    ),
    "weak_anti_join_late": (
        "SELECT sum(price) FROM sales, shops WHERE shop = shop_id AND town = 1"
        " AND NOT EXISTS (SELECT 1 FROM items WHERE item_id = item AND size = 1)",
        "anti(inner(sales, shops[town == 1]), items[size == 1])",
    ),
    "left_join_flipped": (
        "SELECT sum(price * area) FROM shops LEFT JOIN sales ON shop = shop_id",
        "right(sales, shops)",
    ),
    "left_join_kept": (
        "SELECT sum(price * area) FROM sales LEFT JOIN shops ON shop = shop_id",
        "left(sales, shops)",
    ),
    "large_build_side_reduced": (
        "SELECT count(*) FROM items WHERE size = 1"
        " AND EXISTS (SELECT 1 FROM sales WHERE item = item_id)",
        "semi(items[size == 1], semi(sales, items[size == 1]))",
    ),
    "inequality_tested_on_extremes": (
        "SELECT count(*) FROM items"
        " WHERE EXISTS (SELECT 1 FROM sales WHERE item = item_id AND units > size)",
        "semi(items, groupby(sales) if size < max)",
    ),
    "inequality_on_unique_keys": (
        "SELECT count(*) FROM sales"
        " WHERE EXISTS (SELECT 1 FROM items WHERE item = item_id AND units > size)",
        "semi(sales, items if units > size)",
    ),
    "counted_before_left_join": (
        "SELECT size, count(units) FROM items LEFT JOIN sales ON item = item_id GROUP BY size",
        "left(items, groupby(sales))",
    ),
    "unmatched_rows_counted_after_left_join": (
        "SELECT size, count(*) FROM items LEFT JOIN sales ON item = item_id GROUP BY size",
        "right(sales, items)",
    ),
}


@pytest.mark.parametrize(("text", "expected"), PLANS.values(), ids=PLANS)
def test_plan_below_the_aggregate(text, expected):
    assert shape(optimize(sql(text))) == f"groupby({expected})"


def test_a_selective_outer_side_reduces_a_grouped_subquery():
    plan = optimize(sql(ABOVE_AVERAGE.format("= 1")))
    assert "groupby(semi(sales, items[size == 1]))" in shape(plan)


def test_an_outer_side_that_keeps_most_keys_does_not():
    assert "semi" not in shape(optimize(sql(ABOVE_AVERAGE.format("> 1"))))


def test_a_selective_semi_join_moves_below_a_group_by():
    totals = group(SALES, "item", total=("sum", "price"))
    plan = optimize(join(totals, where(ITEMS, "size = 1"), "semi", {"item": "item_id"}))
    assert shape(plan) == "groupby(semi(sales, items[size == 1]))"


@pytest.mark.parametrize("options", [{"ordered": True}, {"left_repeats_error": "!"}])
def test_ordered_and_validated_joins_keep_their_sides(options):
    plan = join(SHOPS, SALES, on={"shop_id": "shop"}, **{"ordered": False} | options)
    assert optimize(plan) == plan


def test_a_validated_join_is_not_reduced():
    totals = group(SALES, "item", total=("sum", "price"))
    plan = join(where(ITEMS, "size = 1"), totals, on={"item_id": "item"}, right_repeats_error="!")
    assert shape(optimize(plan)) == shape(plan)


def test_a_term_that_can_raise_waits_for_the_joins_that_were_below_it():
    plan = optimize(sql(f"{STAR} AND size = 1 AND town < 25 AND 9 // size > units"))
    assert [node.condition.can_raise for node in nodes(plan, Join)] == [True, False]


def test_joins_are_reordered_through_renamings_that_reuse_a_name():
    first = join(select(SHOPS, "town", id="shop_id"), SALES, on={"id": "shop"})
    items = select(where(ITEMS, "size = 1"), id="item_id")
    second = join(select(first, "town", "item"), items, on={"item": "id"})
    plan = optimize(group(second, "town"))
    assert shape(plan) == "groupby(inner(inner(sales, items[size == 1]), shops))"


def test_unconnected_tables_are_crossed_after_the_joins():
    plan = optimize(sql("SELECT sum(coast) FROM towns, items, shops WHERE size = shop_id"))
    assert [bool(node.left_keys) for node in nodes(plan, Join)] == [False, True]


@pytest.mark.parametrize("dimensions", [8, 20])
def test_a_wide_star_streams_its_facts_past_the_rarest_dimension_first(dimensions):
    keys = {f"to{index}": integers(1000) for index in range(dimensions)}
    plan = table("facts", 1000 * MILLION, **keys)
    for index in range(dimensions):
        columns = {f"id{index}": integers(1000), f"rank{index}": integers(100)}
        dimension = table(f"dimension{index}", 1000, **columns)
        kept = where(dimension, f"rank{index} < {1 if index == 5 else 90}")
        plan = join(kept, plan, on={f"id{index}": f"to{index}"})
    scans = nodes(optimize(group(plan, n=("len",))), Scan)
    assert [node.source.label for node in scans[:2]] == ["facts", "dimension5"]


def test_many_tables_on_one_key_need_no_cross_join():
    plan = TOWNS
    for index in range(9):
        other = table(f"t{index}", 50, **{f"id{index}": integers(50)})
        plan = join(plan, other, on={"town_id": f"id{index}"})
    optimized = optimize(group(plan, n=("len",)))
    assert [len(node.left_keys) for node in nodes(optimized, Join)] == [1] * 9
    assert len(nodes(optimized, GroupBy)) == 1
