"""A slot for each distinct key: by perfect hashing (dense slots), or through a hash table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from planner.errors import InvalidOperationError
from planner.ir.machine import INT64, TEXT
from planner.lowering.builder import working_buffer
from planner.lowering.keys import KeyEncoding, NormalizedKey, integer_key
from planner.lowering.strategies import forced
from planner.physical import values
from planner.physical.device import kernels
from planner.physical.operand import Operand
from planner.physical.program import Allocation, Hashing, Size
from planner.physical.values import (
    NO,
    ONE,
    ROW,
    YES,
    Constant,
    Heap,
    RuntimeSize,
    Value,
    apply,
    binary,
    compare,
    integer,
)

_hash_table = kernels.join.hash_table
# One int64 says which words are addresses.
_MAX_WORDS = 63


class KeyIndex:
    """Slots for keys like `models`. They are dense if there can be at most `dense_limit` keys."""

    def __init__(self, models: Sequence[Operand], dense_limit: int) -> None:
        self._normalized = NormalizedKey([KeyEncoding(model) for model in models])
        self._texts = [
            index for index, each in enumerate(self._normalized.encodings) if each.is_text
        ]
        sizes = self._normalized.sizes
        if (limit := forced().dense_limit) is not None:
            dense_limit = max(limit, 1)
        self.is_dense = len(sizes) == 1 and not self._texts and sizes[0] <= dense_limit
        self.slots: Size = sizes[0] if self.is_dense else RuntimeSize()
        self._table = working_buffer(INT64)
        # Text that cannot be null has only the digit zero, which need not be stored.
        self._packed_words = 0 if self._texts and sizes == [1] else len(sizes)
        self._width = self._packed_words + 2 * len(self._texts)

    @property
    def strategy(self) -> str:
        return f"{self.slots:,} direct slots" if self.is_dense else "a hash table"

    def max_slots(self, max_rows: int) -> int:
        """Each retry multiplies a table, so this is generous."""
        return self.slots if isinstance(self.slots, int) else 64 * max_rows + 4096

    def allocations(self) -> list[Allocation]:
        return (
            [] if self.is_dense else [Allocation(self._table, self.slots, 64 * self._width, True)]
        )

    def sizing(self, expected: int | None) -> Hashing | None:
        expected = forced().expected_keys or expected
        return None if isinstance(self.slots, int) else Hashing(self.slots, expected)

    def insert(self, keys: Sequence[Operand]) -> tuple[Value, Value]:
        """A slot, and whether the table was too full to give one, which the caller must check."""
        if self.is_dense:
            return self._normalized.words(keys)[0], NO
        new_texts = self._address_bits([_is_new(keys[index].value) for index in self._texts])
        slot = apply(_hash_table.insert, INT64, *self._hashed(keys, YES), new_texts, when=YES)
        return slot, compare("<", slot, values.zero(INT64))

    def find(self, keys: Sequence[Operand], when: Value = YES) -> tuple[Value, Value]:
        """A slot, and whether there is one. A dense slot exists even if no row had its key."""
        encodings = self._normalized.encodings
        covered = values.all_of(when, *map(KeyEncoding.covers, encodings, keys))
        if self.is_dense:
            return self._normalized.words(keys)[0], covered
        slot = apply(_hash_table.find, INT64, *self._hashed(keys, covered), when=covered)
        return slot, values.all_of(covered, compare(">=", slot, values.zero(INT64)))

    def slot_key(self, keys: Sequence[Operand], max_rows: int) -> Operand:
        """The slot of keys that were inserted, as a key to sort by."""
        return integer_key(self.find(keys)[0], self.max_slots(max_rows))

    def is_claimed(self) -> Value:
        """For a pipeline over a hash table's slots, whether this one holds a key."""
        return compare("!=", self._stored_word(0), values.zero(INT64))

    def keys(self) -> list[Operand]:
        """For a pipeline over the slots, this one's keys."""
        if self.is_dense:
            return self._normalized.decode([ROW])
        words = [binary("-", self._stored_word(i), ONE) for i in range(self._packed_words)]
        keys = self._normalized.decode(words or [values.zero(INT64)])
        for number, index in enumerate(self._texts):
            tag = self._packed_words + 2 * number
            pair = self._stored_word(tag), self._stored_word(tag + 1)
            keys[index] = replace(
                keys[index], value=apply(_hash_table.text_from_words, TEXT, *pair)
            )
        return keys

    def _stored_word(self, index: int) -> Value:
        start = binary("*", ROW, Constant(INT64, self._width))
        return values.load(self._table, binary("+", start, Constant(INT64, index)))

    def _address_bits(self, marked: Sequence[bool]) -> Value:
        """A bit for the second word of each text that is marked."""
        first = self._packed_words + 1
        return Constant(INT64, sum(mark << first + 2 * i for i, mark in enumerate(marked)))

    def _hashed(self, keys: Sequence[Operand], when: Value) -> tuple[Value, ...]:
        """The arguments that `kernels/join/hash_table.py` takes for a table and a key."""
        words = [
            binary("+", word, ONE) for word in self._normalized.words(keys)[: self._packed_words]
        ]
        capacity = integer(self.slots)
        for key in (keys[index] for index in self._texts):
            text = values.select(key.valid, key.value, values.zero(TEXT))
            words.append(apply(_hash_table.text_tag, INT64, text, capacity, when=when))
            words.append(apply(_hash_table.text_address, INT64, text))
        if len(words) > _MAX_WORDS:
            raise InvalidOperationError(
                f"These {len(keys)} keys need {len(words)} words, and the limit is {_MAX_WORDS}. "
                "Group or join by fewer columns."
            )
        key_words = apply("array", INT64.pointer, *(values.convert(each, INT64) for each in words))
        table, width = values.address(self._table), values.Constant(INT64, len(words))
        return table, capacity, key_words, width, self._address_bits([True] * len(self._texts))


def _is_new(text: Value) -> bool:
    """Whether the pipeline that reads the text may also have written it."""
    return any(isinstance(value, Heap) for value in values.reached_from(text))
