"""Least squares, for a whole frame and for many groups."""
