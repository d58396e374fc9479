"""The layouts and constants that the host and the kernels share. Regression has its own.

Kernels import these by name, so that Numba folds them. The kernel cache's key covers this file.
"""

from enum import IntEnum

# The status words, through which a pipeline reports. Its scans' tile states follow them.
PROBLEM, WARNINGS, PRODUCED, TICKET = range(4)
STATUS_WORDS = 16
"""A cache line, so that the atomics on TICKET do not slow the first tiles' states."""

# The status words of scatter-add. The first holds one more than a bad index's position.
BAD_INDEX, BAD_VALUE = range(2)

HEAP_HEADER_BYTES = 16
"""A text heap's header counts the bytes requested, which may exceed its capacity."""

LIST_ITEM_BYTES = 16

# How the distinct-count sketch hashes a column.
SKETCH_INTEGER, SKETCH_FLOAT, SKETCH_TEXT = range(3)

INTERPOLATIONS = ("nearest", "lower", "higher", "midpoint", "linear", "equiprobable")
NEAREST, LOWER, HIGHER, MIDPOINT, LINEAR, EQUIPROBABLE = range(len(INTERPOLATIONS))

# How an accumulator merges.
COUNT, ADD_INT, ADD_FLOAT, LARGEST, MULTIPLY_INT, MULTIPLY_FLOAT = range(6)

FLOAT_ONE = 0x3FF0000000000000
"""A float product's accumulator is XORed with the bits of 1.0, so that a zeroed word means 1.0."""

LIMBS = 3
"""The int64 words of a reproducible fixed-point sum."""

NAN_KEY = 0x7FF0000000000001
"""The normalized key of NaN, just above that of infinity."""
TEXT_CHUNK_BYTES = 7
"""A text's normalized key holds this many of its bytes, and then four bits of length."""

SCATTER_BUCKET_BITS = 11
SCATTER_COUNTER_WORDS = (1 << SCATTER_BUCKET_BITS) // 2 + 8
"""The coalesced scatter's block memory ends with an int32 for each bucket and each warp."""

# LIKE's % and _ in an encoded pattern. UTF-8 never uses these two bytes.
ANY_RUN, ANY_CHARACTER = 0xFF, 0xFE

# The character classes of Unicode's Final_Sigma rule. Zero is neither.
CASED, CASE_IGNORABLE = 1, 2

# A time format's steps are named by strftime's letters, and by these.
LITERAL_STEP, IGNORED_SECOND, NO_LEAP_SECOND, POSIX_STEP, ANY_REST = b"=L#!*"
_MONTHS = "January February March April May June July August September October November December"
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
NAME_BYTES, FIRST_DAY_NAME, FIRST_HALF_NAME = 10, 12, 19
TIME_NAMES = b"".join(
    name.encode().ljust(NAME_BYTES, b"\0") for name in f"{_MONTHS} {_DAYS} AM PM am pm".split()
)

_ORDERED = ("int64", "float64", "int128")
SCAN_OPERATORS = (
    *(
        (f"scan.operators.{name}", kind, 1)
        for name in ("add", "multiply", "larger", "smaller")
        for kind in _ORDERED
    ),
    *(
        (f"window.merge_states.{name}", kind, 1)
        for name in ("larger_or_nan", "smaller_or_nan")
        for kind in _ORDERED
    ),
    ("window.merge_states.last_two", "int64", 2),
    ("window.merge_states.ewm_mean", "float64", 3),
    ("window.merge_states.moments", "float64", 4),
    ("window.merge_states.scaled_moments", "float64", 5),
    ("window.merge_states.ewm_moments", "float64", 6),
    ("window.merge_states.scaled_ewm_moments", "float64", 7),
    ("window.merge_states.paired_moments", "float64", 8),
    ("window.merge_states.scaled_paired_moments", "float64", 10),
)
"""Each built-in scan operator, with the type and number of its state's fields. The interpreter
names one by its index here, and holds its state in one of `SCAN_WIDTHS` words."""
SCAN_WIDTHS = (2, 10)


def scan_width(code: int) -> int:
    _, kind, fields = SCAN_OPERATORS[code]
    return next(width for width in SCAN_WIDTHS if width >= fields * (1 + (kind == "int128")))


EMPTY_STATE = -1
"""The flag of a UDF scan's empty state. Any other flag is a fault code, or zero."""


class Fault(IntEnum):
    """Why a UDF failed. A fault's code is `1 + len(Fault) * place + kind`, and 0 is success."""

    RAISED = 0
    OVERFLOW = 1
    ZERO_DIVISOR = 2
    MISFIT = 3
