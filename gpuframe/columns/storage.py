"""How generic kernels are told what a buffer holds."""

from __future__ import annotations

from gpuframe.columns.column import bitmap_bytes
from planner.ir.source import INTEGER_STORAGES, STORAGE_BYTES

STORAGE_BITS = {name: 8 * size for name, size in STORAGE_BYTES.items()} | {"bit": 1}
"""`bit` is Arrow's packing of Booleans, which columns have only on their way in and out."""

ENCODINGS = STORAGE_BITS | {
    name: -STORAGE_BITS[name] for name, limits in INTEGER_STORAGES.items() if limits.low < 0
}
"""The `encoding` argument of `kernels/core/packed.py`: the width in bits, negated if signed."""


def bytes_for(storage: str, count: int) -> int:
    return bitmap_bytes(count) if storage == "bit" else count * STORAGE_BYTES[storage]
