"""Sources that have statistics and no data, and short ways to write and read plans."""

from bisect import bisect_left

from planner.functions import aggregate
from planner.ir.display import show
from planner.ir.expr import TRUE, Column
from planner.ir.machine import FLOAT64, INT8, TEXT, narrowest_storage
from planner.ir.plan import Filter, GroupBy, Join, Project, Scan, scan, walk_plan
from planner.ir.source import Layout, StoredSource
from planner.ir.types import Bounds, Date, Float64, Int64, String
from planner.sql import parse_expression, parse_query

MILLION = 10**6


class Words(list):
    def search(self, text):
        return bisect_left(self, text), text in self


def integers(size, distinct=None, dtype=Int64):
    """Values from 0 to `size - 1`."""
    bounds = Bounds(0, size - 1)
    return Layout(dtype, narrowest_storage(bounds), False, bounds), distinct or size


def floats(distinct):
    return Layout(Float64, FLOAT64, False), distinct


def texts(distinct):
    return Layout(String, TEXT, False), distinct


def words(*entries):
    bounds = Bounds(0, len(entries) - 1)
    return Layout(String, INT8, False, bounds, Words(sorted(entries))), len(entries)


class FakeSource(StoredSource):
    def __init__(self, label, rows, columns):
        super().__init__({name: layout.dtype for name, (layout, _) in columns.items()}, label)
        self.rows, self.columns, self.counted = rows, columns, set()

    def layout(self, name):
        return self.columns[name][0]

    def distinct(self, name):
        self.counted.add(name)
        return self.columns[name][1] * 0.97


def table(label, rows, **columns):
    return scan(FakeSource(label, rows, columns))


SALES = table(
    "sales",
    100 * MILLION,
    ticket=integers(25 * MILLION),
    item=integers(MILLION),
    shop=integers(10_000),
    day=integers(1000, dtype=Date),
    units=integers(100),
    price=floats(MILLION),
    note=texts(50 * MILLION),
)
ITEMS = table(
    "items",
    MILLION,
    item_id=integers(MILLION),
    size=integers(1000),
    colour=words("blue", "green", "red", "white"),
    title=texts(MILLION),
)
SHOPS = table("shops", 10_000, shop_id=integers(10_000), town=integers(50), area=floats(9000))
TOWNS = table("towns", 50, town_id=integers(50), coast=integers(5))
STOCK = table(
    "stock",
    10 * MILLION,
    stock_item=integers(MILLION),
    stock_shop=integers(10_000),
    held=integers(500),
)


def sql(text):
    tables = (SALES, ITEMS, SHOPS, TOWNS, STOCK)
    return parse_query(text, {plan.source.label: plan for plan in tables})


def expr(text, *plans):
    schema = {name: dtype for plan in plans for name, dtype in plan.schema.items()}
    return parse_expression(text, schema, "test", "filter")[1]


def where(plan, text):
    return Filter(plan, expr(text, plan))


def select(plan, *names, **computed):
    outputs = {name: plan.column(name) for name in names}
    outputs |= {name: expr(e, plan) if isinstance(e, str) else e for name, e in computed.items()}
    return Project(plan, tuple(outputs.items()))


def join(left, right, how="inner", on=None, condition=None, **options):
    """`on` maps left keys to right keys."""
    left_keys = tuple(expr(key, left) for key in on or {})
    right_keys = tuple(expr(key, right) for key in (on or {}).values())
    test = expr(condition, left, right) if condition else TRUE
    return Join(left, right, how, left_keys, right_keys, test, **options)


def group(plan, *keys, maintain_order=False, **aggregates):
    """An aggregate is a function's name and its input columns."""
    outputs = tuple(
        (name, aggregate(function, *map(plan.column, inputs)))
        for name, (function, *inputs) in aggregates.items()
    )
    return GroupBy(plan, tuple((key, plan.column(key)) for key in keys), outputs, maintain_order)


def nodes(plan, kind):
    return [node for node in walk_plan(plan) if isinstance(node, kind)]


def shape(plan):
    """The plan on one line, without the projections that only pick and rename columns."""
    inputs = ", ".join(map(shape, plan.inputs))
    match plan:
        case Scan():
            return plan.source.label
        case Project() if all(isinstance(e, Column) for e in plan.expressions):
            return inputs
        case Filter():
            return f"{inputs}[{show(plan.predicate)}]"
        case Join():
            condition = "" if plan.condition == TRUE else f" if {show(plan.condition)}"
            return f"{plan.how}({inputs}{condition})"
    return f"{type(plan).__name__.lower()}({inputs})"
