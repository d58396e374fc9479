"""Constant folding, predicate pushdown and the order of a filter's terms."""

from dataclasses import replace

import pytest

from planner.functions import cumulative
from planner.ir.display import show
from planner.ir.expr import RowIndex
from planner.ir.plan import Concat, Filter, Join, Slice, Sort, SortKey, Spool
from planner.ir.types import Decimal, Int32
from planner.optimizer import optimize
from planner.optimizer.rules.constant_folding import fold
from tests.planner.optimizer.fakes import (
    ITEMS,
    SALES,
    SHOPS,
    TOWNS,
    expr,
    group,
    integers,
    join,
    nodes,
    select,
    shape,
    table,
    where,
)

BY_TOWN = Sort(SHOPS, (SortKey(SHOPS.column("town")),))
FALLIBLE = "town * town > 9"


def shops_and_towns(how, condition=None, **options):
    return join(SHOPS, TOWNS, how, {"town": "town_id"}, condition, **options)


@pytest.mark.parametrize(
    ("written", "folded"),
    [
        ("size > 2 * 3 + 1", "size > 7"),
        ("size > 1 AND 1 < 2", "size > 1"),
        ("size > 1 AND 2 < 1", "false"),
        ("size > 1 OR 1 < 2", "true"),
        ("NOT NOT size > 1", "size > 1"),
        ("CASE WHEN 1 > 2 THEN item_id WHEN 1 < 2 THEN size END", "size"),
        ("size + NULL", "null"),
    ],
)
def test_constants_fold(written, folded):
    assert show(fold(expr(written, ITEMS))).lower() == folded


@pytest.mark.parametrize("text", ["1 // 0", "2147483647 + 1"])
def test_a_constant_that_fails_stays(text):
    assert fold(expr(text)).can_raise


def test_a_threshold_beyond_the_bounds_keeps_its_filter():
    assert shape(optimize(where(ITEMS, "size < 5000"))) == "items[size < 5000]"


MOVES = {
    "true_filter": (where(SHOPS, "1 < 2"), "shops"),
    "projection": (
        where(select(SHOPS, wide="area * 2"), "wide > 1"),
        "project(shops[area * 2.0 > 1.0])",
    ),
    "sort": (where(BY_TOWN, "town = 1"), "sort(shops[town == 1])"),
    "concat": (
        where(Concat((SHOPS, SHOPS)), "town = 1"),
        "concat(shops[town == 1], shops[town == 1])",
    ),
    "group_key": (
        where(group(SHOPS, "town", n=("len",)), "n > 2 AND town = 1"),
        "groupby(shops[town == 1])[n > 2]",
    ),
    "inner": (
        where(shops_and_towns("inner"), "shop_id = 1 AND coast = 2 AND shop_id < coast"),
        "inner(shops[shop_id == 1], towns[coast == 2] if shop_id < coast)",
    ),
    "left": (
        where(shops_and_towns("left"), "shop_id = 1 AND coast IS NULL"),
        "left(shops[shop_id == 1], towns)[is_null(coast)]",
    ),
    "right": (where(shops_and_towns("right"), "coast = 2"), "right(shops, towns[coast == 2])"),
    "anti": (where(shops_and_towns("anti"), "shop_id = 1"), "anti(shops[shop_id == 1], towns)"),
    "left_to_inner": (
        where(shops_and_towns("left"), "coast = 2"),
        "inner(shops, towns[coast == 2])",
    ),
    "full_to_left": (
        where(shops_and_towns("full"), "shop_id = 1"),
        "left(shops[shop_id == 1], towns)",
    ),
    "left_to_inner_under_a_key": (
        join(shops_and_towns("left"), ITEMS, "semi", {"coast": "item_id"}),
        "semi(inner(shops, towns[is_not_null(coast)]), items)",
    ),
    "left_condition": (
        shops_and_towns("left", "shop_id = 1 AND coast = 2"),
        "left(shops, towns[coast == 2] if shop_id == 1)",
    ),
    "anti_condition": (
        shops_and_towns("anti", "shop_id = 1 AND coast = 2"),
        "anti(shops, towns[coast == 2] if shop_id == 1)",
    ),
    "across_keys": (
        where(shops_and_towns("inner"), "town < 9"),
        "inner(shops[town < 9], towns[town_id < 9])",
    ),
    "across_keys_from_below": (
        join(where(SHOPS, "town < 9"), TOWNS, "left", {"town": "town_id"}),
        "left(shops[town < 9], towns[town_id < 9])",
    ),
    "not_across_keys_to_a_kept_side": (
        shops_and_towns("left", "town_id < 9"),
        "left(shops, towns[town_id < 9])",
    ),
    "out_of_an_or": (
        where(
            join(SHOPS, TOWNS),
            "(town = town_id AND shop_id = 1 AND coast = 2) OR (town = town_id AND shop_id = 3)",
        ),
        "inner(shops[shop_id == 1 or shop_id == 3], towns"
        " if shop_id == 1 and coast == 2 or shop_id == 3)",
    ),
    "fallible_to_a_side_that_is_kept_whole": (
        where(shops_and_towns("left"), FALLIBLE),
        f"left(shops[{FALLIBLE}], towns)",
    ),
    "fallible_not_below_an_inner_join": (
        where(shops_and_towns("inner"), f"{FALLIBLE} AND coast = 2"),
        f"inner(shops, towns[coast == 2] if {FALLIBLE})",
    ),
}


