"""What the host gives the Zstd kernel: the format's alphabets (RFC 8878), and block memory."""

from __future__ import annotations

from itertools import accumulate

RUN, OFFSET, MATCH, ALPHABETS = range(4)
"""The alphabets of a sequence: the length of its literals, and its match's offset and length."""

# An alphabet's int64 words. A code is its least value, above a byte that counts the bits to add.
SIZE, MAX_LOG, DEFAULT_LOG, CODES = range(4)
SYMBOLS = 64
DEFAULT_COUNTS, WORDS = CODES + SYMBOLS, CODES + 2 * SYMBOLS

WARP_WORDS = 1380
"""The block memory for a warp's decoding tables."""


def alphabet_words() -> list[int]:
    steps = [1, 1, 1, 1, 2, 2, 3, 3, 4]
    run_counts = [4, 3, *[2] * 11, *[1] * 3, *[2] * 9, 3, 2, *[1] * 5, *[-1] * 4]
    offset_counts = [*[1] * 6, *[2] * 3, *[1] * 15, *[-1] * 5]
    match_counts = [1, 4, 3, *[2] * 6, *[1] * 37, *[-1] * 7]
    return [
        *_alphabet(0, [*[0] * 16, *steps, *range(6, 17)], 9, run_counts),
        *_alphabet(1, list(range(32)), 8, offset_counts),
        *_alphabet(3, [*[0] * 32, *steps, 4, 5, *range(7, 17)], 9, match_counts),
    ]


def _alphabet(least: int, added_bits: list[int], max_log: int, counts: list[int]) -> list[int]:
    starts = accumulate((1 << bits for bits in added_bits), initial=least)
    codes = [start << 8 | bits for start, bits in zip(starts, added_bits, strict=False)]
    log = sum(map(abs, counts)).bit_length() - 1
    padded = (word for words in (codes, counts) for word in (words + [0] * SYMBOLS)[:SYMBOLS])
    return [len(codes), max_log, log, *padded]
