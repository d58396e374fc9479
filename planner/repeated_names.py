"""Arrow lets columns share a name, and a plan does not. Such columns get hidden, distinct names.

A hidden name is the real one behind a mark, so it survives a join's suffix, and no query that
spells the real name finds it. The mark is made of Unicode's noncharacters, kept for such uses.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count

_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
_MARK = re.compile(f"{_OPEN}[0-9]+{_CLOSE}")


def distinct_names(names: Sequence[str]) -> list[str]:
    """`names`, with each of those that repeat marked by its number among its namesakes."""
    numbers: dict[str, Iterator[int]] = {
        name: count(1) for name, times in Counter(names).items() if times > 1
    }
    return [
        f"{_OPEN}{next(numbers[name])}{_CLOSE}{name}" if name in numbers else name for name in names
    ]


def real_name(name: str) -> str:
    return _MARK.sub("", name) if _OPEN in name else name
