"""Scatter-add."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gpuframe import settings
from gpuframe.arrays.exchange import Array, exported, imported
from gpuframe.columns.array_exchange import shared_view
from gpuframe.targets import target_holding
from planner.errors import ComputeError, InvalidOperationError, OutOfBoundsError, SchemaError
from planner.lowering.reproducible.sums import limb_bits
from planner.physical.abi import BAD_INDEX, BAD_VALUE, LIMBS
from planner.physical.device import kernels

_scatter = kernels.aggregate.scatter
# Sums are replicated up to this many addresses, beyond which atomics no longer contend.
_SPREAD_SUMS = 1 << 16
_MAX_COPIES = 256


def scatter_add(out: Any, indices: Any, values: Any) -> None:
    """`out[indices] += values` in place, with every repeat of an index counted.

    Indices pick along the first axis, from its end if negative. `values` has the shape of
    `out[indices]`, or a tail of that shape. After an error `out` is as it was.

    >>> import numpy as np
    >>> from gpuframe import arrays
    >>> totals = np.zeros(3)
    >>> arrays.scatter_add(totals, [0, 2, 0], [1, 2, 3])
    >>> totals.tolist()
    [4.0, 0.0, 2.0]
    """
    before, places, terms = imported("scatter_add", out, indices, values)
    view = _writable_view(out, before)
    shape = places.shape + before.shape[1:]
    _check(before, places, terms, shape)
    if math.prod(shape):
        view[...] = exported(_added(before, places, terms))
        before.target.synchronize()


def _writable_view(out: Any, array: Array) -> Any:
    view = shared_view("scatter_add", out)
    is_array = hasattr(out, "__dlpack__") or hasattr(out, "__cuda_array_interface__")
    # JAX exports its immutable arrays without marking them so.
    is_frozen = type(out).__module__.startswith("jax") or not getattr(view.flags, "writeable", True)
    if not is_array or is_frozen:
        raise InvalidOperationError(
            f"scatter_add: out is changed in place, and this {type(out).__name__} cannot be. "
            "Copy it to a NumPy or CuPy array first."
        )
    if target_holding(out) is not array.home:
        raise InvalidOperationError(
            "scatter_add: out is on the host, and indices or values are on the GPU. Move out there."
        )
    return view


def _check(out: Array, places: Array, terms: Array, shape: tuple[int, ...]) -> None:
    if out.dtype.kind == "b" or not out.shape:
        raise SchemaError(
            f"scatter_add: out holds {out.dtype} and has the shape {out.shape}. "
            "Give it integers or floats, and at least one dimension."
        )
    if places.size and places.dtype.kind not in "iu":
        raise SchemaError(
            f"scatter_add: indices hold {places.dtype}. Convert them to integers, or turn a mask "
            "into positions with findall()."
        )
    if terms.size != 1 and terms.shape != shape[max(len(shape) - len(terms.shape), 0) :]:
        raise SchemaError(
            f"scatter_add: values have the shape {terms.shape}, and out[indices] has {shape}. "
            "Give that shape, a tail of it, or one number."
        )


def _added(before: Array, places: Array, terms: Array) -> Array:
    """A new array, so that the caller's is untouched until nothing can fail."""
    target, length, width = before.target, before.shape[0], math.prod(before.shape[1:])
    count, are_floats = places.size * width, int(before.dtype.kind == "f")
    room = min(_SPREAD_SUMS, count) // max(before.size, 1)
    copies = min(1 << (room | 1).bit_length() - 1, _MAX_COPIES)
    sums = target.filled(copies * before.size * (8 if are_floats else 16))
    status = target.filled(16)
    after = before.empty(before.shape, before.dtype)
    args = (
        *(places.buffer, _encoding(places.dtype)),
        *(terms.buffer, _encoding(terms.dtype), int(terms.dtype.kind == "f"), terms.size),
        *(count, length, width),
    )
    if are_floats and settings.is_reproducible():
        # The other copies of `sums` stay zero.
        words, bits = target.filled(8 * (1 + LIMBS) * copies * before.size), limb_bits(count)
        for each in (0, bits):
            target.run(_scatter.scatter_limbs, count, *args, words, copies, status, each)
        target.run(_scatter.round_limbs, before.size, words, before.size, copies, bits, sums)
    else:
        target.run(_scatter.scatter_add, count, *args, sums, are_floats, copies, status)
    target.run(
        _scatter.add_sums,
        before.size,
        *(before.buffer, after.buffer, _encoding(before.dtype), are_floats, before.size),
        *(sums, copies, status),
    )
    reported = target.read_words(status)
    if bad_index := reported[BAD_INDEX]:
        size = places.dtype.itemsize
        index = target.download(places.buffer.part((bad_index - 1) * size, size)).view(places.dtype)
        raise OutOfBoundsError(
            f"scatter_add: the index {index[0]}, at position {bad_index - 1}, is out of range for "
            f"a length of {length}. Drop or clip such indices first."
        )
    if reported[BAD_VALUE]:
        raise ComputeError(
            f"scatter_add: a sum does not fit {before.dtype}. Give out a wider type."
        )
    return after


def _encoding(dtype: np.dtype[Any]) -> int:
    return dtype.itemsize * (-8 if dtype.kind == "i" else 8)
