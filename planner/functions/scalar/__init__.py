"""Scalar functions: one value for each row, from that row alone."""
