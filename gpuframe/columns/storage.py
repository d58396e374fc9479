"""How generic kernels are told what a buffer holds."""

from __future__ import annotations

from gpuframe.columns.column import bitmap_bytes
from planner.ir.machine import BIT, INTEGERS, Machine

STORAGE_BITS = {machine: 8 * machine.nbytes for machine in Machine} | {BIT: 1}

ENCODINGS = STORAGE_BITS | {each: -STORAGE_BITS[each] for each in INTEGERS if each.limits.low < 0}
"""The `encoding` argument of `kernels/core/packed.py`: the width in bits, negated if signed."""


def bytes_for(storage: Machine, count: int) -> int:
    return bitmap_bytes(count) if storage == BIT else count * storage.nbytes
