"""Taking arrays from other libraries, and giving results back."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpuframe.columns.array_exchange import shared_view
from gpuframe.targets import current_target, target_holding, target_named
from gpuframe.targets.base import Buffer, Target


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
        elements = array.buffer.part(0, array.size * array.dtype.itemsize)  # It may be padded.
        return array.target.download(elements).view(array.dtype).reshape(array.shape)
    # A library with a stream of its own could otherwise reuse an input that is still being read.
    array.target.synchronize()
    return array.target.lend(array.buffer, array.shape, array.dtype)
