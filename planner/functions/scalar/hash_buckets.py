"""Hash partitioning: a row's bucket depends on its keys' values, and not on their encoding."""

from __future__ import annotations

from typing import NamedTuple

from planner.functions.registry import CallContext, ScalarFunction, returning
from planner.ir.machine import FLOAT64, INT32, INT64, INT128
from planner.ir.types import Bounds, Float, Int64, String
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.operand import Operand, exact
from planner.physical.values import YES, Constant, Value, apply, binary, convert, integer


class BucketOptions(NamedTuple):
    buckets: int  # A power of two.
    seed: int


@ScalarFunction("hash_bucket", returning(Int64), options=BucketOptions, propagates_nulls=False)
def _hash_bucket(ctx: CallContext[BucketOptions], *keys: Operand) -> Operand:
    buckets, seed = ctx.options
    state = salt = apply(kernels.join.hash_table.mix, INT64, integer(seed + 1))
    for key in keys:
        for word in _words(key, salt):
            known = values.select(key.valid, word, salt)
            state = apply(kernels.join.hash_table.mix, INT64, binary("+", state, known))
    return exact(Int64, binary("&", state, integer(buckets - 1)), Bounds(0, buckets - 1))


def _words(key: Operand, salt: Value) -> list[Value]:
    if key.dtype == String:
        return [apply(kernels.string.text.text_hash, INT64, key.value, salt, when=YES)]
    if isinstance(key.dtype, Float):
        return [apply(kernels.sort.normalized_keys.float_key, INT64, convert(key.value, FLOAT64))]
    low = convert(key.value, INT64)
    if key.dtype.limits.within(INT64.limits):
        return [low]
    high = binary(">>", convert(key.value, INT128), Constant(INT32, 64))
    return [low, convert(high, INT64)]
