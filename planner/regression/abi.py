"""The layouts and constants that regression's host code and kernels share.

The normal equations are all that a fit keeps of its rows, and a table holds those of many fits end
to end. Their `size` variables are the constant one, the regressors and the response, in that order.
A row counts as `(value - origin) * 2**exponent` of each. The words, which start at zero, are:

    1       how many rows were dropped
    1       how many rows were fitted, unless the constant's moment is left to count them
    size    claims, through which the first pass's blocks agree on the origins
    size    origins
    size    exponents
    2 each  moments: the sum of each product of two variables, as a double-double
"""

from __future__ import annotations

from planner.ir.types import Float64, Int64, Schema, String

MAX_REGRESSORS = 64
DROPPED, ROWS, HEADER_WORDS = range(3)
ORIGINS, EXPONENTS, MOMENTS = range(1, 4)
"""Each of these sections starts at the word `HEADER_WORDS + section * size`."""

MAX_REGISTER_VARIABLES = 12
"""Up to here, a thread keeps every moment in its registers."""
PATCH_SIDE = 3
"""The widest fit has 253 patches of moments, so a GPU's block of 256 has a thread for each."""
FANOUT, CHUNK_ROWS = 64, 256
"""For rolling fits: the children of a segment tree's node, and the rows that a thread takes."""

STATUSES = ("empty", "not_finite", "rank_deficient", "no_dof", "ok")
EMPTY, NOT_FINITE, RANK_DEFICIENT, NO_DOF, OK = range(STATUS_COUNT := len(STATUSES))

COEFFICIENT_COLUMNS: Schema = {
    "term": String,
    **dict.fromkeys(("estimate", "std_error", "t", "p"), Float64),
}
FIT_COLUMNS: Schema = {
    **dict.fromkeys(("n", "n_dropped", "rank", "df_resid"), Int64),
    **dict.fromkeys(("r2", "adj_r2", "sigma"), Float64),
    "status": String,
}
RESULT_COLUMNS: Schema = {**COEFFICIENT_COLUMNS, **FIT_COLUMNS}


def triangle(side: int) -> int:
    return side * (side + 1) >> 1


def matrix_words(size: int) -> int:
    """A sweep's matrix of double-doubles, and its notes on each variable."""
    return 2 * size * (size + 6)


def cell_header_words(size: int) -> int:
    """A summing block's memory starts with each variable's origin, each one's scale and a flag."""
    return 2 * size + 1
