"""Scalar functions of numbers."""
