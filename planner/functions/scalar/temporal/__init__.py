"""Scalar functions of dates, times and durations."""
