"""Finding elements, and running totals along an axis."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from gpuframe.arrays import pipelines
from gpuframe.arrays.exchange import Array, exported, imported
from gpuframe.columns.array_exchange import NUMPY_TYPES
from gpuframe.compiler.build import GenericKernel
from planner.errors import ComputeError, InvalidOperationError
from planner.functions import cast, cumulative
from planner.functions.udf import definitions
from planner.ir.expr import Expr, WindowCall
from planner.ir.machine import FLOAT64, INT128, Machine
from planner.ir.types import Boolean, Float
from planner.physical.device import DeviceFunction, kernels, spelling

# Enough threads to keep a GPU's memory busy.
_SWEEPING_THREADS = 1 << 19


def findall(array: Any) -> Any:
    """The int64 positions of the true or non-zero elements, in C order: `numpy.flatnonzero`.

    >>> from gpuframe import arrays
    >>> arrays.findall([0, 7, 0, 1]).tolist()
    [1, 3]
    """
    (source,) = imported("findall", array)
    return exported(pipelines.places_where(source, cast(pipelines.elements(source), Boolean)))


def cumsum(array: Any, axis: int | None = None) -> Any:
    """The running sum along `axis`, or over the flattened array.

    Floats keep their type. Others give int64 (uint64 for uint64), and raise if a total overflows.

    >>> from gpuframe import arrays
    >>> arrays.cumsum([[1, 2], [3, 4]], axis=0).tolist()
    [[1, 2], [4, 6]]
    """
    (source,) = imported("cumsum", array)
    return _scan("cumsum", source, _running_sum(pipelines.elements(source)), axis)


def accumulate(array: Any, op: Callable[..., Any], axis: int | None = None) -> Any:
    """The running `op(earlier, later)` along `axis`, or over the flattened array.

    `op` must be associative, and need not commute. The result has the array's type.

    >>> from gpuframe import arrays
    >>> arrays.accumulate([[2, 1, 3], [0, 5, 4]], max, axis=1).tolist()
    [[2, 2, 3], [0, 5, 5]]
    """
    (source,) = imported("accumulate", array)
    call = definitions.accumulation(op)(pipelines.elements(source))
    return _scan("accumulate", source, call, axis)


@cache
def _running_sum(elements: Expr) -> Expr:
    return cumulative("cum_sum", elements)


def _scan(operation: str, source: Array, call: Expr, axis: int | None) -> Any:
    if axis is None:
        source = replace(source, shape=(source.size,))
    axis = _checked_axis(operation, 0 if axis is None else axis, len(source.shape))
    length, width = source.shape[axis], math.prod(source.shape[axis + 1 :])
    if source.size == 0:
        return exported(source.empty(source.shape, NUMPY_TYPES[call.dtype]))
    if width == 1:
        return exported(pipelines.scan_lines(source, call, length))
    assert isinstance(call, WindowCall)
    if call.args[0] != pipelines.elements(source):  # A udf has declared another type.
        source = pipelines.computed(source, call.args[0])
    return exported(_sweep(operation, source, call, length, width))


def _checked_axis(operation: str, axis: Any, dimensions: int) -> int:
    if not hasattr(axis, "__index__") or not -dimensions <= axis < dimensions:
        raise InvalidOperationError(
            f"{operation}: an array of {dimensions} dimensions has no axis {axis!r}. "
            "Give one of its axes, or None to flatten it."
        )
    return operator.index(axis) % dimensions


def _sweep(operation: str, source: Array, call: WindowCall, length: int, width: int) -> Array:
    """The scan of any axis but the last. A long axis is chunked, for reduce-then-scan."""
    target, columns = source.target, source.size // length
    combine, held, complaints = _operator(call)
    given, stored = (definitions.full_layout(each.dtype).storage for each in (call.args[0], call))
    module, name, expression = spelling(combine)
    text = (
        "from .primitives import *\n"
        "from .scan.arrays import sweeping\n"
        f"from .{module} import {name}\n"
        f"kernel = sweeping({expression}, {given}, {held}, {stored})\n"
    )
    launch = target.kernel(GenericKernel(text))
    # Each thread adds up the chunks before its own, which must stay the smaller part of its work.
    chunks = max(1, min(_SWEEPING_THREADS // columns, math.isqrt(length) // 2))
    items = columns * chunks
    result = source.empty(source.shape, NUMPY_TYPES[call.dtype])
    totals = target.allocate(items * held.nbytes if chunks > 1 else 0)
    marks, fault = target.allocate(4 * items if chunks > 1 else 0), target.filled(8)
    shared = totals.address, marks.address, fault.address, columns // width, length, width, chunks
    for address in (0, result.buffer.address) if chunks > 1 else (result.buffer.address,):
        launch(-(-items // target.profile.block), 0, [source.buffer.address, address, *shared])
    if (code := target.read_words(fault)[0]) > len(complaints):
        raise ComputeError(f"{operation}: a total overflows {call.dtype}. Use a wider type.")
    if code:
        raise ComputeError(f"{operation}: {complaints[code - 1]}")
    return result


def _operator(call: WindowCall) -> tuple[DeviceFunction, Machine, Sequence[str]]:
    """The device function, the machine type of its totals, and what each of its faults means."""
    if isinstance(call.options, definitions.UdfOptions):
        function = call.options.function
        return *definitions.scan_operator(function, call.dtype), function.complaints()
    return kernels.scan.arrays.summing, FLOAT64 if isinstance(call.dtype, Float) else INT128, ()