@pytest.mark.parametrize(("plan", "expected"), MOVES.values(), ids=MOVES)
def test_filters_sink(plan, expected):
    assert shape(optimize(plan)) == expected


RUNNING = select(SHOPS, "town", total=cumulative("cum_sum", SHOPS.column("area")))
STAYS = {
    "slice": where(Slice(SHOPS, 0, 5), "town = 1"),
    "top_k": where(replace(BY_TOWN, limit=5), "town = 1"),
    "shared": where(Spool(SHOPS), "town = 1"),
    "running_sum": where(RUNNING, "town = 1"),
    "row_index": where(select(SHOPS, "town", index=RowIndex()), "town = 1"),
    "reads_other_rows": where(BY_TOWN, "area > avg(area) AND town = 1"),
    "over_one_that_reads_other_rows": where(where(SHOPS, "area > avg(area)"), "town = 1"),
    "one_group": where(group(SHOPS, n=("len",)), "FALSE"),
    "float_group_key": where(group(SHOPS, "area"), "area > 0"),
    "full_join": where(shops_and_towns("full"), "shop_id IS NULL"),
    "null_tolerant": where(shops_and_towns("left"), "coalesce(coast, 1) = 1"),
    "one_null_tolerant_branch": where(shops_and_towns("left"), "coast = 1 OR shop_id = 1"),
    "validated_join": where(shops_and_towns("inner", right_repeats_error="!"), "coast = 2"),
    "fallible_over_semi_join": where(shops_and_towns("semi"), FALLIBLE),
    "fallible_after_a_term_that_stays": where(
        group(SHOPS, "town", n=("len",)), f"n > 2 AND {FALLIBLE}"
    ),
}


@pytest.mark.parametrize("plan", STAYS.values(), ids=STAYS)
def test_filters_stay(plan):
    assert shape(optimize(plan)) == shape(plan)


@pytest.mark.parametrize(
    ("left", "right"), [(Int32, Int32), (Int32, Decimal(12, 2)), (Decimal(38, 0), Decimal(38, 4))]
)
def test_an_equality_becomes_a_key_of_one_type(left, right):
    sides = table("a", 9, x=integers(9, dtype=left)), table("b", 9, y=integers(9, dtype=right))
    (keyed,) = nodes(optimize(where(join(*sides), "y = x")), Join)
    (left_key,), (right_key,) = keyed.left_keys, keyed.right_keys
    assert left_key.dtype == right_key.dtype
    assert not (left_key.can_raise or right_key.can_raise)
    assert shape(keyed) == "inner(a, b)"


def test_null_safe_and_plain_equalities_do_not_mix_as_keys():
    null_safe = "town IS NOT DISTINCT FROM town_id"
    alone = optimize(join(SHOPS, TOWNS, condition=null_safe))
    mixed = optimize(join(SHOPS, TOWNS, condition=f"{null_safe} AND shop_id = coast"))
    assert (alone.nulls_equal, len(alone.left_keys)) == (True, 1)
    assert (mixed.nulls_equal, mixed.left_keys) == (False, (SHOPS.column("shop_id"),))


def test_a_key_that_can_raise_is_guarded():
    plan = optimize(join(SHOPS, TOWNS, "left", condition="town > 0 AND 100 // town = town_id"))
    (key,) = nodes(plan, Join)[0].left_keys
    ((guard, _),) = key.branches
    assert show(guard) == "rows > 0 and town > 0"


@pytest.mark.parametrize(
    ("written", "tested"),
    [
        (["note LIKE '%a%'", "units < 5", "shop = 1"], [2, 1, 0]),
        (["units < 5", "shop > 1", "shop < 9"], [1, 2, 0]),
        (["note LIKE '%a%'", "units * units = 4", "shop < 5"], [2, 0, 1]),
        (["units <> 0", "9 // units = 1"], [0, 1]),
    ],
)
def test_cheap_and_selective_terms_come_first(written, tested):
    plan = optimize(where(SALES, " AND ".join(written)))
    assert plan == where(SALES, " AND ".join(written[index] for index in tested))


@pytest.mark.parametrize(("units", "shop"), [(1, 9999), (99, 1)])
def test_thresholds_do_not_change_the_order_of_terms(units, shop):
    plan = where(SALES, f"units < {units} AND shop < {shop}")
    assert nodes(optimize(plan), Filter) == [plan]


def test_a_filter_stays_above_parts_of_one_row():
    parts = [group(where(ITEMS, f"size > {size}"), n=("len",)) for size in (1, 2)]
    optimized = optimize(where(Concat(tuple(parts)), "n > 0"))
    assert isinstance(optimized, Filter)
    assert isinstance(optimized.input, Concat)
