"""The sorted texts that a column's codes stand for."""

from __future__ import annotations

from bisect import bisect_left
from typing import NamedTuple

import pyarrow as pa

from gpuframe.columns.arrow.text import upload_text
from gpuframe.columns.column import Column
from gpuframe.targets.base import Target


class ArrowDictionary(NamedTuple):
    """An imported dictionary, which may be in any order and hold nulls, repeats and spares."""

    entries: pa.Array
    positions: Column
    """For each code, the index of the first of `entries` with its text."""


class TextDictionary:
    """Distinct texts in byte order, so that codes compare as their texts do."""

    def __init__(
        self, target: Target, texts: pa.LargeStringArray, imported: ArrowDictionary | None = None
    ) -> None:
        self.texts = texts
        """The entries on the host."""
        self.entries = upload_text(target, pa.chunked_array([texts]))
        """The entries on the target, in `text` storage."""
        self.imported = imported

    def __len__(self) -> int:
        return len(self.texts)

    def search(self, text: str) -> tuple[int, bool]:
        """How many entries sort before `text`, and whether the next one equals it."""
        # Python orders text by code point, which is the order of its UTF-8 bytes.
        before = bisect_left(self.texts, text, key=lambda entry: entry.as_py())
        return before, before < len(self.texts) and self.texts[before].as_py() == text
