"""Taking arrays from other libraries, and giving results back."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpuframe.targets import current_target, target_holding, target_named
from gpuframe.targets.base import Buffer, Target
from planner import types
from planner.errors import InvalidOperationError, SchemaError

ELEMENT_TYPES: dict[np.dtype[Any], types.DataType] = {
    np.dtype(bool): types.Boolean,
    **{np.dtype(f"int{bits}"): types.Integer(bits, True) for bits in (8, 16, 32, 64)},
    **{np.dtype(f"uint{bits}"): types.Integer(bits, False) for bits in (8, 16, 32, 64)},
    **{np.dtype(f"float{bits}"): types.Float(bits) for bits in (32, 64)},
}


@dataclass(frozen=True)
class Array:
    """Elements in C order, where kernels can reach them."""

    target: Target
    """Where `buffer` is, and kernels run."""
    home: Target
    """Where the caller's array is, and results go."""
    buffer: Buffer
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        """An uninitialised array in the same place."""
        buffer = self.target.allocate(math.prod(shape) * np.dtype(dtype).itemsize)
        return replace(self, buffer=buffer, shape=shape, dtype=np.dtype(dtype))


def imported(operation: str, *arrays: Any) -> list[Array]:
    """Arrays on one target: the GPU if it holds any of them, and otherwise the current one.

    A buffer may be the caller's own memory.
    """
    host, holders = target_named("cpu"), [target_holding(array) for array in arrays]
    home = next((holder for holder in holders if holder is not host), host)
    target = current_target() if home is host else home
    results = []
    for holder, array in zip(holders, arrays, strict=True):
        view = shared_view(operation, array)
        buffer = holder.borrow(view)
        if holder is not target:
            buffer = target.uploaded(holder.lend(buffer, (buffer.nbytes,), np.dtype(np.uint8)))
        results.append(Array(target, home, buffer, view.shape, view.dtype.newbyteorder("=")))
    return results


def exported(array: Array) -> Any:
    """A CuPy or NumPy array of the same elements, which are complete when this returns."""
    if array.target is not array.home:
        return array.target.download(array.buffer).view(array.dtype).reshape(array.shape)
    # A library with a stream of its own could otherwise reuse an input that is still being read.
    array.target.synchronize()
    return array.target.lend(array.buffer, array.shape, array.dtype)


def shared_view(operation: str, array: Any) -> Any:
    """A CuPy or NumPy array over the memory of `array`."""
    if isinstance(array, np.ma.MaskedArray):
        raise InvalidOperationError(f"{operation}: masks are not read. Pass array.filled(value).")
    try:
        view = target_holding(array).view(array)
    except (BufferError, OverflowError, RuntimeError, TypeError, ValueError) as error:
        raise InvalidOperationError(
            f"{operation}: cannot read a {type(array).__name__} as an array: {error}"
        ) from error
    if view.dtype.newbyteorder("=") not in ELEMENT_TYPES:
        raise SchemaError(
            f"{operation}: the array holds {view.dtype}. Convert it to Booleans, integers, "
            "float32 or float64."
        )
    return view
