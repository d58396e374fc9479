"""Row and distinct counts, from statistics alone."""

import gc
import weakref

import pytest

from planner.ir.plan import Concat, Slice
from planner.optimizer.cardinality import estimate_distinct, estimate_rows, seems_unique
from tests.planner.optimizer.fakes import (
    ITEMS,
    MILLION,
    SALES,
    SHOPS,
    STOCK,
    expr,
    group,
    integers,
    join,
    select,
    table,
    texts,
    where,
)

RED_ITEMS = where(ITEMS, "colour = 'red'")
RARE_ITEMS = where(ITEMS, "size = 7")
RED_SALES = join(SALES, RED_ITEMS, on={"item": "item_id"})
STOCK_KEYS = {"item": "stock_item", "shop": "stock_shop"}


def near(expected):
    return pytest.approx(expected, rel=0.1)


def keys(plan, *texts):
    return [expr(text, plan) for text in texts]


@pytest.mark.parametrize(
    ("predicate", "share"),
    [
        ("size < 100", 0.1),
        ("100 > size", 0.1),
        ("size < 99.5", 0.1),
        ("size >= 500 AND size < 510", 0.01),
        ("size = 3", 0.001),
        ("size <> 3", 1),
        ("size IN (1, 2, 3)", 0.003),
        ("size < 100 OR size >= 900", 0.2),
        ("NOT size < 100", 0.9),
        ("colour = 'red'", 0.25),
        ("colour < 'red'", 0.5),
        ("colour <= 'red'", 0.75),
        ("colour = 'red' AND size < 100", 0.025),
        ("colour = 'red' OR size < 500", 0.625),
        ("size % 10 = 1", 0.1),
    ],
)
def test_share_of_rows_that_a_filter_keeps(predicate, share):
    assert estimate_rows(where(ITEMS, predicate)) == near(share * MILLION)


def test_dates_are_compared_with_timestamps_in_one_unit():
    plan = where(SALES, "day < TIMESTAMP '1970-04-11 06:00:00'")
    assert estimate_rows(plan) == near(10 * MILLION)


ROWS = {
    "filtered_dimension": (RED_SALES, 25 * MILLION),
    "both_sides_filtered": (
        join(where(SALES, "units = 1"), RED_ITEMS, on={"item": "item_id"}),
        250_000,
    ),
    "one_range_on_both_keys": (
        join(where(SALES, "item < 1000"), where(ITEMS, "item_id < 1000"), on={"item": "item_id"}),
        100_000,
    ),
    "composite_key": (join(SALES, STOCK, on=STOCK_KEYS), 100 * MILLION),
    "cycle_of_equal_keys": (
        join(RED_SALES, STOCK, on={"item": "stock_item", "item_id": "stock_item"}),
        250 * MILLION,
    ),
    "one_filter_met_twice": (
        join(RED_SALES, select(RED_ITEMS, again="item_id"), on={"item": "again"}),
        25 * MILLION,
    ),
    "semi": (join(SALES, RED_ITEMS, "semi", {"item": "item_id"}), 25 * MILLION),
    "semi_with_repeats": (join(ITEMS, SALES, "semi", {"item_id": "item"}), MILLION),
    "anti": (join(SALES, RED_ITEMS, "anti", {"item": "item_id"}), 75 * MILLION),
    "left": (join(SALES, RED_ITEMS, "left", {"item": "item_id"}), 100 * MILLION),
    "cross": (join(SHOPS, RARE_ITEMS), 10 * MILLION),
    "one_group": (group(SALES, n=("len",)), 1),
    "groups": (group(SALES, "shop", "units"), MILLION),
    "groups_by_a_key_and_what_it_fixes": (group(RED_SALES, "title", "size", "item"), 250_000),
    "slice": (Slice(SALES, -5, 20), 5),
    "concat": (Concat((ITEMS, RED_ITEMS)), 1.25 * MILLION),
    "empty": (table("empty", 0, x=integers(1)), 1),
}


@pytest.mark.parametrize(("plan", "rows"), ROWS.values(), ids=ROWS)
def test_rows(plan, rows):
    assert estimate_rows(plan) == near(rows)


@pytest.mark.parametrize(
    ("plan", "names", "distinct"),
    [
        (where(SALES, "units < 50"), ["shop"], 10_000),
        (where(SALES, "shop < 100"), ["shop"], 100),
        (RED_SALES, ["item"], 250_000),
        (RED_SALES, ["colour"], 1),
        (SALES, ["ticket", "item"], 100 * MILLION),
        (SALES, ["year(day)", "ticket % 7"], 21),
    ],
)
def test_distinct(plan, names, distinct):
    assert estimate_distinct(plan, keys(plan, *names)) == near(distinct)


@pytest.mark.parametrize(
    ("plan", "names"),
    [
        (RARE_ITEMS, ["item_id"]),
        (where(STOCK, "held < 5"), ["stock_item", "stock_shop"]),
        (where(group(SALES, "ticket", n=("len",)), "n > 5"), ["ticket"]),
        (group(SALES, "shop", "units"), ["shop", "units"]),
        (join(ITEMS, where(SHOPS, "town = 1"), on={"size": "shop_id"}), ["item_id"]),
        (join(ITEMS, SALES, "semi", {"item_id": "item"}), ["item_id"]),
    ],
)
def test_unique_keys_stay_unique(plan, names):
    assert seems_unique(plan, keys(plan, *names))
    assert estimate_distinct(plan, keys(plan, *names)) == estimate_rows(plan)


@pytest.mark.parametrize(
    ("plan", "name"), [(RED_SALES, "item_id"), (where(SALES, "units = 1"), "ticket")]
)
def test_repeated_keys_are_not_unique(plan, name):
    assert not seems_unique(plan, keys(plan, name))


def test_only_columns_that_matter_are_counted():
    people = table("people", MILLION, id=integers(MILLION), age=integers(100), name=texts(MILLION))
    adults = where(people, "age >= 18 AND name LIKE 'A%'")
    estimate_rows(adults)
    assert not people.source.counted
    estimate_distinct(adults, keys(adults, "name", "id"))
    assert people.source.counted == {"id"}


def test_an_estimate_keeps_no_source_alive():
    plan = group(table("brief", 1000, x=integers(500)), "x")
    estimate_rows(plan)
    source = weakref.ref(plan.input.source)
    gc.disable()
    try:
        del plan
        assert source() is None
    finally:
        gc.enable()
