from . import decimals, division, double_double, int128, linear_algebra, maths, rounding, student
