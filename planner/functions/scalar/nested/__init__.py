"""Scalar functions of lists."""
