"""Batched SVD of small matrices, and the kernels that build a pseudo-inverse from it."""

from __future__ import annotations

import math

from ..core.grid import my_items, my_warp_items
from ..core.tiles import lane
from ..primitives import (
    WARP,
    Block,
    Pointer,
    address_of,
    advance,
    atomic_add,
    bits_of,
    device,
    float64,
    int64,
    store_relaxed,
)
from ..scan.lookback import warp_sum
from .double_double import power_of_two

_MAX_SWEEPS = 60
_ROUNDING = 2.0**-52
# A squared norm that counts as zero, once the largest entry is scaled to about one.
_NEGLIGIBLE = 1e-120
_MAX_EXPONENT = 1000

Floats = Pointer[float64]


@device
def _dot(first: Floats, second: Floats, length: int) -> float:
    total = 0.0
    for index in range(lane(), length, WARP):
        total += first[index] * second[index]
    return warp_sum(total)


@device
def _rotate(vectors: Floats, length: int, p: int, q: int, cosine: float, sine: float) -> None:
    for index in range(lane(), length, WARP):
        first, second = vectors[p * length + index], vectors[q * length + index]
        vectors[p * length + index] = cosine * first - sine * second
        vectors[q * length + index] = sine * first + cosine * second


@device
def _sweep(vectors: Floats, rotations: Floats, count: int, length: int) -> bool:
    """One cyclic Jacobi sweep, orthogonalising each pair. Returns whether any was rotated."""
    has_rotated, tolerance = False, _ROUNDING * math.sqrt(length)
    for p in range(count):
        for q in range(p + 1, count):
            first, second = advance(vectors, p * length), advance(vectors, q * length)
            a, b = _dot(first, first, length), _dot(second, second, length)
            overlap = _dot(first, second, length)
            if min(a, b) > _NEGLIGIBLE and abs(overlap) > tolerance * math.sqrt(a * b):
                half = 0.5 * (b - a)
                tangent = overlap / (half + math.copysign(math.hypot(half, overlap), half))
                cosine = 1.0 / math.sqrt(1.0 + tangent * tangent)
                _rotate(vectors, length, p, q, cosine, cosine * tangent)
                _rotate(rotations, count, p, q, cosine, cosine * tangent)
                has_rotated = True
    return has_rotated


def jacobi_svd(
    block: Block,
    matrices: Floats,
    stack: int,
    count: int,
    length: int,
    vector_step: int,
    entry_step: int,
    long_vectors: Floats,
    singular_values: Floats,
    short_vectors: Floats,
) -> None:
    """One-sided Jacobi SVD, one warp per matrix of `count` vectors. The values are unsorted.

    Each lane owns the same entries of every vector, so lanes communicate only in warp sums.
    """
    for number in my_warp_items(block, stack):
        matrix = advance(matrices, number * count * length)
        vectors = advance(long_vectors, number * count * length)
        rotations, largest = advance(short_vectors, number * count * count), 0.0
        for index in range(lane(), count * length, WARP):
            largest = max(largest, abs(matrix[index]))
        exponent = 1023 - (bits_of(warp_sum(largest)) >> 52)
        scale = power_of_two(min(max(exponent, -_MAX_EXPONENT), _MAX_EXPONENT))
        for p in range(count):
            for index in range(lane(), length, WARP):
                vectors[p * length + index] = matrix[p * vector_step + index * entry_step] * scale
            for index in range(lane(), count, WARP):
                rotations[p * count + index] = 1.0 if index == p else 0.0
        for _ in range(_MAX_SWEEPS):
            if not _sweep(vectors, rotations, count, length):
                break
        for p in range(count):
            vector = advance(vectors, p * length)
            square = _dot(vector, vector, length)
            norm = math.sqrt(square) if square > _NEGLIGIBLE else 0.0
            for index in range(lane(), length, WARP):
                vector[index] = vector[index] / norm if norm else 0.0
            if lane() == 0:
                singular_values[number * count + p] = norm / scale


def find_not_finite(block: Block, values: Floats, count: int, found: Pointer[int64]) -> None:
    for index in my_items(block, count):
        if not math.isfinite(values[index]):
            store_relaxed(found, 0, 1)


def invert(
    block: Block,
    singular_values: Floats,
    stack: int,
    count: int,
    cutoffs: Floats,
    inverses: Floats,
    descending: Floats,
    ranks: Pointer[int64],
) -> None:
    """Invert the singular values above `cutoff * largest`. Also sort them and count the rank."""
    for item in my_items(block, stack * count):
        number, value, largest, position = item // count, singular_values[item], 0.0, 0
        for other in range(number * count, (number + 1) * count):
            largest = max(largest, singular_values[other])
            position += singular_values[other] > value or (
                singular_values[other] == value and other < item
            )
        descending[number * count + position] = value
        is_kept = value > max(cutoffs[number] * largest, 0.0)
        inverses[item] = 1.0 / value if is_kept else 0.0
        if is_kept:
            atomic_add(ranks, number, 1)


def add_product(
    block: Block,
    results: Floats,
    stack: int,
    rows: int,
    inner: int,
    columns: int,
    chunk: int,
    left: Floats,
    left_row_step: int,
    left_inner_step: int,
    right: Floats,
    right_inner_step: int,
    right_column_step: int,
    diagonal: Floats,
) -> None:
    """Add `left @ diagonal @ right`. Split-K: a thread sums `chunk` of the inner dimension."""
    chunks = (inner + chunk - 1) // chunk
    for item in my_items(block, stack * chunks * rows * columns):
        column, row, job = item % columns, item // columns % rows, item // (columns * rows)
        number, start, total = job // chunks, job % chunks * chunk, 0.0
        own_left = advance(left, number * rows * inner + row * left_row_step)
        own_right = advance(right, number * inner * columns + column * right_column_step)
        for index in range(start, min(start + chunk, inner)):
            factor = diagonal[number * inner + index] if address_of(diagonal) else 1.0
            total += (
                own_left[index * left_inner_step] * factor * own_right[index * right_inner_step]
            )
        atomic_add(results, (number * rows + row) * columns + column, total)


def add_squared_residuals(
    block: Block,
    results: Floats,
    stack: int,
    rows: int,
    columns: int,
    chunk: int,
    first: Floats,
    second: Floats,
    ranks: Pointer[int64],
    full_rank: int,
) -> None:
    """Add up each column of `(first - second) ** 2`, or NaN where the rank is not full."""
    chunks = (rows + chunk - 1) // chunk
    for item in my_items(block, stack * chunks * columns):
        column, job = item % columns, item // columns
        number, start = job // chunks, job % chunks * chunk
        total = 0.0 if ranks[number] == full_rank else math.nan
        for row in range(start, min(start + chunk, rows)):
            at = (number * rows + row) * columns + column
            total += (first[at] - second[at]) * (first[at] - second[at])
        atomic_add(results, number * columns + column, total)
