"""Sort permutations, built on the target's stable sort of one key word."""

from __future__ import annotations

from collections.abc import Sequence

from gpuframe.columns import Column
from gpuframe.columns.column import STORAGE_BITS
from gpuframe.columns.movement import look_up
from gpuframe.execution.run import data_of
from gpuframe.targets.base import Buffer
from planner.ir.machine import INT64
from planner.ir.source import Layout
from planner.ir.types import Int64
from planner.physical.device import kernels

_text_ranks = kernels.sort.text_ranks
_NUMBERS = Layout(Int64, INT64, False, INT64.limits)


def argsort(words: Sequence[Column]) -> Column:
    """An LSD sort: one stable pass for each word, the least significant first."""
    order = None
    for word in reversed(words):
        is_few = word.length <= word.target.profile.max_rank_sort_keys
        order = (_by_comparing if is_few else _by_library)(word, order)
    assert order is not None
    return order


def _by_library(word: Column, earlier: Column | None) -> Column:
    keys = word if earlier is None else look_up(word, earlier)
    moves = _numbers(keys, keys.target.argsort(data_of(keys), keys.layout.storage, keys.length))
    return moves if earlier is None else look_up(earlier, moves)


def _by_comparing(word: Column, earlier: Column | None) -> Column:
    target, count = word.target, word.length
    order, bits = target.allocate(8 * count), STORAGE_BITS[word.layout.storage]
    ties = None if earlier is None else earlier.data
    target.run(
        kernels.sort.rank_sort.sort,
        count * target.profile.warp,
        count,
        word.data,
        bits,
        ties,
        order,
    )
    return _numbers(word, order)


def rank_text(texts: Column) -> Column:
    """For each row, how many rows have a smaller text.

    All rows start tied. Each round sorts every tied group by the seven bytes from the first offset
    where its texts differ, so shared prefixes and long duplicates cost no rounds.
    """
    target, count = texts.target, texts.length
    ranks, order = target.filled(8 * count), None
    while count:
        splits = target.filled(8 * (count + 1))
        target.run(_text_ranks.find_splits, count, count, texts.data, ranks, splits, order)
        if target.read_words(splits.part(8 * count, 8)) == [0]:
            break
        chunks, refined = target.allocate(8 * count), target.allocate(8 * count)
        target.run(_text_ranks.read_chunks, count, count, texts.data, ranks, splits, chunks)
        words = [chunks] if order is None else [ranks, chunks]
        order = data_of(argsort([_numbers(texts, word) for word in words]))
        target.run(_text_ranks.refine_ranks, count, count, order, ranks, chunks, refined)
        ranks = refined
    return _numbers(texts, ranks)


def _numbers(like: Column, data: Buffer) -> Column:
    return Column(like.target, _NUMBERS, like.length, data)
