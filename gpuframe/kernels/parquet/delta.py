"""DELTA_BINARY_PACKED: blocks of bit-packed differences, which a warp sums by a scan."""

from __future__ import annotations

from ..core.tiles import lane
from ..primitives import WARP, ballot, device, int64, select
from ..scan.lookback import warp_scan
from ..scan.operators import add
from .reading import byte_at, low_bits, shifted_down, varint, word_at, zigzag
from .values import Extremes, Out, Physical, extended, no_extremes, put

running_sum = warp_scan(add)

_MAX_BLOCK = 1 << 31
_BLOCK_UNIT, _MINIBLOCK_UNIT = 128, 32


@device
def decode_deltas(
    at: int, end: int, count: int, physical: Physical, out: Out
) -> tuple[int, Extremes]:
    """Gives the address after the values, or zero if they are damaged. Called by a whole warp."""
    block, at = varint(at, end)
    miniblocks, at = varint(at, end)
    declared, at = varint(at, end)
    last, at = zigzag(at, end)
    extremes = no_extremes()
    if at > end or declared != count or not 0 < miniblocks <= block < _MAX_BLOCK:
        return int64(0), extremes
    length = block // miniblocks
    if block % _BLOCK_UNIT or length % _MINIBLOCK_UNIT:
        return int64(0), extremes
    # Differences wrap at the type's width, except that DuckDB takes them in 64 bits. Sums of those
    # must fit the type as they are.
    width, overflows = 8 * physical.width, False
    if not _fits(last, width) and extended(last, physical)[0] != last:
        return int64(0), extremes
    if lane() == 0:
        extremes = put(out, int64(0), extended(last, physical), extremes)
    done = int64(1)
    while done < count:
        least, widths = zigzag(at, end)
        at = widths + miniblocks
        for miniblock in range(min(miniblocks, (count - done + length - 1) // length)):
            bits, wanted = byte_at(min(widths + miniblock, end)), min(length, count - done)
            if bits > 64 or (wanted * bits + 7) >> 3 > end - at:
                return int64(0), extremes
            is_exact = bits > width or not _fits(least, width)
            for first in range(0, wanted, WARP):
                index = first + lane()
                delta = least + _unpacked(at, index, bits) if index < wanted else int64(0)
                value, last = running_sum(last, delta)
                if index < wanted:
                    own = extended(value, physical)
                    overflows |= is_exact and own[0] != value and not _fits(value, width)
                    extremes = put(out, done + index, own, extremes)
            at, done = at + (length * bits >> 3), done + wanted
    return select(ballot(overflows) != 0, 0, at), extremes


@device
def _fits(value: int, bits: int) -> bool:
    return value >> bits - 1 == value >> 63


@device
def _unpacked(values: int, index: int, bits: int) -> int:
    """Up to 64 bits, which may lie in nine bytes."""
    address, skipped = values + (index * bits >> 3), index * bits & 7
    word = shifted_down(word_at(address), skipped) | byte_at(address + 8) << 1 << (63 - skipped)
    return select(bits == 64, word, low_bits(word, bits & 63))
