"""Rows drawn at random."""

from __future__ import annotations

from typing import NamedTuple

from planner.functions.checked_int import as_int
from planner.functions.registry import CallContext, ScalarFunction, call, returning
from planner.ir.expr import RowIndex
from planner.ir.machine import INT64
from planner.ir.plan import Plan, Project, Rows
from planner.ir.types import Bounds, Int64
from planner.physical.device import kernels
from planner.physical.operand import Operand, exact
from planner.physical.values import YES, apply, integer


class SampleOptions(NamedTuple):
    rows: int
    seed: int
    with_replacement: bool


def random_rows(wanted: int, count: int, seed: int, with_replacement: bool) -> Plan:
    """One column of `wanted` row numbers below `count`."""
    row = call("random_row", RowIndex(), options=(count, seed, bool(with_replacement)))
    return Project(Rows(wanted), (("row", row),))


@ScalarFunction("random_row", returning(Int64), options=SampleOptions)
def _random_row(ctx: CallContext[SampleOptions], position: Operand) -> Operand:
    count, seed, with_replacement = ctx.options
    sampling = kernels.core.sampling
    function = sampling.random_row if with_replacement else sampling.feistel_permute
    args = as_int(position).held_in(INT64), integer(count), integer(seed)
    return exact(Int64, apply(function, INT64, *args, when=YES), Bounds(0, max(count - 1, 0)))
