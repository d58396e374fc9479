"""Normalized keys: order-preserving machine words, for grouping, joining and sorting alike.

Each key becomes one or more digits, numbers from zero that order as the key does, and consecutive
digits share a word while their ranges fit. Text without a dictionary is left to the caller.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from planner.ir.machine import FLOAT64, INT32, INT64, INT128, TEXT, Machine
from planner.ir.types import Bounds, Float, Int64
from planner.physical import values
from planner.physical.abi import NAN_KEY
from planner.physical.device import kernels
from planner.physical.operand import Operand, exact
from planner.physical.values import (
    YES,
    Constant,
    Value,
    apply,
    binary,
    compare,
    convert,
    integer,
    select,
)

_normalized_keys = kernels.sort.normalized_keys
# One value is spare, as a hash table adds one to keep words from being zero.
_WORD_SIZE = (1 << 64) - 1
_DIGIT_BITS = 62
_FLOAT_KEYS = Bounds(1 - NAN_KEY, NAN_KEY)
"""The range of `normalized_keys.float_key`."""


@dataclass(frozen=True)
class KeyEncoding:
    """How one key becomes digits."""

    model: Operand
    """Gives the key's type, bounds and nullability."""
    descending: bool = False
    nulls_last: bool = False

    @property
    def is_text(self) -> bool:
        return self.model.value.machine == TEXT

    @property
    def _bounds(self) -> Bounds:
        if self.is_text:
            return Bounds(0, 0)
        return _FLOAT_KEYS if isinstance(self.model.dtype, Float) else self.model.range

    @property
    def _nullable(self) -> bool:
        return self.model.valid != YES

    @property
    def _size(self) -> int:
        return self._bounds.size + self._nullable

    @property
    def _shifts(self) -> list[int]:
        if self._size <= _WORD_SIZE:
            return [0]
        return list(reversed(range(0, (self._size - 1).bit_length(), _DIGIT_BITS)))

    @property
    def sizes(self) -> list[int]:
        first, *others = self._shifts
        return [((self._size - 1) >> first) + 1, *[1 << _DIGIT_BITS] * len(others)]

    @property
    def _machine(self) -> Machine:
        return values.machine_for(Bounds(0, self._size))

    def covers(self, key: Operand) -> Value:
        """Whether `key`, which may come from another column than the model, has digits."""
        inside = YES
        if key.bounds is not None and not key.bounds.within(self._bounds):
            low, high = (integer(end, INT32) for end in self._bounds)
            inside = values.all_of(compare(">=", key.value, low), compare("<=", key.value, high))
        if self._nullable:
            return values.any_of(inside, values.negation(key.valid))
        return values.all_of(inside, key.valid)

    def digits(self, key: Operand) -> list[Value]:
        value, (low, high) = key.value, self._bounds
        if self.is_text:
            value = values.zero(INT32)
        elif isinstance(key.dtype, Float):
            value = apply(_normalized_keys.float_key, INT64, convert(value, FLOAT64))
        gap = self._nullable and not self.nulls_last
        if self.descending:
            number = binary("-", integer(high + gap, self._machine), value)
        else:
            number = binary("-", value, integer(low - gap, self._machine))
        if self._nullable:
            number = select(key.valid, number, integer(0 if gap else self._size - 1, self._machine))
        if len(self._shifts) == 1:
            return [convert(number, self._machine)]
        # The number may have wrapped into the sign bit, so even the top digit is masked.
        masks = ((1 << (size - 1).bit_length()) - 1 for size in self.sizes)
        return [
            convert(binary("&", binary(">>", number, Constant(INT32, shift)), integer(mask)), INT64)
            for shift, mask in zip(self._shifts, masks, strict=True)
        ]

    def decode(self, digits: Sequence[Value]) -> Operand:
        """The key with these digits, for an encoding that is ascending with nulls first."""
        number = digits[-1]
        for digit, shift in zip(digits[:-1], self._shifts, strict=False):
            number = binary(
                "|", number, binary("<<", convert(digit, INT128), Constant(INT32, shift))
            )
        valid = compare("!=", number, values.zero(INT32)) if self._nullable else YES
        value = binary("+", number, integer(self._bounds.low - self._nullable, self._machine))
        model = self.model
        if isinstance(model.dtype, Float):
            value = apply(
                _normalized_keys.float_from_key, model.value.machine, convert(value, INT64)
            )
        elif not self.is_text:
            value = exact(model.dtype, value, self._bounds).value
        return replace(model, value=value, valid=valid, constant=None, origin=None)


class NormalizedKey:
    """The words of a list of keys, the most significant first."""

    def __init__(self, encodings: Sequence[KeyEncoding]) -> None:
        self.encodings = encodings
        self._words: list[list[int]] = [[]]
        for size in (size for each in encodings for size in each.sizes):
            if math.prod(self._words[-1]) * size > _WORD_SIZE:
                self._words.append([])
            self._words[-1].append(size)
        self.sizes = [math.prod(word) for word in self._words]

    def words(self, keys: Sequence[Operand]) -> list[Value]:
        """Each is unsigned, in an int32 if it fits and otherwise in an int64."""
        digits = (
            d for each, key in zip(self.encodings, keys, strict=True) for d in each.digits(key)
        )
        words = []
        for sizes, total in zip(self._words, self.sizes, strict=True):
            machine = INT32 if total < 1 << 31 else INT64
            word = convert(next(digits), machine) if sizes else values.zero(machine)
            for size in sizes[1:]:
                shifted = binary("*", word, convert(integer(size), machine))
                word = binary("+", shifted, convert(next(digits), machine))
            words.append(word)
        return words

    def decode(self, words: Sequence[Value]) -> list[Operand]:
        digits = (
            digit
            for word, sizes in zip(words, self._words, strict=True)
            for digit in reversed(list(_digits_from_last(word, sizes)))
        )
        return [each.decode([next(digits) for _ in each.sizes]) for each in self.encodings]


def _digits_from_last(word: Value, sizes: Sequence[int]) -> Iterator[Value]:
    for index, size in reversed(list(enumerate(sizes))):
        digit = word
        if index:
            divisor = convert(integer(size), INT64)
            word = apply(
                kernels.numeric.division.unsigned_div, INT64, convert(word, INT64), divisor
            )
            digit = binary("-", digit, binary("*", word, divisor))
        yield digit if size <= 1 << 63 else apply(kernels.numeric.int128.zero_extend, INT128, digit)


def integer_key(value: Value, size: int, valid: Value = YES) -> Operand:
    """A slot, a row number or a rank, below `size`, as a key."""
    return exact(Int64, value, Bounds(0, max(size - 1, 0)), valid)
