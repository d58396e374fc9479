from . import (
    decimal_places,
    decimals,
    double_double,
    int128,
    linear_algebra,
    maths,
    rounding,
    student,
)
