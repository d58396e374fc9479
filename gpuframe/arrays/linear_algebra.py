"""The pseudo-inverse and least squares, through singular values in Float64."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gpuframe.arrays.exchange import Array, exported, imported
from gpuframe.targets.base import Buffer
from planner.errors import ComputeError, InvalidOperationError, TargetError
from planner.physical.device import kernels

_linear_algebra = kernels.numeric.linear_algebra
# A warp decomposes a matrix of up to these. Larger ones go to the target's library.
_MAX_VECTORS, _MAX_ENTRIES = 32, 4096
_PIECE = 512
_ROUNDING = float(np.finfo(np.float64).eps)
_NOT_GIVEN: Any = object()


class _Matrices(NamedTuple):
    """A stack of Float64 matrices, each of them dense in one order or the other."""

    buffer: Buffer
    row_step: int
    column_step: int

    @classmethod
    def of(cls, array: Array) -> _Matrices:
        return cls(array.buffer, array.shape[-1], 1)

    @property
    def transposed(self) -> _Matrices:
        return _Matrices(self.buffer, self.column_step, self.row_step)


def pinv(
    a: Any, rcond: ArrayLike | None = None, hermitian: bool = False, *, rtol: Any = _NOT_GIVEN
) -> Any:
    """The Moore-Penrose pseudo-inverse of a matrix, or of each of a stack, as NumPy's.

    Singular values up to `rcond` times the largest count as zero. It is 1e-15 by default, and may
    be a host array with one for each matrix. `rtol` is the same, but None there means
    `max(M, N) * eps`. `hermitian` promises that `a` is symmetric, and changes nothing.

    >>> from gpuframe import arrays
    >>> arrays.pinv([[2.0, 0.0], [0.0, 0.0]]).tolist()
    [[0.5, 0.0], [0.0, 0.0]]
    """
    (matrices,) = imported("pinv", a)
    *stack, rows, columns = _shape_of_matrices("pinv", matrices)
    dtype = _result_type(matrices)
    if rtol is not _NOT_GIVEN:
        if rcond is not None:
            raise InvalidOperationError("pinv: give rcond or rtol, not both.")
        rcond = max(rows, columns) * np.finfo(dtype).eps if rtol is None else rtol
    svd = _Decomposition("pinv", matrices, 1e-15 if rcond is None else rcond)
    result = _zeros(matrices, (*stack, columns, rows))
    _add_product(result, svd.right, svd.left.transposed, svd.count, svd.inverses)
    return exported(_converted(result, dtype))


def lstsq(a: Any, b: Any, rcond: float | None = None) -> tuple[Any, Any, Any, Any]:
    """The shortest `x` that minimises `|b - a @ x|`, the residuals, the rank and singular values.

    Arguments and results are NumPy's. `a` may also be a stack, with one `b` for each matrix. The
    residuals then have an entry for every column of every `b`, which is NaN where NumPy has none.

    >>> from gpuframe import arrays
    >>> arrays.lstsq([[1.0, 2.0], [2.0, 4.0]], [5.0, 10.0])[0].round(9).tolist()
    [1.0, 2.0]
    """
    matrices, sides = imported("lstsq", a, b)
    *stack, rows, columns = _shape_of_matrices("lstsq", matrices)
    leading, widths = sides.shape[: len(stack) + 1], sides.shape[len(stack) + 1 :]
    if leading != (*stack, rows) or len(widths) > 1:
        raise InvalidOperationError(
            f"lstsq: a has the shape {matrices.shape}, so b needs {(*stack, rows)} or that with "
            f"one more axis, not {sides.shape}."
        )
    dtype, width = _result_type(matrices, sides), math.prod(widths)
    if rcond is None or np.all(np.less(rcond, 0)):
        rcond = _ROUNDING * (max(rows, columns) if rcond is None else 1)
    svd = _Decomposition("lstsq", matrices, rcond)
    sides = replace(_converted(sides, np.float64), shape=(*stack, rows, width))
    projected, x = (_zeros(sides, (*stack, height, width)) for height in (svd.count, columns))
    _add_product(projected, svd.left.transposed, _Matrices.of(sides), rows)
    _add_product(x, svd.right, _Matrices.of(projected), svd.count, svd.inverses)

    rank = exported(_converted(svd.ranks, np.int32))
    has_residuals = bool(stack) or int(rank) == columns < rows
    residuals = _zeros(sides, (*stack, width * has_residuals))
    if residuals.size:
        _add_residuals(residuals, svd, x, sides)
    results = replace(x, shape=(*stack, columns, *widths)), residuals, svd.descending
    solution, squares, values = (exported(_converted(each, dtype)) for each in results)
    return solution, squares, rank[()], values


class _Decomposition:
    """Each matrix as `left @ diag(values) @ right.T`, with `count` values."""

    def __init__(self, operation: str, matrices: Array, rcond: ArrayLike) -> None:
        *stack, rows, columns = matrices.shape
        self.matrices = matrices = _converted(matrices, np.float64)
        target, self.count, many = matrices.target, min(rows, columns), math.prod(stack)
        cutoffs = target.uploaded(_cutoffs(operation, rcond, stack).view(np.uint8))
        _require_finite(operation, matrices)
        is_small = self.count <= _MAX_VECTORS and rows * columns <= _MAX_ENTRIES
        decompose = _by_rotations if is_small or not matrices.size else _by_library
        self.left, values, self.right = decompose(operation, matrices)
        self.inverses = target.allocate(8 * many * self.count)
        self.descending = matrices.empty((*stack, self.count), np.float64)
        self.ranks = _zeros(matrices, tuple(stack), np.int64)
        outputs = self.inverses, self.descending.buffer, self.ranks.buffer
        args = values, many, self.count, cutoffs, *outputs
        target.run(_linear_algebra.invert, many * self.count, *args)


def _by_rotations(_: str, matrices: Array) -> tuple[_Matrices, Buffer, _Matrices]:
    target, (*stack, rows, columns) = matrices.target, matrices.shape
    many, (count, length) = math.prod(stack), sorted((rows, columns))
    long, values, short = (target.allocate(8 * many * count * each) for each in (length, 1, count))
    steps = (1, columns) if rows >= columns else (columns, 1)
    threads = many * target.profile.warp * target.profile.items_per_thread
    args = matrices.buffer, many, count, length, *steps, long, values, short
    target.run(_linear_algebra.jacobi_svd, threads if count else 0, *args)
    sides = _Matrices(long, 1, length), _Matrices(short, 1, count)
    left, right = sides if rows >= columns else sides[::-1]
    return left, values, right


def _by_library(operation: str, matrices: Array) -> tuple[_Matrices, Buffer, _Matrices]:
    target, (rows, columns) = matrices.target, matrices.shape[-2:]
    try:
        # NumPy hands a CuPy array to CuPy, and so to cuSOLVER.
        with target.activated():
            factors = np.linalg.svd(_lent(matrices), full_matrices=False)
    except np.linalg.LinAlgError as error:
        raise ComputeError(f"{operation}: {error}. Rescale the matrix.") from error
    except ImportError as error:
        raise TargetError(
            f"{operation}: a {rows} x {columns} matrix needs cuSOLVER, which does not load. "
            "Install gpuframe[cuda12] or gpuframe[cuda13]."
        ) from error
    left, values, right = map(target.borrow, factors)
    return _Matrices(left, min(rows, columns), 1), values, _Matrices(right, 1, columns)


def _add_product(
    result: Array, left: _Matrices, right: _Matrices, inner: int, diagonal: Buffer | None = None
) -> None:
    *stack, rows, columns = result.shape
    args = result.buffer, math.prod(stack), rows, inner, columns, _PIECE, *left, *right, diagonal
    result.target.run(_linear_algebra.add_product, result.size * -(-inner // _PIECE), *args)


def _add_residuals(residuals: Array, svd: _Decomposition, x: Array, sides: Array) -> None:
    *stack, rows, columns = svd.matrices.shape
    if rows <= columns:
        residuals.target.fill(residuals.buffer, 0xFF)  # These bits are a NaN.
        return
    fitted = _zeros(sides, sides.shape)
    _add_product(fitted, _Matrices.of(svd.matrices), _Matrices.of(x), columns)
    residuals.target.run(
        _linear_algebra.add_squared_residuals,
        residuals.size * -(-rows // _PIECE),
        *(residuals.buffer, math.prod(stack), rows, sides.shape[-1], _PIECE),
        *(sides.buffer, fitted.buffer, svd.ranks.buffer, columns),
    )


def _shape_of_matrices(operation: str, array: Array) -> tuple[int, ...]:
    if len(array.shape) < 2:
        raise InvalidOperationError(
            f"{operation}: a has the shape {array.shape}. Give a matrix or a stack of matrices."
        )
    return array.shape


def _cutoffs(operation: str, rcond: ArrayLike, stack: list[int]) -> np.ndarray[Any, Any]:
    try:
        return np.broadcast_to(np.asarray(rcond, np.float64), stack).flatten()
    except (TypeError, ValueError) as error:
        raise InvalidOperationError(
            f"{operation}: rcond must be a number, or a host array that broadcasts to {(*stack,)}."
        ) from error


def _require_finite(operation: str, array: Array) -> None:
    target, found = array.target, array.target.filled(8)
    target.run(_linear_algebra.find_not_finite, array.size, array.buffer, array.size, found)
    if target.read_words(found) != [0]:
        raise ComputeError(f"{operation}: a holds a NaN or an infinity. Drop or replace it.")


def _result_type(*arrays: Array) -> type[np.floating[Any]]:
    return np.float32 if all(array.dtype == np.float32 for array in arrays) else np.float64


def _zeros(like: Array, shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> Array:
    result = like.empty(shape, dtype)
    if result.size:
        like.target.fill(result.buffer, 0)
    return result


def _lent(array: Array) -> Any:
    return array.target.lend(array.buffer, array.shape, array.dtype)


def _converted(array: Array, dtype: DTypeLike) -> Array:
    if array.dtype == dtype:
        return array
    result = array.empty(array.shape, dtype)
    with array.target.activated():
        _lent(result)[...] = _lent(array)
    return result
