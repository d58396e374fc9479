"""Columns from other libraries' arrays, and arrays from columns, without leaving the target.

Both directions copy. Kernels index tables by a column's bounds and frames share their columns, so
memory that someone else can write to must never be a column's.
"""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuframe.columns.column import Column
from gpuframe.columns.movement import concatenate, narrowed
from gpuframe.targets import target_holding
from gpuframe.targets.base import Buffer, Target
from planner.errors import InvalidOperationError, SchemaError
from planner.ir import types
from planner.ir.machine import UINT8, Machine
from planner.ir.source import Layout

ELEMENT_TYPES: dict[np.dtype[Any], types.DataType] = {
    np.dtype(bool): types.Boolean,
    **{np.dtype(f"int{bits}"): types.Integer(bits, True) for bits in (8, 16, 32, 64)},
    **{np.dtype(f"uint{bits}"): types.Integer(bits, False) for bits in (8, 16, 32, 64)},
    **{np.dtype(f"float{bits}"): types.Float(bits) for bits in (32, 64)},
}
NUMPY_TYPES = {dtype: element for element, dtype in ELEMENT_TYPES.items()}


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


def column_of_view(view: Any, target: Target) -> Column:
    """A copy of a vector, complete when this returns. Booleans, being any bytes, come as UInt8."""
    holder = target_holding(view)
    borrowed = holder.borrow(view)
    if holder is target:
        data = target.allocate(borrowed.nbytes)
        target.copy(borrowed, data)
        target.synchronize()
    else:
        data = target.uploaded(holder.download(borrowed))
    storage = _storage_of(view.dtype)
    layout = Layout(ELEMENT_TYPES[np.dtype(storage)], storage, nullable=False)
    column = Column(target, layout, len(view), data)
    return narrowed(column) if layout.dtype.is_exact() else column


def array_of_columns(columns: Sequence[Column]) -> Any:
    """A CuPy or NumPy matrix with a row for each column, complete when this returns.

    The columns have one of the `ELEMENT_TYPES` in common, and no nulls.
    """
    target, dtype = columns[0].target, columns[0].layout.dtype
    element = NUMPY_TYPES[dtype]
    data = concatenate(columns, Layout(dtype, _storage_of(element), nullable=False)).data
    assert data is not None
    target.synchronize()
    lent = Buffer(data.address, data.nbytes, _Loan(target, data))
    return target.lend(lent, (len(columns), columns[0].length), element)


class _Loan:
    """Owns memory that was handed over.

    A library may drop an array while its own stream still has work queued on it, so the memory
    returns to the pool only after that work.
    """

    def __init__(self, target: Target, buffer: Buffer) -> None:
        weakref.finalize(self, _take_back, target, buffer).atexit = False


def _take_back(target: Target, _: Buffer) -> None:
    target.synchronize_all()


def _storage_of(element: np.dtype[Any]) -> Machine:
    return UINT8 if element.kind == "b" else Machine(element.name)
