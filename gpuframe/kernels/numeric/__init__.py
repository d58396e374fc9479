"""Rounding, division, extended precision, special functions and linear algebra."""
