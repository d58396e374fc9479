import datetime as dt
import decimal

import pytest

from planner.functions import aggregate, call, case, cast, literal
from planner.ir import plan
from planner.ir.display import show, show_plan
from planner.ir.expr import Column, Literal
from planner.ir.source import Source
from planner.ir.types import Date, Int8, Int64, String

A, B = Column(Int64, "a"), Column(Int64, "b")
POSITIVE = call("gt", A, literal(0))

SHOWN = {
    "(a + b) * 2": call("mul", call("add", A, B), literal(2)),
    "a - b - (a - b)": call("sub", call("sub", A, B), call("sub", A, B)),
    "a > 0 and (a > 0) == true": call("and", POSITIVE, call("eq", POSITIVE, literal(True))),
    "case when a > 0 then b else null end": case([(POSITIVE, B)], None),
    "try_cast(a as Int8)": cast(A, Int8, strict=False),
    "is_in(a, 1, 2)": call("is_in", A, options=(literal(1), literal(2))),
    "count(b) filter (a > 0)": aggregate("count", B, where=POSITIVE),
    r'"two\nlines"': Column(String, "two\nlines"),
    r"'\x1b[2J'": literal("\x1b[2J"),
    "0.0000000100": literal(decimal.Decimal("1.00e-8")),
    "date(2024-02-29)": literal(dt.date(2024, 2, 29)),
    "Date(2147483647)": Literal(Date, 2**31 - 1),
}


@pytest.mark.parametrize("text", SHOWN)
def test_expressions(text):
    assert show(SHOWN[text]) == text


def test_a_huge_expression_stays_short():
    expr = A
    for _ in range(2000):
        expr = call("xor", expr, expr)
    assert len(show(expr)) < 250


def test_a_shared_subplan_is_spelled_out_once():
    shared = plan.Spool(plan.Filter(plan.scan(Source({"a": Int64}, "t")), POSITIVE))
    renamed = plan.Project(shared, (("b", A),))
    joined = plan.Join(shared, renamed, "left", (A,), (B,))
    assert show_plan(plan.Sort(joined, (plan.SortKey(B, descending=True),), 3)).splitlines() == [
        "Sort [b descending] limit 3",
        "  Join left on [a == b]",
        "    Spool 1",
        "      Filter a > 0",
        "        Scan t [a]",
        "    Project [b = a]",
        "      Spool 1 (above)",
    ]
