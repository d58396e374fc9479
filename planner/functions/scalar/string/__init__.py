"""Scalar functions of strings."""
