"""Twenty steps of a notebook that explores a shop's orders, beside Polars."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

import gpuframe as gf
from benchmarks.startup.first_runs import FirstRuns, Step, run_once
from benchmarks.workloads.suite import check_rows
from gpuframe.threads import in_parallel

_BATCH_ROWS = 2**20
_ORDERS_PER_CUSTOMER = 60
_START, _SPAN_MICROSECONDS = np.datetime64("2023-01-01", "us"), 730 * 86_400 * 10**6
_COUNTRIES = ["US", "DE", "FR", "GB", "JP", "BR", "IN", "CA", "AU", "ES", "IT", "MX"]
_PRODUCTS = [
    f"{color} {thing} {model}"
    for color in ("Red", "Blue", "Green", "Black", "White")
    for thing in ("Kettle", "Desk Lamp", "Office Chair", "Backpack", "Headphones")
    for model in range(100, 300)
]


def first_runs(rows: int) -> FirstRuns:
    batches = in_parallel(partial(_orders, rows), range(0, rows, _BATCH_ROWS))
    tables = pa.Table.from_batches(list(batches)), _customers(rows)
    theirs = _steps(pl, *(pl.DataFrame(table).rechunk() for table in tables))
    ours = _steps(gf, *map(gf.from_arrow, tables))
    steps = {
        name: Step(work, theirs[name][0], partial(_check, keys))
        for name, (work, keys) in ours.items()
    }
    return run_once(steps, "Polars")


def _steps(
    lib: ModuleType, orders: Any, customers: Any
) -> dict[str, tuple[Callable[[], Any], list[str]]]:
    """Each step, and the keys that order its answer if the step leaves the order open."""
    price, quantity, discount, time, product, country = map(
        lib.col, ["price", "quantity", "discount", "time", "product", "country"]
    )
    revenue, added = price * quantity, orders.with_columns
    band = lib.when(price < 10).then(lib.lit("low")).when(price < 50).then(lib.lit("middle"))
    in_march = time.is_between(datetime(2024, 3, 1), datetime(2024, 4, 1))
    return {
        "filter_numbers": (lambda: orders.filter((price > 100) & (quantity >= 3)), []),
        "filter_is_in": (lambda: orders.filter(country.is_in(["DE", "FR", "IT"])), []),
        "filter_dates": (lambda: orders.filter(in_march), []),
        "filter_contains": (lambda: orders.filter(product.str.contains("Lamp")), []),
        "drop_nulls": (lambda: orders.drop_nulls("discount"), []),
        "arithmetic": (lambda: added(net=revenue * (1 - discount.fill_null(0))), []),
        "when_then": (lambda: added(band=band.otherwise(lib.lit("high"))), []),
        "standardize": (lambda: added(z=(price - price.mean()) / price.std()), []),
        "date_parts": (lambda: added(weekday=time.dt.weekday(), hour=time.dt.hour()), []),
        "lowercase": (lambda: added(product.str.to_lowercase()), []),
        "summary": (
            lambda: orders.select(price.median(), quantity.mean(), lib.col("customer").n_unique()),
            [],
        ),
        "value_counts": (lambda: orders["product"].value_counts(), ["product"]),
        "group_by_country": (
            lambda: orders.group_by("country").agg(lib.len(), revenue.sum(), discount.mean()),
            ["country"],
        ),
        "group_by_customer": (
            lambda: orders.group_by("customer").agg(price.sum(), latest=time.max()),
            ["customer"],
        ),
        "group_by_month": (
            lambda: orders.group_by(time.dt.truncate("1mo"), "country").agg(quantity.sum()),
            ["time", "country"],
        ),
        "join": (lambda: orders.join(customers, on="customer", how="left"), ["id"]),
        "sort": (lambda: orders.sort("customer", "time"), []),
        "share_of_group": (lambda: added(share=price / price.sum().over("country")), []),
        "running_total": (lambda: added(bought=quantity.cum_sum().over("customer")), []),
        "unique": (lambda: orders.unique("customer", keep="first"), ["id"]),
    }


def _check(keys: list[str], answer: gf.DataFrame, expected: pl.DataFrame) -> None:
    if keys:
        answer, expected = answer.sort(keys), expected.sort(keys)
    check_rows(answer, expected)


def _orders(rows: int, start: int) -> pa.RecordBatch:
    """No two orders have the same time."""
    count, random = min(_BATCH_ROWS, rows - start), np.random.default_rng(start)
    ids, gap = np.arange(start, start + count), _SPAN_MICROSECONDS // rows
    columns = {
        "id": ids,
        "time": _START + ids * gap + random.integers(0, gap, count),
        "customer": random.integers(0, rows // _ORDERS_PER_CUSTOMER, count),
        "country": pa.array(_COUNTRIES).take(random.zipf(1.5, count) % len(_COUNTRIES)),
        "product": pa.array(_PRODUCTS).take(random.integers(0, len(_PRODUCTS), count)),
        "quantity": random.integers(1, 10, count),
        "price": random.lognormal(3, 1, count).round(2),
        "discount": pa.array(random.integers(1, 40, count) / 100, mask=random.random(count) < 0.7),
    }
    return pa.record_batch(columns)


def _customers(rows: int) -> pa.Table:
    count, random = rows // _ORDERS_PER_CUSTOMER, np.random.default_rng(1)
    segments = pa.array(["consumer", "business", "education"])
    columns = {
        "customer": random.permutation(count),
        "segment": segments.take(random.integers(0, len(segments), count)),
        "age": random.integers(18, 90, count),
    }
    return pa.table(columns)
