"""The hybrid of run-length encoding and bit packing, which holds levels and dictionary indices.

A whole warp makes these calls. Its lanes read each run's header together, and share its values.
"""

from __future__ import annotations

from typing import NamedTuple

from planner.formats.abi import BAD_INDEX, BAD_VALUES, NO_DEFECT

from ..core.tiles import lane
from ..primitives import WARP, Pointer, atomic_and, ballot, device, int64, popcount, select
from ..scan.lookback import warp_sum
from .reading import low_bits, varint, word_at
from .values import Extremes, Out, Physical, no_extremes, put, value_at

_MAX_RUN = (1 << 31) - 1
_BITS_A_LANE = 32


class Dictionary(NamedTuple):
    values: int
    """Their address, or zero if an index stands for itself plus `first`."""
    first: int
    size: int


@device
def _run(at: int, end: int, bits: int, wanted: int) -> tuple[int, int, int, int]:
    """The address of a run's values, the bits from each to the next, how many of them are wanted
    (none if the run is damaged), and the next run's address."""
    header, values = varint(at, end)
    length, is_packed = header >> 1, header & 1 != 0
    if values > end or not 0 < length <= _MAX_RUN:
        return values, int64(0), int64(0), values
    count, step = min(select(is_packed, 8 * length, length), wanted), select(is_packed, bits, 0)
    # A writer may leave out the padding of the last run.
    needed = (select(is_packed, count, 1) * bits + 7) >> 3
    after = values + select(is_packed, length * bits, needed)
    return values, step, select(needed <= end - values, count, 0), after


@device
def decode_indices(
    at: int, end: int, bits: int, count: int, dictionary: Dictionary, physical: Physical, out: Out
) -> tuple[int, Extremes]:
    done, extremes, is_outside = int64(0), no_extremes(), False
    while done < count:
        values, step, length, at = _run(at, end, bits, count - done)
        if length == 0:
            return int64(BAD_VALUES), extremes
        for index in range(lane(), length, WARP):
            code = low_bits(word_at(values + (index * step >> 3)) >> (index * step & 7), bits)
            if code >= dictionary.size:
                is_outside = True
            elif dictionary.values:
                value = value_at(dictionary.values, code, physical)
                extremes = put(out, done + index, value, extremes)
            else:
                extremes = put(out, done + index, (dictionary.first + code, int64(0)), extremes)
        done += length
    return int64(select(ballot(is_outside) != 0, BAD_INDEX, NO_DEFECT)), extremes


@device
def decode_levels(at: int, end: int, count: int, validity: Pointer[int64], first: int) -> int:
    """Clears the bits of the null rows, and gives their number, or -1 if the levels are damaged.

    A flat column's packed levels are a bitmap already.
    """
    done, nulls = int64(0), int64(0)
    while done < count:
        values, step, length, at = _run(at, end, int64(1), count - done)
        repeated = word_at(values) & 255 if length and not step else int64(0)
        if length == 0 or repeated > 1 or at > end:
            return int64(-1)
        for start in range(
            _BITS_A_LANE * lane(), select(repeated == 0, length, 0), _BITS_A_LANE * WARP
        ):
            levels = word_at(values + (start >> 3)) if step else int64(0)
            absent, row = low_bits(~levels, min(length - start, _BITS_A_LANE)), first + done + start
            nulls += popcount(absent)
            # Other pages share the words at this one's edges.
            if absent << (row & 63):
                atomic_and(validity, row >> 6, ~(absent << (row & 63)))
            if absent >> 1 >> (63 - (row & 63)):
                atomic_and(validity, (row >> 6) + 1, ~(absent >> 64 - (row & 63)))
        done += length
    return warp_sum(nulls)
