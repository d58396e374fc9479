"""RE2 over columns of `large_string`, which is how fields are held until they have a type."""

from __future__ import annotations

from typing import TypeAlias

import pyarrow as pa

from gpuframe.threads import in_parallel, shares
from planner import arrow_compute as pc

Texts: TypeAlias = pa.Array | pa.ChunkedArray

SAMPLE_ROWS = 200


def text(value: str | None) -> pa.Scalar:
    return pa.scalar(value, pa.large_string())


def escaped(literal: str) -> str:
    return "".join(f"\\x{{{ord(character):x}}}" for character in literal)


def matches(texts: Texts, pattern: str) -> Texts:
    """Whether the whole of each text matches."""
    return pc.match_substring_regex(texts, f"^(?:{pattern})$")


def all_match(texts: Texts, pattern: str) -> bool:
    """Nulls are ignored. The first rows rule out most columns that do not match."""

    def holds(part: Texts) -> bool:
        return bool(pc.all(matches(part, pattern), min_count=0).as_py())

    return holds(texts[:SAMPLE_ROWS]) and all(in_parallel(holds, shares(texts[SAMPLE_ROWS:])))


def first_where(texts: Texts, flags: Texts) -> tuple[int, str] | None:
    """The first row, counted from 1, whose flag is true, and its text."""
    row = pc.index(flags, True).as_py()
    return None if row < 0 else (row + 1, texts[row].as_py())


def as_value(content: bytes, arrow_type: pa.DataType) -> pa.Array:
    """A whole file as the one value of a large binary or text array, with no copy."""
    offsets = pa.array([0, len(content)], pa.int64()).buffers()[1]
    return pa.Array.from_buffers(arrow_type, 1, [None, offsets, pa.py_buffer(content)])


def occurs(content: bytes, pattern: str) -> bool:
    """Searches bytes, many times faster than Python's `re` and without the GIL."""
    return bool(pc.match_substring_regex(as_value(content, pa.large_binary()), pattern)[0].as_py())
