"""Splitting long Snappy pages into pieces, so that many warps can unpack one page.

The common compressors take their input 64 KiB at a time, and no symbol reaches out of its piece.
The format does not promise that, so a page is split only if all its symbols are seen to obey it.
"""

from __future__ import annotations

from planner.formats import abi

from ..core.grid import my_warp_items
from ..core.tiles import lane
from ..primitives import WARP, Block, Pointer, atomic_add, ballot, device, int64, select, shuffle
from .batch import Batch, Record, chunk_of, page_at
from .chain import chain_divider
from .lz77 import snappy_symbol
from .reading import varint, word_at

_SETTLING_BYTES = 768
"""A walk that starts within a symbol falls into step with the true ones, nearly always by here."""


def split_pages(block: Block, batch: Batch, count: int, pieces: Pointer[int64]) -> None:
    """`pieces` gets two words for each: its page, and the address of its first symbol."""
    for number in my_warp_items(block, count):
        page = page_at(batch, number)
        is_snappy = page[abi.IS_COMPRESSED] != 0 and chunk_of(batch, page)[abi.CODEC] == abi.SNAPPY
        if is_snappy and page[abi.RAW_SIZE] > 2 * abi.PIECE_BYTES:
            own = (page[abi.RAW_SIZE] - 1) // abi.PIECE_BYTES + 1
            first = atomic_add(batch.header, abi.PIECE_COUNT, own) if lane() == 0 else int64(0)
            first = shuffle(first, 0)
            for piece in range(first + lane(), first + own, WARP):
                pieces[2 * piece] = number
            if _find_pieces(page, pieces, first) and lane() == 0:
                page[abi.FIRST_PIECE] = first


@device
def _find_pieces(page: Record, pieces: Pointer[int64], first: int) -> bool:
    end, size = page[abi.BODY] + page[abi.BODY_BYTES], page[abi.RAW_SIZE]
    declared, start = varint(page[abi.BODY] + page[abi.LEVELS_END], end)
    if declared != size:
        return False
    at, stop, made = _divide(start, end)
    is_bad = False
    while at < stop and not is_bad:
        header, length, back = snappy_symbol(word_at(at))
        within = made & abi.PIECE_BYTES - 1
        is_bad = (back > within) | (within + length > abi.PIECE_BYTES) | (made + length > size)
        if within == 0 and not is_bad:
            pieces[2 * (first + made // abi.PIECE_BYTES) + 1] = at
        at, made = at + header + select(back < 0, length, 0), made + length
    is_bad |= (lane() == WARP - 1) & ((at != end) | (made != size))
    return ballot(is_bad) == 0


@device
def _likely_symbol(at: int, end: int) -> int:
    """It takes a long literal for a false one, which would carry it far away."""
    stop = min(at + _SETTLING_BYTES, end)
    while at < stop:
        header, length, back = snappy_symbol(word_at(at))
        at += select(back >= 0, header, select(header == 1, 1 + length, 1))
    return at


@device
def _after_symbol(at: int) -> tuple[int, int]:
    header, length, back = snappy_symbol(word_at(at))
    return at + header + select(back < 0, length, 0), length


_divide = chain_divider(_likely_symbol, _after_symbol)
